//! Gradients shared among eight orientations.

use std::f32::consts::FRAC_1_SQRT_2 as DIAGONAL;

use ndarray::Array2;
use sparsight_math::matrix::rows;
use sparsight_math::vector::dispatch;

use super::{Gradient, Orientation};
use crate::filter;
use crate::grid::Channels;

const COSINES: Channels = [1.0, DIAGONAL, 0.0, -DIAGONAL, -1.0, -DIAGONAL, 0.0, DIAGONAL];
const SINES: Channels = [0.0, DIAGONAL, 1.0, DIAGONAL, 0.0, -DIAGONAL, -1.0, -DIAGONAL];
const EIGHTHS: Channels = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];

/// Fills `map` with each pixel's gradient magnitude by orientation.
pub fn fill_map(plane: &Array2<f32>, gradient: Gradient, orientation: Orientation, map: &mut Vec<Channels>) {
    let [dx, dy] = match gradient {
        Gradient::Gaussian => filter::gaussian_gradient(plane, 0.8, 2),
        Gradient::Central => filter::central_gradient(plane),
    };
    let width = plane.ncols();
    map.resize(plane.len(), [0.0; 8]);
    let (mut magnitudes, mut helpers) = (vec![0.0; width], vec![0.0; width]);
    dispatch(
        #[inline(always)]
        || {
            // Each row takes two passes: one with a pixel in each lane, then one with an orientation in each.
            for ((dx, dy), out) in rows(&dx).zip(rows(&dy)).zip(map.chunks_exact_mut(width)) {
                for (((magnitude, helper), &dx), &dy) in magnitudes.iter_mut().zip(&mut helpers).zip(dx).zip(dy) {
                    *magnitude = (dx * dx + dy * dy).sqrt();
                    *helper = match orientation {
                        Orientation::Cosine => (*magnitude + 1e-12).recip(),
                        Orientation::Linear => eighths_of_a_turn(dx, dy),
                        Orientation::Unsigned => eighths_of_a_turn(dx * dx - dy * dy, 2.0 * dx * dy),
                    };
                }
                let pixels = out.iter_mut().zip(magnitudes.iter().zip(&helpers));
                if orientation == Orientation::Cosine {
                    for ((out, (&magnitude, &inverse)), (dx, dy)) in pixels.zip(dx.iter().zip(dy)) {
                        share_by_cosine(out, magnitude, dx * inverse, dy * inverse);
                    }
                } else {
                    for (out, (&magnitude, &angle)) in pixels {
                        share_linearly(out, magnitude, angle);
                    }
                }
            }
        },
    );
}

#[inline(always)]
fn share_by_cosine(out: &mut Channels, magnitude: f32, x: f32, y: f32) {
    *out = std::array::from_fn(|bin| {
        let cosine = x * COSINES[bin] + y * SINES[bin];
        // Below this the ninth power is negligible, and would sink into slow subnormal numbers.
        let cosine = if cosine > 0.05 { cosine } else { 0.0 };
        let cube = cosine * cosine * cosine;
        magnitude * cube * cube * cube
    });
}

#[inline(always)]
fn share_linearly(out: &mut Channels, magnitude: f32, angle: f32) {
    *out = std::array::from_fn(|bin| {
        let weight = ((angle - EIGHTHS[bin]).abs() - 4.0).abs() - 3.0;
        magnitude * if weight > 0.0 { weight } else { 0.0 }
    });
}

/// The angle of (x, y) from 0 to 8, within 0.003, without branches.
#[inline(always)]
fn eighths_of_a_turn(x: f32, y: f32) -> f32 {
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let ratio = small / (large + 1e-30);
    // A cubic through the ends of arctan on [0, 1] (Rajan, Wang, Inkol and Joyal, 2006).
    let angle = ratio + ratio * (1.0 - ratio) * (0.3116 + 0.0844 * ratio);
    let angle = if steep { 2.0 - angle } else { angle };
    let angle = if x < 0.0 { 4.0 - angle } else { angle };
    if y < 0.0 { 8.0 - angle } else { angle }
}
