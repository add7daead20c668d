//! The ways that labelled images can be laid out.

mod flat;
mod folders;
mod sheet;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

pub use self::sheet::{is_table, listed_images};
use crate::given::{self, GivenSplit, Role};
use crate::listing::as_text;
use crate::{Dataset, Error, Input, Listing, Result, Sample, Skipped};

/// A sample before its class and its group have an index.
#[derive(Default)]
struct Entry {
    file: Option<PathBuf>,
    class: String,
    role: Option<Role>,
    group: Option<String>,
}

/// What a layout finds.
#[derive(Default)]
struct Found {
    description: String,
    entries: Vec<Entry>,
    /// Empty for the order of their names.
    classes: Vec<String>,
    skipped: Vec<(PathBuf, String)>,
    splits: Option<PathBuf>,
    notes: Vec<String>,
}

pub fn read(data: &Path) -> Result<Dataset> {
    if data.is_file() {
        return index(data, folder_of(data), sheet::read(data)?);
    }
    if !data.is_dir() {
        return Err(Error::file(
            data,
            "no such folder; give one that holds a folder of images for each class, or a CSV file",
        ));
    }
    let listing = Listing::of(data)?;
    let mut found = folders::read(data, &listing)?;
    found.skipped.extend(listing.skipped);
    index(data, data, found)
}

fn folder_of(table: &Path) -> &Path {
    table.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn index(data: &Path, root: &Path, found: Found) -> Result<Dataset> {
    let Found { description, entries, mut classes, skipped, splits, notes } = found;
    if classes.is_empty() {
        classes = entries.iter().map(|entry| &entry.class).collect::<BTreeSet<_>>().into_iter().cloned().collect();
    }
    match &classes[..] {
        [] => {
            return Err(Error::file(
                data,
                "holds no images; give a folder that holds one folder of images for each class",
            ));
        }
        [only] => {
            return Err(Error::file(
                data,
                format_args!("has the single class '{only}', and a classifier needs two; add another"),
            ));
        }
        _ => {}
    }
    let label_of: HashMap<&str, usize> = classes.iter().map(String::as_str).zip(0..).collect();
    let group_of: HashMap<&String, usize> = entries.iter().filter_map(|entry| entry.group.as_ref()).zip(0..).collect();
    let sample = |(row, entry): (usize, &Entry)| Sample {
        group: entry.group.as_ref().map(|group| group_of[group]),
        ..Sample::new(
            entry.file.as_ref().map_or_else(|| (row + 1).to_string(), |file| relative(root, file)),
            entry.file.clone().map(Input::File),
            label_of[entry.class.as_str()],
            row,
        )
    };
    let samples: Vec<Sample> = entries.iter().enumerate().map(sample).collect();
    let mut roles: Vec<_> = entries.iter().map(|entry| entry.role).collect();
    // Many sets hold back their test labels and ship `train` and `val`.
    if !roles.contains(&Some(Role::Test)) {
        roles.iter_mut().filter(|role| **role == Some(Role::Val)).for_each(|role| *role = Some(Role::Test));
    }
    let given = match splits {
        Some(path) => given::read(&path, &samples)?,
        None if roles.contains(&Some(Role::Test)) => vec![GivenSplit { roles, codebook: Vec::new() }],
        None => Vec::new(),
    };
    let mut skipped: Vec<_> =
        skipped.into_iter().map(|(path, reason)| Skipped { path: relative(root, &path), reason }).collect();
    skipped.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Dataset {
        root: root.to_owned(),
        layout: description,
        rows: samples.len(),
        classes,
        samples,
        skipped,
        given,
        notes,
    })
}

fn relative(root: &Path, path: &Path) -> String {
    match path.strip_prefix(root) {
        Ok(inside) if inside.is_relative() => inside.iter().map(as_text).collect::<Vec<_>>().join("/"),
        _ => as_text(path.as_os_str()),
    }
}
