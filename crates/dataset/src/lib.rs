//! Labelled image folders: finding the images, decoding them, and splitting them without leaks.

mod arrays;
mod decode;
mod given;
mod layout;
mod listing;
mod splits;
pub mod synthetic;
mod text;

use std::path::{Path, PathBuf};

pub use arrays::read_array;
pub use decode::{ImageSize, decode};
pub use given::{GivenSplit, Role};
pub use listing::image_files;
use rayon::prelude::*;
use serde::Serialize;
pub use splits::{Plan, Protocol, Split};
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

/// One labelled image, or one row of precomputed distances.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The path from the data folder, with forward slashes; without images, the row counted from 1.
    pub name: String,
    /// The image, if the data set has images.
    pub file: Option<PathBuf>,
    /// The index of the class.
    pub label: usize,
    /// The place in the listing, which skipped images keep. Splits and precomputed distances refer to it.
    pub row: usize,
    /// The BLAKE3 hash of the image's bytes; without images, of its name.
    pub content: [u8; 32],
}

impl Sample {
    /// The image's pixels, as [`decode`] gives them.
    pub fn load(&self, size: &ImageSize) -> Result<ndarray::Array3<f32>> {
        self.with_bytes(|bytes| decode::decode_bytes(bytes, size))
    }

    /// Fails unless the image decodes.
    pub fn verify(&self) -> Result<()> {
        self.with_bytes(|bytes| decode::read_pixels(bytes).map(drop))
    }

    fn with_bytes<T>(&self, work: impl FnOnce(&[u8]) -> decode::Decoded<T>) -> Result<T> {
        let missing = || Error::file(Path::new(&self.name), "the data set has labels but no images");
        let file = self.file.as_deref().ok_or_else(missing)?;
        let bytes = decode::read_limited(file)?;
        // Whatever is computed from the pixels is stored under `content`.
        if blake3::hash(&bytes) != self.content {
            return Err(Error::file(file, "changed while the program ran; run it again"));
        }
        work(&bytes).map_err(|problem| Error::file(file, problem))
    }
}

/// A file that was left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    /// The path from the data folder.
    pub path: String,
    /// Why.
    pub reason: String,
}

/// A labelled data set.
#[derive(Clone, Debug)]
pub struct Dataset {
    /// The data folder.
    pub root: PathBuf,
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
}

impl Dataset {
    /// Lists and hashes the data in `root`, without decoding it. `splits` names a file that replaces any split that
    /// the folder brings.
    pub fn open(root: &Path, splits: Option<&Path>) -> Result<Self> {
        let mut dataset = layout::read(root)?;
        if let Some(path) = splits {
            dataset.given = given::read(path, &dataset.samples)?;
        }
        let hash = |sample: &mut Sample| {
            sample.content = *match &sample.file {
                Some(file) => blake3::hash(&decode::read_limited(file)?),
                None => blake3::hash(sample.name.as_bytes()),
            }
            .as_bytes();
            Ok(())
        };
        let verdicts = dataset.samples.par_iter_mut().map(hash).map(problem_of).collect();
        dataset.skip(verdicts)?;
        Ok(dataset)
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
        self.samples.iter().all(|sample| sample.file.is_some())
    }
}

/// The reason of a failure, without the path that it concerns.
pub fn problem_of<T>(outcome: Result<T>) -> Option<String> {
    outcome.err().map(|error| match error {
        Error::File { problem, .. } | Error::Split(problem) => problem,
    })
}
