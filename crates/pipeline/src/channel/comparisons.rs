//! Every image of a group against every one that it trains on, computed and cached in blocks of rows.

use ndarray::{Array1, Array2, ArrayView2, Axis, CowArray, Ix2, s};
use sparsight_kernels::Comparison;
use sparsight_math::matrix::{gather_rows, row, row_mut};
use sparsight_math::mirror_lower;

use super::blocks::{Block, Roster};
use super::{ImageStages, Store};
use crate::groups::Group;
use crate::recipe::ImageChannel;
use crate::{Result, Session, Step};

/// References compared at once, which bounds the copy that a scattered choice of them needs.
const COLUMNS: usize = 2048;

/// One channel's distances or similarities, for each of its kernels.
pub struct Comparisons {
    /// A row for each image and a column for each reference.
    pub matrices: Vec<Array2<f32>>,
    /// Each image against itself.
    pub own: Vec<Array1<f32>>,
    pub is_distance: bool,
    pub definite: Definite,
}

/// Whether a kernel is positive semidefinite.
#[derive(Clone, Copy, PartialEq)]
pub enum Definite {
    Always,
    /// Distances from a file.
    Unknown,
    /// The matching distance, which is no metric.
    Never,
}

impl Comparisons {
    fn new(channel: &ImageChannel, matrices: Vec<Array2<f32>>, own: Vec<Array1<f32>>) -> Self {
        let comparison = channel.comparison();
        let definite = if matches!(comparison, Comparison::Matching(_)) { Definite::Never } else { Definite::Always };
        Self { matrices, own, is_distance: comparison.is_distance(), definite }
    }

    /// A cache entry holds the block of each kernel, and then each kernel's own values as a row.
    fn entry(&self, block: &Block) -> Vec<Array2<f32>> {
        let matrices = self.matrices.iter().map(|matrix| matrix.slice(s![block.rows.clone(), ..block.columns]));
        let own = self.own.iter().map(|own| own.slice(s![block.rows.clone()]).insert_axis(Axis(0)));
        matrices.chain(own).map(|part| part.to_owned()).collect()
    }

    fn of_entry(channel: &ImageChannel, mut matrices: Vec<Array2<f32>>) -> Self {
        let own = matrices.split_off(matrices.len() / 2).into_iter().map(Array2::into_flat).collect();
        Self::new(channel, matrices, own)
    }

    /// Copies in `part`, whose rows and columns go to the given places. Those without a place are left out.
    fn place<P: Copy + Into<Option<usize>>>(&mut self, part: &Self, rows: &[P], columns: &[P]) {
        let placed = |places: &[P]| -> Vec<(usize, usize)> {
            places.iter().enumerate().filter_map(|(from, &to)| Some((from, to.into()?))).collect()
        };
        let (rows, columns) = (placed(rows), placed(columns));
        for (kernel, (matrix, own)) in self.matrices.iter_mut().zip(&mut self.own).enumerate() {
            for &(from, to) in &rows {
                let (values, out) = (row(&part.matrices[kernel], from), row_mut(matrix, to));
                columns.iter().for_each(|&(from, to)| out[to] = values[from]);
                own[to] = part.own[kernel][from];
            }
        }
    }
}

/// Compares the vectors `rows` with the vectors `columns`.
pub fn compare(channel: &ImageChannel, rows: ArrayView2<f32>, columns: ArrayView2<f32>) -> Result<Comparisons> {
    let (comparison, mut matrices, mut own) = (channel.comparison(), Vec::new(), Vec::new());
    for part in channel.parts(rows.ncols()) {
        let (rows, columns) = (rows.slice(s![.., part.clone()]), columns.slice(s![.., part]));
        matrices.push(comparison.between(rows, columns)?);
        own.push(comparison.own(rows));
    }
    Ok(Comparisons::new(channel, matrices, own))
}

/// The rows of `vectors` with these rising indices, copied only if they have gaps.
fn select<'a>(vectors: &'a Array2<f32>, indices: &[usize]) -> CowArray<'a, f32, Ix2> {
    match indices {
        [first, .., last] if last - first < indices.len() => vectors.slice(s![*first..=*last, ..]).into(),
        _ => gather_rows(vectors.view(), indices).into(),
    }
}

/// One channel's comparisons for a group, as they are put together.
struct Assembly<'a> {
    stages: &'a ImageStages<'a>,
    session: &'a Session<'a>,
    whole: Comparisons,
    /// The images whose comparisons with one another came from an earlier group.
    is_known: Vec<bool>,
}

impl Assembly<'_> {
    /// Copies in a cached block, given the place of each image of its roster.
    fn load(&mut self, block: &Block, places: &[Option<usize>]) -> Option<()> {
        let ((), entry) = self.session.load(&self.stages.stage(Step::Kernel), block.key)?;
        let part = Comparisons::of_entry(self.stages.channel, entry);
        self.whole.place(&part, &places[block.rows.clone()], &places[..block.columns]);
        Some(())
    }

    /// Takes the pairs that the group shares with an earlier one, if all of that one's blocks are still there.
    fn inherit(&mut self, blocks: &[Block], places: &[Option<usize>]) {
        if blocks.iter().all(|block| self.load(block, places).is_some()) {
            places.iter().flatten().for_each(|&place| self.is_known[place] = true);
        }
    }

    /// What `block` lacks, as rows and columns: new images against every reference, and the others against new ones.
    fn gaps(&self, block: &Block) -> [[Vec<usize>; 2]; 2] {
        let (known, new) = block.rows.clone().partition(|&row| self.is_known[row]);
        let columns = || 0..block.columns;
        [[new, columns().collect()], [known, columns().filter(|&column| !self.is_known[column]).collect()]]
    }

    fn compute(&mut self, missing: &[Block], group: &Group) -> Result<()> {
        let (session, stage) = (self.session, self.stages.stage(Step::Kernel));
        let pairs = missing.iter().flat_map(|block| self.gaps(block)).map(|[rows, columns]| rows.len() * columns.len());
        session.timed(&stage, pairs.sum(), || {
            let store = Store::new(self.stages, &group.pool, session);
            let references = store.vectors(&group.images[..missing.last().map_or(0, |block| block.columns)])?;
            for block in missing {
                for [rows, columns] in self.gaps(block).iter().filter(|gap| !gap.iter().any(Vec::is_empty)) {
                    let vectors = match block.rows.end <= references.nrows() {
                        true => select(&references, rows),
                        false => store.vectors(&Vec::from_iter(rows.iter().map(|&row| group.images[row])))?.into(),
                    };
                    for columns in columns.chunks(COLUMNS) {
                        let part = compare(self.stages.channel, vectors.view(), select(&references, columns).view())?;
                        self.whole.place(&part, rows, columns);
                        session.advance(rows.len() * columns.len())?;
                    }
                }
                session.store(&stage, block.key, &(), &self.whole.entry(block))?;
            }
            Ok(())
        })
    }
}

pub fn assemble(stages: &ImageStages, group: &Group, session: &Session) -> Result<Comparisons> {
    let (channel, count) = (stages.channel, group.images.len());
    let parts = channel.parts(stages.dimension());
    let matrices = parts.iter().map(|_| Array2::zeros((count, group.references))).collect();
    let whole = Comparisons::new(channel, matrices, vec![Array1::zeros(count); parts.len()]);
    let mut assembly = Assembly { stages, session, whole, is_known: vec![false; count] };

    let (roster, base) = (Roster::of(stages, group), stages.comparison_key(&group.pool));
    let (mut missing, places) = (roster.blocks(base), Vec::from_iter((0..count).map(Some)));
    missing.retain(|block| assembly.load(block, &places).is_none());
    let may_inherit = !missing.is_empty() && parts.iter().all(|part| channel.comparison().is_pairwise(part.len()));
    if let Some(earlier) = may_inherit.then(|| Roster::latest(base, group.round, session)).flatten() {
        assembly.inherit(&earlier.blocks(base), &earlier.places_in(&roster));
    }
    assembly.compute(&missing, group)?;
    if may_inherit {
        roster.remember(base, group.round, session)?;
    }

    let mut whole = assembly.whole;
    for (matrix, own) in whole.matrices.iter_mut().zip(&whole.own) {
        mirror_lower(matrix.slice_mut(s![..group.references, ..]));
        matrix.diag_mut().assign(&own.slice(s![..group.references]));
    }
    Ok(whole)
}
