//! The keys of an image channel, and its cached codebook and features.

use ndarray::{Array2, ArrayViewMut1, Axis};
use rayon::prelude::*;
use sparsight_cache::Key;
use sparsight_dataset::{Dataset, ImageSize};
use sparsight_math::matrix::row_mut;

use super::{Extractor, codebook, comparisons};
use crate::groups::Group;
use crate::recipe::ImageChannel;
use crate::{Result, Session};

/// Raise when decoding, a descriptor, a coder or a learner gives other values.
const CODEBOOK_VERSION: u32 = 1;
/// Raise when pooling gives other values.
const FEATURES_VERSION: u32 = 1;
/// Raise when normalising or comparing gives other values.
const COMPARISON_VERSION: u32 = 1;

/// An image channel, bound to a data set.
pub struct ImageStages<'a> {
    pub name: &'a str,
    pub channel: &'a ImageChannel,
    pub size: ImageSize,
    pub dataset: &'a Dataset,
    pub seed: u64,
}

impl ImageStages<'_> {
    pub(super) fn stage(&self, kind: &str) -> String {
        format!("{kind}:{}", self.name)
    }

    pub(super) fn with_images(&self, key: Key, images: &[usize]) -> Key {
        key.with_bytes(
            images.iter().map(|&image| self.dataset.samples[image].content).collect::<Vec<_>>().as_flattened(),
        )
    }

    fn codebook_key(&self, pool: &[usize]) -> Key {
        let settings = (self.size, &self.channel.descriptor, &self.channel.encoder, self.seed);
        self.with_images(Key::new("codebook", CODEBOOK_VERSION).with(&settings), pool)
    }

    /// Vectors are stored before they are normalised, so the power, norm and weights are no part of this key.
    fn features_key(&self, pool: &[usize]) -> Key {
        let pooling = &self.channel.pooling;
        Key::new("features", FEATURES_VERSION).with_key(self.codebook_key(pool)).with(&(pooling.kind, &pooling.levels))
    }

    pub(super) fn comparison_key(&self, pool: &[usize]) -> Key {
        Key::new("kernel", COMPARISON_VERSION).with_key(self.features_key(pool)).with(self.channel)
    }

    pub(super) fn expect(&self, group: &Group, session: &Session) {
        session.expect(&self.stage("codebook"), [self.codebook_key(&group.pool)]);
        let features = self.features_key(&group.pool);
        session.expect(&self.stage("features"), group.images.iter().map(|&image| self.with_images(features, &[image])));
        if group.needs_kernels {
            session.expect(&self.stage("kernel"), comparisons::blocks(self, group).into_iter().map(|block| block.key));
        }
    }

    /// The channel with its codebook, learned from `pool`.
    pub fn extractor(&self, pool: &[usize], session: &Session) -> Result<Extractor> {
        let (stage, key) = (self.stage("codebook"), self.codebook_key(pool));
        let codebook = session.timed(&stage, pool.len(), || {
            if let Some(((), mut matrices)) = session.load(&stage, key, 1) {
                return Ok(matrices.remove(0));
            }
            let codebook = codebook::learn(self, pool, session.observer)?;
            session.store(&stage, key, &(), std::slice::from_ref(&codebook))?;
            Ok(codebook)
        })?;
        Extractor::new(self.channel, codebook)
    }

    /// The normalised vector of each of `images`.
    pub fn vectors(&self, pool: &[usize], images: &[usize], session: &Session) -> Result<Array2<f32>> {
        let extractor = self.extractor(pool, session)?;
        let (stage, base) = (self.stage("features"), self.features_key(pool));
        let mut vectors = Array2::zeros((images.len(), self.channel.dimension()));
        let fill = |(mut out, &image): (ArrayViewMut1<f32>, &usize)| {
            let key = self.with_images(base, &[image]);
            let (missed, mut stored) = match session.load(&stage, key, 1) {
                Some(entry) => entry,
                None => {
                    let (vector, missed) =
                        extractor.raw_vector(self.dataset.samples[image].load(&self.size)?.view())?;
                    let stored = vec![vector.insert_axis(Axis(0))];
                    session.store(&stage, key, &missed, &stored)?;
                    (missed, stored)
                }
            };
            extractor.normalize(row_mut(&mut stored[0], 0));
            out.assign(&stored[0].row(0));
            session.observer.advance(1);
            Ok(missed)
        };
        let rows = vectors.axis_iter_mut(Axis(0)).into_par_iter().zip(images).with_max_len(8);
        let gaps: Vec<Option<f32>> = session.timed(&stage, images.len(), || rows.map(fill).collect())?;
        if let Some(worst) = gaps.into_iter().flatten().reduce(f32::max) {
            let setting = format!("channels.{}.encoder.tolerance", self.name);
            session
                .note(&format!("coding missed {setting}, with a gap of up to {worst:.4}; raise it, or `iterations`"));
        }
        Ok(vectors)
    }
}
