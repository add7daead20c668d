//! The atom that pulls hardest, found in 16-bit arithmetic.
//!
//! A pass over all atoms is bound by reading rows of the Gram matrix, so halving them halves its time. Correlations are
//! counted in steps of 2⁻¹⁴ of the largest that the descriptor can have. The pass also bounds every pull, which
//! usually proves a code optimal without a pass in single precision.

use ndarray::Array2;
use sparsight_math::matrix::rows;
use sparsight_math::vector::ROUNDER;

/// Atoms whose sums stay in registers.
const RUN: usize = 128;
const FULL: f32 = 32_767.0;
const STEPS: f32 = 16_384.0;

type Run = [i16; RUN];

/// The Gram matrix in 16 bits.
#[derive(Debug)]
pub struct RoughGram {
    runs: Vec<Run>,
    width: usize,
    /// The length of the longest atom.
    longest: f32,
}

#[inline(always)]
fn round(values: &[f32], scale: f32, out: &mut [Run]) {
    out.as_flattened_mut()
        .iter_mut()
        .zip(values)
        .for_each(|(out, value)| *out = (value * scale + ROUNDER).to_bits() as i16);
}

impl RoughGram {
    pub fn new(gram: &Array2<f32>) -> Self {
        let (width, square) =
            (gram.ncols().div_ceil(RUN), 1.001 * gram.diag().fold(1e-20f32, |top, &value| top.max(value)));
        let mut runs = vec![[0; RUN]; width * gram.nrows()];
        rows(gram).zip(runs.chunks_mut(width)).for_each(|(products, out)| round(products, FULL / square, out));
        Self { runs, width, longest: square.sqrt() }
    }
}

/// One descriptor's correlations in steps; its buffers serve descriptor after descriptor.
#[derive(Default)]
pub struct Screen {
    step: f32,
    correlations: Vec<Run>,
    pulls: Vec<Run>,
    terms: Vec<(usize, i16)>,
}

impl Screen {
    #[inline(always)]
    pub fn set(&mut self, gram: &RoughGram, correlations: &[f32], length: f32) {
        self.step = length.max(1e-20) * gram.longest / STEPS;
        self.correlations.resize(gram.width, [0; RUN]);
        self.pulls.resize(gram.width, [0; RUN]);
        round(correlations, self.step.recip(), &mut self.correlations);
    }

    /// Among the atoms outside `code`, the one that seems to pull hardest, and a bound on every pull. `None` if a value
    /// of the code is too large for 16 bits.
    #[inline(always)]
    pub fn strongest(
        &mut self,
        gram: &RoughGram,
        code: impl Iterator<Item = (usize, f32)>,
        signed: bool,
    ) -> Option<(usize, f32)> {
        let scale = 65_536.0 * gram.longest * gram.longest / (FULL * self.step);
        self.terms.clear();
        for (atom, value) in code {
            self.terms.push((atom, i16::try_from((value * scale) as i32).ok()?));
        }
        for (index, (pulls, correlations)) in self.pulls.iter_mut().zip(&self.correlations).enumerate() {
            let mut sums = *correlations;
            for &(atom, weight) in &self.terms {
                let products = &gram.runs[atom * gram.width + index];
                for lane in 0..RUN {
                    sums[lane] =
                        sums[lane].wrapping_sub(((i32::from(products[lane]) * i32::from(weight)) >> 16) as i16);
                }
            }
            *pulls = if signed { sums.map(i16::wrapping_abs) } else { sums };
        }
        self.terms.iter().for_each(|&(atom, _)| self.pulls.as_flattened_mut()[atom] = 0);
        let (mut top, mut best) = (i16::MIN, 0);
        for (index, pulls) in self.pulls.iter().enumerate() {
            let own = pulls.iter().fold(i16::MIN, |top, &pull| top.max(pull));
            (top, best) = if own > top { (own, index) } else { (top, best) };
        }
        let lanes = self.pulls[best].iter().zip(0u16..);
        let lane = lanes.fold(u16::MAX, |first, (&pull, lane)| first.min(if pull == top { lane } else { u16::MAX }));
        // A term is off by up to one step for the shift, a half for its weight and a quarter for its product.
        Some((best * RUN + usize::from(lane), (f32::from(top) + 1.0 + 1.75 * self.terms.len() as f32) * self.step))
    }
}
