//! Listing, verifying and removing entries. A file counts as ours only if both its place and its name are an entry's.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use crate::{Cache, Key, LAYOUT, RENEWAL, UNFINISHED, read_checked};

/// A file of the cache.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The kind of stage that it belongs to.
    pub kind: String,
    /// Its size.
    pub bytes: u64,
    /// When it was written or last read, to within an hour.
    pub used: SystemTime,
    /// Where it lies.
    pub path: PathBuf,
    /// `None` for what a killed process left half written.
    key: Option<Key>,
}

impl Entry {
    fn at(file: &DirEntry) -> Option<Self> {
        let facts = file.metadata().ok().filter(fs::Metadata::is_file)?;
        let mut names = file.path().iter().rev().map(|name| name.to_str());
        let (name, prefix, kind, used) = (names.next()??, names.next()??, names.next()??, facts.modified().ok()?);
        let key = blake3::Hash::from_hex([prefix, name].concat()).ok().map(Key);
        let is_abandoned = name.starts_with(UNFINISHED) && used + RENEWAL < SystemTime::now();
        (prefix.len() == 2 && (key.is_some() || is_abandoned)).then(|| Self {
            kind: kind.to_owned(),
            bytes: facts.len(),
            used,
            path: file.path().to_owned(),
            key,
        })
    }

    /// Whether its contents match its checksum.
    pub fn is_whole(&self) -> bool {
        self.key.and_then(|key| read_checked(&mut fs::File::open(&self.path).ok()?, key)).is_some()
    }

    /// Removes it, unless another process has.
    pub fn remove(&self) -> io::Result<()> {
        fs::remove_file(&self.path)
            .or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) })
    }
}

impl Cache {
    /// Every entry, the least recently used first. Links are not followed.
    pub fn entries(&self) -> Vec<Entry> {
        let files = WalkDir::new(self.root.join(LAYOUT)).min_depth(3).max_depth(3).into_iter().flatten();
        let mut entries: Vec<Entry> = files.filter_map(|file| Entry::at(&file)).collect();
        entries.sort_by_key(|entry| entry.used);
        entries
    }
}
