//! Which images each pass visits, and the momentum between passes.
//!
//! Most images settle at one slow, steady rate, which carrying on part of the last pass's move about doubles. A few,
//! such as near copies with different labels, lag far behind, and get passes of their own. Only a pass over every image
//! ends the descent, so neither shortcut can change what it accepts as optimal.

use ndarray::{Array, Dimension, Zip};
use sparsight_math::random::{self, Generator, SliceRandom};

use crate::Svm;

/// The share of the last move that is made again.
const MOMENTUM: f32 = 0.45;
/// The first passes mostly undo one another, so their moves say nothing of the way ahead.
const WARM_UP: usize = 3;
/// The unsettled images get passes of their own while they are at most one in this many.
const FEW: usize = 4;
/// The most such passes between two over every image.
const EXTRA_PASSES: usize = 4;

/// One pass.
pub struct Pass {
    pub order: Vec<usize>,
    /// For a pass over every image, the share of their last move that the variables make again before it.
    pub momentum: Option<f32>,
}

pub struct Schedule<'a> {
    svm: &'a Svm,
    /// Each image's largest projected gradient at its last visit.
    pub violations: Vec<f32>,
    generator: Generator,
    epochs: usize,
    /// Passes over the unsettled images since the last epoch.
    extra_passes: usize,
    /// The sum of the violations before the last epoch.
    earlier_total: f32,
}

impl<'a> Schedule<'a> {
    pub fn new(svm: &'a Svm, images: usize, seed: u64) -> Self {
        let (violations, generator) = (vec![f32::INFINITY; images], random::seeded(seed));
        Self { svm, violations, generator, epochs: 0, extra_passes: 0, earlier_total: f32::INFINITY }
    }

    fn unsettled(&self) -> Vec<usize> {
        (0..self.violations.len()).filter(|&image| self.violations[image] > self.svm.tolerance as f32).collect()
    }

    pub fn warning(&self) -> Option<&'static str> {
        (self.extra_passes > 0 || !self.unsettled().is_empty())
            .then_some("the SVM did not converge; raise the classifier's `epochs`, or lower its `c`")
    }

    /// The next pass, if one is needed and allowed.
    pub fn next_pass(&mut self) -> Option<Pass> {
        self.warning().filter(|_| self.epochs < self.svm.epochs)?;
        let (unsettled, count) = (self.unsettled(), self.violations.len());
        let is_few = unsettled.len() * FEW <= count;
        let mut pass = if is_few && !unsettled.is_empty() && self.extra_passes < EXTRA_PASSES {
            self.extra_passes += 1;
            Pass { order: unsettled, momentum: None }
        } else {
            let total = self.violations.iter().sum();
            // Momentum pauses when it overshoots, and near the end, where it would unsettle more than it gains.
            let gains = self.epochs >= WARM_UP && total < self.earlier_total && !is_few;
            (self.epochs, self.extra_passes, self.earlier_total) = (self.epochs + 1, 0, total);
            Pass { order: (0..count).collect(), momentum: Some(if gains { MOMENTUM } else { 0.0 }) }
        };
        pass.order.shuffle(&mut self.generator);
        Some(pass)
    }
}

/// Variables that remember where the last epoch left them.
pub struct Moving<D: Dimension> {
    pub now: Array<f32, D>,
    earlier: Array<f32, D>,
}

impl<D: Dimension> Moving<D> {
    pub fn zeros(shape: D) -> Self {
        Self { now: Array::zeros(shape.clone()), earlier: Array::zeros(shape) }
    }

    /// Takes the momentum of `pass`. That may cross a bound, which the pass's own steps then restore.
    pub fn carry_on(&mut self, pass: &Pass) {
        let Some(momentum) = pass.momentum else { return };
        Zip::from(&mut self.now).and(&mut self.earlier).for_each(|now, earlier| {
            (*now, *earlier) = (*now + momentum * (*now - *earlier), *now);
        });
    }
}
