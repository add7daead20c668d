//! From comparisons to kernel values.

use ndarray::{Array1, Array2, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::total;
use sparsight_math::vector::{decay, dispatch};

/// Turns comparisons into kernel values near 1 at most, so that kernels can be combined.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scale {
    /// `exp(−distance / μ)`, where μ is the mean distance between different training images.
    Distance(f32),
    /// `similarity / s`, where `s` is the mean similarity of a training image to itself.
    Similarity(f32),
}

impl Scale {
    /// The scale for the square matrix of distances among training images.
    pub fn of_distances(training: ArrayView2<f32>) -> Self {
        let total = total(training) - f64::from(training.diag().sum());
        Self::Distance(positive_or_one(total / (training.len() - training.diag().len()) as f64))
    }

    /// The scale for the similarities of the training images to themselves.
    pub fn of_similarities(own: &Array1<f32>) -> Self {
        Self::Similarity(positive_or_one(own.fold(0.0, |sum, &value| sum + f64::from(value)) / own.len() as f64))
    }

    /// The mean that it divides by.
    pub fn mean(self) -> f32 {
        let (Self::Distance(mean) | Self::Similarity(mean)) = self;
        mean
    }

    /// The kernel value for `comparison`.
    #[inline(always)]
    pub fn apply(self, comparison: f32) -> f32 {
        match self {
            Self::Distance(mean) => decay(comparison / mean),
            Self::Similarity(mean) => comparison / mean,
        }
    }

    /// Turns every comparison into its kernel value, on all threads.
    pub fn apply_all(self, comparisons: &mut Array2<f32>) {
        let Some(values) = comparisons.as_slice_memory_order_mut() else {
            return comparisons.mapv_inplace(|value| self.apply(value));
        };
        values.par_chunks_mut(1 << 16).for_each(|values| {
            dispatch(
                #[inline(always)]
                move || values.iter_mut().for_each(move |value| *value = self.apply(*value)),
            );
        });
    }
}

/// Blank or identical training images leave nothing to scale by.
fn positive_or_one(mean: f64) -> f32 {
    if mean > 1e-30 { mean as f32 } else { 1.0 }
}
