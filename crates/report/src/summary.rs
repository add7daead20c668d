//! The tables of one run.

use sparsight_pipeline::Accuracy;

use crate::{Run, Table};

pub(crate) fn spread(accuracy: &Accuracy) -> String {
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
    /// Published figures and ablations, if there are any, and then the headline.
    pub fn to_text(&self) -> String {
        let mut text = self.manifest.map_or_else(String::new, |manifest| format!("Data by {}\n", manifest.credit));
        if !self.published_table().is_empty() {
            text += &format!("{}\n", self.published_table().to_text());
        }
        for headline in self.evaluation.results.iter().filter(|_| !self.evaluation.ablations.is_empty()) {
            text += &format!(
                "By classifier and channel, at {} training images\n{}\n",
                headline.train,
                self.ablation_table(headline).to_text()
            );
        }
        text += &format!(
            "Mean per-class accuracy in percent, {}\n{}",
            self.recipe.classifier_name(),
            self.headline_table().to_text()
        );
        text + &self.choices().map(|line| line + "\n").collect::<String>()
    }

    pub(crate) fn choices(&self) -> impl Iterator<Item = String> {
        let chosen = self
            .evaluation
            .results
            .iter()
            .map(|result| (result.train, choices(result)))
            .filter(|(_, text)| !text.is_empty());
        chosen.map(|(train, text)| format!("Chosen at {train} training images: {text}"))
    }

    pub(crate) fn headline_table(&self) -> Table {
        let row = |result: &Accuracy| [result.train.to_string(), result.rounds.len().to_string(), spread(result)];
        Table::new(["train", "rounds", "accuracy"], 0).with(self.evaluation.results.iter().map(row))
    }

    fn published_table(&self) -> Table {
        let sizes = || self.evaluation.results.iter().map(|result| result.train);
        let methods = self.manifest.iter().flat_map(|manifest| &manifest.published);
        let rows = methods.filter(|method| sizes().any(|size| method.train.contains(&size))).map(|method| {
            let at = |size| {
                method
                    .train
                    .iter()
                    .zip(&method.accuracy)
                    .find(|(train, _)| **train == size)
                    .map(|(_, value)| value.to_string())
            };
            [method.method.clone()]
                .into_iter()
                .chain(sizes().map(|size| at(size).unwrap_or_default()))
                .collect::<Vec<_>>()
        });
        Table::new(["Published; train:".to_owned()].into_iter().chain(sizes().map(|size| size.to_string())), 1)
            .with(rows)
    }

    pub(crate) fn ablation_table(&self, headline: &Accuracy) -> Table {
        let all = &self.evaluation.channels;
        let ablations =
            || self.evaluation.ablations.iter().filter(|ablation| ablation.accuracy.train == headline.train);
        let mut classifiers = vec![self.recipe.classifier_name()];
        classifiers.extend(ablations().map(|ablation| ablation.classifier.clone()));
        classifiers.dedup();
        let singles =
            all.chunks(1).filter(|single| all.len() > 1 && ablations().any(|ablation| ablation.channels == *single));
        let row = |classifier: &String| {
            let cell = |channels: &[String]| {
                let found =
                    ablations().find(|ablation| ablation.classifier == *classifier && ablation.channels == channels);
                spread(found.map_or(headline, |ablation| &ablation.accuracy))
            };
            [classifier.clone()].into_iter().chain(singles.clone().chain([&all[..]]).map(cell)).collect::<Vec<_>>()
        };
        let names = singles.clone().flatten().map(String::as_str);
        Table::new(["classifier"].into_iter().chain(names).chain(["all"]), 1).with(classifiers.iter().map(row))
    }
}
