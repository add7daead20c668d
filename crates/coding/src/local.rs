//! Codes from a descriptor's nearest atoms: hard assignment, and locality-constrained linear coding.
//!
//! LLC (Wang, Yang, Yu, Lv, Huang and Gong, 2010) solves, over the nearest atoms alone,
//!
//! ```text
//! minimise ‖x − Bᵀz‖² + ridge · trace(C) · ‖z‖²   subject to Σ z = 1
//! ```
//!
//! where `C` is the covariance of those atoms about `x`.

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::{row, rows, rows_mut};
use sparsight_math::{Centres, Result, require_range, solve_small, vector};

use crate::{Coder, Codes, check_descriptors, check_dictionary};

/// Gives each descriptor a code of 1 at its nearest atom.
#[derive(Debug)]
pub struct HardCoder {
    centres: Centres,
    shape: (usize, usize),
}

impl HardCoder {
    /// Prepares `dictionary`.
    pub fn new(dictionary: ArrayView2<f32>) -> Result<Self> {
        check_dictionary(dictionary)?;
        Ok(Self { centres: Centres::new(dictionary), shape: dictionary.dim() })
    }
}

impl Coder for HardCoder {
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes> {
        check_descriptors(descriptors, self.shape.1)?;
        let nearest = self.centres.nearest(descriptors, 1);
        let entries: Vec<_> =
            nearest.into_iter().enumerate().map(|(descriptor, atom)| (descriptor, atom, 1.0)).collect();
        Ok(Codes::from_entries(descriptors.nrows(), self.shape.0, &entries))
    }
}

/// The settings of LLC.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Llc {
    /// The atoms that code one descriptor.
    pub neighbours: usize,
    /// The share of the covariance's trace that is added to its diagonal.
    pub ridge: f64,
}

impl Default for Llc {
    fn default() -> Self {
        Self { neighbours: 5, ridge: 1e-4 }
    }
}

impl Llc {
    /// Fails if a setting is out of range for a dictionary of `atoms`.
    pub fn check(&self, atoms: usize) -> Result<()> {
        require_range("neighbours", self.neighbours, 1..=atoms.min(64))?;
        require_range("ridge", self.ridge, 1e-6..=1000.0)
    }
}

/// Locality-constrained linear coding.
#[derive(Debug)]
pub struct LlcCoder {
    settings: Llc,
    centres: Centres,
    dictionary: Array2<f32>,
}

impl LlcCoder {
    /// Prepares `dictionary`.
    pub fn new(dictionary: ArrayView2<f32>, settings: &Llc) -> Result<Self> {
        check_dictionary(dictionary)?;
        settings.check(dictionary.nrows())?;
        let centres = Centres::new(dictionary);
        Ok(Self { settings: settings.clone(), centres, dictionary: dictionary.as_standard_layout().into_owned() })
    }
}

impl Coder for LlcCoder {
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes> {
        check_descriptors(descriptors, self.dictionary.ncols())?;
        let (descriptors, count) = (descriptors.as_standard_layout(), self.settings.neighbours);
        let nearest = self.centres.nearest(descriptors.view(), count);
        let mut offsets = Array2::zeros((count, descriptors.ncols()));
        let (mut entries, mut covariance, mut code) = (Vec::new(), Vec::new(), vec![0.0; count]);
        for (index, (descriptor, atoms)) in rows(&descriptors).zip(nearest.chunks_exact(count)).enumerate() {
            for (offset, &atom) in rows_mut(&mut offsets).zip(atoms) {
                let pairs = row(&self.dictionary, atom).iter().zip(descriptor);
                offset.iter_mut().zip(pairs).for_each(|(offset, (atom, value))| *offset = atom - value);
            }
            let trace: f32 = rows(&offsets).map(|offset| vector::dot(offset, offset)).sum();
            let ridge = self.settings.ridge * f64::from(trace) + 1e-12;
            covariance.clear();
            for (rank, offset) in rows(&offsets).enumerate() {
                covariance.extend(rows(&offsets).take(rank).map(|other| f64::from(vector::dot(offset, other))));
                covariance.push(f64::from(vector::dot(offset, offset)) + ridge);
            }
            code.fill(1.0);
            // If rounding defeats the ridge, the code stays uniform, which is its limit for coinciding atoms.
            solve_small(&mut covariance, 0, &mut code);
            let total: f64 = code.iter().sum();
            entries.extend(atoms.iter().zip(&code).map(|(&atom, value)| (index, atom, (value / total) as f32)));
        }
        Ok(Codes::from_entries(descriptors.nrows(), self.dictionary.nrows(), &entries))
    }
}
