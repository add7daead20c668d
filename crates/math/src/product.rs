//! Matrix products on faer's kernels, which choose their instructions at run time.
//!
//! Like `ndarray`'s `dot`, these primitives panic if shapes disagree; the crates above validate shapes first.

use faer::{Accum, MatMut, MatRef, Par};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

/// Rows in one parallel piece: enough to repay packing the other operand.
const BAND: usize = 384;

#[allow(unsafe_code)]
fn borrow<'a>(matrix: ArrayView2<'a, f32>) -> MatRef<'a, f32> {
    let ((rows, columns), strides) = (matrix.dim(), matrix.strides());
    // SAFETY: pointer, shape and strides are those of a live view, whose shared borrow the result inherits.
    unsafe { MatRef::from_raw_parts(matrix.as_ptr(), rows, columns, strides[0], strides[1]) }
}

#[allow(unsafe_code)]
fn borrow_mut<'a>(mut matrix: ArrayViewMut2<'a, f32>) -> MatMut<'a, f32> {
    let ((rows, columns), down, across) = (matrix.dim(), matrix.strides()[0], matrix.strides()[1]);
    // SAFETY: the view is consumed, so its exclusive borrow passes to the result, and its elements do not overlap.
    unsafe { MatMut::from_raw_parts_mut(matrix.as_mut_ptr(), rows, columns, down, across) }
}

fn multiply(out: ArrayViewMut2<f32>, mode: Accum, scale: f32, left: ArrayView2<f32>, right: ArrayView2<f32>) {
    // faer writes columns fastest, and ours are rows.
    let (left, right) = (borrow(left).transpose(), borrow(right).transpose());
    faer::linalg::matmul::matmul(borrow_mut(out).transpose_mut(), mode, right, left, scale, Par::Seq);
}

/// `out = left · right`, on this thread.
pub fn set_product(out: ArrayViewMut2<f32>, left: ArrayView2<f32>, right: ArrayView2<f32>) {
    multiply(out, Accum::Replace, 1.0, left, right);
}

/// `out += scale · left · right`, on this thread.
pub fn add_product(out: ArrayViewMut2<f32>, scale: f32, left: ArrayView2<f32>, right: ArrayView2<f32>) {
    multiply(out, Accum::Add, scale, left, right);
}

/// `left · right`, on this thread.
pub fn product(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((left.nrows(), right.ncols()));
    set_product(out.view_mut(), left, right);
    out
}

/// `left · right`, on all threads.
pub fn par_product(left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((left.nrows(), right.ncols()));
    let bands = out.axis_chunks_iter_mut(Axis(0), BAND).into_par_iter();
    bands.zip(left.axis_chunks_iter(Axis(0), BAND)).for_each(|(out, left)| set_product(out, left, right));
    out
}

/// `rows · rowsᵀ`, exactly symmetric, on all threads.
pub fn gram(rows: ArrayView2<f32>) -> Array2<f32> {
    let count = rows.nrows();
    // A few long rows, as in a covariance, still make several pieces.
    let height = if count > BAND { BAND } else { BAND / 8 };
    let mut out = Array2::zeros((count, count));
    out.axis_chunks_iter_mut(Axis(0), height).into_par_iter().enumerate().with_max_len(1).for_each(|(index, band)| {
        let (start, end) = (index * height, index * height + band.nrows());
        set_product(band.slice_move(s![.., ..end]), rows.slice(s![start..end, ..]), rows.slice(s![..end, ..]).t());
    });
    mirror_lower(out.view_mut());
    out
}

/// Copies the lower triangle of a square matrix onto the upper.
pub fn mirror_lower(mut matrix: ArrayViewMut2<f32>) {
    // Strips of one cache line keep the strided side in cache.
    for first in (0..matrix.nrows()).step_by(16) {
        for row in first..matrix.nrows() {
            for column in first..row.min(first + 16) {
                matrix[[column, row]] = matrix[[row, column]];
            }
        }
    }
}
