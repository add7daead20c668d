//! Principal component analysis.

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use crate::{Error, Result, add_product, gram, require_finite, require_range, symmetric_eigen};

/// Samples in one parallel piece of a projection: more than most images have, since those are parallel already.
const PIECE: usize = 16_384;

/// A centred linear projection.
#[derive(Clone, Debug)]
pub struct Pca {
    /// The mean of the samples.
    pub mean: Array1<f32>,
    /// The directions of most variance, as rows.
    pub axes: Array2<f32>,
}

impl Pca {
    /// The first `dimensions` components of `samples`. Each is divided by its deviation to the power `whitening`,
    /// so 0 keeps distances and 1 gives every component the same variance.
    pub fn fit(samples: ArrayView2<f32>, dimensions: usize, whitening: f32) -> Result<Self> {
        require_range("dimensions", dimensions, 1..=samples.ncols())?;
        require_finite("the samples", samples)?;
        let mean = samples.mean_axis(Axis(0)).ok_or_else(|| Error::new("the samples", "at least one", "none"))?;
        let (variances, axes) = symmetric_eigen(gram((&samples - &mean).t()).view())?;
        let mut axes = axes.slice(s![..dimensions, ..]).to_owned();
        for (mut axis, variance) in axes.outer_iter_mut().zip(&variances) {
            // The floor keeps a direction without variance from turning rounding error into signal.
            axis *= (variance / variances[0]).max(1e-6).powf(-0.5 * whitening);
        }
        Ok(Self { mean, axes })
    }

    /// The coordinates of each row of `samples`.
    pub fn project(&self, samples: ArrayView2<f32>) -> Array2<f32> {
        let mut out = Array2::zeros((samples.nrows(), self.axes.nrows()));
        self.project_into(out.view_mut(), samples);
        out
    }

    /// Writes the coordinates of each row of `samples` to that row of `out`.
    pub fn project_into(&self, mut out: ArrayViewMut2<f32>, samples: ArrayView2<f32>) {
        let origin = -self.axes.dot(&self.mean);
        let pieces = out.axis_chunks_iter_mut(Axis(0), PIECE).into_par_iter();
        pieces.zip(samples.axis_chunks_iter(Axis(0), PIECE)).for_each(|(mut out, samples)| {
            out.assign(&origin);
            add_product(out, 1.0, samples, self.axes.t());
        });
    }
}
