//! Factorisations of symmetric matrices. They work in double precision, since kernels and dictionaries are badly
//! conditioned.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};
use ndarray::{Array1, Array2, ArrayView2};

use crate::{Error, Result, require};

fn widen(matrix: ArrayView2<f32>, shift: f64) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), matrix.nrows(), |row, column| {
        // Reading the transpose walks both matrices in memory order.
        f64::from(matrix[[column, row]]) + if row == column { shift } else { 0.0 }
    })
}

fn require_square(matrix: ArrayView2<f32>) -> Result<()> {
    require(matrix.is_square() && !matrix.is_empty(), "the matrix", "square", format_args!("{:?}", matrix.dim()))
}

fn not_converged<E>(_: E) -> Error {
    Error::new("the matrix", "finite", "one whose eigenvalues do not converge")
}

/// Whether the symmetric `matrix + shift · I` is positive definite.
pub fn is_positive_definite(matrix: ArrayView2<f32>, shift: f64) -> bool {
    matrix.is_square() && widen(matrix, shift).llt(Side::Lower).is_ok()
}

/// `(matrix + shift · I)⁻¹` for a symmetric matrix, or `None` unless the sum is positive definite.
pub fn shifted_inverse(matrix: ArrayView2<f32>, shift: f64) -> Option<Array2<f32>> {
    require_square(matrix).ok()?;
    backend::inverse(matrix, shift)
}

/// `(matrix + shift · I)⁻¹ right` for a symmetric matrix, or `None` unless the sum is positive definite.
pub fn shifted_solve(matrix: ArrayView2<f32>, shift: f64, right: ArrayView2<f32>) -> Option<Array2<f32>> {
    require_square(matrix).ok().filter(|()| matrix.nrows() == right.nrows())?;
    let wide = Mat::from_fn(right.nrows(), right.ncols(), |row, column| f64::from(right[[row, column]]));
    let solved = widen(matrix, shift).llt(Side::Lower).ok()?.solve(wide);
    Some(Array2::from_shape_fn(right.dim(), |place| solved[place] as f32))
}

/// The eigenvalues of a symmetric matrix, largest first, and their eigenvectors as rows.
pub fn symmetric_eigen(matrix: ArrayView2<f32>) -> Result<(Array1<f32>, Array2<f32>)> {
    require_square(matrix)?;
    backend::eigen(matrix)
}

/// Solves a positive definite system of a few unknowns in place, without allocating: `right` becomes the solution.
///
/// `lower` holds the lower triangle row after row, and becomes its Cholesky factor. The first `factored` rows must be
/// those of the factor already, so a system that grows by a row pays for that row alone. Returns false if the matrix
/// is not positive definite.
#[inline]
pub fn solve_small(lower: &mut [f64], factored: usize, right: &mut [f64]) -> bool {
    let start = |row: usize| row * (row + 1) / 2;
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for row in factored..right.len() {
        let (above, current) = lower.split_at_mut(start(row));
        for column in 0..row {
            let earlier = &above[start(column)..start(column + 1)];
            current[column] = (current[column] - dot(&current[..column], earlier)) * earlier[column];
        }
        let pivot = current[row] - dot(&current[..row], current);
        if pivot <= 0.0 || pivot.is_nan() {
            return false;
        }
        // The diagonal is kept inverted, which turns every later division into a product.
        current[row] = pivot.sqrt().recip();
    }
    for row in 0..right.len() {
        right[row] = (right[row] - dot(&right[..row], &lower[start(row)..])) * lower[start(row) + row];
    }
    for row in (0..right.len()).rev() {
        let solved = right[row] * lower[start(row) + row];
        right[row] = solved;
        right[..row].iter_mut().zip(&lower[start(row)..]).for_each(|(value, factor)| *value -= factor * solved);
    }
    true
}

#[cfg(not(feature = "lapack"))]
mod backend {
    use faer::linalg::solvers::DenseSolveCore;

    use super::*;

    pub fn inverse(matrix: ArrayView2<f32>, shift: f64) -> Option<Array2<f32>> {
        let factor = widen(matrix, shift).llt(Side::Lower).ok()?;
        let inverse = factor.inverse();
        Some(Array2::from_shape_fn(matrix.dim(), |(row, column)| inverse[(column, row)] as f32))
    }

    pub fn eigen(matrix: ArrayView2<f32>) -> Result<(Array1<f32>, Array2<f32>)> {
        let eigen = widen(matrix, 0.0).self_adjoint_eigen(Side::Lower).map_err(not_converged)?;
        let last = matrix.nrows() - 1;
        let values = Array1::from_shape_fn(last + 1, |rank| eigen.S()[last - rank] as f32);
        Ok((values, Array2::from_shape_fn(matrix.dim(), |(rank, axis)| eigen.U()[(axis, last - rank)] as f32)))
    }
}

#[cfg(feature = "lapack")]
mod backend {
    use ndarray::s;
    use ndarray_linalg::{Eigh, InverseCInto, UPLO};

    use super::*;

    pub fn inverse(matrix: ArrayView2<f32>, shift: f64) -> Option<Array2<f32>> {
        let mut wide = matrix.mapv(f64::from);
        wide.diag_mut().mapv_inplace(|value| value + shift);
        Some(wide.invc_into().ok()?.mapv(|value| value as f32).as_standard_layout().into_owned())
    }

    pub fn eigen(matrix: ArrayView2<f32>) -> Result<(Array1<f32>, Array2<f32>)> {
        let (values, vectors) = matrix.mapv(f64::from).eigh(UPLO::Lower).map_err(not_converged)?;
        let last = matrix.nrows() - 1;
        let rows = Array2::from_shape_fn(matrix.dim(), |(rank, axis)| vectors[[axis, last - rank]] as f32);
        Ok((values.slice(s![..;-1]).iter().map(|&value| value as f32).collect(), rows))
    }
}
