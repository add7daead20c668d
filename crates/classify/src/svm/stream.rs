//! The SVM on vectors that are read a block at a time. Threads share a block by stretches of its vectors.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;
use sparsight_math::{Error, add_product, int16, require};

use super::descent::{BLOCK, Descent};
use crate::{Hyperplanes, Labels, Outcome, Svm};

/// Entries of the vectors in one parallel piece of work.
const STRETCH: usize = 1280;

/// Training vectors that need not be in memory.
pub trait Vectors: Sync {
    /// Why reading failed.
    type Error: From<Error>;

    /// The number of vectors, and the length of each.
    fn shape(&self) -> (usize, usize);

    /// Writes the vectors with these indices to the rows of `out`.
    fn read(&self, indices: &[usize], out: ArrayViewMut2<f32>) -> Result<(), Self::Error>;
}

impl Vectors for ArrayView2<'_, f32> {
    type Error = Error;

    fn shape(&self) -> (usize, usize) {
        self.dim()
    }

    fn read(&self, indices: &[usize], mut out: ArrayViewMut2<f32>) -> Result<(), Error> {
        out.outer_iter_mut().zip(indices).for_each(|(mut out, &index)| out.assign(&self.row(index)));
        Ok(())
    }
}

pub fn solve<V: Vectors>(svm: &Svm, vectors: &V, labels: &Labels, seed: u64) -> Result<Outcome<Hyperplanes>, V::Error> {
    let ((count, length), classes) = (vectors.shape(), labels.classes());
    require(count == labels.len(), "the vectors", format_args!("one for each of {} labels", labels.len()), count)?;
    let mut descent = Descent::new(svm, labels, 0..classes, seed);
    let (mut weights, mut room) = (Array2::zeros((length, descent.bias.len())), Array2::zeros((BLOCK, length)));
    while let Some(order) = descent.next_epoch() {
        for block in order.chunks(BLOCK) {
            vectors.read(block, room.slice_mut(s![..block.len(), ..]))?;
            let rows = room.slice(s![..block.len(), ..]);
            let stretches = || rows.axis_chunks_iter(Axis(1), STRETCH).into_par_iter();
            let empty = || (Array2::zeros([block.len(); 2]), Array2::zeros((block.len(), descent.bias.len())));
            let parts = stretches().zip(weights.axis_chunks_iter(Axis(0), STRETCH)).map(|(rows, weights)| {
                let (mut products, mut scores) = empty();
                int16::add_inner_products(products.view_mut(), rows, rows);
                add_product(scores.view_mut(), 1.0, rows, weights);
                (products, scores)
            });
            let (products, scores) =
                parts.collect::<Vec<_>>().into_iter().fold(empty(), |sum, part| (sum.0 + part.0, sum.1 + part.1));
            let changes = descent.visit(block, products, scores);
            let pieces = stretches().zip(weights.axis_chunks_iter_mut(Axis(0), STRETCH));
            pieces.for_each(|(rows, weights)| add_product(weights, 1.0, rows.t(), changes.view()));
        }
    }
    let planes = Hyperplanes {
        weights: weights.slice(s![.., ..classes]).to_owned(),
        bias: descent.bias.slice(s![..classes]).to_owned(),
    };
    Ok(Outcome { value: planes, warnings: descent.warning().into_iter().collect() })
}
