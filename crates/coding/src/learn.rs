//! Online dictionary learning: Algorithm 1 of Wang, Yuan, Chen and Wu, after Mairal, Bach, Ponce and Sapiro (2010).
//!
//! The learner keeps `C = Σ ZZᵀ/N` and `D = Σ ZX/N` over the cells it has seen, so its memory does not grow with the
//! data. After each batch of cells, one sweep of block coordinate descent lowers `tr(BᵀCB) − 2 tr(BᵀD)` over atoms of
//! length at most 1. The coder is the caller's choice, so one learner serves the lasso and the joint coder.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;
use sparsight_math::matrix::{normalize_rows, row, row_mut, rows};
use sparsight_math::random::{Generator, Rng, SliceRandom};
use sparsight_math::vector::{add_scaled, dispatch, dot};
use sparsight_math::{Result, add_product, product, require, spread_seeds};

use crate::codes::{Entry, Values};
use crate::{Coder, check_dictionary};

/// Step `t` weighs as `t` to this power, since early codes came from a poor dictionary.
const FORGETTING: i32 = 4;
/// An atom is unused if its codes hold less than this share of the mean atom's energy.
const UNUSED: f32 = 0.01;
/// The steps that an atom is given to find use.
const GRACE: usize = 4;
/// Samples tried for each replacement; the one farthest from the dictionary wins.
const CANDIDATES: usize = 4;
/// Atoms whose statistics one thread adds up.
const SHARD: usize = 256;
/// Atoms whose update shares one matrix product.
const SWEEP_BLOCK: usize = 32;

/// Descriptors in each step, for each atom.
const BATCH_PER_ATOM: usize = 2;

/// Learns `atoms` atoms in `epochs` passes over `samples`, whose rows are cut into cells of `cell_sizes`. Each step
/// passes its objective and the number of steps in all to `on_step`, which may end the learning by returning false.
pub fn learn_dictionary(
    samples: ArrayView2<f32>,
    cell_sizes: &[usize],
    [atoms, epochs]: [usize; 2],
    mut generator: Generator,
    prepare: impl Fn(ArrayView2<f32>) -> Result<Box<dyn Coder>>,
    mut on_step: impl FnMut(f32, usize) -> bool,
) -> Result<Array2<f32>> {
    let total: usize = cell_sizes.iter().sum();
    require(total == samples.nrows(), "the cells", format_args!("{} samples in all", samples.nrows()), total)?;
    let (mut rest, mut cells) = (samples, Vec::new());
    for &size in cell_sizes {
        let cell;
        (cell, rest) = rest.split_at(Axis(0), size);
        cells.push(cell);
    }
    let seeds = spread_seeds(samples, atoms, &mut generator)?;
    let mut learner = OnlineLearner::new(seeds.view(), generator.clone())?;
    // An even number of cells keeps two threads busy.
    let batch = (BATCH_PER_ATOM * atoms * cells.len()).div_ceil(total).next_multiple_of(2);
    for _ in 0..epochs {
        cells.shuffle(&mut generator);
        for step in cells.chunks(batch) {
            if !on_step(learner.step(step, &prepare)?, epochs * cells.len().div_ceil(batch)) {
                return Ok(learner.dictionary);
            }
        }
    }
    Ok(learner.dictionary)
}

/// A dictionary being learned.
#[derive(Debug)]
pub struct OnlineLearner {
    dictionary: Array2<f32>,
    code_products: Array2<f32>,
    data_products: Array2<f32>,
    /// The step at which each atom was put in.
    births: Vec<usize>,
    steps: usize,
    generator: Generator,
}

impl OnlineLearner {
    /// Starts from the directions of the rows of `initial`.
    pub fn new(initial: ArrayView2<f32>, generator: Generator) -> Result<Self> {
        check_dictionary(initial)?;
        let mut dictionary = initial.as_standard_layout().into_owned();
        normalize_rows(dictionary.view_mut());
        let atoms = dictionary.nrows();
        let (code_products, data_products) = (Array2::zeros((atoms, atoms)), Array2::zeros(dictionary.dim()));
        Ok(Self { dictionary, code_products, data_products, births: vec![0; atoms], steps: 0, generator })
    }

    /// The dictionary so far.
    pub fn dictionary(&self) -> ArrayView2<'_, f32> {
        self.dictionary.view()
    }

    /// Learns from a batch of cells, with the coder that `prepare` makes from the present dictionary. Returns the
    /// batch's objective for each descriptor, before the dictionary has seen it.
    pub fn step(
        &mut self,
        cells: &[ArrayView2<f32>],
        prepare: impl FnOnce(ArrayView2<f32>) -> Result<Box<dyn Coder>>,
    ) -> Result<f32> {
        let cells: Vec<_> = cells.iter().filter(|cell| cell.nrows() > 0).collect();
        if cells.is_empty() {
            return Ok(0.0);
        }
        let coder = prepare(self.dictionary.view())?;
        let coded = cells.par_iter().with_max_len(1).map(|cell| {
            let codes = coder.encode(cell.view())?;
            Ok((codes.objective(self.dictionary.view(), cell.view())?, Statistics::new(codes.values, cell.view())))
        });
        let (objectives, statistics): (Vec<f32>, Vec<_>) = coded.collect::<Result<Vec<_>>>()?.into_iter().unzip();
        self.steps += 1;
        // The past fades by the present counting for more, which spares a pass over both matrices.
        let emphasis = (self.steps as f32 / 1e3).powi(FORGETTING);
        let shards = self.code_products.axis_chunks_iter_mut(Axis(0), SHARD).into_par_iter();
        shards.zip(self.data_products.axis_chunks_iter_mut(Axis(0), SHARD)).enumerate().for_each(
            |(shard, (mut codes, mut data))| {
                for (cell, statistics) in cells.iter().zip(&statistics) {
                    statistics.add_to(
                        &mut codes,
                        &mut data,
                        shard * SHARD,
                        cell.view(),
                        emphasis / cell.nrows() as f32,
                    );
                }
            },
        );
        self.sweep();
        self.replace_unused(&cells);
        Ok(objectives.iter().sum::<f32>() / cells.iter().map(|cell| cell.nrows()).sum::<usize>() as f32)
    }

    /// Eq. 17 of the paper for each atom in turn.
    fn sweep(&mut self) {
        let atoms = self.dictionary.nrows();
        for first in (0..atoms).step_by(SWEEP_BLOCK) {
            let block = first..atoms.min(first + SWEEP_BLOCK);
            let mut slopes = self.data_products.slice(s![block.clone(), ..]).to_owned();
            add_product(
                slopes.view_mut(),
                -1.0,
                self.code_products.slice(s![block.clone(), ..]),
                self.dictionary.view(),
            );
            for atom in block.clone() {
                let energy = self.code_products[[atom, atom]];
                if energy < 1e-30 {
                    continue;
                }
                let mut change = row(&self.dictionary, atom).to_vec();
                let values = row_mut(&mut self.dictionary, atom);
                add_scaled(values, energy.recip(), row(&slopes, atom - first));
                let length = dot(values, values).sqrt().max(1.0);
                values.iter_mut().for_each(|value| *value /= length);
                add_scaled(&mut change, -1.0, values);
                dispatch(
                    #[inline(always)]
                    || {
                        for later in atom + 1..block.end {
                            add_scaled(row_mut(&mut slopes, later - first), self.code_products[[atom, later]], &change);
                        }
                    },
                );
            }
        }
    }

    fn replace_unused(&mut self, cells: &[&ArrayView2<f32>]) {
        let floor = UNUSED * self.code_products.diag().mean().unwrap_or(0.0);
        let is_unused =
            |&atom: &usize| self.steps - self.births[atom] >= GRACE && self.code_products[[atom, atom]] <= floor;
        let unused: Vec<usize> = (0..self.births.len()).filter(is_unused).collect();
        let mut candidates = Array2::zeros((unused.len() * CANDIDATES, self.dictionary.ncols()));
        for mut candidate in candidates.outer_iter_mut() {
            let cell = cells[self.generator.random_range(0..cells.len())];
            candidate.assign(&cell.row(self.generator.random_range(0..cell.nrows())));
        }
        let correlations = product(candidates.view(), self.dictionary.t());
        let unexplained = |index: usize| {
            let best = row(&correlations, index).iter().fold(0.0f32, |best, value| best.max(value * value));
            dot(row(&candidates, index), row(&candidates, index)) - best
        };
        for (rank, &atom) in unused.iter().enumerate() {
            let tried = rank * CANDIDATES..(rank + 1) * CANDIDATES;
            let Some(farthest) = tried.max_by(|&a, &b| unexplained(a).total_cmp(&unexplained(b))) else { continue };
            self.dictionary.row_mut(atom).assign(&candidates.row(farthest));
            sparsight_math::vector::normalize(row_mut(&mut self.dictionary, atom));
            self.code_products.row_mut(atom).fill(0.0);
            self.code_products.column_mut(atom).fill(0.0);
            self.data_products.row_mut(atom).fill(0.0);
            self.births[atom] = self.steps;
        }
    }
}

/// One cell's `ZZᵀ` and `ZX`, or the sparse codes that give them cheaply.
enum Statistics {
    Entries(Vec<Entry>),
    Products { atoms: Vec<usize>, codes: Array2<f32>, data: Array2<f32> },
}

impl Statistics {
    fn new(values: Values, cell: ArrayView2<f32>) -> Self {
        match values {
            Values::Entries(entries) => Self::Entries(entries),
            Values::Block { atoms, values } => {
                Self::Products { atoms, codes: product(values.view(), values.t()), data: product(values.view(), cell) }
            }
        }
    }

    /// Adds to the rows of `C` and `D` that begin at the atom `first`.
    fn add_to(
        &self,
        codes: &mut ArrayViewMut2<f32>,
        data: &mut ArrayViewMut2<f32>,
        first: usize,
        cell: ArrayView2<f32>,
        weight: f32,
    ) {
        let (own, cell) = (first..first + codes.nrows(), cell.as_standard_layout());
        match self {
            Self::Entries(entries) => {
                for code in entries.chunk_by(|a, b| a.0 == b.0) {
                    for &(descriptor, atom, value) in code.iter().filter(|entry| own.contains(&entry.1)) {
                        let totals = row_mut(codes, atom - first);
                        code.iter().for_each(|&(_, other, partner)| totals[other] += weight * value * partner);
                        add_scaled(row_mut(data, atom - first), weight * value, row(&cell, descriptor));
                    }
                }
            }
            Self::Products { atoms, codes: code_products, data: data_products } => {
                let parts = atoms.iter().zip(rows(code_products)).zip(rows(data_products));
                for ((atom, code_products), data_products) in parts.filter(|((atom, _), _)| own.contains(atom)) {
                    let totals = row_mut(codes, atom - first);
                    atoms.iter().zip(code_products).for_each(|(&other, value)| totals[other] += weight * value);
                    add_scaled(row_mut(data, atom - first), weight, data_products);
                }
            }
        }
    }
}
