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

use sparsight_math::{Centres, Result, gram, require_range, solve_small};

use crate::{Coder, Codes, check_descriptors, check_dictionary};

/// Gives each descriptor a code of 1 at its nearest atom.
#[derive(Debug)]
pub struct HardCoder {
    centres: Centres,
    dimension: usize,
}

impl HardCoder {
    /// Prepares `dictionary`.
    pub fn new(dictionary: ArrayView2<f32>) -> Result<Self> {
        check_dictionary(dictionary)?;
        Ok(Self { centres: Centres::new(dictionary), dimension: dictionary.ncols() })
    }
}

impl Coder for HardCoder {
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes> {
        check_descriptors(descriptors, self.dimension)?;
        let nearest = self.centres.nearest(descriptors, 1);
        let entries: Vec<_> =
            nearest.into_iter().enumerate().map(|(descriptor, (atom, _))| (descriptor, atom, 1.0)).collect();
        Ok(Codes::of_entries(descriptors.nrows(), entries, 0.0))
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
    gram: Array2<f32>,
    dimension: usize,
}

impl LlcCoder {
    /// Prepares `dictionary`.
    pub fn new(dictionary: ArrayView2<f32>, settings: &Llc) -> Result<Self> {
        check_dictionary(dictionary)?;
        settings.check(dictionary.nrows())?;
        let centres = Centres::new(dictionary);
        // Distances between atoms come from their products, which lose least about one of them.
        let moved = &dictionary - &dictionary.row(0);
        Ok(Self { settings: settings.clone(), centres, gram: gram(moved.view()), dimension: dictionary.ncols() })
    }
}

impl Coder for LlcCoder {
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes> {
        check_descriptors(descriptors, self.dimension)?;
        let count = self.settings.neighbours;
        let nearest = self.centres.nearest(descriptors, count);
        let (mut entries, mut covariance, mut code) = (Vec::with_capacity(nearest.len()), Vec::new(), vec![0.0; count]);
        let mut halves = Vec::new();
        for (index, atoms) in nearest.chunks_exact(count).enumerate() {
            let trace: f32 = atoms.iter().map(|(_, distance)| distance).sum();
            let ridge = self.settings.ridge * f64::from(trace) + 1e-12;
            covariance.clear();
            halves.clear();
            // (a − x)·(b − x) = (‖a − x‖² + ‖b − x‖² − ‖a − b‖²) / 2
            for &(atom, distance) in atoms {
                let half = f64::from(distance - self.gram[[atom, atom]]) / 2.0;
                let earlier = atoms.iter().zip(&halves);
                covariance.extend(earlier.map(|(&(other, _), rest)| half + rest + f64::from(self.gram[[atom, other]])));
                covariance.push(f64::from(distance) + ridge);
                halves.push(half);
            }
            code.fill(1.0);
            // If rounding defeats the ridge, the code stays uniform, which is its limit for coinciding atoms.
            solve_small(&mut covariance, 0, &mut code);
            let total: f64 = code.iter().sum();
            entries.extend(atoms.iter().zip(&code).map(|(&(atom, _), value)| (index, atom, (value / total) as f32)));
        }
        Ok(Codes::of_entries(descriptors.nrows(), entries, 0.0))
    }
}
