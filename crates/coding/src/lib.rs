//! Codes of descriptors over a dictionary, and learning the dictionary.
//!
//! A dictionary `B` has one atom in each row, and a batch `X` one descriptor in each row. No objective here has a
//! factor of ½, so λ is twice the `lambda1` of SPAMS.

mod joint;
mod lasso;
mod learn;
mod local;

use ndarray::{Array2, ArrayView2};
use sparsight_math::{Result, require, require_finite};

pub use joint::{Convergence, Joint, JointCoder, JointSolver};
pub use lasso::{Lasso, LassoCoder};
pub use learn::OnlineLearner;
pub use local::{HardCoder, Llc, LlcCoder};

/// The codes of a batch of descriptors, without the atoms that none of them uses.
#[derive(Clone, Debug)]
pub struct Codes {
    /// The atoms in use.
    pub atoms: Vec<usize>,
    /// A row for each of `atoms` and a column for each descriptor.
    pub values: Array2<f32>,
    /// How far an iterative solver got, if it was given a tolerance.
    pub convergence: Option<Convergence>,
}

impl Codes {
    /// Collects `(descriptor, atom, value)` entries.
    fn from_entries(descriptors: usize, atom_count: usize, entries: &[(usize, usize, f32)]) -> Self {
        let (mut atoms, mut row_of) = (Vec::new(), vec![usize::MAX; atom_count]);
        for &(_, atom, _) in entries {
            if row_of[atom] == usize::MAX {
                row_of[atom] = atoms.len();
                atoms.push(atom);
            }
        }
        let mut values = Array2::zeros((atoms.len(), descriptors));
        for &(descriptor, atom, value) in entries {
            values[[row_of[atom], descriptor]] = value;
        }
        Self { atoms, values, convergence: None }
    }

    /// The codes with a row for every atom of a dictionary of `atom_count`.
    pub fn to_dense(&self, atom_count: usize) -> Array2<f32> {
        let mut dense = Array2::zeros((atom_count, self.values.ncols()));
        for (&atom, values) in self.atoms.iter().zip(self.values.outer_iter()).filter(|(atom, _)| **atom < atom_count) {
            dense.row_mut(atom).assign(&values);
        }
        dense
    }
}

/// A way of coding, prepared for one dictionary.
pub trait Coder: Send + Sync {
    /// The codes of `descriptors`. The joint coder takes them as one cell; the others take each alone.
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes>;
}

fn check_dictionary(dictionary: ArrayView2<f32>) -> Result<()> {
    require(!dictionary.is_empty(), "the dictionary", "at least one atom", "none")?;
    require_finite("the dictionary", dictionary)
}

fn check_descriptors(descriptors: ArrayView2<f32>, dimension: usize) -> Result<()> {
    let allowed = format_args!("as long as the atoms, {dimension}");
    require(descriptors.ncols() == dimension, "the descriptors", allowed, descriptors.ncols())?;
    require_finite("the descriptors", descriptors)
}
