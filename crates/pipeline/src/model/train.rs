//! Fitting a model.

use ndarray::{Array1, Array2};
use sparsight_cache::Key;
use sparsight_classify::{Fitted, Hyperplanes};
use sparsight_dataset::{Dataset, Plan};

use super::Model;
use crate::channel::{Extractor, Source, Store};
use crate::head::Head;
use crate::joined::Joined;
use crate::material::Material;
use crate::recipe::{Ablations, Channel, Kernel};
use crate::selection::{Trained, Trainer};
use crate::stage::CLASSIFIER;
use crate::{Error, Job, Recipe, Result, Session, Step};

impl Recipe {
    /// The recipe without its ablations. Fails if a model could not apply it to new images.
    pub fn for_training(&self) -> Result<Self> {
        if let Some((name, _)) = self.channels.iter().find(|(_, channel)| matches!(channel, Channel::File(_))) {
            let problem = format!(
                "channel '{name}' takes its distances from a file, so a model could not use it on new images; remove it, or use `run`"
            );
            return Err(Error::Recipe(problem));
        }
        let mut recipe = self.clone();
        recipe.ablations = Ablations::default();
        Ok(recipe)
    }
}

impl Model {
    /// Learns only the codebooks. The model gives [features](Self::features), and has no class to predict.
    pub fn without_classifier(dataset: &Dataset, plan: &Plan, recipe: &Recipe, session: &Session) -> Result<Self> {
        let recipe = recipe.for_training()?;
        let sources = Source::all(&recipe, dataset, plan, session)?;
        let pool = plan.splits.first().map_or(&[][..], |split| &split.pool);
        let (settled, extractors) = fitted_channels(&recipe, &sources, pool, session)?;
        let head = Head::Linear(Hyperplanes { weights: Array2::zeros((0, 0)), bias: Array1::zeros(0) });
        let (classes, labels, references) = Default::default();
        Ok(Self { recipe: settled, classes, labels, seed: plan.seed, extractors, references, head, calibration: None })
    }

    /// Fits `recipe` on the training images of the first split of `plan`, such as [`Dataset::whole`] gives. Lists in the
    /// recipe are settled, and scores calibrated, by cross-validation.
    pub fn train(dataset: &Dataset, plan: &Plan, recipe: &Recipe, session: &Session) -> Result<Self> {
        let recipe = recipe.for_training()?;
        let job = Job::new(dataset, plan, &recipe, session)?;
        let (Some(group), Some(split)) = (job.groups.first(), plan.splits.first()) else {
            return Err(Error::Job("the plan has no split to train on".to_owned()));
        };
        job.announce_groups([group])?;
        let prepared = job.prepare(group, true)?;
        let stores: Vec<Store> = job.image_stages().map(|stages| Store::new(stages, &group.pool, session)).collect();
        session.count_computed(&CLASSIFIER, Key::new("model", 1));
        let (trained, references) = session.timed(&CLASSIFIER, 0, || {
            let outcome = Trainer { job: &job, split, material: &Material::new(group, &prepared) }
                .fit(&recipe.classifier, true)?;
            outcome.warnings.iter().for_each(|warning| session.note(warning));
            let mut trained = outcome.value;
            let references = match &trained.head {
                Head::Linear(_) => Vec::new(),
                Head::Kernel { scales, fitted: Fitted::Expansion(expansion) }
                    if stores.iter().all(|store| store.stages.channel.kernel == Kernel::Linear) =>
                {
                    trained.head =
                        Head::Linear(Joined::new(&Vec::from_iter(&stores), &split.train).collapse(expansion, scales)?);
                    Vec::new()
                }
                Head::Kernel { .. } => stores.iter().map(|store| store.vectors(&split.train)).collect::<Result<_>>()?,
            };
            Ok((trained, references))
        })?;
        session.report_through(Step::Classifier);
        let Trained { winner, head, calibration, .. } = trained;
        for (setting, value) in recipe.classifier.listed_values(winner) {
            session.note(&format!("cross-validation chose classifier.{setting} = {value}"));
        }
        if calibration.is_none() {
            session.note("one image a class leaves none to calibrate on, so scores are no probabilities");
        }
        let (mut settled, extractors) = fitted_channels(&recipe, &job.sources, &group.pool, session)?;
        settled.classifier = winner.clone().into();
        let labels = split.train.iter().map(|&image| dataset.samples[image].label).collect();
        Ok(Self {
            recipe: settled,
            classes: dataset.classes.clone(),
            labels,
            seed: plan.seed,
            extractors,
            references,
            head,
            calibration,
        })
    }
}

/// The recipe with only the channels that are used, and those with their codebooks.
fn fitted_channels(
    recipe: &Recipe,
    sources: &[Source],
    pool: &[usize],
    session: &Session,
) -> Result<(Recipe, Vec<Extractor>)> {
    let mut used = recipe.clone();
    used.channels.retain(|name, _| sources.iter().any(|source| source.name() == name));
    let extractors = sources.iter().filter_map(Source::stages).map(|stages| stages.extractor(pool, session));
    Ok((used, extractors.collect::<Result<_>>()?))
}
