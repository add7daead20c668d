//! Settling a recipe's lists and calibrating on held-out images, and training the winner.

use ndarray::{Array2, Axis, concatenate};
use sparsight_classify::{Calibration, Classifier, Labels, Outcome};
use sparsight_dataset::Split;
use sparsight_math::matrix::{gather_rows, rows};
use sparsight_math::vector::argmax;

use crate::head::Head;
use crate::material::Material;
use crate::recipe::Choice;
use crate::results::mean_class_accuracy;
use crate::{Job, Result};

/// Classes count as unequal, and scores are shifted to make up for it, beyond this ratio of their sizes.
const UNEQUAL: f64 = 1.5;
/// With more training images than this, one fold holds out enough.
const SINGLE_FOLD: usize = 4096;

/// Fits classifiers on one split. It never reads the split's test images.
pub struct Trainer<'a> {
    pub job: &'a Job<'a>,
    pub split: &'a Split,
    pub material: &'a Material<'a>,
}

/// The best candidate, trained on all the training images.
pub struct Trained<'c> {
    pub winner: &'c Classifier,
    pub head: Head,
    pub kernel_weights: Vec<f32>,
    pub calibration: Option<Calibration>,
}

impl Trainer<'_> {
    /// Scores are calibrated if the classes are unequal, or if `for_probabilities`.
    pub fn fit<'c>(&self, choice: &'c Choice, for_probabilities: bool) -> Result<Outcome<Trained<'c>>> {
        let (candidates, mut sizes) = (choice.candidates(), self.labels(&self.split.train)?.sizes());
        let is_unequal = sizes.iter().any(|&size| sizes.iter().any(|&other| size as f64 > UNEQUAL * other as f64));
        if !is_unequal {
            sizes.fill(1);
        }
        let calibrates = is_unequal || for_probabilities;
        let trials = if candidates.len() > 1 || calibrates { self.trials()? } else { Vec::new() };
        let held_out: Vec<usize> =
            trials.iter().flat_map(|[_, held_out]| held_out).map(|&image| self.label(image)).collect();
        let scores =
            candidates.iter().map(|candidate| self.held_out_scores(candidate, &trials)).collect::<Result<Vec<_>>>()?;
        let mut order: Vec<usize> = (0..held_out.len()).collect();
        order.sort_by_key(|&index| held_out[index]);
        let truths =
            Labels::new(order.iter().map(|&index| held_out[index]).collect(), sizes.len()).ok().filter(|_| calibrates);
        let judge = |(candidate, mut scores): (&'c Classifier, Array2<f32>)| {
            let calibration = truths
                .as_ref()
                .map(|truths| Calibration::fit(gather_rows(scores.view(), &order).view(), truths, &sizes))
                .transpose()?;
            calibration.iter().for_each(|calibration| calibration.shift(&mut scores));
            Ok((mean_class_accuracy(held_out.iter().copied().zip(rows(&scores).map(argmax))), candidate, calibration))
        };
        let mut judged = candidates.iter().zip(scores).map(judge).collect::<Result<Vec<_>>>()?;
        // Few held-out images give many ties, and the middle of a plateau is safer than its edge.
        let best = judged.iter().map(|(accuracy, ..)| *accuracy).fold(0.0, f64::max);
        judged.retain(|(accuracy, ..)| *accuracy >= best);
        let (_, winner, calibration) = judged.swap_remove((judged.len() - 1) / 2);
        let mut outcome = self.fit_on(winner, &self.split.train)?;
        if candidates.len() > 1 && trials.is_empty() {
            outcome.warnings.push(
                "one training image a class leaves none to choose settings on, so the middle of each list was taken",
            );
        }
        Ok(outcome.map(|(head, kernel_weights)| Trained { winner, head, kernel_weights, calibration }))
    }

    /// Images to fit on and images to measure on: the validation images, or folds of the training images.
    fn trials(&self) -> Result<Vec<[Vec<usize>; 2]>> {
        let Split { train, val, .. } = self.split;
        if !val.is_empty() {
            return Ok(vec![[train.clone(), val.clone()]]);
        }
        let mut folds = self.labels(train)?.folds(self.job.recipe.selection.folds, Some(&self.job.groups_of(train)));
        if train.len() > SINGLE_FOLD {
            folds.truncate(1);
        }
        let images = |indices: Vec<usize>| indices.into_iter().map(|index| train[index]).collect();
        Ok(folds.into_iter().map(|fold| [fold.kept, fold.held_out].map(images)).collect())
    }

    fn held_out_scores(&self, candidate: &Classifier, trials: &[[Vec<usize>; 2]]) -> Result<Array2<f32>> {
        let mut scores = Array2::zeros((0, self.job.dataset.classes.len()));
        for [kept, held_out] in trials {
            let (head, _) = self.fit_on(candidate, kept)?.value;
            scores = concatenate![Axis(0), scores, self.material.scores(&head, kept, held_out, scores.ncols())?.value];
        }
        Ok(scores)
    }

    fn fit_on(&self, classifier: &Classifier, images: &[usize]) -> Result<Outcome<(Head, Vec<f32>)>> {
        self.job.session.advance(0)?;
        self.material.fit(classifier, images, &self.labels(images)?, self.job.plan.seed)
    }

    fn label(&self, image: usize) -> usize {
        self.job.dataset.samples[image].label
    }

    fn labels(&self, images: &[usize]) -> Result<Labels> {
        Ok(Labels::new(images.iter().map(|&image| self.label(image)).collect(), self.job.dataset.classes.len())?)
    }
}
