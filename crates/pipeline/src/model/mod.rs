//! A trained chain.

mod file;

use std::path::PathBuf;

use ndarray::{Array1, Array2, ArrayView2};
use rayon::prelude::*;
use sparsight_cache::Key;
use sparsight_dataset::{Dataset, decode};
use sparsight_math::matrix::{gather_rows, rows};

use crate::channel::{Extractor, Source, compare};
use crate::evaluate::CLASSIFIER_STAGE;
use crate::groups::Group;
use crate::head::{self, Head};
use crate::material::{Material, Prepared};
use crate::recipe::{Ablations, Channel};
use crate::selection::Trainer;
use crate::{Error, Observer, Recipe, Result, Session};

/// Images classified at once, which bounds the memory for their vectors.
const CHUNK: usize = 768;

/// Classes and their scores, best first.
pub type Ranking = Vec<(usize, f32)>;

/// A recipe fitted on a data set. It needs neither the data nor the cache again.
pub struct Model {
    recipe: Recipe,
    classes: Vec<String>,
    /// The class of each training image.
    labels: Vec<usize>,
    seed: u64,
    extractors: Vec<Extractor>,
    /// Each channel's vectors of the training images; none under a linear head.
    references: Vec<Array2<f32>>,
    head: Head,
}

impl Model {
    /// Fits `recipe` on every image of `dataset`. Lists in the recipe are settled by cross-validation.
    pub fn train(dataset: &Dataset, recipe: &Recipe, seed: u64, session: &Session) -> Result<Self> {
        if let Some((name, _)) = recipe.channels.iter().find(|(_, channel)| matches!(channel, Channel::File(_))) {
            let problem = format!(
                "channel '{name}' takes its distances from a file, so a model could not use it on new images; \
                 remove it, or use `run`"
            );
            return Err(Error::Recipe(problem));
        }
        let mut settled = recipe.clone();
        settled.ablations = Ablations::default();
        let (sources, split) = (Source::all(recipe, dataset, seed)?, dataset.whole(seed));
        let group = &Group::all(dataset, std::slice::from_ref(&split), &settled, !settled.is_linear())?[0];
        sources.iter().for_each(|source| source.expect(group, session));
        let (mut prepared, mut extractors, mut references) = (Vec::new(), Vec::new(), Vec::new());
        for source in &sources {
            let Source::Image(stages) = source else { continue };
            extractors.push(stages.extractor(&group.pool, session)?);
            if group.needs_kernels {
                let vectors = stages.vectors(&group.pool, &group.images, session)?;
                references.push(gather_rows(vectors.view(), &group.slots(&split.train)));
            }
            prepared.push(Prepared::new(source, group, session)?);
        }
        let material = Material::new(&prepared);
        let trainer =
            Trainer { dataset, group, split: &split, material: &material, folds: recipe.selection.folds, seed };
        session.count_computed(CLASSIFIER_STAGE, Key::new("model", 1));
        let outcome = session.timed(CLASSIFIER_STAGE, 1, || trainer.fit(&recipe.classifier))?;
        outcome.warnings.iter().for_each(|warning| session.note(warning));
        let (winner, head) = outcome.value;
        for (setting, value) in recipe.classifier.listed_values(winner) {
            session.note(&format!("cross-validation chose classifier.{setting} = {value}"));
        }
        settled.classifier = winner.clone().into();
        let labels = split.train.iter().map(|&image| dataset.samples[image].label).collect();
        Ok(Self { recipe: settled, classes: dataset.classes.clone(), labels, seed, extractors, references, head })
    }

    /// The recipe, with its lists settled.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// The names of the classes.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Each channel's codebook, with an atom in each row.
    pub fn codebooks(&self) -> impl Iterator<Item = ArrayView2<'_, f32>> {
        self.extractors.iter().map(|extractor| extractor.codebook.view())
    }

    /// Each channel's vectors of the readable images among `paths`, and for each path why it is unreadable, if it is.
    pub fn features(&self, paths: &[PathBuf], observer: &dyn Observer) -> (Vec<Array2<f32>>, Vec<Option<Error>>) {
        let vectors_of = |path: &PathBuf| {
            observer.advance(1);
            let image = decode(path, &self.recipe.image)?;
            let vector = |extractor: &Extractor| {
                let mut vector = extractor.raw_vector(image.view())?.0.to_vec();
                extractor.normalize(&mut vector);
                Ok(Array1::from(vector))
            };
            self.extractors.iter().map(vector).collect::<Result<Vec<_>>>()
        };
        let mut matrices: Vec<_> = self
            .extractors
            .iter()
            .map(|extractor| Array2::zeros((paths.len(), extractor.channel.dimension())))
            .collect();
        let (mut failures, mut count) = (Vec::new(), 0);
        for paths in paths.chunks(CHUNK) {
            for outcome in paths.par_iter().map(vectors_of).collect::<Vec<_>>() {
                if let Ok(vectors) = &outcome {
                    matrices.iter_mut().zip(vectors).for_each(|(matrix, vector)| matrix.row_mut(count).assign(vector));
                    count += 1;
                }
                failures.push(outcome.err());
            }
        }
        (matrices.into_iter().map(|matrix| matrix.slice_move(ndarray::s![..count, ..])).collect(), failures)
    }

    /// The `top` best classes for each of `paths`, or why it is unreadable.
    pub fn predict(&self, paths: &[PathBuf], top: usize, observer: &dyn Observer) -> Result<Vec<Result<Ranking>>> {
        let (mut answers, mut warnings) = (Vec::new(), Vec::new());
        for paths in paths.chunks(CHUNK) {
            let (vectors, failures) = self.features(paths, observer);
            let scores = self.scores(&vectors, &mut warnings)?;
            let mut rankings = rows(&scores).map(|scores| {
                let mut ranking: Ranking = scores.iter().copied().enumerate().collect();
                ranking.sort_by(|a, b| b.1.total_cmp(&a.1));
                ranking[..top.clamp(1, scores.len())].to_vec()
            });
            answers.extend(
                failures.into_iter().filter_map(|failure| failure.map(Err).or_else(|| rankings.next().map(Ok))),
            );
        }
        warnings.iter().for_each(|warning| observer.note(warning));
        Ok(answers)
    }

    fn scores(&self, vectors: &[Array2<f32>], warnings: &mut Vec<&'static str>) -> Result<Array2<f32>> {
        match &self.head {
            Head::Linear(planes) => Ok(planes.scores(head::join(vectors)?.view())?),
            Head::Kernel { scales, fitted } => {
                let mut comparisons = Vec::new();
                for ((extractor, vectors), references) in self.extractors.iter().zip(vectors).zip(&self.references) {
                    let channel = compare(&extractor.channel, vectors.view(), references.view())?;
                    comparisons.extend(channel.matrices.into_iter().zip(channel.own));
                }
                Ok(head::kernel_scores(scales, fitted, comparisons.into_iter())?.report_to(warnings))
            }
        }
    }
}
