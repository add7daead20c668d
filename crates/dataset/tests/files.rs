//! Folders, split tables and images as people really save them.
#![cfg(test)]

use std::fs;
use std::path::Path;

use image::{ImageEncoder, Rgb, RgbImage, Rgba, RgbaImage};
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
        (data.classes.join(" "), data.skipped.len(), data.skipped[0].path.as_str()),
        ("a b".to_owned(), 1, "loose.jpg")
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
        (&["train/a/1.jpg", "train/b/1.jpg", "test/c/1.jpg"], "class 'c' has no training folder"),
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

fn decode_bytes(bytes: &[u8], size: ImageSize) -> Result<ndarray::Array3<f32>> {
    let file = tempfile::NamedTempFile::with_suffix(".png").unwrap();
    fs::write(&file, bytes).unwrap();
    decode(file.path(), &size)
}

#[test]
fn a_jpeg_is_told_by_content_turned_upright_resized_and_refused_if_cut_short() {
    let image = RgbImage::from_fn(80, 40, |x, _| Rgb([if x < 40 { 255 } else { 0 }; 3]));
    let mut bytes = Vec::new();
    let mut encoder = image::codecs::jpeg::JpegEncoder::new(&mut bytes);
    // Orientation 6, a quarter turn clockwise, and then an end marker such as a thumbnail has.
    encoder
        .set_exif_metadata(b"MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0\xff\xd9".to_vec())
        .unwrap();
    encoder.encode_image(&image).unwrap();
    let planes = decode_bytes(&bytes, ImageSize { max_side: 20, enlarge: false }).unwrap();
    assert!(planes.dim() == (3, 20, 10) && planes[[0, 2, 5]] > 0.95 && planes[[0, 17, 5]] < 0.05);
    assert_eq!(decode_bytes(&bytes, ImageSize::default()).unwrap().dim(), (3, 80, 40));
    assert_eq!(decode_bytes(&bytes, ImageSize { max_side: 160, enlarge: true }).unwrap().dim(), (3, 160, 80));
    assert!(
        decode_bytes(&bytes[..bytes.len() - 20], ImageSize::default()).unwrap_err().to_string().contains("cut short")
    );
}

#[test]
fn transparent_pixels_lie_on_white() {
    let file = tempfile::NamedTempFile::with_suffix(".png").unwrap();
    RgbaImage::from_fn(2, 1, |x, _| Rgba([0, 0, 0, 255 * x as u8])).save(&file).unwrap();
    assert_eq!(
        decode(file.path(), &ImageSize::default()).unwrap().into_flat().to_vec(),
        [1.0, 0.0, 1.0, 0.0, 1.0, 0.0]
    );
}

#[test]
fn a_huge_image_is_refused_from_its_header() {
    assert!(
        decode_bytes(b"P6 60000 60000 255 ", ImageSize::default()).unwrap_err().to_string().contains("60000×60000")
    );
}

/// Runs when `SPARSIGHT_DATA` names the folder of real data.
#[test]
#[ignore = "needs SPARSIGHT_DATA"]
fn every_format_sample_decodes_and_flowers_keep_their_official_splits() {
    let root = std::env::var("SPARSIGHT_DATA").unwrap();
    for file in image_files(&Path::new(&root).join("formats")).unwrap() {
        let planes = decode(&file, &ImageSize { max_side: 64, enlarge: true }).unwrap();
        assert!(planes.iter().all(|value| (0.0..=1.0001).contains(value)), "{file:?}");
    }
    let flowers = Dataset::open(&Path::new(&root).join("flowers17"), None).unwrap();
    assert_eq!(flowers.classes[flowers.samples[80].label], "Snowdrop");
    let splits = flowers.plan(&Protocol::default()).unwrap().splits;
    assert_eq!(
        splits.iter().map(|split| [split.train.len(), split.val.len(), split.test.len()]).collect::<Vec<_>>(),
        [[680, 340, 340]; 3]
    );
}
