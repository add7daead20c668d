//! Kernels between images, in two steps.
//!
//! A *comparison* of two vectors, a distance or a similarity, depends on those two alone, so it can be stored and
//! shared among splits. A [`Scale`], fitted on training images, then turns comparisons into kernel values.
//!
//! ```
//! use sparsight_kernels::{Comparison, Scale};
//!
//! let histograms = ndarray::array![[1.0, 0.0], [0.0, 1.0]];
//! let mut kernel = Comparison::Chi2.between(histograms.view(), histograms.view())?;
//! Scale::of_distances(kernel.view()).apply_all(&mut kernel);
//! assert!((kernel[[0, 1]] - (-1f32).exp()).abs() < 1e-5);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod additive;
mod scale;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sparsight_math::int8::UnitSet;
use sparsight_math::{Result, int16, mirror_lower, require, require_finite, set_product};

pub use scale::Scale;

/// The most columns in one parallel piece of work.
const PANEL: usize = 256;

/// Vectors of this length multiply in 16 bits. Shorter ones often have a singular kernel, whose inverse would magnify the
/// rounding.
const LONG: usize = 2048;

/// A way to compare two vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Comparison {
    /// The similarity `Σ x y`, to about 10⁻⁵ of the two lengths.
    Linear,
    /// The similarity `Σ min(x, y)`, for vectors without negative entries.
    Intersection,
    /// The distance `Σ (x − y)² / (x + y)`, for vectors without negative entries.
    Chi2,
    /// The distance between sets of unit descriptors of this length, laid end to end with zeros for absent ones: the
    /// mean squared distance to the nearest descriptor of the other set, averaged over both directions.
    Matching(usize),
}

impl Comparison {
    /// Whether comparisons are distances, and not similarities.
    pub fn is_distance(self) -> bool {
        matches!(self, Self::Chi2 | Self::Matching(_))
    }

    /// Whether a pair of vectors of `length` entries gives the same bits whatever is compared beside it. Short products
    /// do not, since their order of summing follows the matrices' shapes.
    pub fn is_pairwise(self, length: usize) -> bool {
        self != Self::Linear || length >= LONG
    }

    fn check(self, vectors: ArrayView2<f32>) -> Result<()> {
        require(vectors.ncols() > 0, "the vectors", "at least one entry long", 0)?;
        match self {
            Self::Linear => Ok(()),
            Self::Intersection | Self::Chi2 => require(
                vectors.fold(true, |all, value| all & (0.0..1e18).contains(value)),
                "the vectors",
                "0 or more, and finite",
                "others",
            ),
            Self::Matching(length) => {
                require(vectors.ncols().is_multiple_of(length), "the vectors", "whole descriptors", vectors.ncols())?;
                require_finite("the vectors", vectors)
            }
        }
    }

    /// Compares each of `rows` with each of `columns`, on all threads.
    pub fn between(self, rows: ArrayView2<f32>, columns: ArrayView2<f32>) -> Result<Array2<f32>> {
        require(rows.ncols() == columns.ncols(), "both sides", "vectors of one length", "two lengths")?;
        self.check(rows)?;
        let row_sets = if let Self::Matching(length) = self { unit_sets(rows, length) } else { Vec::new() };
        let mut out = Array2::zeros((rows.nrows(), columns.nrows()));
        // An even number of equal panels keeps two threads busy.
        let even = columns.nrows().div_ceil(columns.nrows().div_ceil(2 * PANEL).max(1) * 2).max(1).next_multiple_of(32);
        // Matching is so much work for each pair that narrow panels, which balance better, cost nothing.
        let width = if row_sets.is_empty() { even } else { 16 };
        let panels =
            out.axis_chunks_iter_mut(Axis(1), width).into_par_iter().zip(columns.axis_chunks_iter(Axis(0), width));
        panels.with_max_len(1).try_for_each(|(mut out, columns)| {
            self.check(columns)?;
            match self {
                Self::Linear if rows.ncols() < LONG => set_product(out, rows, columns.t()),
                Self::Linear => int16::add_inner_products(out, rows, columns),
                Self::Intersection => additive::intersection(out, rows, columns),
                Self::Chi2 => additive::chi2(out, rows, columns),
                Self::Matching(length) => {
                    let column_sets = unit_sets(columns, length);
                    out.indexed_iter_mut()
                        .for_each(|((row, column), out)| *out = matching(&row_sets[row], &column_sets[column]));
                }
            }
            Ok(())
        })?;
        Ok(out)
    }

    /// Compares each vector with each, computing only half of the pairs. `goes_on` is asked between bands of rows, and
    /// leaves the rest at zero by returning false.
    pub fn among(self, vectors: ArrayView2<f32>, goes_on: impl Fn() -> bool) -> Result<Array2<f32>> {
        let mut out = Array2::zeros([vectors.nrows(); 2]);
        for first in (0..vectors.nrows()).step_by(2 * PANEL).take_while(|_| goes_on()) {
            let end = vectors.nrows().min(first + 2 * PANEL);
            out.slice_mut(s![first..end, ..end])
                .assign(&self.between(vectors.slice(s![first..end, ..]), vectors.slice(s![..end, ..]))?);
        }
        mirror_lower(out.view_mut());
        out.diag_mut().assign(&self.own(vectors));
        Ok(out)
    }

    /// Compares each vector with itself.
    pub fn own(self, vectors: ArrayView2<f32>) -> Array1<f32> {
        vectors.map_axis(Axis(1), |vector| match self {
            Self::Linear => vector.dot(&vector),
            Self::Intersection => vector.sum(),
            Self::Chi2 | Self::Matching(_) => 0.0,
        })
    }
}

fn unit_sets(vectors: ArrayView2<f32>, length: usize) -> Vec<UnitSet> {
    let set = |vector: ndarray::ArrayView1<f32>| {
        UnitSet::new(
            Array2::from_shape_fn((vector.len() / length, length), |(row, column)| vector[row * length + column])
                .view(),
        )
    };
    vectors.axis_iter(Axis(0)).into_par_iter().map(set).collect()
}

fn matching(left: &UnitSet, right: &UnitSet) -> f32 {
    if left.is_empty() && right.is_empty() { 0.0 } else { (2.0 - 2.0 * left.mean_best_cosine(right)).max(0.0) }
}
