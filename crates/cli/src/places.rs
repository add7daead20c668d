//! Where data is read, and where the cache and results may be written.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use sparsight_cache::Cache;
use sparsight_pipeline::Manifest;

use crate::WrongCall;

/// The folder that `data` stands for, and its manifest if it was given by name. A folder of that name comes first.
pub fn locate_data(data: &Path) -> Result<(PathBuf, Option<Manifest>)> {
    let Some(manifest) = data.to_str().filter(|_| !data.exists()).and_then(Manifest::find) else {
        return Ok((data.to_owned(), None));
    };
    let home =
        std::env::var_os("SPARSIGHT_DATA").map(PathBuf::from).or_else(|| Some(dirs::data_dir()?.join("sparsight")));
    let folder = home.unwrap_or_default().join(data);
    if !folder.is_dir() {
        let files: Vec<_> = manifest.files.iter().map(|file| format!("{} (MD5 {})", file.url, file.md5)).collect();
        bail!(
            "{} is not in {}; download {} and put {} there, or set SPARSIGHT_DATA to the folder above your copy",
            data.display(),
            folder.display(),
            files.join(" and "),
            manifest.layout
        );
    }
    Ok((folder, Some(manifest)))
}

pub fn open_cache(given: Option<&Path>, data: &Path) -> Result<Cache> {
    let folder = given.map(Path::to_owned).or_else(|| Some(dirs::cache_dir()?.join("sparsight")));
    let folder =
        folder.ok_or_else(|| WrongCall("there is no user cache folder; choose one with --cache".to_owned()))?;
    require_outside(&folder, data, "--cache")?;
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

/// A new folder in `sparsight-out`, so that no earlier run is replaced.
pub fn new_run_folder(name: &str, data: Option<&Path>) -> Result<PathBuf> {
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
