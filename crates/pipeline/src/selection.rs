//! Settling a recipe's lists on held-out images, and training the winner.

use sparsight_classify::{Classifier, Labels, Outcome};
use sparsight_dataset::{Dataset, Split};
use sparsight_math::matrix::rows;
use sparsight_math::vector::argmax;

use crate::Result;
use crate::groups::Group;
use crate::head::Head;
use crate::material::Material;
use crate::recipe::Choice;
use crate::results::mean_class_accuracy;

/// Fits classifiers on one split. It never reads the split's test images.
pub struct Trainer<'a> {
    pub dataset: &'a Dataset,
    pub group: &'a Group,
    pub split: &'a Split,
    pub material: &'a Material<'a>,
    pub folds: usize,
    pub seed: u64,
}

impl Trainer<'_> {
    /// The best candidate of `choice`, trained on all the training images.
    pub fn fit<'c>(&self, choice: &'c Choice) -> Result<Outcome<(&'c Classifier, Head)>> {
        let candidates = choice.candidates();
        let trials = if candidates.len() > 1 { self.trials()? } else { Vec::new() };
        let accuracies =
            candidates.iter().map(|candidate| self.accuracy(candidate, &trials)).collect::<Result<Vec<f64>>>()?;
        // Few held-out images give many ties, and the middle of a plateau is safer than its edge.
        let best = accuracies.iter().copied().fold(0.0, f64::max);
        let tied: Vec<_> = candidates.iter().zip(accuracies).filter(|(_, accuracy)| *accuracy >= best).collect();
        let winner = tied[(tied.len() - 1) / 2].0;
        let mut outcome = self.fit_on(winner, &self.split.train)?;
        if candidates.len() > 1 && trials.is_empty() {
            outcome.warnings.push(
                "one training image a class leaves none to choose settings on, so the middle of each list was taken",
            );
        }
        Ok(outcome.map(|head| (winner, head)))
    }

    /// Images to fit on and images to measure on: the validation images, or folds of the training images.
    fn trials(&self) -> Result<Vec<[Vec<usize>; 2]>> {
        let Split { train, val, .. } = self.split;
        if !val.is_empty() {
            return Ok(vec![[train.clone(), val.clone()]]);
        }
        let images = |indices: Vec<usize>| indices.into_iter().map(|index| train[index]).collect();
        Ok(self
            .labels(train)?
            .folds(self.folds)
            .into_iter()
            .map(|fold| [fold.kept, fold.held_out].map(images))
            .collect())
    }

    fn accuracy(&self, candidate: &Classifier, trials: &[[Vec<usize>; 2]]) -> Result<f64> {
        let mut outcomes = Vec::new();
        for [kept, held_out] in trials {
            let head = self.fit_on(candidate, kept)?.value;
            let (train, queries) = (self.group.slots(kept), self.group.slots(held_out));
            let scores = self.material.scores(&head, &train, &queries, self.dataset.classes.len())?.value;
            outcomes
                .extend(held_out.iter().map(|&image| self.dataset.samples[image].label).zip(rows(&scores).map(argmax)));
        }
        Ok(mean_class_accuracy(outcomes))
    }

    fn fit_on(&self, classifier: &Classifier, images: &[usize]) -> Result<Outcome<Head>> {
        self.material.fit(classifier, &self.group.slots(images), &self.labels(images)?, self.seed)
    }

    fn labels(&self, images: &[usize]) -> Result<Labels> {
        Ok(Labels::new(
            images.iter().map(|&image| self.dataset.samples[image].label).collect(),
            self.dataset.classes.len(),
        )?)
    }
}
