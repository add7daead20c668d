//! Where data is read, and where the cache and results may be written.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use sparsight_cache::Cache;

use crate::WrongCall;

/// The folder that `variable` names, or else ours in one of the user's.
fn home(variable: &str, users: Option<PathBuf>) -> Option<PathBuf> {
    let named = std::env::var_os(variable).filter(|folder| !folder.is_empty());
    named.map(PathBuf::from).or_else(|| Some(users?.join("sparsight")))
}

/// Where public data sets lie.
pub fn data_home() -> Result<PathBuf> {
    let home = home("SPARSIGHT_DATA", dirs::data_dir());
    Ok(home.ok_or_else(|| WrongCall("there is no user data folder; set SPARSIGHT_DATA".to_owned()))?)
}

/// Opens the cache, which must not lie in the folder `data`.
pub fn open_cache(given: Option<&Path>, data: Option<&Path>) -> Result<Cache> {
    let folder = given.map(Path::to_owned).or_else(|| home("SPARSIGHT_CACHE", dirs::cache_dir()));
    let folder =
        folder.ok_or_else(|| WrongCall("there is no user cache folder; choose one with --cache".to_owned()))?;
    data.map(|data| require_outside(&folder, data, "--cache")).transpose()?;
    Ok(Cache::open(&folder)?)
}

/// Fails if writing to `path`, which need not exist, would write into the data folder.
pub fn require_outside(path: &Path, data: &Path, option: &str) -> Result<()> {
    let mut resolved = PathBuf::new();
    for part in std::path::absolute(path)?.components() {
        if part == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(part);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    if data.canonicalize().is_ok_and(|data| resolved.starts_with(data)) {
        let problem = format!(
            "{} lies in the data folder, which is never written to; choose another place with {option}",
            path.display()
        );
        return Err(WrongCall(problem).into());
    }
    Ok(())
}

/// Creates `folder`, and fails now, before any long work, if it cannot be written.
pub fn prepare_folder(folder: &Path) -> Result<()> {
    let probe = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    probe.map(drop).with_context(|| format!("cannot write to {}; choose another place", folder.display()))
}

/// Prepares the folder of the file `path`. An existing file may be replaced only if `is_ours`.
pub fn prepare_file(path: &Path, is_ours: impl FnOnce(&Path) -> bool, kind: &str) -> Result<()> {
    let is_empty = path.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
    if path.exists() && !is_empty && !is_ours(path) {
        return Err(WrongCall(format!(
            "{} exists and is not {kind}; choose another name, or remove it",
            path.display()
        ))
        .into());
    }
    prepare_folder(std::path::absolute(path)?.parent().unwrap_or(path))
}

/// Fails unless a model may be written to `path`.
pub fn prepare_model_file(path: &Path) -> Result<()> {
    prepare_file(path, sparsight_pipeline::Model::is_model_file, "a model")
}

/// A folder for results. If it was made for them and none came, it is removed again.
pub struct OutFolder {
    path: PathBuf,
    is_new: bool,
}

impl OutFolder {
    /// The folder `given`, unless `foreign_file` finds a file in the way there, or else a new one called after `name`.
    pub fn new(
        given: Option<&Path>,
        name: &str,
        data: Option<&Path>,
        foreign_file: fn(&Path) -> Option<&'static str>,
    ) -> Result<Self> {
        let Some(path) = given else { return Ok(Self { path: numbered_folder(name, data)?, is_new: true }) };
        data.map(|data| require_outside(path, data, "--out")).transpose()?;
        if let Some(file) = foreign_file(path) {
            let problem = format!(
                "{} is not as Sparsight wrote it and would be replaced; choose another --out",
                path.join(file).display()
            );
            return Err(WrongCall(problem).into());
        }
        let is_new = !path.exists();
        prepare_folder(path).map(|()| Self { path: path.to_owned(), is_new })
    }
}

impl std::ops::Deref for OutFolder {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.path
    }
}

impl Drop for OutFolder {
    fn drop(&mut self) {
        // This removes only an empty folder.
        self.is_new.then(|| std::fs::remove_dir(&self.path).ok());
    }
}

/// A new folder in `sparsight-out`, so that no earlier run is replaced.
fn numbered_folder(name: &str, data: Option<&Path>) -> Result<PathBuf> {
    let parent = Path::new("sparsight-out");
    data.map(|data| require_outside(parent, data, "--out")).transpose()?;
    prepare_folder(parent)?;
    let mut number = 0;
    loop {
        number += 1;
        let folder = parent.join(format!("{name}-{number}"));
        match std::fs::create_dir(&folder) {
            Err(cause) if cause.kind() == std::io::ErrorKind::AlreadyExists => {}
            outcome => {
                return outcome.map(|()| folder.clone()).with_context(|| format!("cannot create {}", folder.display()));
            }
        }
    }
}
