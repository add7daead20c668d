//! The choice of instructions, made once at run time.
//!
//! `SPARSIGHT_SIMD=portable` or `avx2` caps it, so that one machine can test and time the narrower paths. faer's
//! single-precision products choose for themselves.

use std::sync::LazyLock;

use pulp::{Arch, Scalar, Simd};

/// The widest instructions that this processor has and the environment allows.
#[inline]
pub fn arch() -> Arch {
    static ARCH: LazyLock<Arch> = LazyLock::new(|| match std::env::var("SPARSIGHT_SIMD").as_deref() {
        Ok("portable") => Arch::Scalar,
        #[cfg(target_arch = "x86_64")]
        Ok("avx2") => pulp::x86::V3::try_new().map_or(Arch::Scalar, Arch::V3),
        _ => Arch::new(),
    });
    *ARCH
}

/// Runs `body` with the instructions of [`arch`]. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    arch().dispatch(body)
}

/// The integer multiply-adds, which no portable vector library offers. Every implementation gives the same integers.
pub(crate) trait Integers: Simd {
    /// Adds to each sum the inner product of two unsigned bytes of `lanes` and the two signed bytes that `pair` repeats.
    fn add_bytes(self, sums: [i16; 16], lanes: [u8; 32], pair: i32) -> [i16; 16];
    /// Adds to each sum the inner product of the halves of one of `lanes` and the halves of `pair`.
    fn add_words(self, sums: [i32; 8], lanes: [i32; 8], pair: i32) -> [i32; 8];
    /// A bit for each score that reaches `floor`.
    fn at_least(self, scores: [[i16; 16]; 2], floor: i16) -> u32;
}

/// Work that is compiled once for each implementation of [`Integers`].
pub(crate) trait WithIntegers: Sized {
    type Output;

    fn with(self, integers: impl Integers) -> Self::Output;

    fn run(self) -> Self::Output {
        #[cfg(target_arch = "x86_64")]
        if let Some(simd) = pulp::x86::V3::try_new().filter(|_| !matches!(arch(), Arch::Scalar)) {
            return simd.vectorize(avx2::Call(simd, self));
        }
        self.with(Scalar)
    }
}

impl Integers for Scalar {
    #[inline(always)]
    fn add_bytes(self, mut sums: [i16; 16], lanes: [u8; 32], pair: i32) -> [i16; 16] {
        let (first, second) = (i16::from(pair as i8), i16::from((pair >> 8) as i8));
        for (sum, lane) in sums.iter_mut().zip(lanes.as_chunks().0.iter().copied().map(u16::from_le_bytes)) {
            *sum = sum.wrapping_add((lane & 0xff) as i16 * first + (lane >> 8) as i16 * second);
        }
        sums
    }

    #[inline(always)]
    fn add_words(self, mut sums: [i32; 8], lanes: [i32; 8], pair: i32) -> [i32; 8] {
        for (sum, lane) in sums.iter_mut().zip(lanes) {
            let low = i32::from(lane as i16) * i32::from(pair as i16);
            *sum = sum.wrapping_add(low.wrapping_add((lane >> 16) * (pair >> 16)));
        }
        sums
    }

    #[inline(always)]
    fn at_least(self, scores: [[i16; 16]; 2], floor: i16) -> u32 {
        scores
            .as_flattened()
            .iter()
            .enumerate()
            .fold(0, |bits, (lane, &score)| bits | u32::from(score >= floor) << lane)
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use bytemuck::cast;
    use pulp::x86::V3;

    use super::{Integers, WithIntegers};

    impl Integers for V3 {
        #[inline(always)]
        fn add_bytes(self, sums: [i16; 16], lanes: [u8; 32], pair: i32) -> [i16; 16] {
            let products = self.avx2._mm256_maddubs_epi16(cast(lanes), self.avx._mm256_set1_epi32(pair));
            cast(self.avx2._mm256_add_epi16(cast(sums), products))
        }

        #[inline(always)]
        fn add_words(self, sums: [i32; 8], lanes: [i32; 8], pair: i32) -> [i32; 8] {
            let products = self.avx2._mm256_madd_epi16(cast(lanes), self.avx._mm256_set1_epi32(pair));
            cast(self.avx2._mm256_add_epi32(cast(sums), products))
        }

        #[inline(always)]
        fn at_least(self, [low, high]: [[i16; 16]; 2], floor: i16) -> u32 {
            let (avx2, floor) = (self.avx2, self.avx._mm256_set1_epi16(floor));
            let below = avx2._mm256_packs_epi16(
                avx2._mm256_cmpgt_epi16(floor, cast(low)),
                avx2._mm256_cmpgt_epi16(floor, cast(high)),
            );
            // Packing interleaves the registers' halves.
            !avx2._mm256_movemask_epi8(avx2._mm256_permute4x64_epi64::<0b11_01_10_00>(below)) as u32
        }
    }

    pub(super) struct Call<W>(pub V3, pub W);

    impl<W: WithIntegers> pulp::NullaryFnOnce for Call<W> {
        type Output = W::Output;

        #[inline(always)]
        fn call(self) -> W::Output {
            self.1.with(self.0)
        }
    }
}

/// Adding this to a float below 2²² rounds it, and leaves the whole number in the low bits.
pub const ROUNDER: f32 = 12_582_912.0;
