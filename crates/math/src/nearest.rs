//! Nearest centres: a shortlist from distances in 8-bit arithmetic, settled in single precision.
//!
//! Rounding moves a distance by about 0.4 of a step, so the shortlist takes every centre within [`SLACK`] steps of the
//! last one wanted. The nearest `c` to `x` has the largest `x·c − ‖c‖²/2`, which fits in 16 bits.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use crate::int8::{OFFSET, correction, repeated};
use crate::matrix::{row, rows};
use crate::simd::{Integers, ROUNDER, WithIntegers};
use crate::vector::{dot, squared_distance_with};

/// The farthest centre's distance from the centres' mean, in steps.
const RADIUS: f32 = 80.0;
/// Farther samples could saturate a pair of products, as (128·√2 + 81) · 125 nears 2¹⁵. They meet every centre.
const REACH: f32 = 123.0;
/// Five deviations of the difference of two rounded distances.
const SLACK: f32 = 3.0;
/// Centres in a panel: two registers of 16-bit sums.
const PANEL: usize = 32;
/// Samples that meet a panel at once.
const TILE: usize = 6;

type Scores = [[i16; 16]; 2];

/// Points prepared for nearest-neighbour search.
#[derive(Clone, Debug)]
pub struct Centres {
    centres: Array2<f32>,
    mean: Array1<f32>,
    gain: f32,
    /// Panel after panel, the offset bytes of each pair of coordinates.
    lines: Vec<[[u8; 32]; 2]>,
    /// `−‖c‖²/2` in steps; the lowest value beyond the last centre.
    offsets: Vec<Scores>,
}

impl Centres {
    /// Prepares the rows of `centres`.
    pub fn new(centres: ArrayView2<f32>) -> Self {
        let mean = centres.mean_axis(Axis(0)).unwrap_or_else(|| Array1::zeros(centres.ncols()));
        let moved = (&centres - &mean).as_standard_layout().into_owned();
        let gain = RADIUS / rows(&moved).map(|centre| dot(centre, centre)).fold(1e-20, f32::max).sqrt();
        let (panels, pairs) = (centres.nrows().div_ceil(PANEL), centres.ncols().div_ceil(2));
        let (mut lines, mut offsets) =
            (vec![[[OFFSET as u8; 32]; 2]; panels * pairs], vec![[[i16::MIN; 16]; 2]; panels]);
        for (index, centre) in rows(&moved).enumerate() {
            let mut square = 0;
            for (axis, value) in centre.iter().enumerate() {
                let steps = (value * gain + ROUNDER).to_bits() as i16;
                let line = lines[index / PANEL * pairs + axis % pairs].as_flattened_mut();
                line[index % PANEL * 2 + axis / pairs] = (steps + OFFSET) as u8;
                square += i32::from(steps).pow(2);
            }
            offsets[index / PANEL].as_flattened_mut()[index % PANEL] = (-square / 2) as i16;
        }
        Self { centres: centres.as_standard_layout().into_owned(), mean, gain, lines, offsets }
    }

    /// The `count` nearest centres of each sample with their squared distances, nearest first, sample after sample.
    pub fn nearest(&self, samples: ArrayView2<f32>, count: usize) -> Vec<(usize, f32)> {
        Search { centres: self, samples: samples.as_standard_layout().view(), count }.run()
    }
}

struct Search<'a> {
    centres: &'a Centres,
    samples: ArrayView2<'a, f32>,
    count: usize,
}

/// One sample in steps, and its scores.
#[derive(Clone)]
struct Query {
    steps: Vec<i32>,
    pairs: Vec<i32>,
    correction: i16,
    /// The squared length in steps; `None` beyond [`REACH`].
    square: Option<f32>,
    scores: Vec<Scores>,
}

impl Query {
    #[inline(always)]
    fn set(&mut self, sample: &[f32], centres: &Centres) {
        let (mut square, mut sum) = (0, 0);
        for ((steps, value), mean) in self.steps.iter_mut().zip(sample).zip(centres.mean.as_slice().unwrap_or_default())
        {
            *steps = i32::from((((value - mean) * centres.gain).clamp(-127.0, 127.0) + ROUNDER).to_bits() as i16);
            (square, sum) = (square + *steps * *steps, sum + *steps);
        }
        self.square = Some(square as f32).filter(|&square| square <= REACH * REACH);
        if self.square.is_none() {
            self.steps.fill(0);
        }
        let (lows, highs) = self.steps.split_at(self.pairs.len());
        for ((pair, &low), &high) in self.pairs.iter_mut().zip(lows).zip(highs) {
            *pair = repeated(low, high);
        }
        self.correction = correction(sum);
    }

    /// The lowest score that one of the `count` nearest centres can have.
    #[inline(always)]
    fn floor(&self, count: usize) -> i16 {
        let Some(square) = self.square.filter(|_| count <= PANEL) else { return i16::MIN };
        let mut best = [i16::MIN; PANEL];
        for scores in &self.scores {
            best.iter_mut().zip(scores.as_flattened()).for_each(|(best, &score)| *best = score.max(*best));
        }
        // The lanes' best scores belong to different centres, so they bound the last one wanted.
        let last = if count == 1 {
            best.into_iter().fold(i16::MIN, i16::max)
        } else {
            let is_reached =
                |score: i16| best.iter().map(|&other| u16::from(other >= score)).sum::<u16>() >= count as u16;
            best.into_iter().fold(i16::MIN, |last, score| if is_reached(score) { last.max(score) } else { last })
        };
        let distance = (square - 2.0 * f32::from(last)).max(0.0).sqrt() + SLACK;
        ((square - distance * distance) / 2.0) as i16
    }
}

impl WithIntegers for Search<'_> {
    type Output = Vec<(usize, f32)>;

    #[inline(always)]
    fn with(self, integers: impl Integers) -> Self::Output {
        let Self { centres, samples, count } = self;
        let (pairs, total) = (samples.ncols().div_ceil(2), centres.centres.nrows());
        let (steps, scores) = (vec![0; 2 * pairs], centres.offsets.clone());
        let empty = Query { steps, pairs: vec![0; pairs], correction: 0, square: None, scores };
        let mut queries: [Query; TILE] = std::array::from_fn(|_| empty.clone());
        let mut found: Self::Output = Vec::with_capacity(samples.nrows() * count + 1);
        for (number, batch) in samples.axis_chunks_iter(Axis(0), TILE).enumerate() {
            for (index, query) in queries.iter_mut().enumerate().take(batch.nrows()) {
                query.set(row(&batch, index), centres);
            }
            for (panel, (lines, offsets)) in centres.lines.chunks(pairs.max(1)).zip(&centres.offsets).enumerate() {
                let sums = tile(integers, &queries, lines);
                for (query, sums) in queries.iter_mut().zip(&sums) {
                    let mut scores = *offsets;
                    for (score, sum) in scores.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                        *score = score.wrapping_add(*sum).wrapping_add(query.correction);
                    }
                    query.scores[panel] = scores;
                }
            }
            for (index, query) in queries.iter().enumerate().take(batch.nrows()) {
                let first = found.len();
                // Blank patches come in runs, and are far from all but one centre, so their shortlists are long.
                let sample = number * TILE + index;
                if sample > 0 && row(&samples, sample) == row(&samples, sample - 1) {
                    found.extend_from_within(first - count.min(total)..);
                    continue;
                }
                let floor = query.floor(count);
                for (panel, scores) in query.scores.iter().enumerate() {
                    let mut listed = integers.at_least(*scores, floor);
                    while listed != 0 {
                        let centre = panel * PANEL + listed.trailing_zeros() as usize;
                        listed &= listed - 1;
                        if centre < total {
                            let distance =
                                squared_distance_with(integers, row(&batch, index), row(&centres.centres, centre));
                            if found.len() < first + count || found.last().is_some_and(|last| distance < last.1) {
                                let rank = found[first..].iter().filter(|&&(_, other)| other <= distance).count();
                                found.insert(first + rank, (centre, distance));
                                found.truncate(first + count);
                            }
                        }
                    }
                }
            }
        }
        found
    }
}

#[inline(always)]
fn tile(integers: impl Integers, queries: &[Query; TILE], lines: &[[[u8; 32]; 2]]) -> [Scores; TILE] {
    let mut sums = [[[0; 16]; 2]; TILE];
    let [a, b, c, d, e, f] = queries.each_ref().map(|query| &query.pairs[..]);
    for ((((((line, &a), &b), &c), &d), &e), &f) in lines.iter().zip(a).zip(b).zip(c).zip(d).zip(e).zip(f) {
        for (sums, pair) in sums.iter_mut().zip([a, b, c, d, e, f]) {
            for half in 0..2 {
                sums[half] = integers.add_bytes(sums[half], line[half], pair);
            }
        }
    }
    sums
}
