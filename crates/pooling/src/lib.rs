//! Pooling codes into one vector over a spatial pyramid (Lazebnik, Schmid and Ponce, 2006).
//!
//! A level of `n` cuts the image into `n × n` cells. The vector runs over levels, then cells row by row, then atoms.
//! Pooling and normalising are separate steps, so that a stored vector can be normalised anew.
//!
//! ```
//! use sparsight_pooling::{Cells, Pooling, cell_of};
//!
//! let pooling = Pooling { levels: vec![1, 2], ..Pooling::default() };
//! let mut cells = Cells::new(pooling.kind, [2, 2], 1);
//! cells.add(cell_of([0.9, 0.1], cells.shape()), 0, -3.0);
//! assert_eq!(pooling.pyramid(&cells)?, [3.0, 0.0, 3.0, 0.0, 0.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cells;

use std::ops::Range;

use serde::{Deserialize, Serialize};
use sparsight_math::{Result, require, require_range};

pub use cells::{Cells, cell_of, members_by_cell};

/// The most cells along a side of the grid that all levels are cut from.
const FINEST_GRID: usize = 32;

/// How the magnitudes of the codes in a cell are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Combine {
    /// Their maximum.
    Max,
    /// Their sum.
    Sum,
}

/// The length that is scaled to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Norm {
    /// The sum, for histograms.
    L1,
    /// The Euclidean length.
    L2,
}

/// The parts that are normalised one by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    /// The whole vector.
    Vector,
    /// Each level.
    Level,
    /// Each cell.
    Cell,
    /// Each atom's entries in each cell, and then each cell. A Gaussian of a Fisher vector has many entries, and this
    /// keeps a repeated pattern from drowning the rest (Arandjelović and Zisserman, 2013).
    Atom,
}

/// The settings of pyramid pooling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pooling {
    /// How codes are combined.
    pub kind: Combine,
    /// Cells along a side, for each level.
    pub levels: Vec<usize>,
    /// Add a last level of one cell: the middle half of the width and of the height.
    pub centre: bool,
    /// Each entry's magnitude is raised to this power before normalising.
    pub power: f64,
    /// The length that is scaled to 1.
    pub norm: Norm,
    /// The parts that are normalised.
    pub scope: Scope,
    /// A factor for each level, applied last. Empty means all 1.
    pub weights: Vec<f64>,
}

impl Default for Pooling {
    fn default() -> Self {
        Self {
            kind: Combine::Max,
            levels: vec![1, 2, 4],
            centre: false,
            power: 1.0,
            norm: Norm::L2,
            scope: Scope::Vector,
            weights: vec![],
        }
    }
}

impl Pooling {
    /// Fails if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        let allowed =
            format_args!("1 to 8 numbers that all divide one number up to {FINEST_GRID}, as 4 must for a centre");
        let fits = (1..=8).contains(&self.levels.len()) && self.fits(self.grid());
        require(fits, "levels", allowed, format_args!("{:?}", self.levels))?;
        require_range("power", self.power, 0.01..=4.0)?;
        let matches = self.weights.is_empty() || self.weights.len() == self.level_names().len();
        require(matches, "weights", "empty, or one for each level", format_args!("{:?}", self.weights))?;
        self.weights.iter().try_for_each(|&weight| require_range("weights", weight, 0.001..=1000.0))
    }

    /// Whether every level's cells are whole cells of a `grid × grid` cut.
    pub fn fits(&self, grid: usize) -> bool {
        self.levels.iter().chain(self.centre.then_some(&4)).all(|&level| level > 0 && grid.is_multiple_of(level))
    }

    /// The coarsest cut that [fits](Self::fits).
    pub fn grid(&self) -> usize {
        (1..FINEST_GRID).find(|&grid| self.fits(grid)).unwrap_or(FINEST_GRID)
    }

    /// Where each level lies in the vector.
    pub fn level_ranges(&self, atoms: usize) -> Vec<Range<usize>> {
        let mut end = 0;
        let next = |level: &usize| {
            let start = end;
            end += level * level * atoms;
            start..end
        };
        self.levels.iter().chain(self.centre.then_some(&1)).map(next).collect()
    }

    /// What each level is called.
    pub fn level_names(&self) -> Vec<String> {
        self.levels
            .iter()
            .map(|level| format!("{level}x{level}"))
            .chain(self.centre.then(|| "centre".to_owned()))
            .collect()
    }

    /// The length of the vector.
    pub fn dimension(&self, atoms: usize) -> usize {
        self.level_ranges(atoms).last().map_or(0, |range| range.end)
    }

    /// The vector, not yet [normalised](Self::normalize), of a square grid of cells that every level divides.
    pub fn pyramid(&self, cells: &Cells) -> Result<Vec<f32>> {
        self.check()?;
        let ([grid, rows], atoms) = (cells.shape(), cells.atoms());
        require(
            grid == rows && self.fits(grid),
            "levels",
            format_args!("divisors of {grid}"),
            format_args!("{:?}", self.levels),
        )?;
        let mut vector = vec![0.0; self.dimension(atoms)];
        for (level, range) in self.levels.iter().zip(self.level_ranges(atoms)) {
            for cell in 0..grid * grid {
                let [row, column] = [cell / grid, cell % grid].map(|index| index * level / grid);
                self.kind.merge(&mut vector[range.start + (row * level + column) * atoms..], cells.get(cell));
            }
        }
        let (middle, last) = (grid / 4..3 * grid / 4, vector.len() - atoms);
        for cell in (0..grid * grid)
            .filter(|cell| self.centre && middle.contains(&(cell / grid)) && middle.contains(&(cell % grid)))
        {
            self.kind.merge(&mut vector[last..], cells.get(cell));
        }
        Ok(vector)
    }

    /// Applies the power, the norm and the weights to a pooled vector in which an atom has `atom_length` entries.
    /// Parts that are zero stay zero.
    pub fn normalize(&self, vector: &mut [f32], atom_length: usize) {
        let atoms = (vector.len() / self.dimension(1).max(1)).max(1);
        match self.power {
            1.0 => {}
            0.5 => sparsight_math::vector::dispatch(
                #[inline(always)]
                || vector.iter_mut().for_each(|value| *value = value.abs().sqrt().copysign(*value)),
            ),
            power => vector
                .iter_mut()
                .filter(|value| **value != 0.0)
                .for_each(|value| *value = value.abs().powf(power as f32).copysign(*value)),
        }
        if self.scope == Scope::Atom {
            vector.chunks_mut(atom_length.max(1)).for_each(|atom| self.norm.apply(atom));
        }
        match self.scope {
            Scope::Vector => self.norm.apply(vector),
            Scope::Cell | Scope::Atom => vector.chunks_mut(atoms).for_each(|cell| self.norm.apply(cell)),
            Scope::Level => {}
        }
        for (index, range) in self.level_ranges(atoms).into_iter().enumerate() {
            let Some(level) = vector.get_mut(range) else { break };
            if self.scope == Scope::Level {
                self.norm.apply(level);
            }
            if let Some(&weight) = self.weights.get(index) {
                level.iter_mut().for_each(|value| *value *= weight as f32);
            }
        }
    }
}

impl Combine {
    fn merge(self, totals: &mut [f32], values: &[f32]) {
        let pairs = totals.iter_mut().zip(values);
        match self {
            Self::Max => pairs.for_each(|(total, &value)| *total = if value > *total { value } else { *total }),
            Self::Sum => pairs.for_each(|(total, value)| *total += value),
        }
    }
}

impl Norm {
    fn apply(self, values: &mut [f32]) {
        match self {
            Self::L1 => {
                let total = values.iter().map(|value| value.abs()).sum::<f32>().max(f32::MIN_POSITIVE);
                values.iter_mut().for_each(|value| *value /= total);
            }
            Self::L2 => drop(sparsight_math::vector::normalize(values)),
        }
    }
}
