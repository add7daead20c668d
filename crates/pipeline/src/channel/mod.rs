//! The stages of one channel: codebook, features, comparisons. Each asks the cache first, and the stage before it only
//! for what the cache lacks.

mod codebook;
mod comparisons;
mod extractor;
mod file;
mod stages;

use ndarray::Array2;
use sparsight_cache::Key;
use sparsight_dataset::Dataset;

pub use self::comparisons::{Comparisons, Definite, compare};
pub use self::extractor::Extractor;
pub use self::stages::ImageStages;
use crate::groups::Group;
use crate::recipe::Channel;
use crate::{Error, Recipe, Result, Session};

/// A channel, bound to a data set.
pub enum Source<'a> {
    Image(ImageStages<'a>),
    File { stage: String, dataset: &'a Dataset, distances: Array2<f32>, key: Key },
}

impl<'a> Source<'a> {
    /// Binds every channel of `recipe`, and reads and checks any distance files.
    pub fn all(recipe: &'a Recipe, dataset: &'a Dataset, seed: u64) -> Result<Vec<Self>> {
        let bind = |(name, channel): (&'a String, &'a Channel)| match channel {
            Channel::Image(_) if !dataset.has_images() => Err(Error::Recipe(format!(
                "channel '{name}' needs images, and {} holds only labels; give every channel `distances`",
                dataset.root.display()
            ))),
            Channel::Image(channel) => {
                Ok(Self::Image(ImageStages { name, channel, size: recipe.image, dataset, seed }))
            }
            Channel::File(source) => {
                let distances = file::read(source, dataset)?;
                let key =
                    Key::new("distances", 1).with_bytes(bytemuck::cast_slice(distances.as_slice().unwrap_or_default()));
                Ok(Self::File { stage: format!("kernel:{name}"), dataset, distances, key })
            }
        };
        recipe.channels.iter().map(bind).collect()
    }

    /// A key for the comparisons among `images`, under the codebook from `pool`.
    pub fn key(&self, pool: &[usize], images: &[usize]) -> Key {
        match self {
            Self::Image(stages) => stages.with_images(stages.comparison_key(pool), images),
            Self::File { dataset, key, .. } => {
                key.with(&images.iter().map(|&image| dataset.samples[image].row).collect::<Vec<_>>())
            }
        }
    }

    /// Declares all that `group` rests on.
    pub fn expect(&self, group: &Group, session: &Session) {
        match self {
            Self::Image(stages) => stages.expect(group, session),
            Self::File { stage, .. } => session.expect(stage, []),
        }
    }

    /// Every image of `group` against every one that it trains on.
    pub fn comparisons(&self, group: &Group, session: &Session) -> Result<Comparisons> {
        match self {
            Self::Image(stages) => comparisons::assemble(stages, group, session),
            Self::File { stage, dataset, distances, .. } => {
                session.timed(stage, 1, || Ok(file::select(distances, dataset, group)))
            }
        }
    }
}
