//! Measuring a recipe over the splits of a plan.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::Array2;
use serde::{Deserialize, Serialize};
use sparsight_cache::Key;
use sparsight_classify::{Classifier, Fitted, Svm};
use sparsight_dataset::{Dataset, Plan, Split};
use sparsight_math::matrix::rows;
use sparsight_math::vector::argmax;

use crate::channel::Source;
use crate::groups::Group;
use crate::head::Head;
use crate::material::{Material, Prepared};
use crate::recipe::Choice;
use crate::results::mean_class_accuracy;
use crate::selection::Trainer;
use crate::{Ablation, Accuracy, Decisions, Evaluation, Prediction, Recipe, Result, Session};

pub(crate) const CLASSIFIER_STAGE: &str = "classifier";
/// Raise when a classifier or the selection gives other scores.
const CLASSIFIER_VERSION: u32 = 1;

/// One classifier on some of the channels. The first is the headline.
struct Variant<'a> {
    name: String,
    choice: &'a Choice,
    channels: Range<usize>,
}

/// What is cached beside a split's test scores. Weights go by position, since channels' names are no part of a key.
#[derive(Serialize, Deserialize)]
struct Record {
    chosen: toml::Table,
    weights: Vec<f32>,
    warnings: Vec<String>,
}

/// One variant on one split.
struct Measured {
    predictions: Vec<Prediction>,
    decisions: Decisions,
}

struct Job<'a> {
    dataset: &'a Dataset,
    plan: &'a Plan,
    recipe: &'a Recipe,
    session: &'a Session<'a>,
    sources: Vec<Source<'a>>,
    variants: Vec<Variant<'a>>,
}

/// Runs `recipe` on every split of `plan`, which must be a plan of `dataset`.
pub fn evaluate(dataset: &Dataset, plan: &Plan, recipe: &Recipe, session: &Session) -> Result<Evaluation> {
    let sources = Source::all(recipe, dataset, plan.seed)?;
    let job = Job { dataset, plan, recipe, session, sources, variants: variants(recipe) };
    let is_large = plan.splits.iter().any(|split| split.train.len() > Svm::GRAM_LIMIT);
    let groups = Group::all(dataset, &plan.splits, recipe, !(is_large && recipe.is_linear()))?;
    plan.notes.iter().for_each(|note| session.note(note));
    for source in &job.sources {
        groups.iter().for_each(|group| source.expect(group, session));
    }
    let mut measured = BTreeMap::new();
    for (index, group) in groups.iter().enumerate() {
        session.hold_reports(index + 1 < groups.len());
        job.measure(group, &mut measured)?;
    }
    Ok(job.summarise(measured))
}

fn variants(recipe: &Recipe) -> Vec<Variant<'_>> {
    let (main, count) = (&recipe.classifier, recipe.channels.len());
    let others = recipe
        .ablations
        .classifiers
        .iter()
        .filter(|(_, choice)| *choice != main)
        .map(|(name, choice)| (name.clone(), choice));
    let singles = if recipe.ablations.channels && count > 1 { 0..count } else { 0..0 };
    let mut variants = Vec::new();
    for (name, choice) in [(recipe.classifier_name(), main)].into_iter().chain(others) {
        let subsets = std::iter::once(0..count).chain(singles.clone().map(|index| index..index + 1));
        variants.extend(subsets.map(|channels| Variant { name: name.clone(), choice, channels }));
    }
    variants
}

impl Job<'_> {
    /// Adds each `(variant, split)` of `group` to `measured`.
    fn measure(&self, group: &Group, measured: &mut BTreeMap<(usize, usize), Measured>) -> Result<()> {
        let mut missing = Vec::new();
        for (variant, split) in
            group.splits.iter().flat_map(|&split| (0..self.variants.len()).map(move |variant| (variant, split)))
        {
            let key = self.key(&self.variants[variant], &self.plan.splits[split]);
            self.session.expect(CLASSIFIER_STAGE, [key]);
            match self.session.load(CLASSIFIER_STAGE, key, 1) {
                Some((record, scores)) => {
                    drop(measured.insert((variant, split), self.read(variant, record, &scores[0])))
                }
                None => missing.push((variant, split, key)),
            }
        }
        let sources = if missing.is_empty() { &[][..] } else { &self.sources };
        let prepared =
            sources.iter().map(|source| Prepared::new(source, group, self.session)).collect::<Result<Vec<_>>>()?;
        let work = |split: usize| self.plan.splits[split].train.len().pow(2);
        self.session.timed(CLASSIFIER_STAGE, missing.iter().map(|&(_, split, _)| work(split)).sum(), || {
            for &(variant, split, key) in &missing {
                let material = Material::new(&prepared[self.variants[variant].channels.clone()]);
                let (record, scores) =
                    self.classify(self.variants[variant].choice, &material, group, &self.plan.splits[split])?;
                self.session.store(CLASSIFIER_STAGE, key, &record, std::slice::from_ref(&scores))?;
                measured.insert((variant, split), self.read(variant, record, &scores));
                self.session.observer.advance(work(split));
            }
            Ok(())
        })
    }

    fn key(&self, variant: &Variant, split: &Split) -> Key {
        let labels =
            |images: &[usize]| images.iter().map(|&image| self.dataset.samples[image].label).collect::<Vec<_>>();
        let settings = (variant.choice, self.recipe.selection.folds, self.plan.seed, self.dataset.classes.len());
        let key =
            Key::new(CLASSIFIER_STAGE, CLASSIFIER_VERSION).with(&(settings, labels(&split.train), labels(&split.val)));
        let images = [&split.train[..], &split.val, &split.test].concat();
        self.sources[variant.channels.clone()]
            .iter()
            .fold(key, |key, source| key.with_key(source.key(&split.pool, &images)))
    }

    fn classify(
        &self,
        choice: &Choice,
        material: &Material,
        group: &Group,
        split: &Split,
    ) -> Result<(Record, Array2<f32>)> {
        let trainer = Trainer {
            dataset: self.dataset,
            group,
            split,
            material,
            folds: self.recipe.selection.folds,
            seed: self.plan.seed,
        };
        let mut warnings = Vec::new();
        let (winner, head) = trainer.fit(choice)?.report_to(&mut warnings);
        let (train, test) = (group.slots(&split.train), group.slots(&split.test));
        let scores = material.scores(&head, &train, &test, self.dataset.classes.len())?.report_to(&mut warnings);
        let weights = match (winner, head) {
            (Classifier::Mkl(_) | Classifier::LpBeta(_), Head::Kernel { fitted: Fitted::Expansion(expansion), .. }) => {
                expansion.weights
            }
            _ => Vec::new(),
        };
        let warnings = warnings.into_iter().map(String::from).collect();
        Ok((Record { chosen: choice.listed_values(winner), weights, warnings }, scores))
    }

    fn read(&self, variant: usize, record: Record, scores: &Array2<f32>) -> Measured {
        let Variant { name, channels, .. } = &self.variants[variant];
        record.warnings.iter().for_each(|warning| self.session.note(&format!("{name}: {warning}")));
        let channels = self.recipe.channels.iter().skip(channels.start).take(channels.len());
        let kernel_weights =
            channels.flat_map(|(name, channel)| channel.kernel_names(name)).zip(record.weights).collect();
        let predict = |scores: &[f32]| {
            let class = argmax(scores);
            Prediction { class, score: scores[class] }
        };
        Measured {
            predictions: rows(scores).map(predict).collect(),
            decisions: Decisions { chosen: record.chosen, kernel_weights },
        }
    }

    fn summarise(&self, measured: BTreeMap<(usize, usize), Measured>) -> Evaluation {
        let mut rounds: BTreeMap<(usize, usize), (Vec<f64>, Vec<Decisions>)> = BTreeMap::new();
        let (mut predictions, mut results, mut ablations) = (Vec::new(), Vec::new(), Vec::new());
        for ((variant, split), measured) in measured {
            let split = &self.plan.splits[split];
            let truths = split.test.iter().map(|&image| self.dataset.samples[image].label);
            let accuracy =
                mean_class_accuracy(truths.zip(measured.predictions.iter().map(|prediction| prediction.class)));
            rounds.entry((variant, split.size)).or_default().extend([(accuracy, measured.decisions)]);
            predictions.extend((variant == 0).then_some(measured.predictions));
        }
        for ((variant, size), (rounds, decisions)) in rounds {
            let (accuracy, Variant { name, channels, .. }) =
                (Accuracy::new(size, rounds, decisions), &self.variants[variant]);
            if variant == 0 {
                results.push(accuracy);
            } else {
                let channels = self.recipe.channels.keys().skip(channels.start).take(channels.len()).cloned().collect();
                ablations.push(Ablation { classifier: name.clone(), channels, accuracy });
            }
        }
        Evaluation { stages: self.session.stages(), results, ablations, predictions, notes: self.session.notes() }
    }
}
