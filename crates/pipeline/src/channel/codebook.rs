//! Learning a channel's codebook from a bounded sample of the pool's descriptors.

use ndarray::{Array2, ArrayView2, Axis, concatenate};
use rayon::prelude::*;
use sparsight_coding::OnlineLearner;
use sparsight_math::matrix::{gather_rows, normalize_rows};
use sparsight_math::random::{self, Generator, SliceRandom};
use sparsight_math::{Pca, kmeans, spread_seeds};
use sparsight_pooling::members_by_cell;

use super::ImageStages;
use crate::recipe::{Dictionary, Encoder, Learning};
use crate::{Error, Observer, Result};

/// Lloyd's steps. Later ones move the centres too little to change accuracy.
const KMEANS_STEPS: usize = 15;
/// Descriptors in each step of the online learner, for each atom.
const BATCH_PER_ATOM: usize = 2;
/// The lasso has no cells, so it learns from random sets of this size.
const LASSO_CELL: usize = 128;

pub fn learn(stages: &ImageStages, pool: &[usize], observer: &dyn Observer) -> Result<Array2<f32>> {
    let encoder = &stages.channel.encoder;
    let (samples, cell_sizes) = sample(stages, pool, observer)?;
    let (atoms, mut generator) = (encoder.size().0, random::seeded(stages.seed));
    let begin = |steps| observer.begin(&stages.stage("codebook"), steps);
    let mut centres = || {
        begin(KMEANS_STEPS);
        kmeans(samples.view(), atoms, KMEANS_STEPS, &mut generator, || observer.advance(1))
    };
    match encoder {
        Encoder::Hard(_) | Encoder::Llc { .. } => Ok(centres()?),
        Encoder::Joint { learning, .. } | Encoder::Lasso { learning, .. }
            if learning.dictionary == Dictionary::Kmeans =>
        {
            let mut centres = centres()?;
            normalize_rows(centres.view_mut());
            Ok(centres)
        }
        Encoder::Joint { learning, .. } | Encoder::Lasso { learning, .. } => {
            begin(learning.epochs * cell_sizes.len());
            learn_online(encoder, learning, samples.view(), &cell_sizes, generator, observer)
        }
        Encoder::Set(set) => {
            let pca = Pca::fit(samples.view(), set.dimensions, set.whitening as f32)?;
            Ok(concatenate![Axis(0), pca.mean.insert_axis(Axis(0)), pca.axes])
        }
    }
}

fn learn_online(
    encoder: &Encoder,
    learning: &Learning,
    samples: ArrayView2<f32>,
    cell_sizes: &[usize],
    mut generator: Generator,
    observer: &dyn Observer,
) -> Result<Array2<f32>> {
    let (atoms, mut rest) = (learning.codebook.atoms, samples);
    let mut cells = Vec::new();
    for &size in cell_sizes {
        let cell;
        (cell, rest) = rest.split_at(Axis(0), size);
        cells.push(cell);
    }
    let seeds = spread_seeds(samples, atoms, &mut generator)?;
    let mut learner = OnlineLearner::new(seeds.view(), generator.clone())?;
    // An even number of cells keeps two threads busy.
    let batch = (BATCH_PER_ATOM * atoms * cells.len()).div_ceil(samples.nrows()).next_multiple_of(2);
    for _ in 0..learning.epochs {
        cells.shuffle(&mut generator);
        for batch in cells.chunks(batch) {
            learner.step(batch, |dictionary| encoder.coder(dictionary))?;
            observer.advance(batch.len());
        }
    }
    Ok(learner.dictionary().to_owned())
}

/// An equal share of descriptors from each image of the pool, cell after cell, and the sizes of those cells.
fn sample(stages: &ImageStages, pool: &[usize], observer: &dyn Observer) -> Result<(Array2<f32>, Vec<usize>)> {
    let channel = stages.channel;
    let share = channel.encoder.size().1.div_ceil(pool.len().max(1));
    let cells_of = |&image: &usize| {
        let sample = &stages.dataset.samples[image];
        let descriptors = channel.descriptor.extract(sample.load(&stages.size)?.view())?;
        let mut generator =
            random::seeded(stages.seed ^ u64::from_le_bytes(std::array::from_fn(|byte| sample.content[byte])));
        let cells = if let Encoder::Joint { cells, .. } = channel.encoder {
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
        observer.advance(1);
        Ok(cells.iter().map(|cell| gather_rows(descriptors.values.view(), cell)).collect::<Vec<_>>())
    };
    let cells: Vec<_> = pool.par_iter().map(cells_of).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    let views: Vec<_> = cells.iter().map(|matrix| matrix.view()).collect();
    let samples = concatenate(Axis(0), &views).map_err(|_| {
        let name = stages.name;
        Error::Job(format!(
            "channel '{name}' finds no descriptor in the codebook images; they may be blank, or its `contrast` too high"
        ))
    })?;
    Ok((samples, cells.iter().map(Array2::nrows).collect()))
}
