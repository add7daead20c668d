//! What classifiers are trained on and applied to: some channels' comparisons, or their vectors.
//!
//! Everything that is fitted here sees the training rows alone.

use ndarray::{Array1, Array2, Axis};
use sparsight_classify::{Classifier, Fitted, Labels, Outcome, is_semidefinite, lift_spectrum};
use sparsight_kernels::Scale;
use sparsight_math::matrix::gather;

use crate::channel::{Comparisons, Definite, Source, Store};
use crate::groups::Group;
use crate::head::{self, Head};
use crate::joined::Joined;
use crate::{Result, Session};

/// Queries scored at once, which bounds the memory for their kernel values.
const QUERY_CHUNK: usize = 1536;

const INDEFINITE: &str =
    "a kernel is not positive semidefinite, so its diagonal was raised until it is; check the distances";

/// One channel's data for a group.
pub enum Prepared<'a> {
    Comparisons(Comparisons),
    Vectors(Store<'a>),
}

impl<'a> Prepared<'a> {
    pub fn new(source: &'a Source<'a>, group: &'a Group, session: &'a Session<'a>) -> Result<Self> {
        Ok(match source {
            Source::Image(stages) if !group.needs_kernels => Self::Vectors(Store::new(stages, &group.pool, session)),
            _ => Self::Comparisons(source.comparisons(group, session)?),
        })
    }
}

/// The channels that one classifier sees. Only one of the two lists has members.
pub struct Material<'a> {
    group: &'a Group,
    comparisons: Vec<&'a Comparisons>,
    stores: Vec<&'a Store<'a>>,
}

impl<'a> Material<'a> {
    pub fn new(group: &'a Group, channels: &'a [Prepared<'a>]) -> Self {
        let mut material = Self { group, comparisons: Vec::new(), stores: Vec::new() };
        for channel in channels {
            match channel {
                Prepared::Comparisons(comparisons) => material.comparisons.push(comparisons),
                Prepared::Vectors(store) => material.stores.push(store),
            }
        }
        material
    }

    fn kernels(&self) -> impl Iterator<Item = (&Comparisons, &Array2<f32>, &Array1<f32>)> {
        self.comparisons.iter().flat_map(|&channel| {
            channel.matrices.iter().zip(&channel.own).map(move |(matrix, own)| (channel, matrix, own))
        })
    }

    /// The trained head, and the weight of each kernel if the classifier learns those.
    pub fn fit(
        &self,
        classifier: &Classifier,
        train: &[usize],
        labels: &Labels,
        seed: u64,
    ) -> Result<Outcome<(Head, Vec<f32>)>> {
        if self.comparisons.is_empty() {
            let fitted = Joined::new(&self.stores, train).fit(classifier, labels, seed)?;
            return Ok(fitted.map(|(planes, weights)| (Head::Linear(planes), weights)));
        }
        let train = &self.group.slots(train);
        let (mut kernels, mut scales, mut repaired) = (Vec::new(), Vec::new(), false);
        for (channel, matrix, _) in self.kernels() {
            let mut kernel = gather(matrix.view(), train, train);
            let scale = if channel.is_distance {
                Scale::of_distances(kernel.view())
            } else {
                Scale::of_similarities(&kernel.diag().to_owned())
            };
            scale.apply_all(&mut kernel);
            let is_found_indefinite = channel.definite == Definite::Unknown && !is_semidefinite(kernel.view());
            if is_found_indefinite || channel.definite == Definite::Never {
                lift_spectrum(&mut kernel)?;
            }
            repaired |= is_found_indefinite;
            kernels.push(kernel);
            scales.push(scale);
        }
        let mut outcome = classifier.fit(kernels, labels, seed)?;
        outcome.warnings.extend(repaired.then_some(INDEFINITE));
        let weights = match (&outcome.value, classifier) {
            (_, Classifier::Svm(_)) | (Fitted::Representer(_), _) => Vec::new(),
            (Fitted::Expansion(expansion), _) => expansion.weights.clone(),
        };
        Ok(outcome.map(|fitted| (Head::Kernel { scales, fitted }, weights)))
    }

    /// For each kernel, `queries` against `train` and against themselves.
    fn rows(&self, train: &[usize], queries: &[usize]) -> impl Iterator<Item = (Array2<f32>, Array1<f32>)> {
        let [train, queries] = [train, queries].map(|images| self.group.slots(images));
        self.kernels()
            .map(move |(_, matrix, own)| (gather(matrix.view(), &queries, &train), own.select(Axis(0), &queries)))
    }

    /// The scores of `queries` under a head that was fitted on `train`.
    pub fn scores(
        &self,
        head: &Head,
        train: &[usize],
        queries: &[usize],
        classes: usize,
    ) -> Result<Outcome<Array2<f32>>> {
        let (mut scores, mut warnings) = (Array2::zeros((queries.len(), classes)), Vec::new());
        for (mut out, queries) in scores.axis_chunks_iter_mut(Axis(0), QUERY_CHUNK).zip(queries.chunks(QUERY_CHUNK)) {
            out.assign(&match head {
                Head::Linear(planes) => Joined::new(&self.stores, queries).scores(planes)?,
                Head::Kernel { scales, fitted } => {
                    fitted.scores(&head::queries(scales, self.rows(train, queries)))?.report_to(&mut warnings)
                }
            });
        }
        Ok(Outcome { value: scores, warnings })
    }

    /// Under a representation classifier, each query's coefficient for each training image, summed over the kernels.
    pub fn coefficients(&self, head: &Head, train: &[usize], queries: &[usize]) -> Result<Option<Array2<f32>>> {
        let Head::Kernel { scales, fitted: Fitted::Representer(representer) } = head else { return Ok(None) };
        let tasks = representer.coefficients(&head::queries(scales, self.rows(train, queries)))?.value;
        Ok(tasks.into_iter().reduce(|sum, task| sum + task))
    }
}
