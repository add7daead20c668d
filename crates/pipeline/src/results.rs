//! What an evaluation finds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Stage;

/// The outcome of a recipe on a plan.
#[derive(Clone, Debug, Default)]
pub struct Evaluation {
    /// The channels that were used.
    pub channels: Vec<String>,
    /// What each stage did.
    pub stages: Vec<Stage>,
    /// The main classifier on all channels, for each training size.
    pub results: Vec<Accuracy>,
    /// Single channels and other classifiers.
    pub ablations: Vec<Ablation>,
    /// For each split of the plan, the main classifier's answer for each test image.
    pub predictions: Vec<Vec<Prediction>>,
    /// For each split of the plan, the most confident of its wrong answers.
    pub mistakes: Vec<Vec<Mistake>>,
    /// What the user should know.
    pub notes: Vec<String>,
}

/// One test image's answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// The class with the largest score.
    pub class: usize,
    /// That score.
    pub score: f32,
    /// Its lead over the next best.
    pub margin: f32,
}

impl Prediction {
    pub(crate) fn new(scores: &[f32]) -> Self {
        let class = sparsight_math::vector::argmax(scores);
        let rival = scores[..class].iter().chain(&scores[class + 1..]).fold(f32::MIN, |best, &score| best.max(score));
        Self { class, score: scores[class], margin: scores[class] - rival }
    }
}

/// A wrong answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mistake {
    /// The image's place among its split's test images.
    pub test: usize,
    /// Under a representation classifier, the training images of the chosen class with the largest coefficients: each
    /// one's place among the split's training images, and its coefficient.
    pub supports: Vec<(usize, f32)>,
}

/// Mean per-class accuracy in percent, at one training size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Accuracy {
    /// The smallest class's count of training images.
    pub train: usize,
    /// The mean over the rounds.
    pub mean: f64,
    /// Their sample standard deviation; 0 for one round.
    pub std: f64,
    /// Each round's accuracy.
    pub rounds: Vec<f64>,
    /// What training decided in each round; empty if it had nothing to decide.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Decisions>,
}

/// What training decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Decisions {
    /// The value taken from each list of the recipe.
    #[serde(skip_serializing_if = "toml::Table::is_empty")]
    pub chosen: toml::Table,
    /// The learned weight of each kernel.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kernel_weights: BTreeMap<String, f32>,
}

/// The accuracy of one classifier on some channels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ablation {
    /// The name in the recipe, or the main classifier's kind.
    pub classifier: String,
    /// The one channel, or all.
    pub channels: Vec<String>,
    /// The accuracy.
    #[serde(flatten)]
    pub accuracy: Accuracy,
}

impl Accuracy {
    pub(crate) fn new(train: usize, rounds: Vec<f64>, mut decisions: Vec<Decisions>) -> Self {
        let mean = rounds.iter().sum::<f64>() / rounds.len() as f64;
        let squares: f64 = rounds.iter().map(|round| (round - mean).powi(2)).sum();
        decisions.retain(|decisions| *decisions != Decisions::default());
        Self { train, mean, std: (squares / (rounds.len().max(2) - 1) as f64).sqrt(), rounds, decisions }
    }
}

/// The share of right answers in percent, averaged over the classes that occur among `(truth, answer)` pairs.
pub fn mean_class_accuracy(outcomes: impl IntoIterator<Item = (usize, usize)>) -> f64 {
    let mut classes: BTreeMap<usize, (f64, f64)> = BTreeMap::new();
    for (truth, answer) in outcomes {
        let (right, all) = classes.entry(truth).or_default();
        (*right, *all) = (*right + f64::from(truth == answer), *all + 1.0);
    }
    100.0 * classes.values().map(|(right, all)| right / all).sum::<f64>() / classes.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_class_counts_no_more_than_a_small_one() {
        assert_eq!(mean_class_accuracy([(0, 0), (0, 0), (0, 0), (0, 2), (2, 0)]), 37.5);
    }

    #[test]
    fn the_spread_is_the_sample_deviation() {
        assert_eq!(Accuracy::new(1, vec![1.0, 3.0, 5.0], Vec::new()).std, 2.0);
        assert_eq!(Accuracy::new(1, vec![4.0], Vec::new()).std, 0.0);
    }
}
