//! Pooling codes into one vector over a spatial pyramid (Lazebnik, Schmid and Ponce, 2006).
//!
//! A level of `n` cuts the image into `n × n` cells. The vector runs over levels, then cells row by row, then atoms.
//! Pooling and normalising are separate steps, so that a stored vector can be normalised anew.

use std::ops::Range;

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use sparsight_math::{Result, require, require_range};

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
}

/// The settings of pyramid pooling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pooling {
    /// How codes are combined.
    pub kind: Combine,
    /// Cells along a side, for each level.
    pub levels: Vec<usize>,
    /// Each entry is raised to this power before normalising.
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
        let allowed = format_args!("1 to 8 numbers that all divide one number up to {FINEST_GRID}");
        let fits = (1..=8).contains(&self.levels.len()) && self.fits(self.grid());
        require(fits, "levels", allowed, format_args!("{:?}", self.levels))?;
        require_range("power", self.power, 0.01..=4.0)?;
        let matches = self.weights.is_empty() || self.weights.len() == self.levels.len();
        require(matches, "weights", "empty, or one for each level", format_args!("{:?}", self.weights))?;
        self.weights.iter().try_for_each(|&weight| require_range("weights", weight, 0.001..=1000.0))
    }

    /// Whether every level's cells are whole cells of a `grid × grid` cut.
    pub fn fits(&self, grid: usize) -> bool {
        self.levels.iter().all(|&level| level > 0 && grid.is_multiple_of(level))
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
        self.levels.iter().map(next).collect()
    }

    /// The length of the vector.
    pub fn dimension(&self, atoms: usize) -> usize {
        self.level_ranges(atoms).last().map_or(0, |range| range.end)
    }

    /// Applies the power, the norm and the weights to a pooled vector. Parts that are zero stay zero.
    pub fn normalize(&self, vector: &mut [f32]) {
        let atoms = (vector.len() / self.dimension(1).max(1)).max(1);
        match self.power {
            1.0 => {}
            0.5 => vector.iter_mut().for_each(|value| *value = value.sqrt()),
            power => {
                vector.iter_mut().filter(|value| **value > 0.0).for_each(|value| *value = value.powf(power as f32))
            }
        }
        match self.scope {
            Scope::Vector => self.norm.apply(vector),
            Scope::Cell => vector.chunks_mut(atoms).for_each(|cell| self.norm.apply(cell)),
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

impl Norm {
    fn apply(self, values: &mut [f32]) {
        match self {
            Self::L1 => {
                let total = values.iter().sum::<f32>().max(f32::MIN_POSITIVE);
                values.iter_mut().for_each(|value| *value /= total);
            }
            Self::L2 => drop(sparsight_math::vector::normalize(values)),
        }
    }
}

/// The indices of the `[x, y]` positions in each cell of a `grid × grid` cut of the unit square, row by row.
pub fn members_by_cell(positions: &[[f32; 2]], grid: usize) -> Vec<Vec<usize>> {
    let grid = grid.max(1);
    let mut cells = vec![Vec::new(); grid * grid];
    for (index, position) in positions.iter().enumerate() {
        let [column, row] = position.map(|fraction| ((fraction * grid as f32) as usize).min(grid - 1));
        cells[row * grid + column].push(index);
    }
    cells
}

/// The pooled vector of one image, while its codes arrive.
#[derive(Debug)]
pub struct Pyramid<'a> {
    pooling: &'a Pooling,
    grid: usize,
    atoms: usize,
    vector: Vec<f32>,
}

impl<'a> Pyramid<'a> {
    /// An empty pyramid for codes over `atoms` atoms that arrive by cells of a `grid × grid` cut.
    pub fn new(pooling: &'a Pooling, grid: usize, atoms: usize) -> Result<Self> {
        pooling.check()?;
        require(
            grid > 0 && pooling.fits(grid),
            "levels",
            format_args!("divisors of {grid}"),
            format_args!("{:?}", pooling.levels),
        )?;
        Ok(Self { pooling, grid, atoms, vector: vec![0.0; pooling.dimension(atoms)] })
    }

    /// Pools codes from one `cell` of the cut. `codes` has a row for each of `atoms` and a column for each descriptor.
    pub fn add(&mut self, cell: usize, atoms: &[usize], codes: ArrayView2<f32>) -> Result<()> {
        require_range("the cell", cell, 0..=self.grid * self.grid - 1)?;
        let known = atoms.len() == codes.nrows() && atoms.iter().all(|&atom| atom < self.atoms);
        require(known, "the atoms", format_args!("below {}, one for each row of codes", self.atoms), "others")?;
        let start_in = |(level, range): (&usize, Range<usize>)| {
            let [row, column] = [cell / self.grid, cell % self.grid].map(|index| index * level / self.grid);
            range.start + (row * level + column) * self.atoms
        };
        let starts: Vec<usize> =
            self.pooling.levels.iter().zip(self.pooling.level_ranges(self.atoms)).map(start_in).collect();
        let codes = codes.as_standard_layout();
        for (&atom, codes) in atoms.iter().zip(sparsight_math::matrix::rows(&codes)) {
            match self.pooling.kind {
                Combine::Max => pool(&mut self.vector[atom..], &starts, codes, |a, b| if a > b { a } else { b }),
                Combine::Sum => pool(&mut self.vector[atom..], &starts, codes, |a, b| a + b),
            }
        }
        Ok(())
    }

    /// The vector, not yet [normalised](Pooling::normalize).
    pub fn into_vector(self) -> Vec<f32> {
        self.vector
    }
}

fn pool(vector: &mut [f32], starts: &[usize], codes: &[f32], combine: impl Fn(f32, f32) -> f32) {
    // Independent lanes let the compiler vectorise the reduction.
    let (runs, rest) = codes.as_chunks::<8>();
    let lanes =
        runs.iter().fold([0.0; 8], |lanes, run| std::array::from_fn(|lane| combine(lanes[lane], run[lane].abs())));
    let pooled = lanes.iter().chain(rest).fold(0.0, |pooled, code| combine(pooled, code.abs()));
    for &start in starts {
        vector[start] = combine(vector[start], pooled);
    }
}
