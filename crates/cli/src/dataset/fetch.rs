//! `dataset fetch`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;
use sparsight_dataset::fetch::{download, is_archive, unpack};
use sparsight_dataset::read_text;
use sparsight_pipeline::{Download, Manifest, Observer, follow_download};

use crate::console::Console;
use crate::places;

#[derive(Args)]
pub struct Fetch {
    /// caltech101, caltech256 or flowers17, or a manifest's .toml file
    name: PathBuf,
    /// The folder to put it in, under its name [default: SPARSIGHT_DATA, or the user's data folder]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Take the files, under their own names, from this address
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
}

impl Fetch {
    pub fn execute(&self, console: &Console) -> Result<()> {
        let name = self.name.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_file = self.name.extension().is_some_and(|extension| extension == "toml");
        let manifest = if is_file { Manifest::parse(&read_text(&self.name)?) } else { Manifest::find(&name) }?;
        let home = self.out.clone().map_or_else(places::data_home, Ok)?;
        let (folder, downloads) = (home.join(&name), home.join("downloads").join(&name));
        if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            console.say(&format!("{} is there already; remove it to unpack it anew", folder.display()));
        } else {
            places::prepare_folder(&downloads)?;
            // The set appears under its name only once it is whole.
            let staging = tempfile::tempdir_in(&downloads)?;
            let contents = staging.path().join("contents");
            fs::create_dir(&contents)?;
            manifest.files.iter().try_for_each(|file| self.add(file, &downloads, &contents, console))?;
            let children: Vec<_> = contents.read_dir()?.flatten().map(|child| child.path()).collect();
            let top = if let [only] = &children[..]
                && only.is_dir()
            {
                only
            } else {
                &contents
            };
            fs::rename(top, &folder).with_context(|| format!("cannot create {}", folder.display()))?;
            console.say(&format!("The archives in {} are no longer needed", downloads.display()));
        }
        let text = format!("{name} is in {}\nData by {}\n", folder.display(), manifest.credit);
        console.result(&json!({ "name": name, "path": folder.to_string_lossy(), "credit": manifest.credit }), &text)
    }

    fn add(&self, file: &Download, downloads: &Path, contents: &Path, console: &Console) -> Result<()> {
        let name = Path::new(&file.url)
            .file_name()
            .with_context(|| format!("the address {} names no file", file.url))?
            .to_string_lossy();
        let url = self
            .mirror
            .as_ref()
            .map_or_else(|| file.url.clone(), |mirror| format!("{}/{name}", mirror.trim_end_matches('/')));
        let path = downloads.join(&*name);
        download(&url, &path, Some(&file.md5), &follow_download(&name, console))?;
        match &file.inner {
            _ if !is_archive(&path) => drop(fs::copy(&path, contents.join(&*name))?),
            None => unpack(&path, contents)?,
            Some(inner) => {
                let outer = tempfile::tempdir_in(downloads)?;
                unpack(&path, outer.path())?;
                let folders =
                    outer.path().read_dir()?.flatten().map(|child| child.path()).chain([outer.path().to_owned()]);
                let found = folders.map(|folder| folder.join(inner)).find(|archive| archive.is_file());
                unpack(&found.with_context(|| format!("{} does not hold {inner}", path.display()))?, contents)?;
            }
        }
        Ok(())
    }
}
