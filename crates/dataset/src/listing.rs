//! Which files count as images, and in what order.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::{Error, Result};

/// The last five cannot be decoded, and are listed so that they are reported and not passed over in silence.
const IMAGE_EXTENSIONS: [&str; 19] = [
    "jpg", "jpeg", "jpe", "jfif", "png", "webp", "tif", "tiff", "gif", "bmp", "pbm", "pgm", "ppm", "pnm", "heic",
    "heif", "avif", "jxl", "jp2",
];

pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(crate) fn file_name(path: &Path) -> String {
    as_text(path.file_name().unwrap_or_default())
}

/// Bytes that are not UTF-8 are escaped, since replacing them could merge two classes.
pub(crate) fn as_text(name: &OsStr) -> String {
    name.to_str().map_or_else(|| name.as_encoded_bytes().escape_ascii().to_string(), String::from)
}

pub(crate) fn is_image(path: &Path) -> bool {
    IMAGE_EXTENSIONS.contains(&extension(path).as_str())
}

/// Hidden files, and the folders of thumbnails that macOS archives and Synology drives leave.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    entry.depth() > 0 && (name.starts_with('.') || name == "__MACOSX" || name == "@eaDir")
}

fn walk(folder: &Path, depth: usize) -> Result<Vec<(PathBuf, bool)>> {
    let mut found = Vec::new();
    let walker = WalkDir::new(folder).max_depth(depth).follow_links(true).sort_by_file_name();
    for entry in walker.into_iter().filter_entry(|entry| !is_clutter(entry)).skip(1) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => found.push((entry.into_path(), true)),
            Ok(entry) if entry.file_type().is_file() => found.push((entry.into_path(), false)),
            Ok(_) => {}
            // A broken link is listed like a file; if it is an image's, reading it reports the cause.
            Err(cause) => match cause.path() {
                Some(path) if !path.is_dir() => found.push((path.to_owned(), false)),
                path => return Err(Error::file(path.unwrap_or(folder), format_args!("{cause}; fix or remove it"))),
            },
        }
    }
    Ok(found)
}

/// The image files at any depth in `folder`, ordered by name at each level.
pub fn image_files(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(walk(folder, usize::MAX)?
        .into_iter()
        .filter(|(path, is_folder)| !is_folder && is_image(path))
        .map(|(path, _)| path)
        .collect())
}

/// What lies directly in a folder, ordered by name.
pub(crate) struct Children {
    pub folders: Vec<PathBuf>,
    pub files: Vec<PathBuf>,
}

impl Children {
    pub fn of(folder: &Path) -> Result<Self> {
        let (folders, files): (Vec<_>, Vec<_>) = walk(folder, 1)?.into_iter().partition(|(_, is_folder)| *is_folder);
        let paths = |entries: Vec<(PathBuf, bool)>| entries.into_iter().map(|(path, _)| path).collect();
        Ok(Self { folders: paths(folders), files: paths(files) })
    }

    /// The file with one of these names, in any letter case.
    pub fn file(&self, names: &[&str]) -> Option<&Path> {
        self.files.iter().find(|file| names.contains(&file_name(file).to_lowercase().as_str())).map(PathBuf::as_path)
    }
}
