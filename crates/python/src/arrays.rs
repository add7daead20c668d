//! Descriptors, pooling and distances.

use ndarray::{Array2, Axis};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use sparsight_descriptors::{Descriptor, Phow, Sift};
use sparsight_kernels::Comparison;
use sparsight_math::require_finite;
use sparsight_pipeline::Observer;
use sparsight_pooling::{Cells, Combine, Pooling, cell_of};

use crate::work::{briefly, interruptibly};

pub type Matrix<'py> = Bound<'py, PyArray2<f32>>;

/// Rows compared between two looks at the interrupt.
const BAND: usize = 512;

#[pyfunction]
pub fn dense_sift<'py>(
    py: Python<'py>,
    planes: PyReadonlyArray3<f32>,
    step: usize,
    patch: Vec<usize>,
    vlfeat: bool,
) -> PyResult<(Matrix<'py>, Matrix<'py>)> {
    let descriptor = match vlfeat {
        true => Descriptor::Phow(Phow { step, patch, contrast: 0.0, ..Phow::default() }),
        false => Descriptor::Sift(Sift { step, patch, ..Sift::default() }),
    };
    let planes = planes.as_array();
    let found = briefly(py, || Ok(descriptor.extract(planes)?))?;
    Ok((found.values.into_pyarray(py), Array2::from(found.positions).into_pyarray(py)))
}

#[pyfunction]
pub fn pyramid_pool<'py>(
    py: Python<'py>,
    codes: PyReadonlyArray2<f32>,
    positions: PyReadonlyArray2<f32>,
    levels: Vec<usize>,
    by_sum: bool,
    normalize: bool,
) -> PyResult<Bound<'py, PyArray1<f32>>> {
    let pooling = Pooling { kind: if by_sum { Combine::Sum } else { Combine::Max }, levels, ..Pooling::default() };
    let (codes, positions) = (codes.as_array(), positions.as_array());
    let vector = briefly(py, || {
        pooling.check().and(require_finite("codes", codes))?;
        let mut cells = Cells::new(pooling.kind, [pooling.grid(); 2], codes.ncols());
        for (codes, position) in codes.outer_iter().zip(positions.outer_iter()) {
            cells.add_vector(cell_of([position[0], position[1]], cells.shape()), &codes.abs().to_vec());
        }
        let mut vector = pooling.pyramid(&cells)?;
        normalize.then(|| pooling.normalize(&mut vector, 1));
        Ok(vector)
    })?;
    Ok(vector.into_pyarray(py))
}

#[pyfunction]
pub fn chi2_distances<'py>(
    py: Python<'py>,
    rows: PyReadonlyArray2<f32>,
    columns: Option<PyReadonlyArray2<f32>>,
) -> PyResult<Matrix<'py>> {
    let (rows, columns) = (rows.as_array(), columns.as_ref().map(|columns| columns.as_array()));
    let distances = interruptibly(py, |watch| {
        let Some(columns) = columns else { return Ok(Comparison::Chi2.among(rows, || !watch.is_interrupted())?) };
        let mut distances = Array2::zeros((rows.nrows(), columns.nrows()));
        let bands = distances.axis_chunks_iter_mut(Axis(0), BAND).zip(rows.axis_chunks_iter(Axis(0), BAND));
        for (mut out, rows) in bands.take_while(|_| !watch.is_interrupted()) {
            out.assign(&Comparison::Chi2.between(rows, columns)?);
        }
        Ok(distances)
    })?;
    Ok(distances.into_pyarray(py))
}
