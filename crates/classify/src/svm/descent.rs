//! The coordinate steps, which are the same on kernels and on vectors.

use std::ops::Range;

use ndarray::{Array2, Axis, Dim, Ix1, Ix2, s};
use sparsight_math::add_product;
use sparsight_math::matrix::{row, row_mut, rows, rows_mut};
use sparsight_math::vector::{add_scaled, argmax, dispatch};

use super::schedule::{Moving, Pass, Schedule};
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
    pub coefficients: Moving<Ix2>,
    pub bias: Moving<Ix1>,
    pub schedule: Schedule<'a>,
}

impl<'a> Descent<'a> {
    pub fn new(svm: &'a Svm, labels: &Labels, classes: Range<usize>, seed: u64) -> Self {
        let width = classes.len().next_multiple_of(8);
        let signs = Array2::from_shape_fn((labels.len(), width), |(image, column)| match classes.start + column {
            class if class >= classes.end => 0.0,
            class if class == labels.as_slice()[image] => 1.0,
            _ => -1.0,
        });
        let (coefficients, bias) = (Moving::zeros(signs.raw_dim()), Moving::zeros(Dim(width)));
        let schedule = Schedule::new(svm, labels.len(), seed);
        Self { svm, terms: svm.dual_terms(labels), signs, coefficients, bias, schedule }
    }

    /// Begins the next pass, if one is needed and allowed.
    pub fn next_pass(&mut self) -> Option<Pass> {
        let pass = self.schedule.next_pass()?;
        self.coefficients.carry_on(&pass);
        self.bias.carry_on(&pass);
        Some(pass)
    }

    /// Steps on the images of `block`, given their products with one another and their scores without the bias.
    /// Returns the change in their coefficients.
    pub fn visit(&mut self, block: &[usize], products: Array2<f32>, scores: Array2<f32>) -> Array2<f32> {
        let constant = (self.svm.bias * self.svm.bias) as f32;
        let (products, mut scores) = (products + constant, scores + &self.bias.now);
        let (mut changes, mut steps) = (Array2::zeros(scores.dim()), Array2::zeros((RUN, scores.ncols())));
        let mut worst = Array2::zeros(scores.dim());
        for first in (0..SWEEPS).flat_map(|_| (0..block.len()).step_by(RUN)) {
            let run = first..block.len().min(first + RUN);
            let mut local = scores.slice(s![run.clone(), ..]).to_owned();
            dispatch(
                #[inline(always)]
                || {
                    for (slot, steps) in run.clone().zip(rows_mut(&mut steps)) {
                        let (scores, worst) = (row(&local, slot - first), row_mut(&mut worst, slot));
                        self.step(block[slot], products[[slot, slot]], scores, steps, worst);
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
        for (&image, worst) in block.iter().zip(rows(&worst)) {
            self.schedule.violations[image] = worst[argmax(worst)];
        }
        self.bias.now.scaled_add(constant, &changes.sum_axis(Axis(0)));
        changes
    }

    /// Moves one image's coefficient for each class to its optimum.
    #[inline(always)]
    fn step(&mut self, image: usize, square: f32, scores: &[f32], steps: &mut [f32], worst: &mut [f32]) {
        let (ridge, [low, high]) = self.terms[image];
        let curvature = (square + ridge).max(1e-12);
        let outputs = row_mut(&mut self.coefficients.now, image).iter_mut().zip(steps).zip(worst);
        for (((coefficient, step), worst), (sign, score)) in outputs.zip(row(&self.signs, image).iter().zip(scores)) {
            let gradient = score - sign + ridge * *coefficient;
            let moved = sign * (sign * (*coefficient - gradient / curvature)).max(low).min(high);
            *step = moved - *coefficient;
            *worst = worst.max(step.abs() * curvature);
            *coefficient = moved;
        }
    }
}
