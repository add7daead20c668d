//! Spatial locality-aware sparse coding (Wang, Yuan, Chen and Wu): the descriptors of one cell are coded together by
//!
//! ```text
//! minimise ‖Xᵀ − BᵀZ‖² + λ Σ_j max_i |Z_ji|
//! ```
//!
//! so that the cell's max-pooled vector is sparse, where the lasso would make each code sparse.
//!
//! Both solvers work in the eigenbasis of `BᵀB`, where ADMM's linear system is diagonal.

mod admm;
mod clip;
mod fista;

use ndarray::{Array2, ArrayView2, s};
use serde::{Deserialize, Serialize};
use sparsight_math::int16::Rows;
use sparsight_math::matrix::{gather_rows, rows};
use sparsight_math::{Result, add_product, gram, product, require_range, set_product, symmetric_eigen};

use crate::codes::{Values, summed_maxima};
use crate::{Coder, Codes, check_descriptors, check_dictionary};

/// The cell size at which [`Joint::lambda`] holds whatever the growth.
const REFERENCE_CELL: f64 = 100.0;
/// Iterations between tests of the duality gap, each of which costs about one iteration.
const TEST_INTERVAL: usize = 10;

/// A solver of the joint problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum JointSolver {
    /// Over-relaxed ADMM on a shrinking set of atoms.
    Admm,
    /// The paper's FISTA, which needs ten times the iterations or more.
    Fista,
}

/// The settings of joint coding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Joint {
    /// The weight of the penalty.
    pub lambda: f64,
    /// A cell of `n` descriptors uses `lambda · (n / 100)^lambda_growth`.
    pub lambda_growth: f64,
    /// Allow no negative code.
    pub nonnegative: bool,
    /// The solver.
    pub solver: JointSolver,
    /// The most iterations; 0 leaves it to the solver.
    pub iterations: usize,
    /// Stop once the duality gap is below this share of the objective. With 0 the gap is never computed.
    pub tolerance: f64,
}

impl Default for Joint {
    fn default() -> Self {
        Self {
            lambda: 5.0,
            lambda_growth: 0.0,
            nonnegative: false,
            solver: JointSolver::Admm,
            iterations: 0,
            tolerance: 0.0,
        }
    }
}

impl Joint {
    /// Fails if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        require_range("lambda", self.lambda, 1e-3..=1e4)?;
        require_range("lambda_growth", self.lambda_growth, 0.0..=1.0)?;
        require_range("iterations", self.iterations, 0..=1_000_000)?;
        require_range("tolerance", self.tolerance, 0.0..=1.0)
    }

    /// The weight of the penalty in a cell of `count` descriptors.
    pub fn lambda_for(&self, count: usize) -> f32 {
        (self.lambda * (count as f64 / REFERENCE_CELL).powf(self.lambda_growth)) as f32
    }

    fn iteration_limit(&self) -> usize {
        match (self.iterations, self.solver) {
            (0, _) if self.tolerance > 0.0 => 10_000,
            // ADMM settles after about half of these. Either then lies about 0.3% above the optimum on SIFT.
            (0, JointSolver::Admm) => 40,
            (0, JointSolver::Fista) => 300,
            (limit, _) => limit,
        }
    }

    fn tests_after(&self, iteration: usize) -> bool {
        self.tolerance > 0.0 && (iteration.is_multiple_of(TEST_INTERVAL) || iteration == self.iteration_limit())
    }
}

/// How far a solver got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convergence {
    /// The iterations taken.
    pub iterations: usize,
    /// The objective reached.
    pub objective: f32,
    /// The duality gap as a share of the objective: a proven bound on the distance from the optimum.
    pub gap: f32,
    /// Whether the gap is within the tolerance.
    pub converged: bool,
}

/// Codes the descriptors of a cell together.
#[derive(Debug)]
pub struct JointCoder {
    settings: Joint,
    /// The eigenvectors of `BᵀB`, as rows, and its eigenvalues, largest first.
    basis: Array2<f32>,
    spectrum: Vec<f32>,
    /// The atoms in that basis.
    atoms: Array2<f32>,
    rounded: Rows,
}

impl JointCoder {
    /// Prepares `dictionary`.
    pub fn new(dictionary: ArrayView2<f32>, settings: &Joint) -> Result<Self> {
        check_dictionary(dictionary)?;
        settings.check()?;
        let (spectrum, basis) = symmetric_eigen(gram(dictionary.t()).view())?;
        let spectrum = spectrum.iter().map(|value| value.max(0.0)).collect();
        let atoms = product(dictionary, basis.t());
        Ok(Self { settings: settings.clone(), rounded: Rows::new(atoms.view()), atoms, basis, spectrum })
    }
}

impl Coder for JointCoder {
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes> {
        check_descriptors(descriptors, self.atoms.ncols())?;
        let count = descriptors.nrows();
        if count == 0 {
            return Ok(Codes::of_entries(0, Vec::new(), 0.0));
        }
        // Zero descriptors get zero codes, so padding to whole vectors changes nothing.
        let mut targets = Array2::zeros((self.atoms.ncols(), count.next_multiple_of(clip::lanes())));
        set_product(targets.slice_mut(s![.., ..count]), self.basis.view(), descriptors.t());
        let cell = Cell { coder: self, targets, lambda: self.settings.lambda_for(count) };
        let Solution { atoms, values, convergence } = match self.settings.solver {
            JointSolver::Admm => admm::solve(&cell),
            JointSolver::Fista => fista::solve(&cell),
        };
        let values = values.slice(s![.., ..count]).as_standard_layout().into_owned();
        Ok(Codes { descriptors: count, values: Values::Block { atoms, values }, lambda: cell.lambda, convergence })
    }
}

/// The atoms in use, with a row of codes for each.
struct Solution {
    atoms: Vec<usize>,
    values: Array2<f32>,
    convergence: Option<Convergence>,
}

/// One cell's problem.
struct Cell<'a> {
    coder: &'a JointCoder,
    /// The descriptors in the eigenbasis, as columns, padded.
    targets: Array2<f32>,
    lambda: f32,
}

impl Cell<'_> {
    /// Certifies the codes `values` of `atoms`. The dual point is their residual, scaled until it is feasible.
    fn certify(&self, atoms: &[usize], values: ArrayView2<f32>, iterations: usize) -> Convergence {
        let settings = &self.coder.settings;
        let mut residual = self.targets.clone();
        add_product(residual.view_mut(), -1.0, gather_rows(self.coder.atoms.view(), atoms).t(), values);
        let inner = |other: &Array2<f32>| residual.iter().zip(other).map(|(&a, &b)| f64::from(a * b)).sum::<f64>();
        let (error, overlap) = (inner(&residual), inner(&self.targets));

        let objective = error + f64::from(self.lambda * summed_maxima(values));
        let magnitude = |value: &f32| if settings.nonnegative { value.max(0.0) } else { value.abs() };
        let pulls = product(self.coder.atoms.view(), residual.view());
        let strongest = rows(&pulls).map(|pull| 2.0 * pull.iter().map(magnitude).sum::<f32>()).fold(0.0, f32::max);
        let scale = f64::from((self.lambda / strongest).min(1.0));
        let dual = 2.0 * scale * overlap - scale * scale * error;
        let gap = ((objective - dual) / objective.max(1e-30)).max(0.0);
        Convergence { iterations, objective: objective as f32, gap: gap as f32, converged: gap <= settings.tolerance }
    }
}
