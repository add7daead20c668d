//! Learning a channel's codebook from a bounded sample of the pool's descriptors.

use ndarray::{Array2, Axis, concatenate, s};
use rayon::prelude::*;
use sparsight_coding::{Mixture, learn_dictionary};
use sparsight_dataset::planes;
use sparsight_descriptors::Descriptors;
use sparsight_math::matrix::{gather_rows, normalize_rows};
use sparsight_math::random::{self, SliceRandom};
use sparsight_math::{Pca, kmeans, product, spread_seeds};
use sparsight_pooling::members_by_cell;

use super::ImageStages;
use super::extractor::{fisher_points, mixture_to_matrix, pca_to_matrix};
use crate::recipe::{Coded, Dictionary, Encoder};
use crate::{Error, Result, Session, Step, picture};

/// Steps of k-means or of expectation maximisation. Later ones move the centres too little to change accuracy.
const STEPS: usize = 15;

/// The lasso has no cells, so it learns from random sets of this size.
const LASSO_CELL: usize = 128;
/// Descriptors kept for the report to plot the atoms among.
const SHOWN: usize = 600;

/// A codebook, and what a report shows  of it.
#[derive(Default)]
pub struct Learned {
    pub matrices: Vec<Array2<f32>>,
    /// The objective at each step.
    pub curve: Vec<f32>,
    /// The atoms, centres, means or axes, as descriptors.
    pub atoms: Array2<f32>,
    pub examples: Array2<f32>,
}

struct Lesson<'a> {
    stages: &'a ImageStages<'a>,
    coded: &'a Coded,
    pool: &'a [usize],
    session: &'a Session<'a>,
}

pub fn learn(stages: &ImageStages, coded: &Coded, pool: &[usize], session: &Session) -> Result<Learned> {
    Lesson { stages, coded, pool, session }.learn()
}

impl Lesson<'_> {
    fn begin(&self, steps: usize) {
        self.session.observer.begin(&self.stages.stage(Step::Codebook).to_string(), steps);
    }

    fn learn(&self) -> Result<Learned> {
        let (encoder, (samples, cell_sizes)) = (&self.coded.encoder, self.sample()?);
        let (values, mut generator, mut curve) = (samples.values.view(), random::seeded(self.stages.seed), Vec::new());
        let mut on_step = |objective| {
            curve.push(objective);
            self.session.advance(1).is_ok()
        };
        self.begin(STEPS);
        let (matrices, atoms) = match encoder {
            Encoder::Set(set) => {
                let pca = Pca::fit(values, set.dimensions, set.whitening as f32)?;
                (vec![pca_to_matrix(&pca)], Array2::zeros((0, values.ncols())))
            }
            Encoder::Fisher(fisher) => {
                let pca = Pca::fit(values, fisher.dimensions, 0.0)?;
                let points = fisher_points(fisher, &pca, values, &samples.positions);
                let mixture = Mixture::fit(points.view(), fisher.atoms, STEPS, &mut generator, on_step)?;
                let means = product(mixture.means.slice(s![.., ..fisher.dimensions]), pca.axes.view()) + &pca.mean;
                (vec![pca_to_matrix(&pca), mixture_to_matrix(&mixture)], means)
            }
            Encoder::Joint { learning, .. } | Encoder::Lasso { learning, .. }
                if learning.dictionary == Dictionary::Learned =>
            {
                let mut has_begun = false;
                let on_step = |objective, steps| {
                    (!std::mem::replace(&mut has_begun, true)).then(|| self.begin(steps));
                    on_step(objective)
                };
                let size = [encoder.atoms(), learning.epochs];
                let atoms =
                    learn_dictionary(values, &cell_sizes, size, generator, |atoms| encoder.coder(atoms), on_step)?;
                (vec![atoms.clone()], atoms)
            }
            _ => {
                let seeds = spread_seeds(values, encoder.atoms(), &mut generator)?;
                let mut centres = kmeans(values, seeds.view(), STEPS, &mut generator, on_step)?;
                if let Encoder::Joint { .. } | Encoder::Lasso { .. } = encoder {
                    normalize_rows(centres.view_mut());
                }
                (vec![centres.clone()], centres)
            }
        };
        // A codebook whose learning was cut short must not be stored.
        self.session.advance(0)?;
        let examples = gather_rows(values, &random::choose(&mut random::seeded(0), values.nrows(), SHOWN));
        Ok(Learned { matrices, curve, atoms, examples })
    }

    /// An equal share of descriptors from each image of the pool, cell after cell, and the sizes of those cells.
    fn sample(&self) -> Result<(Descriptors, Vec<usize>)> {
        let Self { stages, coded: Coded { descriptor, encoder, .. }, pool, session } = *self;
        let share = encoder.size().1.div_ceil(pool.len().max(1));
        let take = |&image: &usize| {
            let sample = &stages.dataset.samples[image];
            let descriptors = descriptor.extract(planes(&picture(sample, &stages.size, session)?).view())?;
            let mut generator = random::seeded(stages.seed ^ sample.short_hash());
            let cells = if let Encoder::Joint { cells, .. } = *encoder {
                let (mut cells, mut taken) = (members_by_cell(&descriptors.positions, cells), 0);
                cells.shuffle(&mut generator);
                cells.retain(|cell| {
                    taken += cell.len();
                    !cell.is_empty() && taken - cell.len() < share
                });
                cells
            } else {
                random::choose(&mut generator, descriptors.positions.len(), share)
                    .chunks(LASSO_CELL)
                    .map(<[usize]>::to_vec)
                    .collect()
            };
            session.advance(1)?;
            let members = cells.concat();
            let positions = members.iter().map(|&member| descriptors.positions[member]).collect();
            Ok((
                Descriptors { values: gather_rows(descriptors.values.view(), &members), positions },
                cells.iter().map(Vec::len).collect(),
            ))
        };
        self.begin(pool.len());
        let (parts, sizes): (Vec<Descriptors>, Vec<Vec<usize>>) =
            pool.par_iter().with_max_len(4).map(take).collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let values =
            concatenate(Axis(0), &parts.iter().map(|part| part.values.view()).collect::<Vec<_>>()).unwrap_or_default();
        if values.is_empty() {
            let name = stages.name;
            return Err(Error::Job(format!(
                "channel '{name}' finds no descriptor in the codebook images; they may be blank, or its `contrast` too high"
            )));
        }
        Ok((
            Descriptors { values, positions: parts.into_iter().flat_map(|part| part.positions).collect() },
            sizes.concat(),
        ))
    }
}
