//! The keys of an image channel, and its cached codebook.

use ndarray::Array2;
use sparsight_cache::Key;
use sparsight_dataset::{Content, Dataset, ImageSize, Plan};

use super::codebook::{self, Learned};
use super::{Extractor, network};
use crate::pictures::DECODING_VERSION;
use crate::recipe::{Coded, Features, ImageChannel};
use crate::stage::StageName;
use crate::{Error, Result, Session, Step};

/// Raise when a descriptor, a coder or a learner gives other values.
const CODEBOOK_VERSION: u32 = 2;
/// Raise when pooling or a network gives other values.
const FEATURES_VERSION: u32 = 2;
/// Raise when normalising or comparing gives other values.
const COMPARISON_VERSION: u32 = 2;

enum Origin<'a> {
    Learned(&'a Coded),
    Pretrained(Vec<Array2<f32>>, Key),
}

/// An image channel, bound to a data set.
pub struct ImageStages<'a> {
    pub name: &'a str,
    pub channel: &'a ImageChannel,
    pub size: ImageSize,
    pub dataset: &'a Dataset,
    pub seed: u64,
    pinned: &'a [Content],
    origin: Origin<'a>,
}

impl<'a> ImageStages<'a> {
    pub fn new(
        name: &'a str,
        channel: &'a ImageChannel,
        size: ImageSize,
        dataset: &'a Dataset,
        plan: &'a Plan,
        session: &Session,
    ) -> Result<Self> {
        let origin = match &channel.features {
            Features::Coded(coded) => Origin::Learned(coded),
            Features::Network(source) => {
                network::weights(&source.network, session).map(|(weights, key)| Origin::Pretrained(weights, key))?
            }
        };
        Ok(Self { name, channel, size, dataset, seed: plan.seed, pinned: &plan.pinned, origin })
    }

    pub fn stage(&self, step: Step) -> StageName {
        StageName { step, channel: self.name.to_owned() }
    }

    /// The length of an image's vector.
    pub fn dimension(&self) -> usize {
        match &self.origin {
            Origin::Learned(coded) => coded.dimension(),
            Origin::Pretrained(weights, _) => weights[0].ncols(),
        }
    }

    pub fn with_images(&self, key: Key, images: &[usize]) -> Key {
        key.with_bytes(
            images.iter().map(|&image| self.dataset.samples[image].content).collect::<Vec<_>>().as_flattened(),
        )
    }

    /// A network has no codebook to learn.
    pub fn codebook_key(&self, pool: &[usize]) -> Option<Key> {
        let coded = self.channel.coded()?;
        let settings = (DECODING_VERSION, self.size, &coded.descriptor, &coded.encoder, self.seed);
        let key = Key::new("codebook", CODEBOOK_VERSION).with(&settings);
        Some(if self.pinned.is_empty() {
            self.with_images(key, pool)
        } else {
            key.with_bytes(self.pinned.as_flattened())
        })
    }

    /// Vectors are stored before they are normalised, so the power, norm and weights are no part of this key.
    pub fn features_key(&self, pool: &[usize]) -> Key {
        let key = self.codebook_key(pool).into_iter().fold(Key::new("features", FEATURES_VERSION), Key::with_key);
        match &self.origin {
            Origin::Learned(coded) => key.with(&(coded.pooling.kind, &coded.pooling.levels, coded.pooling.centre)),
            Origin::Pretrained(_, weights) => key.with_key(*weights).with(&(DECODING_VERSION, self.size)),
        }
    }

    pub fn comparison_key(&self, pool: &[usize]) -> Key {
        let settings = (self.channel.kernel, self.channel.per_level, self.channel.pooled().map(|coded| &coded.pooling));
        Key::new("kernel", COMPARISON_VERSION).with_key(self.features_key(pool)).with(&settings)
    }

    /// The codebook of `pool`, if the cache holds it.
    pub fn stored_codebook(&self, pool: &[usize], session: &Session) -> Option<Learned> {
        let (curve, mut matrices) = session.load(&self.stage(Step::Codebook), self.codebook_key(pool)?)?;
        Some(Learned { examples: matrices.pop()?, atoms: matrices.pop()?, matrices, curve })
    }

    /// The channel with its codebook, learned from `pool`.
    pub fn extractor(&self, pool: &[usize], session: &Session) -> Result<Extractor> {
        let matrices = match (&self.origin, self.stored_codebook(pool, session)) {
            (Origin::Pretrained(weights, _), _) => weights.clone(),
            (Origin::Learned(_), Some(learned)) => learned.matrices,
            (Origin::Learned(coded), None) => {
                session.timed(&self.stage(Step::Codebook), 0, || self.learn(coded, pool, session))?
            }
        };
        Extractor::new(self.channel, matrices)
    }

    fn learn(&self, coded: &Coded, pool: &[usize], session: &Session) -> Result<Vec<Array2<f32>>> {
        if pool.len() < self.pinned.len() {
            let (name, gone) = (self.name, self.pinned.len() - pool.len());
            return Err(Error::Job(format!(
                "the pinned codebook of '{name}' is not in the cache, and {gone} of its images are gone; use the earlier run's recipe and cache, or do not pin it"
            )));
        }
        let Learned { matrices, curve, atoms, examples } = codebook::learn(self, coded, pool, session)?;
        let entry = [&matrices[..], &[atoms, examples]].concat();
        self.codebook_key(pool)
            .into_iter()
            .try_for_each(|key| session.store(&self.stage(Step::Codebook), key, &curve, &entry))?;
        Ok(matrices)
    }
}
