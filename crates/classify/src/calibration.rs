//! From scores to probabilities: `softmax(t · (score + offset))`, fitted on held-out scores.
//!
//! The offset of a class is `γ · ln(its training images)`, which undoes a classifier's leaning towards large classes.
//! The two numbers `t` and `γ` minimise the cross-entropy with every class weighing the same, by Newton's method. As
//! in Platt (1999), the targets are softened by the number of images, so that faultless scores give a finite `t`.

use ndarray::{Array1, Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::rows_mut;
use sparsight_math::vector::softmax;
use sparsight_math::{Result, require};

use crate::{Labels, check_matrix};

/// The least `t`.
const BLUNTEST: f32 = 0.1;

/// Turns a classifier's scores into probabilities, for classes that are equally likely beforehand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// `t`
    pub sharpness: f32,
    /// What is added to each class's score.
    pub offsets: Vec<f32>,
}

/// Held-out scores with their truths.
pub(crate) struct Evidence<'a> {
    scores: ArrayView2<'a, f32>,
    truths: &'a [usize],
    /// Each image's share of the loss.
    shares: Vec<f32>,
    /// The centred logarithm of each class's training size.
    leanings: Array1<f32>,
}

impl<'a> Evidence<'a> {
    pub(crate) fn new(scores: ArrayView2<'a, f32>, truths: &'a Labels, sizes: &[usize]) -> Self {
        let logarithms: Array1<f32> =
            sizes.iter().map(|&size| (size.max(1) as f32 / sizes[0].max(1) as f32).ln()).collect();
        let shares = truths.balancing_weights().iter().map(|weight| weight / truths.len() as f32).collect();
        Self { scores, truths: truths.as_slice(), shares, leanings: &logarithms - logarithms.mean().unwrap_or(0.0) }
    }

    /// The loss at the logits `t · score + lean · leaning`, its gradient in those logits, and the probabilities.
    pub(crate) fn loss(&self, [sharpness, lean]: [f32; 2]) -> (f64, Array2<f32>, Array2<f32>) {
        let softening = 1.0 / (self.truths.len() + 2) as f32;
        let logits = (&self.scores * sharpness + &self.leanings * lean).as_standard_layout().into_owned();
        let (mut loss, mut slopes, mut probabilities) = (0.0, Array2::zeros(logits.dim()), logits);
        for (image, (logits, slopes)) in rows_mut(&mut probabilities).zip(rows_mut(&mut slopes)).enumerate() {
            let (truth, share, stray) = (self.truths[image], self.shares[image], softening / (logits.len() - 1) as f32);
            let own = 1.0 - softening - stray;
            let expected = own * logits[truth] + stray * logits.iter().sum::<f32>();
            loss += f64::from(share * (softmax(logits, 1.0) - expected));
            slopes.iter_mut().zip(&*logits).for_each(|(slope, probability)| *slope = share * (probability - stray));
            slopes[truth] -= share * own;
        }
        (loss, slopes, probabilities)
    }

    /// The `[t, lean]` of least loss.
    pub(crate) fn minimise(&self, start: [f32; 2]) -> [f32; 2] {
        let (mut point, mut state) = (start, self.loss(start));
        for _ in 0..50 {
            let (loss, slopes, probabilities) = &state;
            let gradient = [(slopes * &self.scores).sum(), slopes.dot(&self.leanings).sum()].map(f64::from);
            let [a, b, c] = self.curvature(probabilities);
            // Scores that know nothing must not be turned upside down, and the lean must follow the step that is taken.
            let sharpen = ((b * gradient[1] - c * gradient[0]) / (a * c - b * b)).max(f64::from(BLUNTEST - point[0]));
            let step = [sharpen, -(gradient[1] + b * sharpen) / c];
            if step[0] * gradient[0] + step[1] * gradient[1] > -1e-6 {
                break;
            }
            let mut trials = (0..20).map(|halvings| {
                let trial = [0, 1].map(|axis| point[axis] + (step[axis] / f64::from(1 << halvings)) as f32);
                (trial, self.loss(trial))
            });
            let Some(better) = trials.find(|(_, trial)| trial.0 < *loss) else { break };
            (point, state) = better;
        }
        point
    }

    /// The covariances of score and leaning under the probabilities: the Hessian's three entries.
    fn curvature(&self, probabilities: &Array2<f32>) -> [f64; 3] {
        let mut sums = [1e-12, 0.0, 1e-6];
        for ((probabilities, scores), share) in
            probabilities.outer_iter().zip(self.scores.outer_iter()).zip(&self.shares)
        {
            let (scores, leanings) =
                (&scores - probabilities.dot(&scores), &self.leanings - probabilities.dot(&self.leanings));
            let weighted = &probabilities * &scores;
            let terms = [weighted.dot(&scores), weighted.dot(&leanings), (&probabilities * &leanings).dot(&leanings)];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(share * term));
        }
        sums
    }
}

impl Calibration {
    /// Fits on the `scores` of images that the classifier had not seen. `sizes` counts each class's training images.
    pub fn fit(scores: ArrayView2<f32>, truths: &Labels, sizes: &[usize]) -> Result<Self> {
        check_matrix("the held-out scores", scores, (truths.len(), truths.classes()))?;
        require(sizes.len() == truths.classes(), "the sizes", "one for each class", sizes.len())?;
        let evidence = Evidence::new(scores, truths, sizes);
        let [sharpness, lean] = evidence.minimise([1.0, 0.0]);

        let offsets = evidence.leanings.iter().map(|leaning| lean / sharpness * leaning).collect();
        Ok(Self { sharpness, offsets })
    }

    /// Adds the offsets to each row of `scores`.
    pub fn shift(&self, scores: &mut Array2<f32>) {
        for mut scores in scores.outer_iter_mut() {
            scores.iter_mut().zip(&self.offsets).for_each(|(score, offset)| *score += offset);
        }
    }

    /// The probability of each class, from one row of [shifted](Self::shift) scores.
    pub fn probabilities(&self, scores: &[f32]) -> Vec<f32> {
        let mut probabilities = scores.to_vec();
        softmax(&mut probabilities, self.sharpness);
        probabilities
    }
}
