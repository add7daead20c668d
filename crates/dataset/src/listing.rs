//! Which files count as images, and in what order.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::decode::foreign_format;
use crate::{Error, Result};

/// Files that claim to be images. Those that cannot be decoded are listed too, so that they are reported.
const IMAGES: &str = "jpg jpeg jpe jfif png webp tif tiff gif bmp pbm pgm ppm pnm heic heif hif avif jxl jp2";
/// Most of these would pass for a TIFF file, and decode to their thumbnail.
const RAW: &str = "3fr arw cr2 cr3 crw dng erf iiq kdc mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f";
/// Text, labels, and the side files of photo programs.
const LITTER: &str =
    "aae cfg csv db htm html ini json lnk log mat md nfo npy py rst rtf tsv toml txt url xml xmp yaml yml";
/// What archives, drives and desktops leave behind.
const LITTER_NAMES: [&str; 9] = [
    "__macosx",
    "@eadir",
    "@recycle",
    "#recycle",
    "$recycle.bin",
    "system volume information",
    "lost+found",
    "__pycache__",
    "icon\r",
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

fn has_extension(path: &Path, list: &str) -> bool {
    let extension = extension(path);
    list.split(' ').any(|known| known == extension.trim_end_matches('~'))
}

pub(crate) fn is_raw(path: &Path) -> bool {
    has_extension(path, RAW)
}

fn is_litter(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    entry.depth() > 0 && (name.starts_with('.') || LITTER_NAMES.contains(&name.as_str()))
}

fn begins_as_an_image(path: &Path) -> bool {
    let mut start = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take(32).read_to_end(&mut start)).ok();
    foreign_format(&start).is_some() || image::guess_format(&start).is_ok_and(|format| format.reading_enabled())
}

/// What lies at any depth in a folder, ordered by name at each level.
#[derive(Debug, Default)]
pub struct Listing {
    /// The files that are, or claim to be, images.
    pub images: Vec<PathBuf>,
    /// What is left out and is not mere litter, with the reason.
    pub skipped: Vec<(PathBuf, String)>,
    pub(crate) folders: Vec<PathBuf>,
    /// Text and label files.
    pub(crate) notes: Vec<PathBuf>,
}

impl Listing {
    /// Lists `folder`, following links.
    pub fn of(folder: &Path) -> Result<Self> {
        let failed = |cause| Error::file(folder, format_args!("{cause}; check the path and its permissions"));
        let real = folder.read_dir().and_then(|_| folder.canonicalize()).map_err(failed)?;
        let (mut listing, circle) = (Self::default(), "is a link to a folder that holds it");
        let mut walker = WalkDir::new(folder)
            .min_depth(1)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_litter(entry));
        while let Some(entry) = walker.next() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => listing.add_file(entry.into_path()),
                Ok(entry) if !entry.file_type().is_dir() => listing.skip(entry.path(), "is not an ordinary file"),
                Ok(entry)
                    if entry.path_is_symlink()
                        && entry.path().canonicalize().is_ok_and(|target| real.starts_with(target)) =>
                {
                    walker.skip_current_dir();
                    listing.skip(entry.path(), circle);
                }
                Ok(entry) => listing.folders.push(entry.into_path()),
                Err(cause) => match (cause.path().unwrap_or(folder), cause.io_error()) {
                    (path, _) if file_name(path).starts_with('.') => {}
                    (path, None) => listing.skip(path, circle),
                    // It keeps its row, and reading it reports the cause.
                    (path, _) if has_extension(path, IMAGES) => listing.images.push(path.to_owned()),
                    (path, Some(cause)) => listing.skip(path, &format!("cannot be opened: {cause}")),
                },
            }
        }
        Ok(listing)
    }

    fn skip(&mut self, path: &Path, reason: &str) {
        self.skipped.push((path.to_owned(), reason.to_owned()));
    }

    fn add_file(&mut self, path: PathBuf) {
        match extension(&path).as_str() {
            _ if has_extension(&path, LITTER) => self.notes.push(path),
            "" => self.skip(&path, "has no extension; give it one, such as .jpg, if it is an image"),
            other if other.ends_with('~') || ["bak", "tmp", "part"].contains(&other) => {
                self.skip(&path, "is a backup or a temporary file")
            }
            _ if has_extension(&path, IMAGES) || is_raw(&path) || begins_as_an_image(&path) => self.images.push(path),
            _ => self.skip(&path, "is not an image in a supported format"),
        }
    }

    /// The file directly in `folder` with one of these names, in any letter case.
    pub(crate) fn note(&self, folder: &Path, names: &[&str]) -> Option<&Path> {
        let is_wanted =
            |file: &&PathBuf| file.parent() == Some(folder) && names.contains(&file_name(file).to_lowercase().as_str());
        self.notes.iter().find(is_wanted).map(PathBuf::as_path)
    }
}
