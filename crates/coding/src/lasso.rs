//! The lasso of ScSPM (Yang, Yu, Gong and Huang, 2009):
//!
//! ```text
//! minimise ‖x − Bᵀz‖² + λ ‖z‖₁
//! ```
//!
//! It is solved exactly by an active-set method, the feature-sign search of Lee, Battle, Raina and Ng (2007): admit the
//! atom that most violates optimality, solve with the signs fixed, and stop short wherever a sign would change.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::{row, rows};
use sparsight_math::pulp::{Arch, Simd, WithSimd};
use sparsight_math::vector::argmax_with;
use sparsight_math::{Result, gram, product, require_range, solve_small};

use crate::{Coder, Codes, check_descriptors, check_dictionary};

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
    columns: Array2<f32>,
    gram: Array2<f32>,
}

impl LassoCoder {
    /// Prepares `dictionary`.
    pub fn new(dictionary: ArrayView2<f32>, settings: &Lasso) -> Result<Self> {
        check_dictionary(dictionary)?;
        settings.check()?;
        let columns = dictionary.t().as_standard_layout().into_owned();
        Ok(Self { settings: settings.clone(), columns, gram: gram(dictionary) })
    }
}

impl Coder for LassoCoder {
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes> {
        check_descriptors(descriptors, self.columns.nrows())?;
        let correlations = product(descriptors, self.columns.view());
        Ok(Arch::new().dispatch(Batch { coder: self, correlations }))
    }
}

struct Batch<'a> {
    coder: &'a LassoCoder,
    correlations: Array2<f32>,
}

impl WithSimd for Batch<'_> {
    type Output = Codes;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Codes {
        let (mut search, mut entries) = (Search::default(), Vec::new());
        for (index, correlations) in rows(&self.correlations).enumerate() {
            search.solve(simd, self.coder, correlations);
            entries.extend(search.active.iter().map(|member| (index, member.atom, member.value as f32)));
        }
        Codes::from_entries(self.correlations.nrows(), self.correlations.ncols(), &entries)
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
}

impl Search {
    #[inline(always)]
    fn solve<S: Simd>(&mut self, simd: S, coder: &LassoCoder, correlations: &[f32]) {
        let (threshold, signed) = (coder.settings.lambda / 2.0, !coder.settings.nonnegative);
        self.active.clear();
        self.factored = 0;
        // The method is finite; the bound only guards against cycling by rounding.
        for _ in 0..8 * coder.columns.nrows() + 16 {
            self.update_residual(simd, &coder.gram, correlations);
            let atom = argmax_with(simd, &self.residual, signed);
            let strength = if signed { self.residual[atom].abs() } else { self.residual[atom] };
            if strength <= threshold as f32 + SLACK {
                return;
            }
            self.active.push(Member { atom, sign: f64::from(self.residual[atom].signum()), value: 0.0 });
            if !self.descend(&coder.gram, correlations, threshold) {
                self.active.retain(|member| member.value != 0.0);
                return;
            }
        }
    }

    #[inline(always)]
    fn update_residual<S: Simd>(&mut self, simd: S, gram: &Array2<f32>, correlations: &[f32]) {
        self.residual.clear();
        self.residual.extend_from_slice(correlations);
        let (vectors, tail) = S::as_mut_simd_f32s(&mut self.residual);
        // Four atoms in a pass save three of four loads and stores of the residual.
        for members in self.active.chunks(4) {
            let part = |index: usize| {
                let (atom, weight) = members.get(index).map_or((members[0].atom, 0.0), |m| (m.atom, -m.value as f32));
                let (row, row_tail) = S::as_simd_f32s(row(gram, atom));
                (&row[..vectors.len()], row_tail, weight)
            };
            let parts = [part(0), part(1), part(2), part(3)];
            let weights = [0, 1, 2, 3].map(|index| parts[index].2);
            for (index, vector) in vectors.iter_mut().enumerate() {
                for (part, weight) in parts.iter().zip(weights) {
                    *vector = simd.mul_add_e_f32s(simd.splat_f32s(weight), part.0[index], *vector);
                }
            }
            for (_, row_tail, weight) in parts {
                sparsight_math::vector::add_scaled(tail, weight, row_tail);
            }
        }
        for member in &self.active {
            self.residual[member.atom] = 0.0;
        }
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
