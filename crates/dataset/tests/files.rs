//! Folders and tables as people really save them.
#![cfg(test)]

use std::fs;
use std::path::Path;

use sparsight_dataset::*;
use tempfile::TempDir;

/// A folder of files whose contents are their names.
fn folder(names: &[impl AsRef<str>]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for name in names.iter().map(AsRef::as_ref) {
        fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        fs::write(folder.path().join(name), name).unwrap();
    }
    folder
}

fn open(names: &[&str]) -> Result<Dataset> {
    Dataset::open(folder(names).path(), None)
}

#[test]
fn clutter_is_ignored_and_stray_images_are_named() {
    let data = open(&[
        "a/1.JPG",
        "a/deep/2.png",
        "a/._1.JPG",
        "a/tmp",
        "a/Thumbs.db",
        "b/1.jpeg",
        "__MACOSX/a/1.jpg",
        "loose.jpg",
    ])
    .unwrap();
    assert_eq!(
        data.samples.iter().map(|sample| sample.name.as_str()).collect::<Vec<_>>(),
        ["a/1.JPG", "a/deep/2.png", "b/1.jpeg"]
    );
    assert_eq!(
        (data.classes.join(" "), data.skipped.len(), data.skipped[1].path.as_str()),
        ("a b".to_owned(), 2, "loose.jpg")
    );
}

#[test]
fn train_and_test_folders_bring_a_split_but_a_class_of_trains_does_not() {
    for test in ["Test", "val"] {
        let data = open(&["train/a/1.jpg", "train/b/1.jpg", &format!("{test}/A/1.jpg")]).unwrap();
        assert_eq!(data.classes, ["a", "b"]);
        assert_eq!(data.plan(&Protocol::default()).unwrap().splits[0].test.len(), 1);
    }
    assert_eq!(open(&["train/1.jpg", "train/steam/1.jpg", "bus/1.jpg"]).unwrap().classes, ["bus", "train"]);
}

#[cfg(target_os = "linux")]
#[test]
fn classes_whose_names_are_not_utf8_stay_apart() {
    use std::os::unix::ffi::OsStrExt;
    let data = folder(&["a/1.jpg", "b/1.jpg"]);
    for (from, to) in [("a", b"caf\xe8"), ("b", b"caf\xe9")] {
        fs::rename(data.path().join(from), data.path().join(std::ffi::OsStr::from_bytes(to))).unwrap();
    }
    assert_eq!(Dataset::open(data.path(), None).unwrap().classes, [r"caf\xe8", r"caf\xe9"]);
}

#[test]
fn a_wrong_layout_is_named_with_its_remedy() {
    let cases: [(&[&str], &str); 4] = [
        (&["a/1.jpg"], "single class 'a'"),
        (&["1.jpg"], "one folder for each class"),
        (&["train/1.jpg", "test/1.jpg"], "have no labels"),
        (&["train/a/1.jpg", "train/b/1.jpg", "test/c/1.jpg"], "class 'c' has no training images"),
    ];
    for (names, expected) in cases {
        assert!(open(names).unwrap_err().to_string().contains(expected), "{expected}");
    }
}

#[test]
fn a_split_table_reads_the_same_however_it_was_saved() {
    let data = folder(&["a/1.jpg", "a/2.jpg", "b/1.jpg"]);
    let read = |bytes: &[u8]| {
        let file = tempfile::NamedTempFile::with_suffix(".csv").unwrap();
        fs::write(&file, bytes).unwrap();
        Dataset::open(data.path(), Some(file.path())).map(|data| data.given)
    };
    let clean = "round,path,role\n0,a/1.jpg,train\n0,a/2.jpg,test\n0,b/1.jpg,train\n";
    let expected =
        [GivenSplit { roles: vec![Some(Role::Train), Some(Role::Test), Some(Role::Train)], codebook: Vec::new() }];
    let untidy = "\u{feff}My split;;\r\n\r\nRole ; PATH;Round\r\nTrain;a\\1.jpg;0\r\n;;\r\nTEST;./a/2.jpg;0,0\r\ntraining;\"b/1.jpg\";0";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [clean.as_bytes(), untidy.as_bytes(), &utf16] {
        assert_eq!(read(bytes).unwrap(), expected);
    }
    for (line, problem) in
        [("0,a/1.jpg,test", "two roles"), ("0,c.jpg,test", "not in the data set"), ("0,a/1.jpg,dev", "the role must")]
    {
        let error = read(format!("{clean}{line}").as_bytes()).unwrap_err().to_string();
        assert!(error.contains("line 5") && error.contains(problem), "{error}");
    }
}

fn names(data: &Dataset) -> Vec<&str> {
    data.samples.iter().map(|sample| sample.name.as_str()).collect()
}

#[test]
fn wrappers_are_looked_through() {
    let data = open(&["all/v2/a/x/1.jpg", "all/v2/b é 猫/1.jpg", "all/notes/readme.txt", "__MACOSX/all/v2/a/._1.jpg"])
        .unwrap();
    assert!(data.classes == ["a", "b é 猫"] && data.layout.ends_with("in all/v2"));
    let data = open(&["set/TRAIN/images/a/1.jpg", "set/TRAIN/images/b/1.jpg", "set/Validation/a/day/1.jpg"]).unwrap();
    assert_eq!((data.classes.len(), &data.given[0].roles[2]), (2, &Some(Role::Test)));
    assert_eq!(
        open(&["seg_train/seg_train/a/1.jpg", "seg_train/seg_train/b/1.jpg", "seg_test/seg_test/a/2.jpg"])
            .unwrap()
            .classes,
        ["a", "b"]
    );
    assert_eq!(open(&["toy train/red/1.jpg", "test tube/red/1.jpg", "bus/1.jpg"]).unwrap().classes.len(), 3);
}

#[test]
fn files_are_told_by_content_and_none_is_passed_over_in_silence() {
    let data = folder(&["a/1.jpg", "b/1.jpg", "b/2.NEF", "b/3.mov", "b/4", "b/desktop.ini", "empty/notes.txt"]);
    fs::write(data.path().join("a/2.scan"), b"P5 1 1 255 x").unwrap();
    let data = Dataset::open(data.path(), None).unwrap();
    assert_eq!(names(&data), ["a/1.jpg", "a/2.scan", "b/1.jpg"]);
    let expected =
        [("b/3.mov", "not an image"), ("b/4", "no extension"), ("empty", "no class"), ("b/2.NEF", "export it")];
    assert_eq!(data.skipped.len(), expected.len());
    assert!(
        data.skipped
            .iter()
            .zip(expected)
            .all(|(file, (path, reason))| file.path == path && file.reason.contains(reason))
    );
}

#[cfg(unix)]
#[test]
fn links_are_followed_unless_they_are_broken_or_circle() {
    let outer = folder(&["data/a/1.jpg", "elsewhere/1.jpg", "elsewhere/2.jpg"]);
    for (target, link) in
        [("../elsewhere", "b"), ("..", "a/up"), ("../..", "a/out"), ("gone", "a/2.jpg"), ("self", "a/self")]
    {
        std::os::unix::fs::symlink(target, outer.path().join("data").join(link)).unwrap();
    }
    let data = Dataset::open(&outer.path().join("data"), None).unwrap();
    assert_eq!((names(&data), data.skipped.len()), (vec!["a/1.jpg", "b/1.jpg", "b/2.jpg"], 4));
}

#[test]
fn a_table_of_labels_reads_the_same_however_it_was_saved() {
    let data = folder(&["x/1.jpg", "x/2, b.jpg", "3.jpg", "4.jpg"]);
    let read = |text: &str| {
        fs::write(data.path().join("labels.CSV"), text).unwrap();
        let data = Dataset::open(&data.path().join("labels.CSV"), None)?;
        let rows =
            data.samples.iter().map(|sample| (sample.name.clone(), data.classes[sample.label].clone(), sample.group));
        Ok((rows.collect::<Vec<_>>(), data.given.clone()))
    };
    let clean = "path,label,split,group\nx/1.jpg,good,train,p1\n\"x/2, b.jpg\",good,test,p2\n3.jpg,bad,train,p1\n4.jpg,good,train,\n";
    let untidy = "\u{feff}sep=;\r\nParts\r\n;;;\r\nGroup;File name;Class;Set\r\nP1;x\\1.jpg;Good ;Train\r\np2;./x/2, b.jpg;good;TEST\r\n;;;\r\np1;3.jpg;bad;train\r\n;4.jpg;good;train";
    let expected: Result<_> = read(clean);
    assert_eq!(read(untidy).unwrap(), expected.unwrap());
    for (line, problem) in [
        ("5.jpg,new,test,", "class 'new' has no training"),
        ("5.jpg,bad,,", "line 6: the split must"),
        ("\"5.jpg,bad\n6.jpg,bad", "never closed"),
    ] {
        let error: Error = read(&format!("{clean}{line}")).unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}

#[test]
#[ignore = "needs SPARSIGHT_DATA"]
fn flowers_keep_their_official_splits() {
    let root = std::env::var("SPARSIGHT_DATA").unwrap();
    let flowers = Dataset::open(&Path::new(&root).join("flowers17"), None).unwrap();
    assert_eq!(flowers.classes[flowers.samples[80].label], "Snowdrop");
    let splits = flowers.plan(&Protocol::default()).unwrap().splits;
    assert_eq!(
        splits.iter().map(|split| [split.train.len(), split.val.len(), split.test.len()]).collect::<Vec<_>>(),
        [[680, 340, 340]; 3]
    );
}
