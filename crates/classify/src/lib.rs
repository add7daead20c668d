//! Classifiers on precomputed kernels: SVMs with fixed or learned kernel weights, and sparse representation.
//!
//! Training takes one square kernel for each task (a feature, or a pyramid level of one). Scores have a row for each
//! query and a column for each class, and the largest wins.
//!
//! ```
//! use ndarray::{Array2, array};
//! use sparsight_classify::{Classifier, Labels, LcMtjsr, Queries};
//!
//! let labels = Labels::new(vec![0, 1], 2)?;
//! let fitted = Classifier::LcMtjsr(LcMtjsr::default()).fit(vec![Array2::eye(2)], &labels, 0)?.value;
//! let scores = fitted.scores(&[Queries { cross: array![[0.1, 0.8]], own: array![1.0] }])?.value;
//! assert!(scores[[0, 1]] > scores[[0, 0]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod calibration;
mod definite;
mod fusion;
mod labels;
mod lp_beta;
mod mkl;
mod represent;
mod svm;

use ndarray::{Array1, Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use sparsight_math::{Error, Result, add_product, require, require_finite};

pub use calibration::Calibration;
pub use definite::{is_semidefinite, lift_spectrum};
pub use fusion::{Blend, Fusion};
pub use labels::{Fold, Labels};
pub use lp_beta::LpBeta;
pub use mkl::Mkl;
use represent::Method;
pub use represent::{LcMtjsr, LocalitySolver, Reading, Representer, Sparse, Task};
pub use svm::{Hyperplanes, Loss, Svm, Vectors};

/// A kind of classifier with its settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Classifier {
    /// One-against-rest SVM on the mean kernel.
    Svm(Svm),
    /// Representation with the penalty `(λ/2) ‖w‖²`.
    Ridge(Sparse),
    /// Representation with the penalty `λ ‖w‖₁`.
    Src(Sparse),
    /// Representation with the penalty `λ Σ_j ‖w_j‖`, where `w_j` is class `j`'s part in all tasks.
    Mtjsr(Sparse),
    /// Representation with a penalty that grows with the distance from the query.
    LcMtjsr(LcMtjsr),
    /// An SVM whose kernel weights are learned with it.
    Mkl(Mkl),
    /// One SVM for each kernel, mixed by a linear programme.
    LpBeta(LpBeta),
    /// Ridge regression whose kernel weights and penalty minimise its leave-one-out loss.
    Fusion(Fusion),
}

/// One task's kernel values for a batch of queries.
#[derive(Clone, Debug)]
pub struct Queries {
    /// A row for each query and a column for each training image.
    pub cross: Array2<f32>,
    /// Each query against itself.
    pub own: Array1<f32>,
}

/// A result, and what its user should know about it.
#[derive(Clone, Debug)]
pub struct Outcome<T> {
    /// The result.
    pub value: T,
    /// Failures to converge and the like, each with a remedy.
    pub warnings: Vec<&'static str>,
}

impl<T> Outcome<T> {
    /// Transforms the result.
    pub fn map<U>(self, transform: impl FnOnce(T) -> U) -> Outcome<U> {
        Outcome { value: transform(self.value), warnings: self.warnings }
    }

    /// The result, with the warnings added to `warnings` unless they are there already.
    pub fn report_to(self, warnings: &mut Vec<&'static str>) -> T {
        for warning in self.warnings {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
        self.value
    }
}

/// Scores that are linear in the kernel values: `Σ_k cross_k · coefficients_k + bias`.
#[derive(Clone, Debug)]
pub struct Expansion {
    /// For each task, a row for each training image and a column for each class.
    pub coefficients: Vec<Array2<f32>>,
    /// One for each class.
    pub bias: Array1<f32>,
    /// The weight that each task was given. The coefficients include it.
    pub weights: Vec<f32>,
}

impl Expansion {
    /// One SVM, trained on the kernels mixed by `weights`.
    fn of_mixture(planes: Hyperplanes, weights: Vec<f32>) -> Self {
        Self {
            coefficients: weights.iter().map(|&weight| &planes.weights * weight).collect(),
            bias: planes.bias,
            weights,
        }
    }
}

/// A trained classifier.
#[derive(Debug)]
pub enum Fitted {
    /// From `svm`, `mkl`, `lp-beta` or `fusion`.
    Expansion(Expansion),
    /// From the representation classifiers.
    Representer(Representer),
}

impl Classifier {
    /// Fails if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Svm(settings) => settings.check(),
            Self::Ridge(settings) | Self::Src(settings) | Self::Mtjsr(settings) => settings.check(),
            Self::LcMtjsr(settings) => settings.check(),
            Self::Mkl(settings) => settings.check(),
            Self::LpBeta(settings) => settings.check(),
            Self::Fusion(settings) => settings.check(),
        }
    }

    /// Trains on symmetric positive semidefinite `kernels`; [`lift_spectrum`] repairs one that is not.
    pub fn fit(&self, kernels: Vec<Array2<f32>>, labels: &Labels, seed: u64) -> Result<Outcome<Fitted>> {
        self.check()?;
        require(!kernels.is_empty(), "the kernels", "at least one", "none")?;
        kernels.iter().try_for_each(|kernel| check_matrix("a kernel", kernel.view(), (labels.len(), labels.len())))?;
        let plain = |value| Outcome { value, warnings: Vec::new() };
        Ok(match self {
            Self::Svm(svm) => {
                let weights = vec![1.0 / kernels.len() as f32; kernels.len()];
                let kernel = if let [only] = &kernels[..] { only } else { &mix(&kernels, &weights) };
                let planes = svm.fit_kernel(kernel.view(), labels, seed)?;
                planes.map(|planes| Fitted::Expansion(Expansion::of_mixture(planes, weights)))
            }
            Self::Mkl(mkl) => mkl.fit(kernels, labels, seed).map(Fitted::Expansion),
            Self::LpBeta(lp_beta) => lp_beta.fit(&kernels, labels, seed)?.map(Fitted::Expansion),
            Self::Fusion(fusion) => plain(Fitted::Expansion(fusion.fit(&kernels, labels)?)),
            _ => {
                let (method, settings) = self.representation(seed)?;
                plain(Fitted::Representer(Representer::new(kernels, labels, method, settings)?))
            }
        })
    }

    /// A representation classifier from the [tasks](Representer::tasks) of an earlier fit.
    pub fn restore(&self, tasks: Vec<Task>, labels: &Labels, seed: u64) -> Result<Fitted> {
        let (method, settings) = self.check().and(self.representation(seed))?;
        Ok(Fitted::Representer(Representer::of_tasks(tasks, labels, method, settings)?))
    }

    fn representation(&self, seed: u64) -> Result<(Method, &Sparse)> {
        match self {
            Self::Ridge(settings) => Ok((Method::Quadratic { local: false }, settings)),
            Self::Src(settings) => Ok((Method::Absolute, settings)),
            Self::Mtjsr(settings) => Ok((Method::Group { local: false }, settings)),
            Self::LcMtjsr(settings) => Ok((settings.method(seed), &settings.sparse)),
            _ => Err(Error::new("the classifier", "one that represents its queries", "another")),
        }
    }
}

impl Fitted {
    /// The score of each query for each class, given its kernel values in each task.
    pub fn scores(&self, queries: &[Queries]) -> Result<Outcome<Array2<f32>>> {
        match self {
            Self::Representer(representer) => representer.scores(queries),
            Self::Expansion(Expansion { coefficients, bias, .. }) => {
                let training = coefficients.first().map_or(0, Array2::nrows);
                let count = check_queries(queries, coefficients.len(), training)?;
                let mut scores = Array2::zeros((count, bias.len())) + bias;
                for (queries, coefficients) in queries.iter().zip(coefficients) {
                    check_matrix("the coefficients", coefficients.view(), (training, bias.len()))?;
                    add_product(scores.view_mut(), 1.0, queries.cross.view(), coefficients.view());
                }
                Ok(Outcome { value: scores, warnings: Vec::new() })
            }
        }
    }
}

fn check_matrix(name: &str, matrix: ArrayView2<f32>, shape: (usize, usize)) -> Result<()> {
    require(matrix.dim() == shape, name, format_args!("of shape {shape:?}"), format_args!("{:?}", matrix.dim()))?;
    require_finite(name, matrix)
}

/// The number of queries, if they fit a classifier with this many tasks and training images.
fn check_queries(queries: &[Queries], tasks: usize, training: usize) -> Result<usize> {
    require(queries.len() == tasks, "the queries", format_args!("given in {tasks} tasks"), queries.len())?;
    let count = queries.first().map_or(0, |task| task.own.len());
    for task in queries {
        check_matrix("the queries' kernel", task.cross.view(), (count, training))?;
        check_matrix("the queries' own kernel values", task.own.view().insert_axis(ndarray::Axis(0)), (1, count))?;
    }
    Ok(count)
}

fn mix(kernels: &[Array2<f32>], weights: &[f32]) -> Array2<f32> {
    let mut mixed = Array2::zeros(kernels[0].dim());
    kernels.iter().zip(weights).for_each(|(kernel, &weight)| mixed.scaled_add(weight, kernel));
    mixed
}
