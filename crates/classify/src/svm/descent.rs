//! The coordinate steps, which are the same on kernels and on vectors.

use std::ops::Range;

use ndarray::{Array1, Array2, Axis, s};
use sparsight_math::add_product;
use sparsight_math::matrix::{row, row_mut, rows_mut};
use sparsight_math::random::{self, Generator, SliceRandom};
use sparsight_math::vector::{add_scaled, dispatch};

use crate::{Labels, Svm};

/// Images in a block.
pub const BLOCK: usize = 96;
/// Sweeps over a block at each visit. They cost little beside the block's scores, and save whole epochs.
const SWEEPS: usize = 3;
/// Images whose steps reach the rest of the block's scores in one matrix product.
const RUN: usize = 12;

/// The dual variables of some classes. Columns are padded to whole vectors with the sign 0, which keeps them at zero.
pub struct Descent<'a> {
    svm: &'a Svm,
    terms: Vec<(f32, [f32; 2])>,
    signs: Array2<f32>,
    /// Each dual variable times its sign.
    pub coefficients: Array2<f32>,
    pub bias: Array1<f32>,
    generator: Generator,
    epochs: usize,
    /// The largest projected gradient of this epoch.
    worst: f32,
}

impl<'a> Descent<'a> {
    pub fn new(svm: &'a Svm, labels: &Labels, classes: Range<usize>, seed: u64) -> Self {
        let width = classes.len().next_multiple_of(8);
        let signs = Array2::from_shape_fn((labels.len(), width), |(image, column)| match classes.start + column {
            class if class >= classes.end => 0.0,
            class if class == labels.as_slice()[image] => 1.0,
            _ => -1.0,
        });
        let (coefficients, bias, generator) = (Array2::zeros(signs.dim()), Array1::zeros(width), random::seeded(seed));
        Self {
            svm,
            terms: svm.dual_terms(labels),
            signs,
            coefficients,
            bias,
            generator,
            epochs: 0,
            worst: f32::INFINITY,
        }
    }

    /// The order of the images in the next epoch, if one is needed and allowed.
    pub fn next_epoch(&mut self) -> Option<Vec<usize>> {
        self.warning().filter(|_| self.epochs < self.svm.epochs)?;
        (self.epochs, self.worst) = (self.epochs + 1, 0.0);
        let mut order: Vec<usize> = (0..self.terms.len()).collect();
        order.shuffle(&mut self.generator);
        Some(order)
    }

    pub fn warning(&self) -> Option<&'static str> {
        (self.worst > self.svm.tolerance as f32)
            .then_some("the SVM did not converge; raise the classifier's `epochs`, or lower its `c`")
    }

    /// Steps on the images of `block`, given their products with one another and their scores without the bias.
    /// Returns the change in their coefficients.
    pub fn visit(&mut self, block: &[usize], products: Array2<f32>, scores: Array2<f32>) -> Array2<f32> {
        let constant = (self.svm.bias * self.svm.bias) as f32;
        let (products, mut scores) = (products + constant, scores + &self.bias);
        let (mut changes, mut steps) = (Array2::zeros(scores.dim()), Array2::zeros((RUN, scores.ncols())));
        let mut worst = vec![0.0f32; scores.ncols()];
        for first in (0..SWEEPS).flat_map(|_| (0..block.len()).step_by(RUN)) {
            let run = first..block.len().min(first + RUN);
            let mut local = scores.slice(s![run.clone(), ..]).to_owned();
            dispatch(
                #[inline(always)]
                || {
                    for (slot, steps) in run.clone().zip(rows_mut(&mut steps)) {
                        self.step(block[slot], products[[slot, slot]], row(&local, slot - first), steps, &mut worst);
                        add_scaled(row_mut(&mut changes, slot), 1.0, steps);
                        for (scores, &product) in
                            rows_mut(&mut local).zip(&row(&products, slot)[first..]).skip(slot + 1 - first)
                        {
                            add_scaled(scores, product, steps);
                        }
                    }
                },
            );
            add_product(scores.view_mut(), 1.0, products.slice(s![.., run.clone()]), steps.slice(s![..run.len(), ..]));
        }
        self.worst = worst.into_iter().fold(self.worst, f32::max);
        self.bias.scaled_add(constant, &changes.sum_axis(Axis(0)));
        changes
    }

    /// Moves one image's coefficient for each class to its optimum.
    #[inline(always)]
    fn step(&mut self, image: usize, square: f32, scores: &[f32], steps: &mut [f32], worst: &mut [f32]) {
        let (ridge, [low, high]) = self.terms[image];
        let curvature = (square + ridge).max(1e-12);
        let outputs = row_mut(&mut self.coefficients, image).iter_mut().zip(steps).zip(worst);
        for (((coefficient, step), worst), (sign, score)) in outputs.zip(row(&self.signs, image).iter().zip(scores)) {
            let gradient = score - sign + ridge * *coefficient;
            let moved = sign * (sign * (*coefficient - gradient / curvature)).max(low).min(high);
            *step = moved - *coefficient;
            *worst = worst.max(step.abs() * curvature);
            *coefficient = moved;
        }
    }
}
