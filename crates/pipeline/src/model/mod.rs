//! A trained chain.

mod file;
mod train;

use ndarray::{Array1, Array2, ArrayView2, s};
use rayon::prelude::*;
use sparsight_classify::Calibration;
use sparsight_dataset::{Input, planes};
use sparsight_math::matrix::rows;

use crate::channel::{Extractor, compare};
use crate::head::{self, Head};
use crate::{Error, Observer, Recipe, Result};

/// Images classified at once, which bounds the memory for their vectors.
const CHUNK: usize = 192;

/// A model's view of one class for one image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guess {
    /// The index of the class.
    pub class: usize,
    /// Its probability, if the model [is calibrated](Model::is_calibrated), and otherwise the decision value.
    pub score: f32,
    /// The classifier's own score.
    pub decision: f32,
}

/// Each channel's vectors of the readable images, and for each image why it is unreadable, if it is.
type Features = (Vec<Array2<f32>>, Vec<Option<Error>>);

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
    calibration: Option<Calibration>,
}

impl Model {
    /// The recipe, with its lists settled.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// The names of the classes.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// Whether its scores are probabilities.
    pub fn is_calibrated(&self) -> bool {
        self.calibration.is_some()
    }

    /// The first matrix of each channel's codebook: for a dictionary, an atom in each row.
    pub fn codebooks(&self) -> impl Iterator<Item = ArrayView2<'_, f32>> {
        self.extractors.iter().map(|extractor| extractor.codebook[0].view())
    }

    /// Each channel's vectors of the readable images among `inputs`, and for each why it is unreadable, if it is.
    pub fn features(&self, inputs: &[Input], observer: &dyn Observer) -> Result<Features> {
        let vectors_of = |input: &Input| {
            if observer.is_interrupted() {
                return Err(Error::Interrupted);
            }
            observer.advance(1);
            let image = planes(&input.decode(&self.recipe.image)?);
            let vector = |extractor: &Extractor| {
                let (mut vector, _) = extractor.raw_vector(image.view())?;
                extractor.channel.normalize(&mut vector);
                Ok(Array1::from(vector))
            };
            self.extractors.par_iter().map(vector).collect::<Result<Vec<_>>>()
        };
        let mut matrices: Vec<_> =
            self.extractors.iter().map(|extractor| Array2::zeros((inputs.len(), extractor.dimension()))).collect();
        let (mut failures, mut count) = (Vec::new(), 0);
        for inputs in inputs.chunks(CHUNK) {
            for outcome in inputs.par_iter().with_max_len(1).map(vectors_of).collect::<Vec<_>>() {
                match &outcome {
                    Ok(vectors) => matrices
                        .iter_mut()
                        .zip(vectors)
                        .for_each(|(matrix, vector)| matrix.row_mut(count).assign(vector)),
                    Err(Error::Interrupted) => return Err(Error::Interrupted),
                    Err(_) => {}
                }
                count += usize::from(outcome.is_ok());
                failures.push(outcome.err());
            }
        }
        Ok((matrices.into_iter().map(|matrix| matrix.slice_move(s![..count, ..])).collect(), failures))
    }

    /// The `top` best classes for each of `inputs`, best first, or why it is unreadable.
    pub fn predict(&self, inputs: &[Input], top: usize, observer: &dyn Observer) -> Result<Vec<Result<Vec<Guess>>>> {
        if self.classes.is_empty() {
            return Err(Error::Job("this model holds only codebooks; train one with a classifier".to_owned()));
        }
        let (mut answers, mut warnings) = (Vec::new(), Vec::new());
        for inputs in inputs.chunks(CHUNK) {
            let (vectors, failures) = self.features(inputs, observer)?;
            let mut decisions = self.decisions(&vectors, &mut warnings)?;
            self.calibration.iter().for_each(|calibration| calibration.shift(&mut decisions));
            let mut rankings = rows(&decisions).map(|decisions| {
                let scores = self
                    .calibration
                    .as_ref()
                    .map_or_else(|| decisions.to_vec(), |calibration| calibration.probabilities(decisions));
                let mut ranking: Vec<_> = (0..)
                    .zip(decisions)
                    .zip(scores)
                    .map(|((class, &decision), score)| Guess { class, score, decision })
                    .collect();
                ranking.sort_by(|a, b| b.decision.total_cmp(&a.decision));
                ranking[..top.clamp(1, decisions.len())].to_vec()
            });
            answers.extend(
                failures.into_iter().filter_map(|failure| failure.map(Err).or_else(|| rankings.next().map(Ok))),
            );
        }
        warnings.iter().for_each(|warning| observer.note(warning));
        Ok(answers)
    }

    fn decisions(&self, vectors: &[Array2<f32>], warnings: &mut Vec<&'static str>) -> Result<Array2<f32>> {
        match &self.head {
            Head::Linear(planes) => Ok(planes.scores(head::join(vectors)?.view())?),
            Head::Kernel { scales, fitted } => {
                let mut comparisons = Vec::new();
                for ((extractor, vectors), references) in self.extractors.iter().zip(vectors).zip(&self.references) {
                    let channel = compare(&extractor.channel, vectors.view(), references.view())?;
                    comparisons.extend(channel.matrices.into_iter().zip(channel.own));
                }
                Ok(fitted.scores(&head::queries(scales, comparisons.into_iter()))?.report_to(warnings))
            }
        }
    }
}
