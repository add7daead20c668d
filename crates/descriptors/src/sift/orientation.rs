//! Gradients shared among eight orientations.

use std::f32::consts::FRAC_1_SQRT_2 as DIAGONAL;

use ndarray::Array2;
use sparsight_math::matrix::row;
use sparsight_math::vector::dispatch;

use super::{Gradient, Orientation};
use crate::filter;

const COSINES: [f32; 4] = [1.0, DIAGONAL, 0.0, -DIAGONAL];
const SINES: [f32; 4] = [0.0, DIAGONAL, 1.0, DIAGONAL];

/// A plane, ready to give its gradients row by row.
pub enum Gradients {
    Central(Array2<f32>),
    Stored([Array2<f32>; 2]),
}

impl Gradients {
    pub fn new(plane: Array2<f32>, gradient: Gradient) -> Self {
        match gradient {
            Gradient::Gaussian => Self::Stored(filter::gaussian_gradient(&plane, 0.8, 2)),
            Gradient::Central => Self::Central(plane),
        }
    }

    /// Writes row `y`'s gradient magnitudes for one orientation after another. `scratch` holds three rows.
    pub fn share(&self, orientation: Orientation, y: usize, scratch: &mut [f32], out: &mut [f32]) {
        let width = out.len() / 8;
        let (magnitudes, rest) = scratch.split_at_mut(width);
        let (dx, dy) = rest.split_at_mut(width);
        dispatch(
            #[inline(always)]
            || {
                match self {
                    Self::Central(plane) => filter::central_gradient(plane, y, dx, dy),
                    Self::Stored([across, down]) => {
                        dx.copy_from_slice(row(across, y));
                        dy.copy_from_slice(row(down, y));
                    }
                }
                match orientation {
                    Orientation::Cosine => share_by_cosine(magnitudes, dx, dy, out),
                    Orientation::Linear => share_linearly::<false>(magnitudes, dx, dy, out),
                    Orientation::Unsigned => share_linearly::<true>(magnitudes, dx, dy, out),
                }
            },
        );
    }
}

#[inline(always)]
fn share_by_cosine(magnitudes: &mut [f32], dx: &mut [f32], dy: &mut [f32], out: &mut [f32]) {
    for ((magnitude, x), y) in magnitudes.iter_mut().zip(&mut *dx).zip(&mut *dy) {
        *magnitude = (*x * *x + *y * *y).sqrt();
        let inverse = (*magnitude + 1e-12).recip();
        (*x, *y) = (*x * inverse, *y * inverse);
    }
    // Opposite orientations share one power.
    let (fronts, backs) = out.split_at_mut(4 * dx.len());
    for (bin, (fronts, backs)) in fronts.chunks_exact_mut(dx.len()).zip(backs.chunks_exact_mut(dx.len())).enumerate() {
        let (across, down) = (COSINES[bin], SINES[bin]);
        for ((((front, back), magnitude), x), y) in fronts.iter_mut().zip(backs).zip(&*magnitudes).zip(&*dx).zip(&*dy) {
            let cosine = x * across + y * down;
            // Below this the ninth power is negligible, and would sink into slow subnormal numbers.
            let cosine = if cosine.abs() > 0.05 { cosine } else { 0.0 };
            let cube = cosine * cosine * cosine;
            let share = magnitude * cube * cube * cube;
            *front = if share > 0.0 { share } else { 0.0 };
            *back = *front - share;
        }
    }
}

#[inline(always)]
fn share_linearly<const UNSIGNED: bool>(magnitudes: &mut [f32], dx: &mut [f32], dy: &[f32], out: &mut [f32]) {
    for ((magnitude, slot), &y) in magnitudes.iter_mut().zip(&mut *dx).zip(dy) {
        let x = *slot;
        *magnitude = (x * x + y * y).sqrt();
        *slot = if UNSIGNED { eighths_of_a_turn(x * x - y * y, 2.0 * x * y) } else { eighths_of_a_turn(x, y) };
    }
    for (bin, out) in out.chunks_exact_mut(dx.len()).enumerate() {
        for ((out, magnitude), angle) in out.iter_mut().zip(&*magnitudes).zip(&*dx) {
            let weight = ((angle - bin as f32).abs() - 4.0).abs() - 3.0;
            *out = magnitude * if weight > 0.0 { weight } else { 0.0 };
        }
    }
}

/// The angle of (x, y) from 0 to 8, within 0.003, without branches.
#[inline(always)]
pub fn eighths_of_a_turn(x: f32, y: f32) -> f32 {
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    let ratio = small / (large + 1e-30);
    // A cubic through the ends of arctan on [0, 1] (Rajan, Wang, Inkol and Joyal, 2006).
    let angle = ratio + ratio * (1.0 - ratio) * (0.3116 + 0.0844 * ratio);
    let angle = if steep { 2.0 - angle } else { angle };
    let angle = if x < 0.0 { 4.0 - angle } else { angle };
    if y < 0.0 { 8.0 - angle } else { angle }
}
