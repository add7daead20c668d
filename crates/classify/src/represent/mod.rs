//! Classification by representation: a query is rebuilt from the training images, and the class whose share of the
//! coefficients rebuilds it best wins. With the training kernel `G` and the query's kernel values `h` in each task `k`:
//!
//! ```text
//! minimise Σ_k (½ wᵏᵀ Gᵏ wᵏ − hᵏᵀ wᵏ) + penalty(w)
//! ```
//!
//! Ridge, SRC (Wright and others, 2009), MTJSR (Yuan and Yan, 2010) and LC-MTJSR (Guo, 2013) differ only in the
//! penalty. Queries share `G`, so one shifted inverse for each task turns every solver's step into a matrix product.

mod group;
mod quadratic;
mod settings;

use std::ops::Range;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis, Zip, s};
use rayon::prelude::*;
use sparsight_math::{Error, Result, product, require, shifted_inverse};

pub use self::settings::{LcMtjsr, LocalitySolver, Reading, Sparse};
use crate::definite::variance;
use crate::{Labels, Outcome, Queries, check_queries};

/// Queries solved together: enough to repay reading an inverse from memory.
const BATCH: usize = 192;
/// Inverses of larger kernels are made one at a time, since each needs four times the kernel's memory.
const PARALLEL_INVERSE_LIMIT: usize = 4096;

const UNSTABLE: &str =
    "a kernel is nearly singular or indefinite, so some answers are unreliable; raise the classifier's `lambda`";
const EMPTY: &str = "some images got no coefficient, so their class is arbitrary; lower the classifier's `lambda`";

/// A penalty, with the solver that suits it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    /// `(λ/2) Σ d_i w_i²` by conjugate gradients; `d` is the squared distance from the query if `local`, or else 1.
    Quadratic { local: bool },
    /// The local quadratic penalty by the paper's SGD.
    Stochastic { seed: u64 },
    /// `λ ‖w‖₁` by ADMM.
    Absolute,
    /// `λ Σ_j ‖d_j ⊙ w_j‖` by ADMM.
    Group { local: bool },
}

/// One kernel, prepared for the solvers.
#[derive(Debug)]
pub struct Task {
    /// Among the training images.
    pub kernel: Array2<f32>,
    /// `(kernel + shift · I)⁻¹`
    pub inverse: Array2<f32>,
    /// What was added to the diagonal. It sets the solvers' pace, and not their answer.
    pub shift: f32,
}

/// One task's part of a batch of queries.
#[derive(Clone, Copy)]
struct Batch<'a> {
    task: &'a Task,
    cross: ArrayView2<'a, f32>,
    own: ArrayView1<'a, f32>,
}

impl Task {
    fn new(kernel: Array2<f32>, shift: f64) -> Result<Self> {
        // Rounding can leave a singular kernel slightly indefinite. The shift sets only the solvers' pace, not their
        // answer, so it may grow. The floor keeps the inverse accurate in single precision.
        let shifts = [1.0, 4.0, 16.0].map(|factor| factor * shift.max(1e-3));
        let found = shifts.into_iter().find_map(|shift| Some((shifted_inverse(kernel.view(), shift)?, shift as f32)));
        let (inverse, shift) =
            found.ok_or_else(|| Error::new("a kernel", "positive semidefinite", "an indefinite one"))?;
        Ok(Self { kernel, inverse, shift })
    }
}

impl Batch<'_> {
    /// Under a true kernel `hᵀw` is at most the query's own squared length. Far more means that noise was magnified.
    fn is_overexplained(&self, coefficients: &Array2<f32>) -> bool {
        let queries = self.cross.outer_iter().zip(coefficients.outer_iter()).zip(self.own);
        queries.into_iter().any(|((cross, coefficients), own)| cross.dot(&coefficients) > 1.5 * own + 1e-3)
    }

    /// The weight of each coefficient: the squared distance from query to training image if `local`, or else 1.
    fn weights(&self, local: bool) -> Array2<f32> {
        let mut weights = Array2::ones(self.cross.dim());
        if local {
            let diagonal = self.task.kernel.diag().to_owned();
            for ((weights, cross), own) in weights.outer_iter_mut().zip(self.cross.outer_iter()).zip(self.own) {
                // The floor keeps the problem strictly convex when the query is a training image.
                Zip::from(weights)
                    .and(cross)
                    .and(&diagonal)
                    .for_each(|weight, h, g| *weight = (own - 2.0 * h + g).max(1e-3));
            }
        }
        weights
    }
}

/// A trained representation classifier.
#[derive(Debug)]
pub struct Representer {
    tasks: Vec<Task>,
    classes: Vec<Range<usize>>,
    method: Method,
    settings: Sparse,
}

impl Representer {
    pub(crate) fn new(kernels: Vec<Array2<f32>>, labels: &Labels, method: Method, settings: &Sparse) -> Result<Self> {
        let prepare = |kernel: Array2<f32>| {
            let shift = match method {
                Method::Quadratic { local: false } | Method::Stochastic { .. } => settings.lambda,
                // λ times the mean squared distance among the training images.
                Method::Quadratic { local: true } => 2.0 * settings.lambda * variance(kernel.view()),
                // ADMM's penalty: the geometric mean of the two terms' curvatures, which are of order 1 and λ.
                Method::Absolute | Method::Group { .. } => settings.lambda.sqrt(),
            };
            Task::new(kernel, shift)
        };
        let at_once = if labels.len() > PARALLEL_INVERSE_LIMIT { kernels.len() } else { 1 };
        let tasks = kernels.into_par_iter().with_min_len(at_once).map(prepare).collect::<Result<_>>()?;
        Self::of_tasks(tasks, labels, method, settings)
    }

    pub(crate) fn of_tasks(tasks: Vec<Task>, labels: &Labels, method: Method, settings: &Sparse) -> Result<Self> {
        let fits = |task: &Task| {
            [&task.kernel, &task.inverse].iter().all(|matrix| matrix.dim() == (labels.len(), labels.len()))
        };
        require(
            !tasks.is_empty() && tasks.iter().all(fits),
            "the tasks",
            "at least one, with a row for each label",
            "others",
        )?;
        Ok(Self { tasks, classes: labels.ranges(), method, settings: settings.clone() })
    }

    /// The training kernels with their inverses.
    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    /// For each task, the coefficients of each query.
    pub fn coefficients(&self, queries: &[Queries]) -> Result<Outcome<Vec<Array2<f32>>>> {
        let count = check_queries(queries, self.tasks.len(), self.tasks[0].kernel.nrows())?;
        Ok(self.solve(&self.batches(queries, 0..count)))
    }

    /// How much of the query's squared length each class rebuilds, averaged over the tasks. It is at most about 1.
    pub(crate) fn scores(&self, queries: &[Queries]) -> Result<Outcome<Array2<f32>>> {
        let count = check_queries(queries, self.tasks.len(), self.tasks[0].kernel.nrows())?;
        let mut scores = Array2::zeros((count, self.classes.len()));
        let bands = scores.axis_chunks_iter_mut(Axis(0), BATCH).into_par_iter().enumerate().with_max_len(1);
        let outcomes = bands.map(|(index, mut scores)| {
            let batches = self.batches(queries, index * BATCH..index * BATCH + scores.nrows());
            let mut solved = self.solve(&batches);
            for (batch, coefficients) in batches.iter().zip(&mut solved.value) {
                scores.scaled_add(1.0 / batches.len() as f32, &self.rebuilt_by_class(batch, coefficients));
            }
            // When large coefficients cancel across classes, each class's share alone is worse than none at all.
            let is_cancelling = scores.outer_iter().any(|scores| scores.iter().all(|&score| score < 0.0));
            if is_cancelling || batches.iter().zip(&solved.value).any(|(batch, found)| batch.is_overexplained(found)) {
                solved.warnings.push(UNSTABLE);
            }
            if scores.outer_iter().any(|scores| scores.iter().all(|&score| score == 0.0)) {
                solved.warnings.push(EMPTY);
            }
            solved.map(drop)
        });
        let mut warnings = Vec::new();
        outcomes.collect::<Vec<_>>().into_iter().for_each(|outcome| outcome.report_to(&mut warnings));
        sparsight_math::require_finite("the scores", scores.view())?;
        Ok(Outcome { value: scores, warnings })
    }

    fn batches<'a>(&'a self, queries: &'a [Queries], rows: Range<usize>) -> Vec<Batch<'a>> {
        let batch = |(task, queries): (&'a Task, &'a Queries)| Batch {
            task,
            cross: queries.cross.slice(s![rows.clone(), ..]),
            own: queries.own.slice(s![rows.clone()]),
        };
        self.tasks.iter().zip(queries).map(batch).collect()
    }

    fn solve(&self, batches: &[Batch]) -> Outcome<Vec<Array2<f32>>> {
        let (value, converged) = match self.method {
            Method::Quadratic { local } => {
                let solved = batches.iter().map(|batch| quadratic::conjugate_gradients(batch, local, &self.settings));
                let (value, converged): (Vec<_>, Vec<bool>) = solved.unzip();
                (value, !converged.contains(&false))
            }
            Method::Stochastic { seed } => {
                (batches.iter().map(|batch| quadratic::stochastic(batch, &self.settings, seed)).collect(), true)
            }
            Method::Absolute => group::admm(batches, None, false, &self.settings),
            Method::Group { local } => group::admm(batches, Some(&self.classes), local, &self.settings),
        };
        let warning = "the coefficients did not converge; raise the classifier's `iterations`, `tolerance` or `lambda`";
        Outcome { value, warnings: if converged { Vec::new() } else { vec![warning] } }
    }

    /// `2 h_jᵀ w_j − w_jᵀ G_jj w_j` for each query and class `j`, once small coefficients are zeroed.
    fn rebuilt_by_class(&self, batch: &Batch, coefficients: &mut Array2<f32>) -> Array2<f32> {
        if self.settings.threshold > 0.0 {
            for mut row in coefficients.outer_iter_mut() {
                let floor = self.settings.threshold as f32 * row.fold(0.0f32, |top, value| top.max(value.abs()));
                row.mapv_inplace(|value| if value.abs() < floor { 0.0 } else { value });
            }
        }
        let mut rebuilt = Array2::zeros((coefficients.nrows(), self.classes.len()));
        for (out, class) in rebuilt.columns_mut().into_iter().zip(&self.classes) {
            let (own, cross) = (coefficients.slice(s![.., class.clone()]), batch.cross.slice(s![.., class.clone()]));
            let images = product(own, batch.task.kernel.slice(s![class.clone(), class.clone()]));
            Zip::from(out).and(own.rows()).and(cross.rows()).and(images.rows()).for_each(|out, own, cross, image| {
                *out = 2.0 * own.dot(&cross) - own.dot(&image);
            });
        }
        rebuilt
    }
}
