//! Tables for the terminal.

use sparsight_pipeline::Accuracy;

use crate::Run;

/// Lays out rows in columns. The first `text_columns` are aligned left, and the rest right.
pub fn aligned(rows: &[Vec<String>], text_columns: usize) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if column < text_columns { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        row.iter().zip(&widths).enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}

fn spread(accuracy: &Accuracy) -> String {
    if accuracy.rounds.len() > 1 {
        format!("{:.2} ± {:.2}", accuracy.mean, accuracy.std)
    } else {
        format!("{:.2}", accuracy.mean)
    }
}

/// Each listed setting with the values that the rounds chose, such as `lambda = 0.01 (×4), 0.1`.
fn choices(accuracy: &Accuracy) -> String {
    let setting = |key: &String| {
        let mut values: Vec<String> =
            accuracy.decisions.iter().filter_map(|round| round.chosen.get(key)).map(ToString::to_string).collect();
        values.sort();
        let counted =
            |same: &[String]| if same.len() > 1 { format!("{} (×{})", same[0], same.len()) } else { same[0].clone() };
        format!("{key} = {}", values.chunk_by(PartialEq::eq).map(counted).collect::<Vec<_>>().join(", "))
    };
    accuracy.decisions.iter().take(1).flat_map(|round| round.chosen.keys()).map(setting).collect::<Vec<_>>().join("; ")
}

impl Run<'_> {
    /// The ablations, if there are any, and then the headline.
    pub fn to_table(&self) -> String {
        let results = &self.evaluation.results;
        let mut text: String = results
            .iter()
            .filter(|_| !self.evaluation.ablations.is_empty())
            .map(|headline| self.ablation_table(headline))
            .collect();
        let mut rows = vec![["train", "rounds", "accuracy"].map(String::from).to_vec()];
        rows.extend(
            results
                .iter()
                .map(|result| vec![result.train.to_string(), result.rounds.len().to_string(), spread(result)]),
        );
        text +=
            &format!("Mean per-class accuracy in percent, {}\n{}", self.recipe.classifier_name(), aligned(&rows, 0));
        for result in results.iter().filter(|result| !choices(result).is_empty()) {
            text += &format!("Chosen at {} training images: {}\n", result.train, choices(result));
        }
        text
    }

    fn ablation_table(&self, headline: &Accuracy) -> String {
        let all: Vec<String> = self.recipe.channels.keys().cloned().collect();
        let ablations =
            || self.evaluation.ablations.iter().filter(|ablation| ablation.accuracy.train == headline.train);
        let mut classifiers = vec![self.recipe.classifier_name()];
        classifiers.extend(ablations().map(|ablation| ablation.classifier.clone()));
        classifiers.dedup();
        let singles =
            all.chunks(1).filter(|single| all.len() > 1 && ablations().any(|ablation| ablation.channels == *single));
        let mut rows = vec![
            ["classifier".to_owned()]
                .into_iter()
                .chain(singles.clone().flatten().cloned())
                .chain(["all".to_owned()])
                .collect(),
        ];
        for classifier in &classifiers {
            let cell = |channels: &[String]| {
                let found =
                    ablations().find(|ablation| ablation.classifier == *classifier && ablation.channels == channels);
                spread(found.map_or(headline, |ablation| &ablation.accuracy))
            };
            rows.push([classifier.clone()].into_iter().chain(singles.clone().chain([&all[..]]).map(cell)).collect());
        }
        format!("By classifier and channel, at {} training images\n{}\n", headline.train, aligned(&rows, 1))
    }
}
