//! One-against-rest SVM. For each class, with `y = ±1`:
//!
//! ```text
//! minimise ½ ‖w‖² + ½ (b / bias)² + C Σ loss(1 − y (w·x + b))
//! ```
//!
//! The solver is the dual coordinate descent of Hsieh, Chang, Lin, Keerthi and Sundararajan (2008), taken over random
//! blocks of images and many classes at once. A block's scores are then one matrix product, and its coordinate steps
//! need only its own small Gram matrix. On vectors, memory stays linear in the number of images.

mod descent;
mod schedule;
mod stream;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::{gather, gather_rows};
use sparsight_math::{Result, gram, par_product, product, require, require_finite, require_range};

use self::descent::{BLOCK, Descent};
pub use self::stream::Vectors;
use crate::{Labels, Outcome, check_matrix};

/// Entries of the vectors that one thread scores at a time.
const STRETCH: usize = 8192;
/// The most classes solved together; groups of them run in parallel.
const CLASS_GROUP: usize = 64;

/// The loss of a margin violation `v`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// `max(v, 0)²`
    SquaredHinge,
    /// `max(v, 0)`
    Hinge,
    /// `v²`, which makes it ridge regression.
    Squared,
}

/// The settings of the SVM.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Svm {
    /// The cost of a violation.
    pub c: f64,
    /// The loss.
    pub loss: Loss,
    /// The value of the constant feature that carries the intercept; larger values penalise it less.
    pub bias: f64,
    /// Stop once no projected gradient of the dual is larger.
    pub tolerance: f64,
    /// The most passes over all the images.
    pub epochs: usize,
    /// Weigh each image's loss so that every class counts the same, however few its images.
    pub balanced: bool,
}

impl Default for Svm {
    fn default() -> Self {
        Self { c: 5.0, loss: Loss::SquaredHinge, bias: 1.0, tolerance: 0.01, epochs: 1000, balanced: true }
    }
}

/// The scores of rows `x` are `x · weights + bias`, where `x` is a vector, or kernel values against the training images.
#[derive(Clone, Debug)]
pub struct Hyperplanes {
    /// A column for each class.
    pub weights: Array2<f32>,
    /// One for each class.
    pub bias: Array1<f32>,
}

impl Hyperplanes {
    /// The score of each row for each class.
    pub fn scores(&self, rows: ArrayView2<f32>) -> Result<Array2<f32>> {
        check_matrix("the queries", rows, (rows.nrows(), self.weights.nrows()))?;
        require(
            self.weights.ncols() == self.bias.len(),
            "the weights",
            "a column for each bias",
            self.weights.ncols(),
        )?;
        // Threads share the weights by stretches, which suits one query as well as many.
        let stretches = rows
            .axis_chunks_iter(Axis(1), STRETCH)
            .into_par_iter()
            .zip(self.weights.axis_chunks_iter(Axis(0), STRETCH));
        let parts: Vec<_> = stretches.map(|(rows, weights)| product(rows, weights)).collect();
        let scores =
            parts.iter().fold(Array2::zeros((rows.nrows(), self.bias.len())) + &self.bias, |sum, part| sum + part);
        require_finite("the scores", scores.view()).map(|()| scores)
    }
}

impl Svm {
    /// Up to this many images, one Gram matrix (256 MiB) is cheaper than epochs over long vectors.
    pub const GRAM_LIMIT: usize = 8192;

    /// Fails if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        require_range("c", self.c, 1e-6..=1e6)?;
        require_range("bias", self.bias, 0.0..=100.0)?;
        require_range("tolerance", self.tolerance, 1e-6..=1.0)?;
        require_range("epochs", self.epochs, 1..=1_000_000)
    }

    /// Trains on a positive semidefinite kernel.
    pub fn fit_kernel(&self, kernel: ArrayView2<f32>, labels: &Labels, seed: u64) -> Result<Outcome<Hyperplanes>> {
        self.check()?;
        check_matrix("the kernel", kernel, (labels.len(), labels.len()))?;
        Ok(self.solve(kernel, labels, seed))
    }

    /// Trains on one vector in each row.
    pub fn fit_linear(&self, vectors: ArrayView2<f32>, labels: &Labels, seed: u64) -> Result<Outcome<Hyperplanes>> {
        self.check()?;
        check_matrix("the vectors", vectors, (labels.len(), vectors.ncols()))?;
        if vectors.nrows() > Self::GRAM_LIMIT.min(2 * vectors.ncols()) {
            return self.fit_stream(&vectors, labels, seed);
        }
        let dual = self.solve(gram(vectors).view(), labels, seed);
        Ok(dual.map(|dual| Hyperplanes { weights: par_product(vectors.t(), dual.weights.view()), bias: dual.bias }))
    }

    /// Trains on vectors that are read a block at a time, once in each epoch, and never held together.
    pub fn fit_stream<V: Vectors>(
        &self,
        vectors: &V,
        labels: &Labels,
        seed: u64,
    ) -> std::result::Result<Outcome<Hyperplanes>, V::Error> {
        self.check()?;
        stream::solve(self, vectors, labels, seed)
    }

    /// Groups of classes run in parallel.
    pub(crate) fn solve(&self, kernel: ArrayView2<f32>, labels: &Labels, seed: u64) -> Outcome<Hyperplanes> {
        let classes = labels.classes();
        let group = classes.div_ceil(classes.div_ceil(CLASS_GROUP));
        let mut planes = Hyperplanes { weights: Array2::zeros((labels.len(), classes)), bias: Array1::zeros(classes) };
        let parts = planes.weights.axis_chunks_iter_mut(Axis(1), group).into_par_iter();
        let solved = parts.zip(planes.bias.axis_chunks_iter_mut(Axis(0), group)).enumerate().map(
            |(index, (mut weights, mut bias))| {
                let mut descent = Descent::new(self, labels, index * group..index * group + bias.len(), seed);
                while let Some(pass) = descent.next_pass() {
                    for block in pass.order.chunks(BLOCK) {
                        let scores = product(gather_rows(kernel, block).view(), descent.coefficients.now.view());
                        descent.visit(block, gather(kernel, block, block), scores);
                    }
                }
                weights.assign(&descent.coefficients.now.slice(s![.., ..bias.len()]));
                bias.assign(&descent.bias.now.slice(s![..weights.ncols()]));
                descent.schedule.warning()
            },
        );
        let warnings = solved.collect::<Vec<_>>().into_iter().flatten().take(1).collect();
        Outcome { value: planes, warnings }
    }

    /// For each image, what the loss adds to the dual's diagonal, and its dual variables' bounds.
    pub(crate) fn dual_terms(&self, labels: &Labels) -> Vec<(f32, [f32; 2])> {
        let terms = |weight: f32| match (self.loss, self.c as f32 * if self.balanced { weight } else { 1.0 }) {
            (Loss::SquaredHinge, cost) => (0.5 / cost, [0.0, f32::INFINITY]),
            (Loss::Squared, cost) => (0.5 / cost, [f32::NEG_INFINITY, f32::INFINITY]),
            (Loss::Hinge, cost) => (0.0, [0.0, cost]),
        };
        labels.balancing_weights().into_iter().map(terms).collect()
    }
}
