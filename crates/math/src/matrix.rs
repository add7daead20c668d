//! The rows of matrices: as slices, gathered, normalised.

use ndarray::{Array2, ArrayBase, ArrayView2, ArrayViewMut2, Axis, Data, DataMut, Ix2};

/// Scales each row that is not zero to unit length.
pub fn normalize_rows(mut matrix: ArrayViewMut2<f32>) {
    for mut row in matrix.axis_iter_mut(Axis(0)) {
        let length = row.dot(&row).sqrt();
        if length > 1e-12 {
            row *= length.recip();
        }
    }
}

/// The rows of a matrix in standard layout, as slices. A matrix in another layout has none.
pub fn rows<S: Data<Elem = f32>>(matrix: &ArrayBase<S, Ix2>) -> std::slice::ChunksExact<'_, f32> {
    debug_assert!(matrix.is_standard_layout());
    matrix.as_slice().unwrap_or_default().chunks_exact(matrix.ncols().max(1))
}

/// The rows of a matrix in standard layout, as mutable slices. A matrix in another layout has none.
pub fn rows_mut<S: DataMut<Elem = f32>>(matrix: &mut ArrayBase<S, Ix2>) -> std::slice::ChunksExactMut<'_, f32> {
    debug_assert!(matrix.is_standard_layout());
    let width = matrix.ncols().max(1);
    matrix.as_slice_mut().unwrap_or_default().chunks_exact_mut(width)
}

/// One row of a matrix whose rows are contiguous.
#[inline(always)]
pub fn row<S: Data<Elem = f32>>(matrix: &ArrayBase<S, Ix2>, index: usize) -> &[f32] {
    matrix.row(index).to_slice().unwrap_or_default()
}

/// One row of a matrix whose rows are contiguous.
#[inline(always)]
pub fn row_mut<S: DataMut<Elem = f32>>(matrix: &mut ArrayBase<S, Ix2>, index: usize) -> &mut [f32] {
    matrix.row_mut(index).into_slice().unwrap_or_default()
}

/// The given rows of `matrix`, in standard layout.
pub fn gather_rows(matrix: ArrayView2<f32>, indices: &[usize]) -> Array2<f32> {
    let mut out = Array2::zeros((indices.len(), matrix.ncols()));
    out.outer_iter_mut().zip(indices).for_each(|(mut out, &index)| out.assign(&matrix.row(index)));
    out
}

/// The entries of `matrix` in the given rows and columns, in standard layout.
pub fn gather(matrix: ArrayView2<f32>, row_indices: &[usize], columns: &[usize]) -> Array2<f32> {
    let mut out = Array2::zeros((row_indices.len(), columns.len()));
    for (out, &index) in rows_mut(&mut out).zip(row_indices) {
        let source = matrix.row(index);
        out.iter_mut().zip(columns).for_each(|(out, &column)| *out = source[column]);
    }
    out
}

/// The sum of all entries, in double precision across rows.
pub fn total(matrix: ArrayView2<f32>) -> f64 {
    matrix.outer_iter().map(|row| f64::from(row.sum())).sum()
}
