//! Kernels that are not positive semidefinite.
//!
//! With a negative eigenvalue, every objective here falls without bound. Lifting the spectrum just past zero is no
//! cure: a query's kernel values do not shrink along the weakest eigenvectors as those of a true kernel do, so the
//! inverse magnifies them into noise. The spectrum is therefore lifted to a floor.

use ndarray::{Array2, ArrayView2};
use sparsight_math::matrix::total;
use sparsight_math::{Result, is_positive_definite, require, require_finite};

/// Negative eigenvalues up to this share of the mean diagonal are rounding error.
const ROUNDING: f64 = 1e-4;
/// The floor, as a share of the centred kernel's mean eigenvalue.
const FLOOR: f64 = 0.2;

fn mean_diagonal(kernel: ArrayView2<f32>) -> f64 {
    kernel.diag().mean().map_or(0.0, f64::from)
}

/// The images' mean squared distance from their centre in the kernel's feature space.
pub(crate) fn variance(kernel: ArrayView2<f32>) -> f64 {
    mean_diagonal(kernel) - total(kernel) / kernel.len() as f64
}

/// Whether a symmetric kernel is positive semidefinite, up to rounding.
pub fn is_semidefinite(kernel: ArrayView2<f32>) -> bool {
    is_positive_definite(kernel, ROUNDING * mean_diagonal(kernel).max(1e-6))
}

/// Adds to the diagonal of a symmetric kernel until no eigenvalue is below the floor, and returns what it added.
pub fn lift_spectrum(kernel: &mut Array2<f32>) -> Result<f32> {
    require(kernel.is_square(), "the kernel", "square", format_args!("{:?}", kernel.dim()))?;
    require_finite("the kernel", kernel.view())?;
    let floor = (FLOOR * variance(kernel.view())).max(ROUNDING);
    // A few Cholesky factorisations cost less than one eigenvalue. A finite matrix is definite under some shift.
    let mut shift = 0.0;
    while !is_positive_definite(kernel.view(), shift - floor) {
        shift = floor.max(1.5 * shift);
    }
    kernel.diag_mut().mapv_inplace(|value| value + shift as f32);
    Ok(shift as f32)
}
