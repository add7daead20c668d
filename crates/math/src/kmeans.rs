//! k-means by Lloyd's iteration, from the seeds of Arthur and Vassilvitskii, "k-means++", 2007.

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use crate::matrix::{gather_rows, row, rows};
use crate::random::{self, Generator, Rng};
use crate::{Centres, Result, require, require_finite, vector};

/// Seeding is bound by memory, so it looks at only this many samples for each centre.
const CANDIDATES_PER_SEED: usize = 8;
/// Iteration ends once fewer than one sample in this many changes its centre.
const SETTLED: usize = 200;

/// `count` samples that lie far from one another. They repeat only if there are too few different ones.
pub fn spread_seeds(samples: ArrayView2<f32>, count: usize, generator: &mut Generator) -> Result<Array2<f32>> {
    require(!samples.is_empty(), "the samples", "at least one", "none")?;
    require(count > 0, "the number of centres", "at least 1", count)?;
    require_finite("the samples", samples)?;
    let candidates = gather_rows(samples, &random::choose(generator, samples.nrows(), count * CANDIDATES_PER_SEED));
    let squares: Vec<f32> = rows(&candidates).map(|sample| vector::dot(sample, sample)).collect();
    let mut distances = vec![f32::INFINITY; squares.len()];
    let mut chosen = vec![0];
    for step in 1..count {
        let (latest, latest_square) = (row(&candidates, chosen[step - 1]), squares[chosen[step - 1]]);
        for ((distance, sample), square) in distances.iter_mut().zip(rows(&candidates)).zip(&squares) {
            *distance = distance.min((square + latest_square - 2.0 * vector::dot(sample, latest)).max(0.0));
        }
        let mut remaining = generator.random::<f32>() * distances.iter().sum::<f32>();
        let drawn = distances.iter().position(|distance| {
            remaining -= distance;
            remaining < 0.0
        });
        chosen.push(drawn.unwrap_or(step % squares.len()));
    }
    Ok(gather_rows(candidates.view(), &chosen))
}

/// `count` centres for `samples`, after at most `iterations` steps, each of which calls `on_step`.
pub fn kmeans(
    samples: ArrayView2<f32>,
    count: usize,
    iterations: usize,
    generator: &mut Generator,
    on_step: impl Fn(),
) -> Result<Array2<f32>> {
    let mut centres = spread_seeds(samples, count, generator)?;
    let mut previous = vec![usize::MAX; samples.nrows()];
    for _ in 0..iterations {
        let search = Centres::new(centres.view());
        let batches = samples.axis_chunks_iter(Axis(0), 1536).into_par_iter();
        let owners: Vec<usize> = batches.flat_map_iter(|batch| search.nearest(batch, 1)).collect();
        let mut sizes = vec![0usize; count];
        centres.fill(0.0);
        for (sample, &owner) in samples.outer_iter().zip(&owners) {
            centres.row_mut(owner).scaled_add(1.0, &sample);
            sizes[owner] += 1;
        }
        for (mut centre, size) in centres.outer_iter_mut().zip(sizes) {
            match size {
                0 => centre.assign(&samples.row(generator.random_range(0..samples.nrows()))),
                size => centre /= size as f32,
            }
        }
        on_step();
        if owners.iter().zip(&previous).filter(|(now, before)| now != before).count() * SETTLED < owners.len() {
            break;
        }
        previous = owners;
    }
    Ok(centres)
}
