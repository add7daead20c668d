//! Several channels' vectors side by side, read from the cache: what a linear classifier works on.

use std::ops::Range;

use ndarray::{Array2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;
use sparsight_classify::{Classifier, Expansion, Hyperplanes, Labels, Outcome, Vectors};
use sparsight_kernels::{Comparison, Scale};
use sparsight_math::add_product;

use crate::channel::Store;
use crate::{Error, Result};

/// The entries of the vectors that are held at once: 64 MiB.
const CHUNK_VALUES: usize = 1 << 24;
/// The images that a kernel's scale is measured on. Vectors are normalised, so few will do.
const SCALE_SAMPLE: usize = 64;

/// The joined vectors of some images.
pub struct Joined<'a> {
    stores: &'a [&'a Store<'a>],
    images: &'a [usize],
    /// The part that each kernel compares, and a factor on it.
    parts: Vec<(Range<usize>, f32)>,
}

impl Vectors for Joined<'_> {
    type Error = Error;

    fn shape(&self) -> (usize, usize) {
        (self.images.len(), self.parts.last().map_or(0, |(part, _)| part.end))
    }

    fn read(&self, indices: &[usize], mut out: ArrayViewMut2<f32>) -> Result<()> {
        let (images, mut start): (Vec<usize>, _) = (indices.iter().map(|&index| self.images[index]).collect(), 0);
        for store in self.stores {
            store.read(&images, out.slice_mut(s![.., start..start + store.stages.dimension()]))?;
            start += store.stages.dimension();
        }
        for (part, factor) in self.parts.iter().filter(|(_, factor)| (factor - 1.0).abs() > 1e-6) {
            out.slice_mut(s![.., part.clone()])
                .axis_iter_mut(Axis(0))
                .into_par_iter()
                .for_each(|mut values| values *= *factor);
        }
        Ok(())
    }
}

impl<'a> Joined<'a> {
    pub fn new(stores: &'a [&'a Store<'a>], images: &'a [usize]) -> Self {
        let mut parts: Vec<(Range<usize>, f32)> = Vec::new();
        for Store { stages, .. } in stores {
            let start = parts.last().map_or(0, |(part, _)| part.end);
            parts.extend(
                stages
                    .channel
                    .parts(stages.dimension())
                    .into_iter()
                    .map(|part| (start + part.start..start + part.end, 1.0)),
            );
        }
        Self { stores, images, parts }
    }

    /// Calls `visit` with each chunk of the vectors, and the indices that it covers.
    fn for_each_chunk(
        &self,
        mut visit: impl FnMut(Range<usize>, ndarray::ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        let (count, length) = self.shape();
        let mut room = Array2::zeros(((CHUNK_VALUES / length).clamp(1, count.max(1)), length));
        for first in (0..count).step_by(room.nrows()) {
            let indices = first..count.min(first + room.nrows());
            self.read(&Vec::from_iter(indices.clone()), room.slice_mut(s![..indices.len(), ..]))?;
            visit(indices.clone(), room.slice(s![..indices.len(), ..]))?;
        }
        Ok(())
    }

    pub fn scores(&self, planes: &Hyperplanes) -> Result<Array2<f32>> {
        let mut scores = Array2::zeros((self.images.len(), planes.bias.len()));
        self.for_each_chunk(|indices, vectors| {
            scores.slice_mut(s![indices, ..]).assign(&planes.scores(vectors)?);
            Ok(())
        })?;
        Ok(scores)
    }

    /// The hyperplanes that give the scores of an expansion over these training images in linear kernels.
    pub fn collapse(&self, expansion: &Expansion, scales: &[Scale]) -> Result<Hyperplanes> {
        let mut weights = Array2::zeros((self.shape().1, expansion.bias.len()));
        self.for_each_chunk(|indices, vectors| {
            for (((part, _), coefficients), scale) in self.parts.iter().zip(&expansion.coefficients).zip(scales) {
                let (mut out, vectors) = (weights.slice_mut(s![part.clone(), ..]), vectors.slice(s![.., part.clone()]));
                let stretches = out
                    .axis_chunks_iter_mut(Axis(0), 2048)
                    .into_par_iter()
                    .zip(vectors.axis_chunks_iter(Axis(1), 2048));
                stretches.for_each(|(out, vectors)| {
                    add_product(out, scale.apply(1.0), vectors.t(), coefficients.slice(s![indices.clone(), ..]))
                });
            }
            Ok(())
        })?;
        Ok(Hyperplanes { weights, bias: expansion.bias.clone() })
    }

    /// Each part's kernel among some of the images.
    fn kernels(&self, indices: &[usize]) -> Result<Vec<Array2<f32>>> {
        let (images, mut kernels): (Vec<usize>, _) =
            (indices.iter().map(|&index| self.images[index]).collect(), Vec::new());
        for store in self.stores {
            let vectors = store.vectors(&images)?;
            for part in store.stages.channel.parts(vectors.ncols()).into_iter().map(|part| vectors.slice(s![.., part]))
            {
                kernels.push(Comparison::Linear.among(part, || true)?);
            }
        }
        Ok(kernels)
    }

    /// An SVM on a mixture of linear kernels is an SVM on the joined vectors, each part scaled by the root of its
    /// kernel's factor. Also returns the kernels' weights, if they were learned.
    pub fn fit(
        mut self,
        classifier: &Classifier,
        labels: &Labels,
        seed: u64,
    ) -> Result<Outcome<(Hyperplanes, Vec<f32>)>> {
        let (svm, factors, weights) = match classifier {
            Classifier::Svm(svm) => {
                let kernels = self.kernels(&labels.sample(SCALE_SAMPLE))?;
                let factor = |kernel: &Array2<f32>| {
                    Scale::of_similarities(&kernel.diag().to_owned()).apply(1.0 / kernels.len() as f32)
                };
                (svm.clone(), kernels.iter().map(factor).collect(), Vec::new())
            }
            Classifier::Fusion(fusion) => {
                let sample = labels.sample(fusion.sample);
                let blend = fusion.choose(self.kernels(&sample)?, &labels.select(&sample)?)?;
                (blend.svm(self.shape()), blend.factors, blend.shares)
            }
            _ => return Err(Error::Job("only the classifiers svm and fusion work without kernels".to_owned())),
        };
        self.parts.iter_mut().zip(factors).for_each(|((_, root), factor)| *root = factor.sqrt());
        Ok(svm.fit_stream(&self, labels, seed)?.map(|mut planes| {
            self.parts.iter().for_each(|(part, root)| {
                planes.weights.slice_mut(s![part.clone(), ..]).mapv_inplace(|weight| weight * root)
            });
            (planes, weights)
        }))
    }
}
