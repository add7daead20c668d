//! Labelled image folders: finding the images, decoding them, and splitting them without leaks.
//!
//! ```
//! use sparsight_dataset::{Dataset, Protocol, Size, synthetic::Figures};
//!
//! let folder = tempfile::tempdir()?;
//! Figures { classes: 2, images: 20, side: 16, seed: 0 }.write(folder.path())?;
//! let plan = Dataset::open(folder.path(), None)?.plan(&Protocol { train: vec![Size::Share(0.5)], ..Protocol::default() })?;
//! assert_eq!(plan.splits[0].train.len(), 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arrays;
mod decode;
pub mod fetch;
mod given;
mod input;
mod layout;
mod listing;
mod memory;
mod sample;
mod splits;
pub mod synthetic;
mod table;
mod text;

use std::path::{Path, PathBuf};

pub use arrays::read_array;
pub use decode::{Facts, ImageSize, planes};
pub use given::{GivenSplit, Role};
pub use image::RgbImage;
pub use input::Input;
pub use layout::{is_table, listed_images};
pub use listing::Listing;
pub use memory::fits_in_memory;
use rayon::prelude::*;
pub use sample::{Content, Sample};
use serde::{Deserialize, Serialize};
pub use splits::{Plan, Protocol, Size, Split};
pub use text::read_text;

/// What is wrong with a data set or with the split asked of it. Each message names a remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or folder cannot be used.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong, and the remedy.
        problem: String,
    },
    /// The data cannot be split as asked.
    #[error("{0}")]
    Split(String),
}

/// The result of reading or splitting a data set.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// A problem with the file or folder at `path`.
    pub fn file(path: &Path, problem: impl ToString) -> Self {
        Self::File { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// A file that was left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    /// The path from the data folder.
    pub path: String,
    /// Why.
    pub reason: String,
}

/// A labelled data set.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The data folder, or the folder of the table.
    pub root: PathBuf,
    /// The layout that was found, in words.
    pub layout: String,
    /// The names of the classes.
    pub classes: Vec<String>,
    /// The usable samples.
    pub samples: Vec<Sample>,
    /// The files left out.
    pub skipped: Vec<Skipped>,
    /// The length of the listing, skipped images included.
    pub rows: usize,
    /// The splits that the data brings.
    pub given: Vec<GivenSplit>,
    /// What the user should know about how the labels were read.
    pub notes: Vec<String>,
}

impl Dataset {
    /// Lists and hashes the data in a folder or a table, without decoding it. `splits` names a file that replaces any split that
    /// the folder brings.
    pub fn open(data: &Path, splits: Option<&Path>) -> Result<Self> {
        let mut dataset = layout::read(data)?;
        if let Some(path) = splits {
            dataset.given = given::read(path, &dataset.samples)?;
        }
        dataset.hashed()
    }

    /// A data set of `inputs`, each with its index among `classes`.
    pub fn of_inputs(inputs: Vec<(Input, usize)>, classes: Vec<String>) -> Result<Self> {
        if inputs.iter().any(|(_, label)| *label >= classes.len()) {
            return Err(Error::Split("every image needs one of the classes".to_owned()));
        }
        let sample = |(row, (input, label))| {
            let name = if let Input::File(path) = &input { path.display().to_string() } else { format!("image {row}") };
            Sample::new(name, Some(input), label, row)
        };
        let (rows, samples) = (inputs.len(), inputs.into_iter().enumerate().map(sample).collect());
        let (root, layout) = (PathBuf::from("the images"), "a list of images".to_owned());
        Self { root, layout, classes, samples, rows, skipped: Vec::new(), given: Vec::new(), notes: Vec::new() }
            .hashed()
    }

    fn hashed(mut self) -> Result<Self> {
        let verdicts = self.samples.par_iter_mut().map(Sample::hash).map(problem_of).collect();
        self.skip(verdicts)?;
        Ok(self)
    }

    /// Leaves out each sample that has a reason in `verdicts`. Fails if a class is left empty.
    pub fn skip(&mut self, verdicts: Vec<Option<String>>) -> Result<()> {
        let mut verdicts = verdicts.into_iter();
        let mut example = vec![None; self.classes.len()];
        self.samples.retain(|sample| {
            let Some(reason) = verdicts.next().flatten() else { return true };
            example[sample.label] = Some(format!("{}: {reason}", sample.name));
            self.skipped.push(Skipped { path: sample.name.clone(), reason });
            false
        });
        self.samples.iter().for_each(|sample| example[sample.label] = None);
        match self.classes.iter().zip(example).find_map(|(class, example)| Some((class, example?))) {
            Some((class, example)) => {
                let problem =
                    format!("class '{class}' has no readable image ({example}); replace its images or remove it");
                Err(Error::file(&self.root, problem))
            }
            None => Ok(()),
        }
    }

    /// Whether the samples are images, and not just rows of precomputed distances.
    pub fn has_images(&self) -> bool {
        self.samples.iter().all(|sample| sample.input.is_some())
    }
}

/// The reason of a failure, without the path that it concerns.
pub fn problem_of<T>(outcome: Result<T>) -> Option<String> {
    outcome.err().map(|error| match error {
        Error::File { problem, .. } | Error::Split(problem) => problem,
    })
}
