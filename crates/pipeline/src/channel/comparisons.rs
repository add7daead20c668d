//! Every image of a group against every one that it trains on, computed and cached in blocks of rows.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, CowArray, s};
use sparsight_cache::Key;
use sparsight_kernels::Comparison;
use sparsight_math::mirror_lower;

use super::{ImageStages, Store};
use crate::groups::Group;
use crate::recipe::ImageChannel;
use crate::{Result, Session, Step};

/// Rows in a block: seconds of work, so an interrupted run loses little.
const BLOCK: usize = 768;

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

pub struct Block {
    pub key: Key,
    rows: Range<usize>,
    /// Among the references only the lower triangle is computed.
    columns: usize,
}

impl Block {
    pub fn pairs(&self) -> usize {
        self.rows.len() * self.columns
    }
}

pub fn blocks(stages: &ImageStages, group: &Group) -> Vec<Block> {
    let (base, count) = (stages.comparison_key(&group.pool), group.images.len());
    let block = |first: usize| {
        let rows = first..count.min(first + BLOCK);
        let columns = rows.end.min(group.references);
        let key = stages.with_images(stages.with_images(base, &group.images[rows.clone()]), &group.images[..columns]);
        Block { key, rows, columns }
    };
    (0..count).step_by(BLOCK).map(block).collect()
}

pub fn assemble(stages: &ImageStages, group: &Group, session: &Session) -> Result<Comparisons> {
    let (stage, kernels) = (stages.stage(Step::Kernel), stages.channel.kernel_names("").len());
    let shape = (group.images.len(), group.references);
    let matrices = (0..kernels).map(|_| Array2::zeros(shape)).collect();
    let mut whole = Comparisons::new(stages.channel, matrices, vec![Array1::zeros(shape.0); kernels]);
    // An entry holds the block of each kernel, and then each kernel's own values as a row.
    let mut place = |block: &Block, entry: &[Array2<f32>]| {
        for (kernel, (matrix, own)) in whole.matrices.iter_mut().zip(&mut whole.own).enumerate() {
            matrix.slice_mut(s![block.rows.clone(), ..block.columns]).assign(&entry[kernel]);
            own.slice_mut(s![block.rows.clone()]).assign(&entry[kernels + kernel].row(0));
        }
    };
    let mut missing = blocks(stages, group);
    missing.retain(|block| session.load::<()>(&stage, block.key).map(|(_, entry)| place(block, &entry)).is_none());

    session.timed(&stage, missing.iter().map(Block::pairs).sum(), || {
        let store = Store::new(stages, &group.pool, session);
        let references = store.vectors(&group.images[..missing.last().map_or(0, |block| block.columns)])?;
        for block in &missing {
            let rows = match block.rows.end <= references.nrows() {
                true => CowArray::from(references.slice(s![block.rows.clone(), ..])),
                false => store.vectors(&group.images[block.rows.clone()])?.into(),
            };
            let part = compare(stages.channel, rows.view(), references.slice(s![..block.columns, ..]))?;
            let entry: Vec<_> =
                part.matrices.into_iter().chain(part.own.into_iter().map(|own| own.insert_axis(Axis(0)))).collect();
            session.store(&stage, block.key, &(), &entry)?;
            place(block, &entry);
            session.advance(block.pairs())?;
        }
        Ok(())
    })?;
    for (matrix, own) in whole.matrices.iter_mut().zip(&whole.own) {
        mirror_lower(matrix.slice_mut(s![..group.references, ..]));
        matrix.diag_mut().assign(&own.slice(s![..group.references]));
    }
    Ok(whole)
}
