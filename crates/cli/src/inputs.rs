//! A model and the images that it is applied to.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use sparsight_dataset::{Input, Listing};
use sparsight_pipeline::{Model, Observer};

use crate::console::Console;

#[derive(Args)]
pub struct Inputs {
    /// A file that `train` wrote
    model: PathBuf,
    /// Image files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub struct Images {
    pub files: Vec<PathBuf>,
    /// For each file that was found in a folder with the name of one of the model's classes, that class.
    pub truths: Vec<Option<usize>>,
}

impl Images {
    pub fn inputs(&self) -> Vec<Input> {
        self.files.iter().cloned().map(Input::File).collect()
    }
}

/// The class that the outermost such folder from `top` down to `file` names. A folder called `train` that holds class
/// folders is no class of trains.
fn truth(file: &Path, top: &Path, classes: &[String]) -> Option<usize> {
    let class_of = |folder: &Path| {
        let name = folder.file_name()?.to_string_lossy();
        let exact = classes.iter().position(|class| *class == name);
        exact.or_else(|| classes.iter().position(|class| class.to_lowercase() == name.to_lowercase()))
    };
    let named: Vec<usize> =
        file.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).filter_map(class_of).collect();
    named.iter().rfind(|&&class| !classes[class].eq_ignore_ascii_case("train")).or(named.first()).copied()
}

impl Inputs {
    pub fn open(&self, console: &Console) -> Result<(Model, Images)> {
        let (model, mut images) = (Model::load(&self.model)?, Images { files: Vec::new(), truths: Vec::new() });
        for path in &self.paths {
            if !path.is_dir() {
                images.files.push(path.clone());
                images.truths.push(None);
                continue;
            }
            let listing = Listing::of(path)?;
            listing
                .skipped
                .iter()
                .for_each(|(file, reason)| console.note(&format!("skipped {}: {reason}", file.display())));
            images.truths.extend(listing.images.iter().map(|file| truth(file, path, model.classes())));
            images.files.extend(listing.images);
        }
        if images.files.is_empty() {
            bail!("{} holds no images; give image files, or a folder with some", self.paths[0].display());
        }
        console.begin("images", images.files.len());
        Ok((model, images))
    }
}
