//! Loops over slices, written once and compiled for each instruction set.
//!
//! The `_with` forms are for code that has dispatched already. Slices that go together must have one length.

use pulp::{Arch, Simd, WithSimd};

/// Runs `body` with the widest instructions of this processor. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(body)
}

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
    Arch::new().dispatch(Dot(left, right))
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
    Arch::new().dispatch(Argmax(values))
}

/// The index of the first largest value, or of the first largest magnitude; 0 if there is none.
#[inline(always)]
pub fn argmax_with<S: Simd>(simd: S, values: &[f32], by_magnitude: bool) -> usize {
    const RUN: usize = 32;
    let mask = if by_magnitude { u32::MAX >> 1 } else { u32::MAX };
    let key = |value: f32| f32::from_bits(value.to_bits() & mask);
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
    let top = tail.iter().fold(simd.reduce_max_f32s(top), |top, &value| top.max(key(value)));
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
