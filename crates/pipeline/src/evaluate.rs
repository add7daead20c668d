//! Measuring a recipe over the splits of a plan.

use std::collections::BTreeMap;
use std::ops::Range;

use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sparsight_cache::Key;
use sparsight_dataset::Split;
use sparsight_math::matrix::rows;

use crate::groups::Group;
use crate::head::Head;
use crate::material::{Material, Prepared};
use crate::recipe::Choice;
use crate::results::mean_class_accuracy;
use crate::selection::Trainer;
use crate::stage::CLASSIFIER;
use crate::{Ablation, Accuracy, Decisions, Evaluation, Job, Mistake, Prediction, Result, Step};

/// Raise when a classifier or the selection gives other scores.
const CLASSIFIER_VERSION: u32 = 3;
/// The mistakes of a split that are kept for the report, and the training images kept for each.
const MISTAKES: usize = 24;
const SUPPORTS: usize = 3;
/// Fits run side by side while together they take at most this many bytes.
const PARALLEL_BYTES: usize = 2 << 30;

/// One classifier on some of the channels. The first is the headline.
struct Variant<'a> {
    name: String,
    choice: &'a Choice,
    channels: Range<usize>,
}

/// One variant on one split.
pub(crate) struct Fit {
    variant: usize,
    split: usize,
    pub key: Key,
}

/// What is cached beside a split's test scores. It refers to kernels and images by position, as keys hold no names.
#[derive(Serialize, Deserialize)]
struct Record {
    chosen: toml::Table,
    weights: Vec<f32>,
    warnings: Vec<String>,
    mistakes: Vec<Mistake>,
}

struct Measured {
    predictions: Vec<Prediction>,
    mistakes: Vec<Mistake>,
    decisions: Decisions,
}

impl<'a> Job<'a> {
    /// Runs the recipe on every split.
    pub fn evaluate(&'a self) -> Result<Evaluation> {
        let (variants, mut measured, mut open) = (self.variants(), BTreeMap::new(), Vec::new());
        for group in &self.groups {
            let stored: Vec<_> =
                self.fits(group).into_par_iter().map(|fit| (self.stored(&variants, &fit), fit)).collect();
            let (found, missing): (Vec<_>, Vec<_>) = stored.into_iter().partition(|(stored, _)| stored.is_some());
            measured.extend(found.into_iter().filter_map(|(stored, fit)| Some(((fit.variant, fit.split), stored?))));
            open.extend(
                (!missing.is_empty()).then(|| (group, missing.into_iter().map(|(_, fit)| fit).collect::<Vec<_>>())),
            );
        }
        self.announce_groups(open.iter().map(|(group, _)| *group))?;
        for (index, (group, fits)) in open.iter().enumerate() {
            let prepared = self.prepare(group, index + 1 == open.len())?;
            let work = |fit: &Fit| self.plan.splits[fit.split].train.len().pow(2);
            let largest =
                fits.iter().map(|fit| self.costs.fit_bytes(self.plan.splits[fit.split].train.len())).max().unwrap_or(1);
            let at_once = if group.needs_kernels && sparsight_dataset::fits_in_memory(2 * PARALLEL_BYTES) {
                PARALLEL_BYTES / largest
            } else {
                1
            };
            let run = |fit: &Fit| {
                let (record, scores) =
                    self.classify(&variants[fit.variant], &prepared, group, &self.plan.splits[fit.split])?;
                self.session.store(&CLASSIFIER, fit.key, &record, std::slice::from_ref(&scores))?;
                self.session.advance(work(fit))?;
                Ok(((fit.variant, fit.split), self.read(&variants[fit.variant], record, &scores)))
            };
            self.session.timed(&CLASSIFIER, fits.iter().map(work).sum(), || {
                for fits in fits.chunks(at_once.max(rayon::current_num_threads().min(2 * at_once)).max(1)) {
                    measured.extend(fits.par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>>>()?);
                }
                Ok(())
            })?;
        }
        self.session.report_through(Step::Classifier);
        self.remember()?;
        Ok(self.summarise(&variants, measured))
    }

    fn variants(&self) -> Vec<Variant<'a>> {
        let (recipe, count) = (self.recipe, self.sources.len());
        let others = recipe.ablations.classifiers.iter().filter(|(_, choice)| **choice != recipe.classifier);
        let singles = if recipe.ablations.channels && count > 1 { 0..count } else { 0..0 };
        let mut variants = Vec::new();
        for (name, choice) in [(recipe.classifier_name(), &recipe.classifier)]
            .into_iter()
            .chain(others.map(|(name, choice)| (name.clone(), choice)))
        {
            let subsets = std::iter::once(0..count).chain(singles.clone().map(|index| index..index + 1));
            variants.extend(subsets.map(|channels| Variant { name: name.clone(), choice, channels }));
        }
        variants
    }

    /// Declares and lists the fits of `group`.
    pub(crate) fn fits(&self, group: &Group) -> Vec<Fit> {
        let mut fits = Vec::new();
        for (index, variant) in self.variants().iter().enumerate() {
            fits.extend(group.splits.iter().map(|&split| Fit {
                variant: index,
                split,
                key: self.key(variant, group, &self.plan.splits[split]),
            }));
        }
        self.session.expect(&CLASSIFIER, fits.iter().map(|fit| fit.key));
        fits
    }

    fn key(&self, variant: &Variant, group: &Group, split: &Split) -> Key {
        let parts = [&split.train[..], &split.val, &split.test];
        let labels =
            parts.map(|images| images.iter().map(|&image| self.dataset.samples[image].label).collect::<Vec<_>>());
        let settings = (
            variant.choice,
            self.recipe.selection.folds,
            self.plan.seed,
            self.dataset.classes.len(),
            group.needs_kernels,
        );
        let key = Key::new(Step::Classifier.name(), CLASSIFIER_VERSION).with(&(
            settings,
            labels,
            self.groups_of(&split.train),
        ));
        self.sources[variant.channels.clone()]
            .iter()
            .fold(key, |key, source| key.with_key(source.key(&split.pool, &parts.concat())))
    }

    fn stored(&self, variants: &[Variant], fit: &Fit) -> Option<Measured> {
        let (record, scores) = self.session.load(&CLASSIFIER, fit.key)?;
        Some(self.read(&variants[fit.variant], record, scores.first()?))
    }

    fn classify(
        &self,
        variant: &Variant,
        prepared: &[Prepared],
        group: &Group,
        split: &Split,
    ) -> Result<(Record, Array2<f32>)> {
        let (material, mut warnings) = (&Material::new(group, &prepared[variant.channels.clone()]), Vec::new());
        let trained = Trainer { job: self, split, material }.fit(variant.choice, false)?.report_to(&mut warnings);
        let mut scores = material
            .scores(&trained.head, &split.train, &split.test, self.dataset.classes.len())?
            .report_to(&mut warnings);
        trained.calibration.iter().for_each(|calibration| calibration.shift(&mut scores));
        let record = Record {
            chosen: variant.choice.listed_values(trained.winner),
            mistakes: self.mistakes(material, &trained.head, split, &scores)?,
            weights: trained.kernel_weights,
            warnings: warnings.into_iter().map(String::from).collect(),
        };
        Ok((record, scores))
    }

    /// The wrong answers with the widest margins.
    fn mistakes(&self, material: &Material, head: &Head, split: &Split, scores: &Array2<f32>) -> Result<Vec<Mistake>> {
        let label = |image: usize| self.dataset.samples[image].label;
        let mut wrong: Vec<_> = rows(scores)
            .map(Prediction::new)
            .enumerate()
            .filter(|(test, answer)| answer.class != label(split.test[*test]))
            .collect();
        wrong.sort_by(|a, b| b.1.margin.total_cmp(&a.1.margin));
        wrong.truncate(MISTAKES);
        let queries: Vec<usize> = wrong.iter().map(|&(test, _)| split.test[test]).collect();
        let coefficients = if wrong.is_empty() { None } else { material.coefficients(head, &split.train, &queries)? };
        let mistake = |(rank, (test, answer)): (usize, (usize, Prediction))| {
            let own =
                coefficients.iter().flat_map(|coefficients| coefficients.row(rank).into_iter().copied().enumerate());
            let mut supports: Vec<_> =
                own.filter(|&(train, value)| label(split.train[train]) == answer.class && value > 0.0).collect();
            supports.sort_by(|a, b| b.1.total_cmp(&a.1));
            Mistake { test, supports: supports.into_iter().take(SUPPORTS).collect() }
        };
        Ok(wrong.into_iter().enumerate().map(mistake).collect())
    }

    fn read(&self, Variant { name, channels, .. }: &Variant, record: Record, scores: &Array2<f32>) -> Measured {
        record.warnings.iter().for_each(|warning| self.session.note(&format!("{name}: {warning}")));
        let kernel_weights = self.sources[channels.clone()]
            .iter()
            .flat_map(|source| source.kernel_names())
            .zip(record.weights)
            .collect();
        let decisions = Decisions { chosen: record.chosen, kernel_weights };
        Measured { predictions: rows(scores).map(Prediction::new).collect(), mistakes: record.mistakes, decisions }
    }

    fn summarise(&self, variants: &[Variant], measured: BTreeMap<(usize, usize), Measured>) -> Evaluation {
        let mut rounds: BTreeMap<(usize, usize), (Vec<f64>, Vec<Decisions>)> = BTreeMap::new();
        let names =
            |channels: Range<usize>| self.sources[channels].iter().map(|source| source.name().to_owned()).collect();
        let mut evaluation = Evaluation {
            stages: self.session.stages(),
            notes: self.session.notes(),
            channels: names(0..self.sources.len()),
            ..Evaluation::default()
        };
        for ((variant, split), measured) in measured {
            let split = &self.plan.splits[split];
            let truths = split.test.iter().map(|&image| self.dataset.samples[image].label);
            let accuracy =
                mean_class_accuracy(truths.zip(measured.predictions.iter().map(|prediction| prediction.class)));
            rounds.entry((variant, split.size)).or_default().extend([(accuracy, measured.decisions)]);
            if variant == 0 {
                evaluation.predictions.push(measured.predictions);
                evaluation.mistakes.push(measured.mistakes);
            }
        }
        for ((variant, size), (rounds, decisions)) in rounds {
            let (accuracy, Variant { name, channels, .. }) =
                (Accuracy::new(size, rounds, decisions), &variants[variant]);
            match variant {
                0 => evaluation.results.push(accuracy),
                _ => evaluation.ablations.push(Ablation {
                    classifier: name.clone(),
                    channels: names(channels.clone()),
                    accuracy,
                }),
            }
        }
        evaluation
    }
}
