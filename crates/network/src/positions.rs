//! Position embeddings for another grid, by PyTorch's bicubic interpolation without aligned corners.

use ndarray::{Array2, ArrayViewMut2};
use sparsight_math::matrix::{row, rows_mut};
use sparsight_math::vector::combine;

/// The slope of PyTorch's cubic kernel at one pixel.
const SLOPE: f32 = -0.75;

/// The four neighbours, with their weights, of place `index` among `count` laid over `side`.
fn taps(index: usize, count: usize, side: usize) -> [(usize, f32); 4] {
    let place = (index as f32 + 0.5) * side as f32 / count as f32 - 0.5;
    [-1.0, 0.0, 1.0, 2.0].map(|offset| {
        let neighbour = place.floor() + offset;
        let weight = match (neighbour - place).abs() {
            near @ ..=1.0 => ((SLOPE + 2.0) * near - (SLOPE + 3.0)) * near * near + 1.0,
            far => SLOPE * (((far - 5.0) * far + 8.0) * far - 4.0),
        };
        ((neighbour as usize).min(side - 1), weight)
    })
}

/// Writes a row of `out` for each patch of a grid of `[down, across]`.
pub fn resample(square: &Array2<f32>, [down, across]: [usize; 2], mut out: ArrayViewMut2<f32>) {
    let side = square.nrows().isqrt();
    for (patch, out) in rows_mut(&mut out).enumerate() {
        let columns = taps(patch % across, across, side);
        let terms = taps(patch / across, down, side)
            .map(|(y, upright)| columns.map(|(x, level)| (upright * level, row(square, y * side + x))));
        combine(out, terms.as_flattened());
    }
}
