//! The difference between two runs on the splits that they share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sparsight_dataset::{Error, Result};
use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

use crate::folder::{PREDICTIONS, SPLITS};

/// A difference in accuracy, with its 95% interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    /// The shared splits.
    pub splits: usize,
}

#[derive(Default)]
struct Round {
    trained: BTreeSet<String>,
    /// Whether each test image, by class and path, got the right answer.
    answers: BTreeMap<(String, String), bool>,
}

/// A run's splits by training size and round.
pub struct Rounds(BTreeMap<(usize, usize), Round>);

fn for_each_row<T: DeserializeOwned>(path: &Path, mut visit: impl FnMut(T)) -> Result<()> {
    let read = csv::Reader::from_path(path)
        .and_then(|reader| reader.into_deserialize().try_for_each(|row| row.map(&mut visit)));
    read.map_err(|cause| Error::file(path, format_args!("{cause}; give a folder as `sparsight run` wrote it")))
}

impl Rounds {
    pub fn read(folder: &Path) -> Result<Self> {
        let mut rounds = BTreeMap::<_, Round>::new();
        for_each_row(&folder.join(SPLITS), |(size, round, path, role): (usize, usize, String, String)| {
            rounds.entry((size, round)).or_default().trained.extend((role == "train").then_some(path));
        })?;
        for_each_row(
            &folder.join(PREDICTIONS),
            |(size, round, path, label, answer, _): (usize, usize, String, String, String, f32)| {
                let is_right = label == answer;
                rounds.entry((size, round)).or_default().answers.insert((label, path), is_right);
            },
        )?;
        Ok(Self(rounds))
    }

    /// This run less `other`, over the splits of `size` that train and test on the same images in both.
    pub fn difference(&self, other: &Self, size: usize) -> Option<Difference> {
        let gains = |ours: &Round| {
            let theirs = other
                .0
                .values()
                .find(|theirs| theirs.trained == ours.trained && theirs.answers.keys().eq(ours.answers.keys()))?;
            let mut classes = BTreeMap::<String, Vec<f64>>::new();
            for (((class, _), &now), &then) in ours.answers.iter().zip(theirs.answers.values()) {
                classes.entry(class.clone()).or_default().push(100.0 * (f64::from(now) - f64::from(then)));
            }
            Some(classes.into_values().collect::<Vec<_>>())
        };
        let shared: Vec<Vec<Vec<f64>>> =
            self.0.range((size, 0)..(size + 1, 0)).filter_map(|(_, round)| gains(round)).collect();
        let means: Vec<f64> = shared.iter().map(|classes| classes.iter().map(Statistics::mean).mean()).collect();
        let (variance, freedom) = match &shared[..] {
            [] => return None,
            [classes] => {
                // A class with one test image has no variance of its own, and is given that of all images.
                let overall = classes.iter().flatten().variance();
                let of_mean =
                    |gains: &Vec<f64>| if gains.len() > 1 { gains.variance() / gains.len() as f64 } else { overall };
                (
                    classes.iter().map(of_mean).sum::<f64>() / classes.len().pow(2) as f64,
                    classes.iter().flatten().count().saturating_sub(1),
                )
            }
            _ => ((&means).variance() / means.len() as f64, means.len() - 1),
        };
        let (mean, reach) =
            ((&means).mean(), StudentsT::new(0.0, 1.0, freedom as f64).ok()?.inverse_cdf(0.975) * variance.sqrt());
        Some(Difference { mean, low: mean - reach, high: mean + reach, splits: shared.len() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Rounds of one class with ten test images, of which so many are right.
    fn rounds(rights: &[usize]) -> Rounds {
        let round = |(index, &right): (usize, &usize)| {
            let answers = (0..10).map(|image| (("class".to_owned(), image.to_string()), image < right)).collect();
            ((5, index), Round { trained: [index.to_string()].into(), answers })
        };
        Rounds(rights.iter().enumerate().map(round).collect())
    }

    #[test]
    fn intervals_are_those_of_a_paired_t_test() {
        // Gains of 10, 20 and 30 over three shared splits; t is 4.303 for two degrees of freedom.
        let over_splits = rounds(&[6, 7, 8, 0]).difference(&rounds(&[5, 5, 5]), 5).unwrap();
        assert!(over_splits.splits == 3 && (over_splits.high - 20.0 - 43.03 / 3f64.sqrt()).abs() < 0.01);
        // Two gains of 100 among ten images; t is 2.262 for nine.
        let over_images = rounds(&[7]).difference(&rounds(&[5]), 5).unwrap();
        assert!((over_images.low - 20.0 + 2.262 * 13.333).abs() < 0.01);
        assert!(rounds(&[7]).difference(&rounds(&[]), 5).is_none());
    }
}
