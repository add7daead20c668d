//! Separable filters on one plane, with the border pixels continued outwards.

use ndarray::Array2;
use sparsight_math::matrix::{row, rows_mut};
use sparsight_math::vector::combine;

/// Correlates rows with `across` and columns with `down`. Both have odd lengths.
pub fn separable(plane: &Array2<f32>, across: &[f32], down: &[f32]) -> Array2<f32> {
    let (height, width) = plane.dim();
    let margin = across.len() / 2;
    let mut out = Array2::zeros((height, width));
    let (mut line, mut terms) = (vec![0.0; width + 2 * margin], Vec::new());
    for (y, out) in rows_mut(&mut out).enumerate() {
        let source = |tap: usize| row(plane, (y + tap).saturating_sub(down.len() / 2).min(height - 1));
        terms.clear();
        terms.extend(down.iter().enumerate().map(|(tap, &weight)| (weight, source(tap))));
        combine(&mut line[margin..margin + width], &terms);
        let (first, last) = (line[margin], line[margin + width - 1]);
        line[..margin].fill(first);
        line[margin + width..].fill(last);
        combine(out, &across.iter().enumerate().map(|(tap, &weight)| (weight, &line[tap..])).collect::<Vec<_>>());
    }
    out
}

/// A Gaussian of `2 · radius + 1` taps that sum to 1.
pub fn gaussian(sigma: f32, radius: usize) -> Vec<f32> {
    let taps: Vec<f32> =
        (0..=2 * radius).map(|tap| (-0.5 * ((tap as f32 - radius as f32) / sigma).powi(2)).exp()).collect();
    let total: f32 = taps.iter().sum();
    taps.into_iter().map(|tap| tap / total).collect()
}

/// Blurs by a Gaussian cut at three deviations. A deviation under a tenth of a pixel changes nothing.
pub fn blur(plane: &Array2<f32>, sigma: f32) -> Array2<f32> {
    if sigma < 0.1 {
        return plane.clone();
    }
    let taps = gaussian(sigma, (3.0 * sigma).ceil() as usize);
    separable(plane, &taps, &taps)
}

/// The x and y derivatives of one row by central differences, and by one-sided ones at the border.
#[inline(always)]
pub fn central_gradient(plane: &Array2<f32>, y: usize, dx: &mut [f32], dy: &mut [f32]) {
    let (above, below, here, last) =
        (y.saturating_sub(1), (y + 1).min(plane.nrows() - 1), row(plane, y), plane.ncols() - 1);
    let scale = if below - above == 2 { 0.5 } else { 1.0 };
    for ((dy, above), below) in dy.iter_mut().zip(row(plane, above)).zip(row(plane, below)) {
        *dy = scale * (below - above);
    }
    for ((dx, left), right) in dx[1..].iter_mut().zip(here).zip(here.get(2..).unwrap_or_default()) {
        *dx = 0.5 * (right - left);
    }
    dx[0] = here[last.min(1)] - here[0];
    dx[last] = here[last] - here[last.saturating_sub(1)];
}

/// The x and y derivatives by a derivative of Gaussian whose absolute values sum to 2, so a unit step gives 1.
pub fn gaussian_gradient(plane: &Array2<f32>, sigma: f32, radius: usize) -> [Array2<f32>; 2] {
    let smooth = gaussian(sigma, radius);
    // Differences of the sampled Gaussian, as the ScSPM program takes them.
    let mut slope: Vec<f32> = (0..smooth.len())
        .map(|tap| {
            let (before, after) = (tap.saturating_sub(1), (tap + 1).min(2 * radius));
            (smooth[before] - smooth[after]) / (after - before) as f32
        })
        .collect();
    let total: f32 = slope.iter().map(|tap| tap.abs()).sum();
    slope.iter_mut().for_each(|tap| *tap *= 2.0 / total);
    [separable(plane, &slope, &smooth), separable(plane, &smooth, &slope)]
}
