//! The stages of one channel: codebook, features, comparisons.

mod blocks;
mod codebook;
mod comparisons;
mod extractor;
pub mod features;
mod file;
mod network;
mod stages;

use ndarray::Array2;
use sparsight_cache::Key;
use sparsight_dataset::{Dataset, Plan};

pub use self::blocks::blocks;
pub use self::comparisons::{Comparisons, Definite, compare};
pub use self::extractor::Extractor;
pub use self::features::Store;
pub use self::stages::ImageStages;
use crate::groups::Group;
use crate::recipe::Channel;
use crate::stage::StageName;
use crate::{Error, Recipe, Result, Session, Step};

/// A channel, bound to a data set.
pub enum Source<'a> {
    Image(Box<ImageStages<'a>>),
    File { name: &'a str, dataset: &'a Dataset, distances: Array2<f32>, key: Key },
}

impl<'a> Source<'a> {
    /// Binds the channels of `recipe` that suit the data, and reads and checks their files.
    pub fn all(recipe: &'a Recipe, dataset: &'a Dataset, plan: &'a Plan, session: &Session) -> Result<Vec<Self>> {
        let bind = |(name, channel): (&'a String, &'a Channel)| match channel {
            Channel::Image(_) if !dataset.has_images() => Err(Error::Recipe(format!(
                "channel '{name}' needs images, and {} holds only labels; give every channel `distances`",
                dataset.root.display()
            ))),
            Channel::Image(channel) => {
                Ok(Self::Image(Box::new(ImageStages::new(name, channel, recipe.image, dataset, plan, session)?)))
            }
            Channel::File(source) => {
                let distances = file::read(source, dataset)?;
                let key =
                    Key::new("distances", 1).with_bytes(bytemuck::cast_slice(distances.as_slice().unwrap_or_default()));
                Ok(Self::File { name, dataset, distances, key })
            }
        };
        let mut trained = plan.splits.iter().flat_map(|split| &split.train);
        let is_grey = trained.all(|&image| dataset.samples[image].facts.is_some_and(|facts| facts.is_grey));
        let is_idle = |channel: &Channel| {
            is_grey
                && matches!(channel, Channel::Image(channel) if channel.coded().is_some_and(|coded| coded.descriptor.is_about_colour()))
        };
        let (idle, used): (Vec<_>, Vec<_>) =
            recipe.channels.iter().partition(|(_, channel)| is_idle(channel) && !recipe.channels.values().all(is_idle));
        idle.iter().for_each(|(name, _)| {
            session.note(&format!("the training images are grey, so channel '{name}' is left out"))
        });
        used.into_iter().map(bind).collect()
    }

    pub fn name(&self) -> &'a str {
        match self {
            Self::Image(stages) => stages.name,
            Self::File { name, .. } => name,
        }
    }

    pub fn stages(&self) -> Option<&ImageStages<'a>> {
        if let Self::Image(stages) = self { Some(stages) } else { None }
    }

    /// The name of each kernel: the channel's, and its pyramid level if it has one of its own.
    pub fn kernel_names(&self) -> Vec<String> {
        self.stages().map_or_else(|| vec![self.name().to_owned()], |stages| stages.channel.kernel_names(stages.name))
    }

    fn kernel_stage(&self) -> StageName {
        StageName { step: Step::Kernel, channel: self.name().to_owned() }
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
        let Self::Image(stages) = self else { return session.expect(&self.kernel_stage(), []) };
        stages
            .codebook_key(&group.pool)
            .into_iter()
            .for_each(|key| session.expect(&stages.stage(Step::Codebook), [key]));
        let store = Store::new(stages, &group.pool, session);
        session.expect(&stages.stage(Step::Features), group.images.iter().map(|&image| store.key(image)));
        if group.needs_kernels {
            session.expect(&self.kernel_stage(), blocks(stages, group).into_iter().map(|block| block.key));
        }
    }

    /// Every image of `group` against every one that it trains on.
    pub fn comparisons(&self, group: &Group, session: &Session) -> Result<Comparisons> {
        match self {
            Self::Image(stages) => comparisons::assemble(stages, group, session),
            Self::File { dataset, distances, .. } => {
                session.timed(&self.kernel_stage(), 1, || Ok(file::select(distances, dataset, group)))
            }
        }
    }
}
