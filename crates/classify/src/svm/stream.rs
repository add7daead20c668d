//! The SVM on vectors that are read a block at a time. Threads share a block by stretches of its vectors.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, Dim, s};
use rayon::prelude::*;
use sparsight_math::matrix::{row, row_mut};
use sparsight_math::vector::{add_scaled, dispatch};
use sparsight_math::{Error, add_product, int16, require};

use super::descent::{BLOCK, Descent};
use super::schedule::Moving;
use crate::{Hyperplanes, Labels, Outcome, Svm};

/// Entries of the vectors in one parallel piece of work.
const STRETCH: usize = 1280;
/// Changes are added one by one if at most one in this many is not zero. Under a hinge few are.
const SPARSE: usize = 5;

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
    let width = descent.bias.now.len();
    let (mut weights, mut room) = (Moving::zeros(Dim([width, length])), Array2::zeros((BLOCK, length)));
    while let Some(pass) = descent.next_pass() {
        weights.carry_on(&pass);
        for block in pass.order.chunks(BLOCK) {
            vectors.read(block, room.slice_mut(s![..block.len(), ..]))?;
            let rows = room.slice(s![..block.len(), ..]);
            let (products, scores) = measure(rows, weights.now.view());
            update(weights.now.view_mut(), descent.visit(block, products, scores).view(), rows);
        }
    }
    let planes = Hyperplanes {
        weights: weights.now.slice(s![..classes, ..]).t().as_standard_layout().into_owned(),
        bias: descent.bias.now.slice(s![..classes]).to_owned(),
    };
    Ok(Outcome { value: planes, warnings: descent.schedule.warning().into_iter().collect() })
}

/// The products of `rows` with one another and with each row of `weights`.
fn measure(rows: ArrayView2<f32>, weights: ArrayView2<f32>) -> (Array2<f32>, Array2<f32>) {
    let empty = || (Array2::zeros([rows.nrows(); 2]), Array2::zeros((rows.nrows(), weights.nrows())));
    let stretches = rows.axis_chunks_iter(Axis(1), STRETCH).into_par_iter();
    let parts = stretches.zip(weights.axis_chunks_iter(Axis(1), STRETCH)).map(|(rows, weights)| {
        let (mut products, mut scores) = empty();
        int16::add_inner_products(products.view_mut(), rows, rows);
        add_product(scores.view_mut(), 1.0, rows, weights.t());
        (products, scores)
    });
    parts.collect::<Vec<_>>().into_iter().fold(empty(), |sum, part| (sum.0 + part.0, sum.1 + part.1))
}

/// `weights += changesᵀ · rows`
fn update(mut weights: ArrayViewMut2<f32>, changes: ArrayView2<f32>, rows: ArrayView2<f32>) {
    let changes = changes.t();
    let moved: Vec<_> = changes.indexed_iter().filter(|(_, change)| **change != 0.0).collect();
    let stretches = weights.axis_chunks_iter_mut(Axis(1), STRETCH).into_par_iter();
    stretches.zip(rows.axis_chunks_iter(Axis(1), STRETCH)).for_each(|(mut weights, rows)| {
        if moved.len() * SPARSE > changes.len() {
            return add_product(weights, 1.0, changes, rows);
        }
        dispatch(
            #[inline(always)]
            || {
                for &((class, image), &change) in &moved {
                    add_scaled(row_mut(&mut weights, class), change, row(&rows, image));
                }
            },
        );
    });
}
