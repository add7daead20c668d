//! A content-addressed store on disk, which processes can share.
//!
//! An entry lies at `<root>/v1/<kind>/<2 hex digits>/<62 hex digits>`. It holds a BLAKE3 checksum, keyed by the
//! entry's own key, and then the payload. So a damaged or misplaced entry reads as absent, never as wrong data.
//!
//! ```
//! use sparsight_cache::{Cache, Key};
//!
//! let folder = tempfile::tempdir()?;
//! let (cache, key) = (Cache::open(folder.path())?, Key::new("square", 1).with(&12));
//! cache.put("numbers", key, b"144")?;
//! assert_eq!(cache.get("numbers", key), Some(b"144".to_vec()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod upkeep;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, fs};

use serde::Serialize;

pub use crate::upkeep::Entry;

const LAYOUT: &str = "v1";
/// How the names of files that are still being written begin.
const UNFINISHED: &str = ".sparsight-";
/// Reading renews an entry's time only this often, which spares most reads a write.
const RENEWAL: Duration = Duration::from_secs(3600);
/// Above this many bytes, hashing repays its threads.
const PARALLEL_HASH: usize = 1 << 20;

/// A failure to write to the cache.
#[derive(Debug, thiserror::Error)]
#[error("cannot write to the cache at {}: {cause}; free some space, or choose another --cache", path.display())]
pub struct Error {
    path: PathBuf,
    cause: io::Error,
}

/// The hash of everything that an entry depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(blake3::Hash);

impl Key {
    /// The key of a stage. Raise `version` whenever the stage's output changes.
    pub fn new(stage: &str, version: u32) -> Self {
        Self(blake3::hash(stage.as_bytes())).with_bytes(&version.to_le_bytes())
    }

    /// This key, made to depend on `bytes` too.
    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        let mut hasher = blake3::Hasher::new_keyed(self.0.as_bytes());
        Self(if bytes.len() > PARALLEL_HASH { hasher.update_rayon(bytes) } else { hasher.update(bytes) }.finalize())
    }

    /// This key, made to depend on `settings` too.
    pub fn with(self, settings: &impl Serialize) -> Self {
        // JSON rejects only maps whose keys are not strings, which settings never are.
        let json = serde_json::to_vec(settings);
        debug_assert!(json.is_ok());
        self.with_bytes(&json.unwrap_or_default())
    }

    /// This key, made to depend on another.
    pub fn with_key(self, other: Self) -> Self {
        self.with_bytes(other.0.as_bytes())
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// A cache folder.
#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// Opens the cache at `root`, creating it if need be.
    pub fn open(root: &Path) -> Result<Self, Error> {
        fs::create_dir_all(root.join(LAYOUT)).map_err(|cause| Error { path: root.to_owned(), cause })?;
        Ok(Self { root: root.to_owned() })
    }

    /// The folder that it was opened at.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The bytes that its disk has room for, if the system tells.
    pub fn free_space(&self) -> Option<u64> {
        fs4::available_space(&self.root).ok()
    }

    /// Whether an entry lies under `key`. Only reading it tells whether it is whole.
    pub fn contains(&self, kind: &str, key: Key) -> bool {
        let (folder, name) = self.locate(kind, key);
        folder.join(name).is_file()
    }

    fn locate(&self, kind: &str, key: Key) -> (PathBuf, String) {
        let name = key.to_string();
        (self.root.join(LAYOUT).join(kind).join(&name[..2]), name[2..].to_owned())
    }

    /// The payload stored under `key`, if it is there and whole.
    pub fn get(&self, kind: &str, key: Key) -> Option<Vec<u8>> {
        let (folder, name) = self.locate(kind, key);
        let mut file = fs::File::open(folder.join(name)).ok()?;
        // Pruning goes by the time of the last use. A cache that cannot be written is still read.
        if file.metadata().and_then(|facts| facts.modified()).is_ok_and(|time| time + RENEWAL < SystemTime::now()) {
            file.set_modified(SystemTime::now()).ok();
        }
        read_checked(&mut file, key)
    }

    /// Stores `payload` under `key`. Readers see all of it or none.
    pub fn put(&self, kind: &str, key: Key, payload: &[u8]) -> Result<(), Error> {
        let (folder, name) = self.locate(kind, key);
        let checksum = key.with_bytes(payload).0;
        let write = || {
            fs::create_dir_all(&folder)?;
            // No sync: an entry torn by a crash fails its checksum.
            replace_file(&folder.join(name), |file| {
                file.write_all(checksum.as_bytes()).and_then(|()| file.write_all(payload))
            })
        };
        write().map_err(|cause| Error { path: self.root.clone(), cause })
    }
}

fn read_checked(file: &mut fs::File, key: Key) -> Option<Vec<u8>> {
    let (mut checksum, mut payload) = ([0; blake3::OUT_LEN], Vec::new());
    file.read_exact(&mut checksum).ok()?;
    file.read_to_end(&mut payload).ok()?;
    (key.with_bytes(&payload).0 == checksum).then_some(payload)
}

/// Files that are written under temporary names and renamed together, so that a failure leaves all earlier ones whole.
#[derive(Debug, Default)]
pub struct Replacement(Vec<(tempfile::TempPath, PathBuf)>);

impl Replacement {
    /// Writes what is to become the file at `path`.
    pub fn add(&mut self, path: &Path, write: impl FnOnce(&mut fs::File) -> io::Result<()>) -> io::Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // `create_new` gives the user's usual permissions, where a temporary file's would be private.
        let mut file =
            tempfile::Builder::new().prefix(UNFINISHED).make_in(folder, |path| fs::File::create_new(path))?;
        write(file.as_file_mut())?;
        self.0.push((file.into_temp_path(), path.to_owned()));
        Ok(())
    }

    /// Gives the files their names, in the order in which they were added.
    pub fn commit(self) -> io::Result<()> {
        self.0.into_iter().try_for_each(|(file, path)| file.persist(path).map_err(|failure| failure.error))
    }
}

/// A [`Replacement`] of one file.
pub fn replace_file(path: &Path, write: impl FnOnce(&mut fs::File) -> io::Result<()>) -> io::Result<()> {
    let mut replacement = Replacement::default();
    replacement.add(path, write).and_then(|()| replacement.commit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_depends_on_every_part_and_on_their_boundaries() {
        let base = Key::new("stage", 1);
        let keys = [
            base,
            Key::new("stage", 2),
            Key::new("other", 1),
            base.with(&"ab").with(&"c"),
            base.with(&"a").with(&"bc"),
        ];
        assert_eq!(keys.iter().collect::<std::collections::HashSet<_>>().len(), keys.len());
    }

    #[test]
    fn a_damaged_or_misplaced_entry_reads_as_absent() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path()).unwrap();
        let (key, other) = (Key::new("a", 1), Key::new("b", 1));
        let path = |key| cache.locate("kind", key).0.join(cache.locate("kind", key).1);
        cache.put("kind", key, b"payload").unwrap();
        cache.put("kind", other, b"another").unwrap();
        assert_eq!(cache.get("kind", key).unwrap(), b"payload");
        fs::copy(path(key), path(other)).unwrap();
        assert_eq!(cache.get("kind", other), None);
        let whole = fs::read(path(key)).unwrap();
        for length in [0, 10, whole.len() - 1] {
            fs::write(path(key), &whole[..length]).unwrap();
            assert_eq!(cache.get("kind", key), None);
        }
    }

    #[test]
    fn a_failed_write_keeps_the_earlier_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        fs::write(&path, "earlier").unwrap();
        assert!(replace_file(&path, |file| file.write_all(b"half").and(Err(io::Error::other("full")))).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "earlier");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
