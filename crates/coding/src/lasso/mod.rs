//! The lasso of ScSPM (Yang, Yu, Gong and Huang, 2009):
//!
//! ```text
//! minimise ‖x − Bᵀz‖² + λ ‖z‖₁
//! ```
//!
//! It is solved exactly by an active-set method, the feature-sign search of Lee, Battle, Raina and Ng (2007): admit the
//! atom that most violates optimality, solve with the signs fixed, and stop short wherever a sign would change.

mod screen;

use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sparsight_math::int16::{Panels, Rows, add_product};
use sparsight_math::matrix::{row, rows};
use sparsight_math::pulp::{Simd, WithSimd};
use sparsight_math::vector::{arch, argmax_with, combine_with, dot_with};
use sparsight_math::{Result, require_range, solve_small};

use self::screen::{RoughGram, Screen};
use crate::{Coder, Codes, check_descriptors, check_dictionary};

/// Descriptors whose correlations are taken at once, and stay in the second-level cache.
const BATCH: usize = 24;
/// Keeps the system solvable when atoms coincide.
const RIDGE: f64 = 1e-5;
/// A violation of optimality below this is rounding error.
const SLACK: f32 = 2e-5;

/// The settings of the lasso.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lasso {
    /// The weight of the penalty.
    pub lambda: f64,
    /// Allow no negative code.
    pub nonnegative: bool,
}

impl Default for Lasso {
    fn default() -> Self {
        Self { lambda: 0.3, nonnegative: false }
    }
}

impl Lasso {
    /// Fails if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        require_range("lambda", self.lambda, 1e-3..=1e4)
    }
}

/// Codes each descriptor by the lasso.
#[derive(Debug)]
pub struct LassoCoder {
    settings: Lasso,
    atoms: Panels,
    dimension: usize,
    gram: Array2<f32>,
    rough: RoughGram,
}

impl LassoCoder {
    /// Prepares `dictionary`.
    pub fn new(dictionary: ArrayView2<f32>, settings: &Lasso) -> Result<Self> {
        check_dictionary(dictionary)?;
        settings.check()?;
        let (atoms, mut gram) = (Panels::of_rows(dictionary), Array2::zeros([dictionary.nrows(); 2]));
        let bands = gram.axis_chunks_iter_mut(Axis(0), BATCH).into_par_iter();
        bands
            .zip(dictionary.axis_chunks_iter(Axis(0), BATCH))
            .for_each(|(out, band)| add_product(out, 1.0, &Rows::new(band), &atoms));
        Ok(Self {
            settings: settings.clone(),
            atoms,
            dimension: dictionary.ncols(),
            rough: RoughGram::new(&gram),
            gram,
        })
    }
}

impl Coder for LassoCoder {
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes> {
        check_descriptors(descriptors, self.dimension)?;
        Ok(arch().dispatch(Batch { coder: self, descriptors: descriptors.as_standard_layout().view() }))
    }
}

struct Batch<'a> {
    coder: &'a LassoCoder,
    descriptors: ArrayView2<'a, f32>,
}

impl WithSimd for Batch<'_> {
    type Output = Codes;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Codes {
        let (mut search, mut entries) = (Search::default(), Vec::new());
        let mut correlations = Array2::zeros((BATCH, self.coder.gram.nrows()));
        for (number, batch) in self.descriptors.axis_chunks_iter(Axis(0), BATCH).enumerate() {
            correlations.fill(0.0);
            add_product(correlations.slice_mut(s![..batch.nrows(), ..]), 1.0, &Rows::new(batch), &self.coder.atoms);
            for ((index, descriptor), correlations) in (number * BATCH..).zip(rows(&batch)).zip(rows(&correlations)) {
                search.screen.set(&self.coder.rough, correlations, dot_with(simd, descriptor, descriptor).sqrt());
                search.solve(simd, self.coder, correlations);
                entries.extend(search.active.iter().map(|member| (index, member.atom, member.value as f32)));
            }
        }
        Codes::of_entries(self.descriptors.nrows(), entries, self.coder.settings.lambda as f32)
    }
}

struct Member {
    atom: usize,
    sign: f64,
    value: f64,
}

/// The state of one search; its buffers serve descriptor after descriptor.
#[derive(Default)]
struct Search {
    active: Vec<Member>,
    /// The Cholesky factor of the first `factored` active atoms' Gram matrix.
    factor: Vec<f64>,
    factored: usize,
    target: Vec<f64>,
    /// Each atom's correlation with the residual.
    residual: Vec<f32>,
    screen: Screen,
}

impl Search {
    #[inline(always)]
    fn solve<S: Simd>(&mut self, simd: S, coder: &LassoCoder, correlations: &[f32]) {
        self.active.clear();
        self.factored = 0;
        // The method is finite; the bound only guards against cycling by rounding.
        for _ in 0..8 * coder.dimension + 16 {
            let Some((atom, pull)) = self.violator(simd, coder, correlations) else { return };
            self.active.push(Member { atom, sign: f64::from(pull.signum()), value: 0.0 });
            if !self.descend(&coder.gram, correlations, coder.settings.lambda / 2.0) {
                self.active.retain(|member| member.value != 0.0);
                return;
            }
        }
    }

    /// An atom that violates optimality about the most, and its correlation with the residual.
    #[inline(always)]
    fn violator<S: Simd>(&mut self, simd: S, coder: &LassoCoder, correlations: &[f32]) -> Option<(usize, f32)> {
        let (floor, signed) = (coder.settings.lambda as f32 / 2.0 + SLACK, !coder.settings.nonnegative);
        let violates = |pull: f32| if signed { pull.abs() > floor } else { pull > floor };
        let code = || self.active.iter().map(|member| (member.atom, member.value as f32));
        if let Some((atom, bound)) = self.screen.strongest(&coder.rough, code(), signed) {
            if bound <= floor {
                return None;
            }
            if atom < correlations.len() && code().all(|(member, _)| member != atom) {
                let products = row(&coder.gram, atom);
                let pull = code().fold(correlations[atom], |pull, (member, value)| pull - value * products[member]);
                if violates(pull) {
                    return Some((atom, pull));
                }
            }
        }
        let terms: Vec<_> = [(1.0, correlations)]
            .into_iter()
            .chain(code().map(|(atom, value)| (-value, row(&coder.gram, atom))))
            .collect();
        self.residual.resize(correlations.len(), 0.0);
        combine_with(simd, &mut self.residual, &terms);
        code().for_each(|(atom, _)| self.residual[atom] = 0.0);
        let atom = argmax_with(simd, &self.residual, signed);
        violates(self.residual[atom]).then_some((atom, self.residual[atom]))
    }

    /// Moves to the best code on the active atoms, dropping those that reach zero. False if the system is singular.
    fn descend(&mut self, gram: &Array2<f32>, correlations: &[f32], threshold: f64) -> bool {
        loop {
            self.factor.truncate(self.factored * (self.factored + 1) / 2);
            for (rank, member) in self.active.iter().enumerate().skip(self.factored) {
                let products = row(gram, member.atom);
                self.factor.extend(self.active[..rank].iter().map(|other| f64::from(products[other.atom])));
                self.factor.push(f64::from(products[member.atom]) + RIDGE);
            }
            self.target.clear();
            self.target.extend(self.active.iter().map(|m| f64::from(correlations[m.atom]) - threshold * m.sign));
            if !solve_small(&mut self.factor, self.factored, &mut self.target) {
                return false;
            }
            self.factored = self.active.len();
            let crossings =
                self.active.iter().zip(&self.target).enumerate().filter(|(_, (m, target))| *target * m.sign < 0.0);
            let first = crossings
                .map(|(rank, (m, target))| (m.value / (m.value - target), rank))
                .min_by(|a, b| a.0.total_cmp(&b.0));
            let step = first.map_or(1.0, |(step, _)| step);
            self.active.iter_mut().zip(&self.target).for_each(|(m, target)| m.value += step * (target - m.value));
            let Some((_, rank)) = first else { return true };
            self.active.remove(rank);
            self.factored = rank;
        }
    }
}
