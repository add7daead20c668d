//! The settings of the representation classifiers, and the method that each stands for.

use serde::{Deserialize, Serialize};
use sparsight_math::{Result, require, require_range};

use super::Method;

/// The settings that all representation classifiers share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sparse {
    /// The weight of the penalty.
    pub lambda: f64,
    /// Coefficients below this share of a query's largest are zeroed before deciding.
    pub threshold: f64,
    /// Stop once a step changes the coefficients by less than this share of their length.
    pub tolerance: f64,
    /// The most steps.
    pub iterations: usize,
}

impl Default for Sparse {
    fn default() -> Self {
        Self { lambda: 0.001, threshold: 0.0, tolerance: 0.005, iterations: 200 }
    }
}

impl Sparse {
    pub(crate) fn check(&self) -> Result<()> {
        require_range("lambda", self.lambda, 1e-6..=1e6)?;
        require_range("threshold", self.threshold, 0.0..=1.0)?;
        require_range("tolerance", self.tolerance, 1e-6..=1.0)?;
        require_range("iterations", self.iterations, 1..=1_000_000)
    }
}

/// The paper's update does not minimise its objective, so the method has two readings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reading {
    /// `(λ/2) Σ d_i w_i²`, which the update of Eq. 5 descends.
    #[default]
    Quadratic,
    /// `λ Σ_j ‖d_j ⊙ w_j‖`, the objective of Eq. 2.
    Group,
}

/// How the quadratic reading is solved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LocalitySolver {
    /// To the fixed point, a batch of queries at a time.
    #[default]
    Batch,
    /// The paper's shuffled SGD, from the ridge solution.
    Sgd,
}

/// The settings of LC-MTJSR.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LcMtjsr {
    /// The penalty.
    pub penalty: Reading,
    /// The solver.
    pub solver: LocalitySolver,
    /// The shared settings.
    #[serde(flatten)]
    pub sparse: Sparse,
}

impl LcMtjsr {
    pub(crate) fn check(&self) -> Result<()> {
        let solvable = self.penalty == Reading::Quadratic || self.solver == LocalitySolver::Batch;
        require(solvable, "solver", "\"batch\" when the penalty is \"group\"", "\"sgd\"")?;
        self.sparse.check()
    }

    pub(crate) fn method(&self, seed: u64) -> Method {
        match (self.penalty, self.solver) {
            (Reading::Group, _) => Method::Group { local: true },
            (Reading::Quadratic, LocalitySolver::Batch) => Method::Quadratic { local: true },
            (Reading::Quadratic, LocalitySolver::Sgd) => Method::Stochastic { seed },
        }
    }
}
