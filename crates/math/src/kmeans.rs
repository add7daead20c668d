//! k-means by Lloyd's iteration, from the seeds of Arthur and Vassilvitskii, "k-means++", 2007.

use ndarray::{Array2, ArrayView2, Axis};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::matrix::{gather_rows, row, row_mut, rows};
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

    let mut distances = vec![f32::INFINITY; candidates.nrows()];
    let mut chosen = vec![0];
    for step in 1..count {
        let latest = row(&candidates, chosen[step - 1]);
        vector::arch().dispatch(Approach { distances: &mut distances, candidates: &candidates, latest });
        let mut remaining = generator.random::<f32>() * distances.iter().sum::<f32>();
        let drawn = distances.iter().position(|distance| {
            remaining -= distance;
            remaining < 0.0
        });
        chosen.push(drawn.unwrap_or(step % candidates.nrows()));
    }
    Ok(gather_rows(candidates.view(), &chosen))
}

/// Lowers each candidate's squared distance to that from the latest seed.
struct Approach<'a> {
    distances: &'a mut [f32],
    candidates: &'a Array2<f32>,
    latest: &'a [f32],
}

impl WithSimd for Approach<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (distance, sample) in self.distances.iter_mut().zip(rows(self.candidates)) {
            *distance = distance.min(vector::squared_distance_with(simd, sample, self.latest));
        }
    }
}

/// Moves the centres `seeds` for at most `iterations` steps. Each step passes the samples' mean squared distance from
/// their centres to `on_step`, which may end the iteration by returning false.
pub fn kmeans(
    samples: ArrayView2<f32>,
    seeds: ArrayView2<f32>,
    iterations: usize,
    generator: &mut Generator,
    mut on_step: impl FnMut(f32) -> bool,
) -> Result<Array2<f32>> {
    let fits = !samples.is_empty() && !seeds.is_empty() && samples.ncols() == seeds.ncols();
    require(fits, "the samples and the seeds", "at least one each, of one length", "others")?;
    require_finite("the samples", samples).and(require_finite("the seeds", seeds))?;
    let (samples, count) = (samples.as_standard_layout(), seeds.nrows());
    let mut centres = seeds.as_standard_layout().into_owned();
    let mut previous = vec![usize::MAX; samples.nrows()];
    for _ in 0..iterations {
        let search = Centres::new(centres.view());
        let batches = samples.axis_chunks_iter(Axis(0), 1536).into_par_iter();
        let (owners, distances): (Vec<usize>, Vec<f32>) =
            batches.flat_map_iter(|batch| search.nearest(batch, 1)).unzip();
        let mut sizes = vec![0usize; count];
        centres.fill(0.0);
        for (sample, &owner) in rows(&samples).zip(&owners) {
            vector::add_scaled(row_mut(&mut centres, owner), 1.0, sample);
            sizes[owner] += 1;
        }
        for (mut centre, size) in centres.outer_iter_mut().zip(sizes) {
            match size {
                0 => centre.assign(&samples.row(generator.random_range(0..samples.nrows()))),
                size => centre /= size as f32,
            }
        }
        let moved = owners.iter().zip(&previous).filter(|(now, before)| now != before).count();
        let spread = distances.into_iter().map(f64::from).sum::<f64>() / owners.len() as f64;
        if !on_step(spread as f32) || moved * SETTLED < owners.len() {
            break;
        }
        previous = owners;
    }
    Ok(centres)
}
