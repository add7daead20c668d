//! The proximal step of `τ · max|y|`, for one row.
//!
//! A row whose ℓ1 norm is at most τ becomes zero. Any other is clipped at the level `t` where `Σ (|y| − t)₊ = τ`.
//! That sum is convex and piecewise linear in `t`, so Newton's method finds `t` exactly, without the paper's sort,
//! and in one or two passes when it starts from the previous iteration's level.

use sparsight_math::pulp::{Simd, WithSimd};
use sparsight_math::vector::arch;

/// The values in one vector. Rows are padded to a multiple of it.
pub fn lanes() -> usize {
    struct Lanes;
    impl WithSimd for Lanes {
        type Output = usize;
        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F32_LANES
        }
    }
    arch().dispatch(Lanes)
}

/// The proximal step for one threshold.
#[derive(Clone, Copy)]
pub struct Clip {
    pub threshold: f32,
    pub nonnegative: bool,
}

impl Clip {
    /// `Σ (|y| − level)₊`, and how many terms are positive.
    #[inline(always)]
    pub fn excess<S: Simd>(self, simd: S, row: &[S::f32s], level: f32) -> (f32, f32) {
        let (zero, one, level) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0), simd.splat_f32s(level));
        let mask = simd.splat_f32s(f32::from_bits(if self.nonnegative { u32::MAX } else { u32::MAX >> 1 }));
        let (mut sum, mut count) = (zero, zero);
        for &values in row {
            let over = simd.max_f32s(simd.sub_f32s(simd.and_f32s(values, mask), level), zero);
            sum = simd.add_f32s(sum, over);
            count = simd.add_f32s(count, simd.select_f32s(simd.greater_than_f32s(over, zero), one, zero));
        }
        (simd.reduce_sum_f32s(sum), simd.reduce_sum_f32s(count))
    }

    /// The clipping level of `row`, searched from `guess`. A level of 0 or less means that the row becomes zero; it is
    /// then the row's ℓ1 norm less the threshold, which tells how far the row is from waking.
    #[inline(always)]
    pub fn level<S: Simd>(self, simd: S, row: &[S::f32s], guess: f32) -> f32 {
        let (mut level, mut previous_count) = (guess.max(0.0), -1.0);
        // After the first step the level only rises, passing at least one entry each time.
        for _ in 0..row.len() * S::F32_LANES + 3 {
            let (excess, count) = self.excess(simd, row, level);
            let surplus = excess - self.threshold;
            if level == 0.0 && surplus <= 0.0 {
                return surplus;
            }
            if count == previous_count {
                break;
            }
            (level, previous_count) = ((level + surplus / count).max(0.0), count);
            // What the next step could add is of second order in this one.
            if level > 0.0 && surplus.abs() < 1e-3 * self.threshold {
                break;
            }
        }
        level
    }

    /// The bounds that a row with a positive `level` is clipped to.
    #[inline(always)]
    pub fn bounds<S: Simd>(self, simd: S, level: f32) -> (S::f32s, S::f32s) {
        (simd.splat_f32s(if self.nonnegative { 0.0 } else { -level }), simd.splat_f32s(level))
    }
}
