//! One-against-rest SVM. For each class, with `y = ±1`:
//!
//! ```text
//! minimise ½ ‖w‖² + ½ (b / bias)² + C Σ loss(1 − y (w·x + b))
//! ```
//!
//! The solver is the dual coordinate descent of Hsieh, Chang, Lin, Keerthi and Sundararajan (2008), taken over random
//! blocks of images and many classes at once. A block's scores are then one matrix product, and its coordinate steps
//! need only its own small Gram matrix. On vectors, memory stays linear in the number of images.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::{gather, gather_rows, row, row_mut, rows_mut};
use sparsight_math::random::{self, SliceRandom};
use sparsight_math::vector::{add_scaled, dispatch};
use sparsight_math::{Result, add_product, gram, par_product, product, require_range};

use crate::{Labels, Outcome, check_matrix};

/// Images in a block.
const BLOCK: usize = 96;
/// Sweeps over a block at each visit. They cost little beside the block's scores, and save whole epochs.
const SWEEPS: usize = 3;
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
    /// The most passes over the images.
    pub epochs: usize,
}

impl Default for Svm {
    fn default() -> Self {
        Self { c: 5.0, loss: Loss::SquaredHinge, bias: 1.0, tolerance: 0.01, epochs: 1000 }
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
        check_matrix("the weights", self.weights.view(), (rows.ncols(), self.bias.len()))?;
        Ok(par_product(rows, self.weights.view()) + &self.bias)
    }
}

/// What the rows of the training matrix are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Space {
    Kernel,
    Vectors,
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
        Ok(self.solve(kernel, Space::Kernel, labels, seed))
    }

    /// Trains on one vector in each row.
    pub fn fit_linear(&self, vectors: ArrayView2<f32>, labels: &Labels, seed: u64) -> Result<Outcome<Hyperplanes>> {
        self.check()?;
        check_matrix("the vectors", vectors, (labels.len(), vectors.ncols()))?;
        if vectors.nrows() > Self::GRAM_LIMIT.min(2 * vectors.ncols()) {
            return Ok(self.solve(vectors, Space::Vectors, labels, seed));
        }
        let dual = self.solve(gram(vectors).view(), Space::Kernel, labels, seed);
        Ok(dual.map(|dual| Hyperplanes { weights: par_product(vectors.t(), dual.weights.view()), bias: dual.bias }))
    }

    pub(crate) fn solve(
        &self,
        data: ArrayView2<f32>,
        space: Space,
        labels: &Labels,
        seed: u64,
    ) -> Outcome<Hyperplanes> {
        let classes = labels.classes();
        let group = classes.div_ceil(classes.div_ceil(CLASS_GROUP));
        let mut planes = Hyperplanes { weights: Array2::zeros((data.ncols(), classes)), bias: Array1::zeros(classes) };
        let groups: Vec<Range<usize>> =
            (0..classes).step_by(group).map(|first| first..classes.min(first + group)).collect();
        let solved: Vec<_> =
            groups.par_iter().map(|group| self.descend(data, space, labels, group.clone(), seed)).collect();
        let mut warnings = Vec::new();
        for (group, (part, converged)) in groups.into_iter().zip(solved) {
            planes.weights.slice_mut(s![.., group.clone()]).assign(&part.weights.slice(s![.., ..group.len()]));
            planes.bias.slice_mut(s![group.clone()]).assign(&part.bias.slice(s![..group.len()]));
            if !converged {
                warnings = vec!["the SVM did not converge; raise the classifier's `epochs`, or lower its `c`"];
            }
        }
        Outcome { value: planes, warnings }
    }

    fn descend(
        &self,
        data: ArrayView2<f32>,
        space: Space,
        labels: &Labels,
        classes: Range<usize>,
        seed: u64,
    ) -> (Hyperplanes, bool) {
        // Padded columns have the sign 0, which keeps them at zero.
        let width = classes.len().next_multiple_of(8);
        let signs = Array2::from_shape_fn((labels.len(), width), |(image, column)| match classes.start + column {
            class if class >= classes.end => 0.0,
            class if class == labels.as_slice()[image] => 1.0,
            _ => -1.0,
        });
        let mut duals = Array2::zeros(signs.dim());
        let mut planes = Hyperplanes { weights: Array2::zeros((data.ncols(), width)), bias: Array1::zeros(width) };
        let constant = (self.bias * self.bias) as f32;
        let (mut order, mut generator): (Vec<usize>, _) = ((0..labels.len()).collect(), random::seeded(seed));
        for _ in 0..self.epochs {
            order.shuffle(&mut generator);
            let mut worst = 0.0f32;
            for block in order.chunks(BLOCK) {
                let rows = gather_rows(data, block);
                let products = match space {
                    Space::Kernel => gather(data, block, block),
                    Space::Vectors => product(rows.view(), rows.t()),
                } + constant;
                let scores = product(rows.view(), planes.weights.view()) + &planes.bias;
                let mut visit = Visit { block, products, changes: Array2::zeros(scores.dim()), scores };
                worst = worst.max(dispatch(
                    #[inline(always)]
                    || visit.sweep(self, &signs, &mut duals),
                ));
                planes.bias.scaled_add(constant, &visit.changes.sum_axis(Axis(0)));
                match space {
                    Space::Kernel => block.iter().for_each(|&image| {
                        planes.weights.row_mut(image).assign(&(&duals.row(image) * &signs.row(image)));
                    }),
                    Space::Vectors => add_product(planes.weights.view_mut(), 1.0, rows.t(), visit.changes.view()),
                }
            }
            if worst <= self.tolerance as f32 {
                return (planes, true);
            }
        }
        (planes, false)
    }

    /// What the loss adds to the dual's diagonal, and the dual variables' upper bound.
    pub(crate) fn dual_terms(&self) -> (f32, f32) {
        match self.loss {
            Loss::SquaredHinge => (0.5 / self.c as f32, f32::INFINITY),
            Loss::Hinge => (0.0, self.c as f32),
        }
    }
}

/// The coordinate steps on one block.
struct Visit<'a> {
    block: &'a [usize],
    products: Array2<f32>,
    scores: Array2<f32>,
    /// The change in each image's signed dual variables.
    changes: Array2<f32>,
}

impl Visit<'_> {
    /// Returns the largest projected gradient that it met.
    #[inline(always)]
    fn sweep(&mut self, svm: &Svm, signs: &Array2<f32>, duals: &mut Array2<f32>) -> f32 {
        let (ridge, bound) = svm.dual_terms();
        let (mut steps, mut worst) = (vec![0.0; signs.ncols()], vec![0.0f32; signs.ncols()]);
        for _ in 0..SWEEPS {
            for (slot, &image) in self.block.iter().enumerate() {
                let curvature = (self.products[[slot, slot]] + ridge).max(1e-12);
                let inputs = row(signs, image).iter().zip(row(&self.scores, slot));
                for (((dual, step), worst), (sign, score)) in
                    row_mut(duals, image).iter_mut().zip(&mut steps).zip(&mut worst).zip(inputs)
                {
                    let gradient = sign * score - sign * sign + ridge * *dual;
                    let moved = (*dual - gradient / curvature).max(0.0).min(bound);
                    *step = (moved - *dual) * sign;
                    *worst = worst.max(step.abs() * curvature);
                    *dual = moved;
                }
                add_scaled(row_mut(&mut self.changes, slot), 1.0, &steps);
                let steps = steps.as_chunks::<8>().0;
                for (scores, &product) in rows_mut(&mut self.scores).zip(row(&self.products, slot)) {
                    for (scores, steps) in scores.as_chunks_mut::<8>().0.iter_mut().zip(steps) {
                        *scores = std::array::from_fn(|lane| scores[lane] + product * steps[lane]);
                    }
                }
            }
        }
        worst.into_iter().fold(0.0, f32::max)
    }
}
