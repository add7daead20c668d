//! Multiple kernel learning: weights `β ≥ 0` that sum to 1, shared by all classes, that minimise the SVMs' optimum
//! `J(β)` on the kernel `Σ β_k K_k`.
//!
//! Each kernel is first scaled to the same variance in its feature space. Otherwise the weights go to whichever kernel
//! spreads its images widest, however little it knows about their classes.
//!
//! It alternates between the SVMs and `β_k ← β_k · S_k^p`, normalised, where `S_k = Σ_c a_cᵀ K_k a_c = −2 ∂J/∂β_k`.
//! With `p = ½` that is the closed-form step of Xu, Jin, Yang, King and Lyu (2010), which never raises `J`; `p` doubles
//! for as long as `J` keeps falling. The duality gap is `½ (max_k S_k − Σ β_k S_k)`.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};
use sparsight_math::{Result, par_product, require_range};

use crate::definite::variance;

use crate::labels::signs;
use crate::{Expansion, Hyperplanes, Labels, Outcome, Svm, mix};

const SAFE_POWER: f64 = 0.5;

/// The settings of multiple kernel learning.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Mkl {
    /// The SVM.
    #[serde(flatten)]
    pub svm: Svm,
    /// Stop once the duality gap is below this share of the objective.
    pub gap: f64,
    /// The most SVM trainings.
    pub iterations: usize,
}

impl Default for Mkl {
    fn default() -> Self {
        Self { svm: Svm::default(), gap: 0.01, iterations: 50 }
    }
}

/// The SVMs at one choice of weights.
struct Trial {
    weights: Vec<f32>,
    planes: Outcome<Hyperplanes>,
    norms: Vec<f64>,
    mixed_norm: f64,
    objective: f64,
}

impl Mkl {
    pub(crate) fn check(&self) -> Result<()> {
        self.svm.check()?;
        require_range("gap", self.gap, 1e-6..=1.0)?;
        require_range("iterations", self.iterations, 1..=10_000)
    }

    pub(crate) fn fit(&self, mut kernels: Vec<Array2<f32>>, labels: &Labels, seed: u64) -> Outcome<Expansion> {
        let variances: Vec<f32> = kernels.iter().map(|kernel| variance(kernel.view()).max(1e-4) as f32).collect();
        let common = variances.iter().sum::<f32>() / variances.len() as f32;
        kernels.iter_mut().zip(&variances).for_each(|(kernel, variance)| *kernel *= common / variance);
        self.alternate(&kernels, labels, seed).map(|mut expansion| {
            expansion
                .coefficients
                .iter_mut()
                .zip(variances)
                .for_each(|(values, variance)| *values *= common / variance);
            expansion
        })
    }

    fn alternate(&self, kernels: &[Array2<f32>], labels: &Labels, seed: u64) -> Outcome<Expansion> {
        let mut best = self.try_weights(vec![1.0 / kernels.len() as f32; kernels.len()], kernels, labels, seed);
        let is_settled = |trial: &Trial| {
            trial.norms.iter().all(|norm| (norm - trial.mixed_norm) / 2.0 <= self.gap * trial.objective)
        };
        let mut power = 2.0;
        for _ in 1..self.iterations {
            if is_settled(&best) {
                break;
            }
            let largest = best.norms.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
            // The floor lets a weight that fell too far come back.
            let grow = |(&weight, norm): (&f32, &f64)| (f64::from(weight) * (norm / largest).powf(power)).max(1e-7);
            let grown: Vec<f64> = best.weights.iter().zip(&best.norms).map(grow).collect();
            let total: f64 = grown.iter().sum();
            let trial =
                self.try_weights(grown.iter().map(|weight| (weight / total) as f32).collect(), kernels, labels, seed);
            if trial.objective < best.objective || power <= SAFE_POWER {
                (best, power) = (trial, power * 2.0);
            } else {
                power = (power / 4.0).max(SAFE_POWER);
            }
        }
        if !is_settled(&best) {
            best.planes
                .warnings
                .push("the kernel weights did not converge; raise the classifier's `iterations` or `gap`");
        }
        best.planes.map(|planes| Expansion::of_mixture(planes, best.weights))
    }

    fn try_weights(&self, weights: Vec<f32>, kernels: &[Array2<f32>], labels: &Labels, seed: u64) -> Trial {
        let planes = self.svm.solve(mix(kernels, &weights).view(), labels, seed);
        let duals = &planes.value.weights;
        let total = |values: Array2<f32>| values.fold(0.0, |sum, &value| sum + f64::from(value));
        let norms: Vec<f64> =
            kernels.iter().map(|kernel| total(par_product(kernel.view(), duals.view()) * duals).max(0.0)).collect();
        let mixed_norm: f64 = norms.iter().zip(&weights).map(|(norm, &weight)| norm * f64::from(weight)).sum();
        let ridges: Array1<f32> = self.svm.dual_terms(labels).iter().map(|(ridge, _)| ridge).copied().collect();
        let intercepts = f64::from(duals.sum_axis(ndarray::Axis(0)).dot(&planes.value.bias));
        let objective = total(duals * signs(labels) - duals * duals * ridges.insert_axis(ndarray::Axis(1)) / 2.0)
            - 0.5 * (mixed_norm + intercepts);
        Trial { weights, planes, norms, mixed_norm, objective }
    }
}
