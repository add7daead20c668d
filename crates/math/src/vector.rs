//! Loops over slices, written once and compiled for each instruction set.
//!
//! The `_with` forms are for code that has dispatched already. Slices that go together must have one length.

use std::f32::consts::{LN_2, LOG2_E};

use pulp::{Simd, WithSimd};

pub use crate::simd::{ROUNDER, arch, dispatch};

/// The inner product.
pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    struct Dot<'a>(&'a [f32], &'a [f32]);
    impl WithSimd for Dot<'_> {
        type Output = f32;
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f32 {
            dot_with(simd, self.0, self.1)
        }
    }
    arch().dispatch(Dot(left, right))
}

/// The inner product.
#[inline(always)]
pub fn dot_with<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_tail), (right, right_tail)) = (S::as_simd_f32s(left), S::as_simd_f32s(right));
    let ((left_quads, left), (right_quads, right)) = (left.as_chunks::<4>(), right.as_chunks::<4>());
    // Four sums hide the latency of the multiply-add.
    let mut sums = [simd.splat_f32s(0.0); 4];
    for (left, right) in left_quads.iter().zip(right_quads) {
        for lane in 0..4 {
            sums[lane] = simd.mul_add_e_f32s(left[lane], right[lane], sums[lane]);
        }
    }
    let mut sum = simd.add_f32s(simd.add_f32s(sums[0], sums[1]), simd.add_f32s(sums[2], sums[3]));
    for (&left, &right) in left.iter().zip(right) {
        sum = simd.mul_add_e_f32s(left, right, sum);
    }
    left_tail.iter().zip(right_tail).fold(simd.reduce_sum_f32s(sum), |sum, (left, right)| sum + left * right)
}

/// The squared Euclidean distance.
#[inline(always)]
pub fn squared_distance_with<S: Simd>(simd: S, left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_tail), (right, right_tail)) = (S::as_simd_f32s(left), S::as_simd_f32s(right));
    let mut sum = simd.splat_f32s(0.0);
    for (&left, &right) in left.iter().zip(right) {
        let difference = simd.sub_f32s(left, right);
        sum = simd.mul_add_e_f32s(difference, difference, sum);
    }
    left_tail.iter().zip(right_tail).fold(simd.reduce_sum_f32s(sum), |sum, (left, right)| sum + (left - right).powi(2))
}

/// `out = Σ weight · values` over `terms`, none of which may be shorter than `out`. The sums stay in registers.
#[inline(always)]
pub fn combine_with<S: Simd>(simd: S, out: &mut [f32], terms: &[(f32, &[f32])]) {
    #[inline(always)]
    fn runs<S: Simd, const RUN: usize>(simd: S, out: &mut [f32], terms: &[(f32, &[f32])], mut start: usize) -> usize {
        let length = RUN * S::F32_LANES;
        while let Some(out) = out.get_mut(start..start + length) {
            let mut sums = [simd.splat_f32s(0.0); RUN];
            for &(weight, values) in terms {
                for (sum, &value) in sums.iter_mut().zip(S::as_simd_f32s(&values[start..start + length]).0) {
                    *sum = simd.mul_add_e_f32s(simd.splat_f32s(weight), value, *sum);
                }
            }
            S::as_mut_simd_f32s(out).0.copy_from_slice(&sums);
            start += length;
        }
        start
    }
    let start = runs::<S, 8>(simd, out, terms, 0);
    let start = runs::<S, 4>(simd, out, terms, start);
    let start = runs::<S, 2>(simd, out, terms, start);
    let start = runs::<S, 1>(simd, out, terms, start);
    if start == out.len() {
        return;
    }
    let mut sum = simd.splat_f32s(0.0);
    for &(weight, values) in terms {
        let rest = simd.partial_load_f32s(&values[start..out.len()]);
        sum = simd.add_f32s(sum, simd.mul_f32s(simd.splat_f32s(weight), rest));
    }
    simd.partial_store_f32s(&mut out[start..], sum);
}

/// `out = Σ weight · values` over `terms`, none of which may be shorter than `out`.
pub fn combine(out: &mut [f32], terms: &[(f32, &[f32])]) {
    struct Combine<'a>(&'a mut [f32], &'a [(f32, &'a [f32])]);
    impl WithSimd for Combine<'_> {
        type Output = ();
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) {
            combine_with(simd, self.0, self.1);
        }
    }
    arch().dispatch(Combine(out, terms));
}

/// `exp(−x)` for `x ≥ 0`, in a form that vectorises where the standard library's does not. It stops falling at
/// `x = 40`, which keeps products of its values clear of slow subnormal numbers.
#[inline(always)]
pub fn decay(x: f32) -> f32 {
    let exponent = -x.clamp(0.0, 40.0);
    let rounded = exponent * LOG2_E + ROUNDER;
    let rest = exponent - (rounded - ROUNDER) * LN_2;
    let series =
        [120.0, 24.0, 6.0, 2.0, 1.0, 1.0].iter().fold(1.0 / 720.0, |sum, factorial| sum * rest + 1.0 / factorial);
    f32::from_bits(f32::to_bits(series).wrapping_add(rounded.to_bits() << 23))
}

/// Turns `values` into `exp(scale · value)` over their sum, and returns the logarithm of that sum.
#[inline(always)]
pub fn softmax_with<S: Simd>(simd: S, values: &mut [f32], scale: f32) -> f32 {
    let top = largest_with(simd, values, false);
    values.iter_mut().for_each(|value| *value = decay(scale * (top - *value)));
    let (vectors, tail) = S::as_simd_f32s(values);
    let mut sums = simd.splat_f32s(0.0);
    for &vector in vectors {
        sums = simd.add_f32s(sums, vector);
    }
    let sum = simd.reduce_sum_f32s(sums) + tail.iter().sum::<f32>();
    let share = sum.recip();
    values.iter_mut().for_each(|value| *value *= share);
    scale * top + sum.ln()
}

/// Turns `values` into `exp(scale · value)` over their sum, and returns the logarithm of that sum.
pub fn softmax(values: &mut [f32], scale: f32) -> f32 {
    struct Softmax<'a>(&'a mut [f32], f32);
    impl WithSimd for Softmax<'_> {
        type Output = f32;
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> f32 {
            softmax_with(simd, self.0, self.1)
        }
    }
    arch().dispatch(Softmax(values, scale))
}

/// `out += scale · values`. It takes the instruction set of its caller.
#[inline(always)]
pub fn add_scaled(out: &mut [f32], scale: f32, values: &[f32]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out += scale * value;
    }
}

/// The index of the first largest value; 0 if there is none.
pub fn argmax(values: &[f32]) -> usize {
    struct Argmax<'a>(&'a [f32]);
    impl WithSimd for Argmax<'_> {
        type Output = usize;
        #[inline(always)]
        fn with_simd<S: Simd>(self, simd: S) -> usize {
            argmax_with(simd, self.0, false)
        }
    }
    arch().dispatch(Argmax(values))
}

/// The bits that a comparison looks at.
#[inline(always)]
fn mask(by_magnitude: bool) -> u32 {
    if by_magnitude { u32::MAX >> 1 } else { u32::MAX }
}

/// The largest value, or the largest magnitude.
#[inline(always)]
pub fn largest_with<S: Simd>(simd: S, values: &[f32], by_magnitude: bool) -> f32 {
    let mask = mask(by_magnitude);
    let (vectors, tail) = S::as_simd_f32s(values);
    let (quads, rest) = vectors.as_chunks::<4>();
    let masks = simd.splat_f32s(f32::from_bits(mask));
    let mut tops = [simd.splat_f32s(f32::NEG_INFINITY); 4];
    for quad in quads {
        for lane in 0..4 {
            tops[lane] = simd.max_f32s(tops[lane], simd.and_f32s(quad[lane], masks));
        }
    }
    let mut top = simd.max_f32s(simd.max_f32s(tops[0], tops[1]), simd.max_f32s(tops[2], tops[3]));
    for &vector in rest {
        top = simd.max_f32s(top, simd.and_f32s(vector, masks));
    }
    tail.iter().fold(simd.reduce_max_f32s(top), |top, &value| top.max(f32::from_bits(value.to_bits() & mask)))
}

/// The index of the first largest value, or of the first largest magnitude; 0 if there is none.
#[inline(always)]
pub fn argmax_with<S: Simd>(simd: S, values: &[f32], by_magnitude: bool) -> usize {
    const RUN: usize = 32;
    let key = |value: f32| f32::from_bits(value.to_bits() & mask(by_magnitude));
    let top = largest_with(simd, values, by_magnitude);
    // Testing a whole run without a branch vectorises; only the run that holds the answer is searched.
    let mut start = 0;
    for run in values.as_chunks::<RUN>().0 {
        if run.iter().fold(false, |found, &value| found | (key(value) == top)) {
            break;
        }
        start += RUN;
    }
    values[start..].iter().position(|&value| key(value) == top).map_or(0, |offset| start + offset)
}

/// Scales `values` to unit length, unless they are all zero, and returns their former length.
pub fn normalize(values: &mut [f32]) -> f32 {
    let length = dot(values, values).sqrt();
    if length > 1e-12 {
        let scale = length.recip();
        values.iter_mut().for_each(|value| *value *= scale);
    }
    length
}
