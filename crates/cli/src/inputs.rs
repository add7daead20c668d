//! A model and the images that it is applied to.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use sparsight_dataset::{Input, Listing, is_table, listed_images};
use sparsight_pipeline::{Model, Observer};

use crate::console::Console;

#[derive(Args)]
pub struct Inputs {
    /// A file that `train` wrote
    model: PathBuf,
    /// Image files, folders to search for them, or CSV files that list them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub struct Images {
    pub files: Vec<PathBuf>,
    /// For each file whose folder or row names one of the model's classes, that class.
    pub truths: Vec<Option<usize>>,
}

impl Images {
    fn add(&mut self, truth: Option<usize>, file: PathBuf) {
        self.truths.push(truth);
        self.files.push(file);
    }

    fn add_table(&mut self, table: &Path, classes: &[String], console: &Console) -> Result<()> {
        let mut unknown = Vec::new();
        for (file, label) in listed_images(table)? {
            let truth = class_named(&label, classes);
            unknown.extend((truth.is_none() && !label.is_empty()).then_some(label));
            self.add(truth, file);
        }
        if let Some(first) = unknown.first() {
            let (table, count) = (table.display(), unknown.len());
            console.note(&format!(
                "{count} of the labels in {table}, such as '{first}', name no class of the model and count towards no accuracy"
            ));
        }
        Ok(())
    }

    pub fn inputs(&self) -> Vec<Input> {
        self.files.iter().cloned().map(Input::File).collect()
    }
}

fn class_named(name: &str, classes: &[String]) -> Option<usize> {
    let exact = classes.iter().position(|class| class == name);
    exact.or_else(|| classes.iter().position(|class| class.to_lowercase() == name.to_lowercase()))
}

/// The class that the outermost such folder from `top` down to `file` names. A folder called `train` that holds class
/// folders is no class of trains.
fn truth(file: &Path, top: &Path, classes: &[String]) -> Option<usize> {
    let class_of = |folder: &Path| class_named(&folder.file_name()?.to_string_lossy(), classes);
    let named: Vec<usize> =
        file.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).filter_map(class_of).collect();
    named.iter().rfind(|&&class| !classes[class].eq_ignore_ascii_case("train")).or(named.first()).copied()
}

impl Inputs {
    /// Whether `file` is one of the paths that were given.
    pub fn names(&self, file: &Path) -> bool {
        self.paths
            .iter()
            .any(|path| path.canonicalize().is_ok_and(|path| file.canonicalize().is_ok_and(|file| path == file)))
    }

    pub fn open(&self, console: &Console) -> Result<(Model, Images)> {
        let (model, mut images) = (Model::load(&self.model)?, Images { files: Vec::new(), truths: Vec::new() });
        for path in &self.paths {
            if path.is_dir() {
                let Listing { images: files, skipped, .. } = Listing::of(path)?;
                skipped
                    .iter()
                    .for_each(|(file, reason)| console.note(&format!("skipped {}: {reason}", file.display())));
                files.into_iter().for_each(|file| images.add(truth(&file, path, model.classes()), file));
            } else if is_table(path) {
                images.add_table(path, model.classes(), console)?;
            } else {
                images.add(None, path.clone());
            }
        }
        if images.files.is_empty() {
            bail!("{} holds no images; give image files, or a folder with some", self.paths[0].display());
        }
        console.begin("images", images.files.len());
        Ok((model, images))
    }
}
