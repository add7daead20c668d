//! The ways a data folder can be laid out. Every layout lists its images in the order of their paths.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::given::{self, GivenSplit, Role};
use crate::listing::{Children, as_text, extension, file_name, image_files, is_image};
use crate::text::read_lines;
use crate::{Dataset, Error, Result, Sample, Skipped, read_array};

/// Oxford ships Flowers17 without names or labels: 80 images of each of these, in this order.
const OXFORD_FLOWERS: [&str; 17] = [
    "Daffodil",
    "Snowdrop",
    "LilyValley",
    "Bluebell",
    "Crocus",
    "Iris",
    "TigerLily",
    "Tulip",
    "Fritillary",
    "Sunflower",
    "Daisy",
    "Coltsfoot",
    "Dandelion",
    "Cowslip",
    "Buttercup",
    "Windflower",
    "Pansy",
];
const OXFORD_CLASS_SIZE: usize = 80;

/// A sample before its class has an index.
struct Entry {
    file: Option<PathBuf>,
    class: String,
    role: Option<Role>,
}

pub fn read(root: &Path) -> Result<Dataset> {
    if !root.is_dir() {
        let problem = if root.exists() { "is not a folder" } else { "no such folder" };
        return Err(Error::file(
            root,
            format_args!("{problem}; give a folder that holds one folder of images for each class"),
        ));
    }
    let children = Children::of(root)?;
    let (labels, splits) =
        (children.file(&["labels.txt", "labels.npy", "labels.mat"]), children.file(&["datasplits.mat"]));
    let mut skipped = Vec::new();
    let mut entries = match parts(&children)? {
        Some(parts) => from_parts(root, &children, &parts, &mut skipped)?,
        None => from_class_folders(root, &children, None, &mut skipped)?,
    };
    let mut classes = sorted_classes(&entries);
    if classes.len() < 2 && (labels.is_some() || splits.is_some()) {
        skipped.clear();
        (entries, classes) = from_flat_folder(root, labels, children.file(&["classes.txt"]))?;
    }
    require_two_classes(root, &classes, &children)?;
    let label_of: HashMap<&str, usize> = classes.iter().map(String::as_str).zip(0..).collect();
    let sample = |(row, entry): (usize, &Entry)| Sample {
        name: entry.file.as_ref().map_or_else(|| (row + 1).to_string(), |file| relative(root, file)),
        file: entry.file.clone(),
        label: label_of[entry.class.as_str()],
        row,
        content: [0; 32],
    };
    let samples: Vec<Sample> = entries.iter().enumerate().map(sample).collect();
    let mut roles: Vec<_> = entries.iter().map(|entry| entry.role).collect();
    // Many sets hold back their test labels and ship `train` and `val`.
    if !roles.contains(&Some(Role::Test)) {
        roles.iter_mut().filter(|role| **role == Some(Role::Val)).for_each(|role| *role = Some(Role::Test));
    }
    let given = match splits {
        Some(path) => given::read(path, &samples)?,
        None if roles.contains(&Some(Role::Test)) => vec![GivenSplit { roles, codebook: Vec::new() }],
        None => Vec::new(),
    };
    Ok(Dataset { root: root.to_owned(), rows: samples.len(), classes, samples, skipped, given })
}

fn relative(root: &Path, path: &Path) -> String {
    let parts: Vec<_> = path.strip_prefix(root).unwrap_or(path).iter().map(as_text).collect();
    parts.join("/")
}

fn sorted_classes(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| &entry.class).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

fn require_two_classes(root: &Path, classes: &[String], children: &Children) -> Result<()> {
    let problem = match classes {
        [] if children.files.iter().any(|file| is_image(file)) => {
            "the images have no labels; put them in one folder for each class".to_owned()
        }
        [] => "holds no images; give a folder that holds one folder of images for each class".to_owned(),
        [only] => format!(
            "has the single class '{only}', and a classifier needs two; add a folder for another class, or give the \
             folder that holds the class folders"
        ),
        _ => return Ok(()),
    };
    Err(Error::file(root, problem))
}

/// The `train`, `val` and `test` folders, if this is such a layout. A class of trains holds images, not folders.
fn parts(children: &Children) -> Result<Option<Vec<(PathBuf, Role)>>> {
    let parts: Vec<_> =
        children.folders.iter().filter_map(|folder| Some((folder.clone(), Role::parse(&file_name(folder))?))).collect();
    let Some((train, _)) = parts.iter().find(|(_, role)| *role == Role::Train) else { return Ok(None) };
    let inside = Children::of(train)?;
    if parts.len() == children.folders.len() && parts.len() > 1 && inside.folders.is_empty() {
        return Err(Error::file(train, "the images have no labels; put them in one folder for each class"));
    }
    let only_folders = !inside.files.iter().any(|file| is_image(file));
    Ok((!inside.folders.is_empty() && (parts.len() > 1 || only_folders && inside.folders.len() > 1)).then_some(parts))
}

fn from_parts(
    root: &Path,
    children: &Children,
    parts: &[(PathBuf, Role)],
    skipped: &mut Vec<Skipped>,
) -> Result<Vec<Entry>> {
    for stray in children.folders.iter().filter(|folder| parts.iter().all(|(part, _)| part != *folder)) {
        skipped.push(Skipped { path: relative(root, stray), reason: "is not a train, val or test folder".to_owned() });
    }
    let mut entries = Vec::new();
    for (folder, role) in parts {
        entries.extend(from_class_folders(root, &Children::of(folder)?, Some(*role), skipped)?);
    }
    let trained: BTreeSet<String> =
        entries.iter().filter(|e| e.role == Some(Role::Train)).map(|e| e.class.clone()).collect();
    for entry in entries.iter_mut().filter(|entry| !trained.contains(&entry.class)) {
        let alike: Vec<_> = trained.iter().filter(|class| class.to_lowercase() == entry.class.to_lowercase()).collect();
        let [class] = alike[..] else {
            let problem =
                format!("class '{}' has no training folder; add one, or rename this one to match", entry.class);
            return Err(Error::file(entry.file.as_deref().and_then(Path::parent).unwrap_or(root), problem));
        };
        entry.class.clone_from(class);
    }
    Ok(entries)
}

fn from_class_folders(
    root: &Path,
    children: &Children,
    role: Option<Role>,
    skipped: &mut Vec<Skipped>,
) -> Result<Vec<Entry>> {
    let mut skip = |path, reason: &str| skipped.push(Skipped { path: relative(root, path), reason: reason.to_owned() });
    children.files.iter().filter(|file| is_image(file)).for_each(|file| skip(file, "is in no class folder"));
    let mut entries = Vec::new();
    for folder in &children.folders {
        let files = image_files(folder)?;
        if files.is_empty() {
            skip(folder, "holds no images, so it is no class");
        }
        entries.extend(files.into_iter().map(|file| Entry { file: Some(file), class: file_name(folder), role }));
    }
    Ok(entries)
}

/// Images labelled by a file or by Oxford's order, or labels alone for precomputed distances.
fn from_flat_folder(root: &Path, labels: Option<&Path>, names: Option<&Path>) -> Result<(Vec<Entry>, Vec<String>)> {
    let files = image_files(root)?;
    let labels = match labels {
        Some(path) => read_labels(path, files.len())?,
        None => {
            let names = names.map_or_else(|| Ok(OXFORD_FLOWERS.map(String::from).to_vec()), read_lines)?;
            if files.len() != names.len() * OXFORD_CLASS_SIZE {
                let problem = format!(
                    "has datasplits.mat and {} images, where Oxford's layout has {OXFORD_CLASS_SIZE} for each of {} \
                     classes; add the missing images, or a labels.txt with one label on each line",
                    files.len(),
                    names.len()
                );
                return Err(Error::file(root, problem));
            }
            names.iter().flat_map(|name| std::iter::repeat_n(name.clone(), OXFORD_CLASS_SIZE)).collect()
        }
    };
    let mut seen = BTreeSet::new();
    let classes = labels.iter().filter(|label| seen.insert(*label)).cloned().collect();
    let mut files = files.into_iter();
    Ok((labels.into_iter().map(|class| Entry { file: files.next(), class, role: None }).collect(), classes))
}

fn read_labels(path: &Path, images: usize) -> Result<Vec<String>> {
    let labels = if extension(path) == "txt" {
        read_lines(path)?
    } else {
        let array = read_array(path, None)?;
        // Beyond 2²⁴, different whole numbers share one single-precision value.
        let whole = array.iter().all(|value| value.fract() == 0.0 && value.abs() < 16_777_216.0);
        if !whole || !array.shape().contains(&array.len()) {
            return Err(Error::file(path, "must be a vector of whole numbers below 16 million, one for each image"));
        }
        array.iter().map(f32::to_string).collect()
    };
    if images > 0 && labels.len() != images {
        let problem =
            format!("has {} labels for {images} images; give one for each image, and no header", labels.len());
        return Err(Error::file(path, problem));
    }
    Ok(labels)
}
