//! What classifiers are trained on and applied to: some channels' comparisons, or their vectors.
//!
//! Everything that is fitted here sees the training rows alone. Images are given as slots of their group.

use ndarray::{Array1, Array2, Axis, s};
use sparsight_classify::{Classifier, Labels, Outcome, is_semidefinite, lift_spectrum};
use sparsight_kernels::{Comparison, Scale};
use sparsight_math::matrix::{gather, gather_rows};

use crate::channel::{Comparisons, Definite, Source};
use crate::groups::Group;
use crate::head::{self, Head};
use crate::recipe::ImageChannel;
use crate::{Error, Result, Session};

/// Queries scored at once, which bounds the memory for their kernel values.
const QUERY_CHUNK: usize = 1536;

const INDEFINITE: &str =
    "a kernel is not positive semidefinite, so its diagonal was raised until it is; check the distances";

/// One channel's data for a group.
pub enum Prepared<'a> {
    Comparisons(Comparisons),
    Vectors(&'a ImageChannel, Array2<f32>),
}

impl<'a> Prepared<'a> {
    pub fn new(source: &Source<'a>, group: &Group, session: &Session) -> Result<Self> {
        Ok(match source {
            Source::Image(stages) if !group.needs_kernels => {
                Self::Vectors(stages.channel, stages.vectors(&group.pool, &group.images, session)?)
            }
            _ => Self::Comparisons(source.comparisons(group, session)?),
        })
    }
}

/// The channels that one classifier sees. Only one of the two lists has members.
#[derive(Default)]
pub struct Material<'a> {
    comparisons: Vec<&'a Comparisons>,
    vectors: Vec<(&'a ImageChannel, &'a Array2<f32>)>,
}

impl<'a> Material<'a> {
    pub fn new(channels: impl IntoIterator<Item = &'a Prepared<'a>>) -> Self {
        let mut material = Self::default();
        for channel in channels {
            match channel {
                Prepared::Comparisons(comparisons) => material.comparisons.push(comparisons),
                Prepared::Vectors(channel, vectors) => material.vectors.push((channel, vectors)),
            }
        }
        material
    }

    fn kernels(&self) -> impl Iterator<Item = (&Comparisons, &Array2<f32>, &Array1<f32>)> {
        self.comparisons.iter().flat_map(|&channel| {
            channel.matrices.iter().zip(&channel.own).map(move |(matrix, own)| (channel, matrix, own))
        })
    }

    fn joined(&self, images: &[usize]) -> Result<Array2<f32>> {
        let mut parts: Vec<_> = self.vectors.iter().map(|(_, vectors)| gather_rows(vectors.view(), images)).collect();
        if parts.len() == 1 { Ok(parts.remove(0)) } else { head::join(&parts) }
    }

    pub fn fit(&self, classifier: &Classifier, train: &[usize], labels: &Labels, seed: u64) -> Result<Outcome<Head>> {
        if self.comparisons.is_empty() {
            return self.fit_linear(classifier, train, labels, seed);
        }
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
        Ok(outcome.map(|fitted| Head::Kernel { scales, fitted }))
    }

    /// The SVM on the mean of the scaled linear kernels is the SVM on the scaled vectors, joined.
    fn fit_linear(
        &self,
        classifier: &Classifier,
        train: &[usize],
        labels: &Labels,
        seed: u64,
    ) -> Result<Outcome<Head>> {
        let Classifier::Svm(svm) = classifier else {
            return Err(Error::Job("only an SVM works without kernels".to_owned()));
        };
        let mut vectors = self.joined(train)?;
        let lengths: Vec<usize> =
            self.vectors.iter().flat_map(|(channel, _)| channel.parts()).map(|part| part.len()).collect();
        let mut factors = Vec::new();
        for &length in &lengths {
            let part = vectors.slice(s![.., factors.len()..factors.len() + length]);
            let scale = Scale::of_similarities(&Comparison::Linear.own(part));
            factors.resize(factors.len() + length, scale.apply(1.0 / lengths.len() as f32).sqrt());
        }
        let factors = Array1::from(factors);
        vectors *= &factors;
        Ok(svm.fit_linear(vectors.view(), labels, seed)?.map(|mut planes| {
            planes.weights *= &factors.insert_axis(Axis(1));
            Head::Linear(planes)
        }))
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
                Head::Linear(planes) => planes.scores(self.joined(queries)?.view())?,
                Head::Kernel { scales, fitted } => {
                    let rows = self
                        .kernels()
                        .map(|(_, matrix, own)| (gather(matrix.view(), queries, train), own.select(Axis(0), queries)));
                    head::kernel_scores(scales, fitted, rows)?.report_to(&mut warnings)
                }
            });
        }
        Ok(Outcome { value: scores, warnings })
    }
}
