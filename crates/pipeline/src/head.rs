//! The trained end of the chain.

use ndarray::{Array1, Array2, ArrayView2, Axis, concatenate};
use sparsight_classify::{Fitted, Hyperplanes, Queries};
use sparsight_kernels::Scale;
use sparsight_math::Error;

use crate::Result;

/// A trained classifier, with what it needs to read its input.
pub enum Head {
    /// Scores the channels' vectors, joined.
    Linear(Hyperplanes),
    /// Scores comparisons with the training images.
    Kernel { scales: Vec<Scale>, fitted: Fitted },
}

/// The channels' vectors side by side.
pub fn join(vectors: &[Array2<f32>]) -> Result<Array2<f32>> {
    let views: Vec<ArrayView2<f32>> = vectors.iter().map(|matrix| matrix.view()).collect();
    Ok(concatenate(Axis(1), &views)
        .map_err(|cause| Error::new("the channels' vectors", "of the same images", cause))?)
}

/// Kernel values from the queries' comparisons with the training images and with themselves, for each kernel.
pub fn queries(scales: &[Scale], comparisons: impl Iterator<Item = (Array2<f32>, Array1<f32>)>) -> Vec<Queries> {
    let scaled = comparisons.zip(scales).map(|((mut cross, own), &scale)| {
        scale.apply_all(&mut cross);
        Queries { cross, own: own.mapv(|value| scale.apply(value)) }
    });
    scaled.collect()
}
