//! Distances that a file supplies.

use ndarray::{Array1, Array2, Ix2};
use sparsight_dataset::{Dataset, read_array};
use sparsight_math::matrix::gather;

use super::{Comparisons, Definite};
use crate::groups::Group;
use crate::recipe::DistanceFile;
use crate::{Error, Result};

/// Departures from a distance matrix up to this share of the largest entry are rounding, and are evened out.
const ROUNDING: f32 = 1e-3;

/// The matrix, checked to hold distances among the rows of `dataset`.
pub fn read(source: &DistanceFile, dataset: &Dataset) -> Result<Array2<f32>> {
    let path = dataset.root.join(&source.distances);
    if !path.is_file() {
        return Err(Error::file(&path, "no such file; give `distances` from the data folder, or as an absolute path"));
    }
    let variable = Some(source.variable.as_str()).filter(|name| !name.is_empty());
    let fail = |problem: String| Error::file(&path, format_args!("{} {problem}", variable.unwrap_or("the matrix")));
    let array = read_array(&path, variable)?;
    let shape = array.shape().to_vec();
    let square = array.into_dimensionality::<Ix2>().ok().filter(|matrix| matrix.is_square());
    let matrix = square.ok_or_else(|| fail(format!("is not square, but {shape:?}; save all images against all")))?;
    if matrix.nrows() != dataset.rows {
        return Err(fail(format!(
            "has {} rows for {} labels; save one row for each, in their order",
            shape[0], dataset.rows
        )));
    }
    let slack = ROUNDING * matrix.fold(0.0f32, |top, &value| if value.is_finite() { top.max(value) } else { top });
    let first = |is_wrong: &dyn Fn(usize, usize, f32) -> bool| {
        let ((row, column), value) =
            matrix.indexed_iter().find(|&((row, column), &value)| is_wrong(row, column, value))?;
        Some(format!("holds {value} in row {}, column {}", row + 1, column + 1))
    };
    let fault = (first(&|_, _, value| !value.is_finite() || value < -slack)
        .map(|place| format!("{place}; distances must be finite and not negative")))
    .or_else(|| {
        first(&|row, column, value| row == column && value > slack)
            .map(|place| format!("{place}, on its diagonal; save distances, not similarities"))
    })
    .or_else(|| {
        first(&|row, column, value| (value - matrix[[column, row]]).abs() > slack)
            .map(|place| format!("{place}, and is not symmetric there; save (D + Dᵀ) / 2"))
    });
    if let Some(fault) = fault {
        return Err(fail(fault));
    }
    let even = |(row, column)| {
        if row == column { 0.0 } else { f32::midpoint(matrix[[row, column]], matrix[[column, row]]).max(0.0) }
    };
    Ok(Array2::from_shape_fn(matrix.dim(), even))
}

pub fn select(distances: &Array2<f32>, dataset: &Dataset, group: &Group) -> Comparisons {
    let rows: Vec<usize> = group.images.iter().map(|&image| dataset.samples[image].row).collect();
    let matrix = gather(distances.view(), &rows, &rows[..group.references]);
    Comparisons {
        matrices: vec![matrix],
        own: vec![Array1::zeros(rows.len())],
        is_distance: true,
        definite: Definite::Unknown,
    }
}
