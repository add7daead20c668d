//! Nearest centres by matrix products: the nearest `c` to `x` has the largest `x·c − ‖c‖²/2`.

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use crate::matrix::{rows, rows_mut};
use crate::{add_product, vector};

/// Samples scored at once; their scores stay in the second-level cache.
const BATCH: usize = 96;

/// Points prepared for nearest-neighbour search.
#[derive(Clone, Debug)]
pub struct Centres {
    columns: Array2<f32>,
    offsets: Array1<f32>,
}

impl Centres {
    /// Prepares the rows of `centres`.
    pub fn new(centres: ArrayView2<f32>) -> Self {
        let centres = centres.as_standard_layout();
        let offsets = rows(&centres).map(|centre| -0.5 * vector::dot(centre, centre)).collect();
        Self { columns: centres.t().as_standard_layout().into_owned(), offsets }
    }

    /// The `count` nearest centres of each sample, nearest first, one sample after another.
    pub fn nearest(&self, samples: ArrayView2<f32>, count: usize) -> Vec<usize> {
        let mut found = Vec::with_capacity(samples.nrows() * count);
        let mut scores = Array2::zeros((BATCH.min(samples.nrows()), self.offsets.len()));
        for batch in samples.axis_chunks_iter(Axis(0), BATCH) {
            let mut scores = scores.slice_mut(s![..batch.nrows(), ..]);
            scores.outer_iter_mut().for_each(|mut row| row.assign(&self.offsets));
            add_product(scores.view_mut(), 1.0, batch, self.columns.view());
            for scores in rows_mut(&mut scores) {
                for _ in 0..count {
                    let best = vector::argmax(scores);
                    scores[best] = f32::NEG_INFINITY;
                    found.push(best);
                }
            }
        }
        found
    }
}
