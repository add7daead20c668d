//! What a coder returns.

use ndarray::{Array2, ArrayView2};
use sparsight_math::matrix::{gather_rows, row, row_mut, rows};
use sparsight_math::vector::{add_scaled, dot};
use sparsight_math::{Result, add_product, require};

use crate::Convergence;

/// A descriptor, an atom, and the code of the one at the other.
pub(crate) type Entry = (usize, usize, f32);

#[derive(Clone, Debug)]
pub(crate) enum Values {
    /// A few atoms for each descriptor, in the descriptors' order.
    Entries(Vec<Entry>),
    /// The atoms that a cell shares, with a row for each and a column for each descriptor.
    Block { atoms: Vec<usize>, values: Array2<f32> },
}

/// The codes of a batch of descriptors.
#[derive(Clone, Debug)]
pub struct Codes {
    pub(crate) descriptors: usize,
    pub(crate) values: Values,
    /// The weight of the penalty that they were found under.
    pub(crate) lambda: f32,
    /// How far an iterative solver got, if it was given a tolerance.
    pub convergence: Option<Convergence>,
}

impl Codes {
    pub(crate) fn of_entries(descriptors: usize, entries: Vec<Entry>, lambda: f32) -> Self {
        Self { descriptors, values: Values::Entries(entries), lambda, convergence: None }
    }

    /// Calls `visit` with the descriptor, the atom and the value of each stored code. All others are zero.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize, f32)) {
        match &self.values {
            Values::Entries(entries) => {
                entries.iter().for_each(|&(descriptor, atom, value)| visit(descriptor, atom, value))
            }
            Values::Block { atoms, values } => {
                for (&atom, values) in atoms.iter().zip(rows(values)) {
                    values.iter().enumerate().for_each(|(descriptor, &value)| visit(descriptor, atom, value));
                }
            }
        }
    }

    /// The codes with a row for every atom of a dictionary of `atom_count`, and a column for each descriptor.
    pub fn to_dense(&self, atom_count: usize) -> Array2<f32> {
        let mut dense = Array2::zeros((atom_count, self.descriptors));
        self.for_each(|descriptor, atom, value| {
            dense.get_mut([atom, descriptor]).into_iter().for_each(|out| *out = value)
        });
        dense
    }

    /// The squared error of rebuilding `descriptors` from `dictionary`, plus the coder's penalty.
    pub fn objective(&self, dictionary: ArrayView2<f32>, descriptors: ArrayView2<f32>) -> Result<f32> {
        let last = match &self.values {
            Values::Entries(entries) => entries.iter().map(|entry| entry.1).max(),
            Values::Block { atoms, .. } => atoms.iter().copied().max(),
        };
        let fits = descriptors.dim() == (self.descriptors, dictionary.ncols()) && last < Some(dictionary.nrows());
        require(fits, "the dictionary and the descriptors", "those that the codes came from", "others")?;
        let (dictionary, mut residual) =
            (dictionary.as_standard_layout(), descriptors.as_standard_layout().into_owned());
        let size = match &self.values {
            Values::Entries(entries) => {
                self.for_each(|descriptor, atom, value| {
                    add_scaled(row_mut(&mut residual, descriptor), -value, row(&dictionary, atom))
                });
                entries.iter().map(|entry| entry.2.abs()).sum()
            }
            Values::Block { atoms, values } => {
                add_product(residual.view_mut(), -1.0, values.t(), gather_rows(dictionary.view(), atoms).view());
                summed_maxima(values.view())
            }
        };
        Ok(rows(&residual).map(|residual| dot(residual, residual)).sum::<f32>() + self.lambda * size)
    }
}

/// The sum of each row's largest magnitude.
pub(crate) fn summed_maxima(values: ArrayView2<f32>) -> f32 {
    values.outer_iter().map(|row| row.fold(0.0f32, |top, value| top.max(value.abs()))).sum()
}
