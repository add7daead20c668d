//! DINOv2 (Oquab and others, 2023), a pretrained vision transformer, as the `transformers` library defines it.
//!
//! An image is cut into patches of 14 pixels, after losing up to 13 pixels along each axis, evenly from both ends. It
//! is not resized here. The embedding is the class token after the last normalisation. Linear layers run in 16-bit
//! arithmetic, and the last block computes the class token alone.
//!
//! ```
//! use sparsight_network::{Dinov2, read_checkpoint};
//!
//! // A tiny network with random weights, in the form of a real checkpoint.
//! let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/tiny");
//! let [config, weights] = ["config.json", "model.safetensors"].map(|name| std::fs::read(format!("{folder}/{name}")));
//! let network = Dinov2::new(&read_checkpoint(&config?, &weights?)?)?;
//! assert_eq!(network.embed(ndarray::Array3::zeros((3, 28, 42)).view())?.len(), network.dimension());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod block;
mod checkpoint;
mod layers;
mod positions;

use ndarray::{Array1, Array2, ArrayView3, s};
use rayon::prelude::*;
use sparsight_math::{Result, require};

use crate::block::Block;
pub use crate::checkpoint::read_checkpoint;
use crate::checkpoint::{BLOCK_PARTS, STEM_PARTS};
use crate::layers::{Linear, Norm};

/// The side of a patch in pixels.
const PATCH: usize = 14;
/// The width of an attention head.
const HEAD: usize = 64;
/// ImageNet's mean and deviation of red, green and blue, which the network was trained under.
const COLOURS: [(f32, f32); 3] = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)];

/// A network, ready to run.
#[derive(Debug)]
pub struct Dinov2 {
    patches: Linear,
    /// The class token with its position.
    class: Array1<f32>,
    /// A row for each patch of the square grid that the network was trained on.
    positions: Array2<f32>,
    blocks: Vec<Block>,
    norm: Norm,
}

impl Dinov2 {
    /// Prepares the matrices that [`read_checkpoint`] gave.
    pub fn new(matrices: &[Array2<f32>]) -> Result<Self> {
        checkpoint::check(matrices)?;
        let (stem, blocks) = matrices.split_at(STEM_PARTS.len());
        Ok(Self {
            class: &stem[0].row(0) + &stem[1].row(0),
            positions: stem[1].slice(s![1.., ..]).to_owned(),
            patches: Linear::new(&stem[2..], None),
            norm: Norm::new(&stem[4..]),
            blocks: blocks.par_chunks(BLOCK_PARTS.len()).map(Block::new).collect(),
        })
    }

    /// The length of an embedding.
    pub fn dimension(&self) -> usize {
        self.class.len()
    }

    /// The embedding of `[plane, y, x]` red, green and blue from 0 to 1.
    pub fn embed(&self, image: ArrayView3<f32>) -> Result<Vec<f32>> {
        let shape @ (planes, height, width) = image.dim();
        require(planes == 3 && !image.is_empty(), "the image", "three planes of pixels", format_args!("{shape:?}"))?;
        let [down, across] = [height, width].map(|side| (side / PATCH).max(1));
        let source =
            |side: usize, count: usize, index: usize| (side.saturating_sub(count * PATCH) / 2 + index).min(side - 1);
        let pixels = Array2::from_shape_fn((down * across, 3 * PATCH * PATCH), |(patch, entry)| {
            let y = source(height, down, patch / across * PATCH + entry / PATCH % PATCH);
            let x = source(width, across, patch % across * PATCH + entry % PATCH);
            let plane = entry / (PATCH * PATCH);
            (image[[plane, y, x]] - COLOURS[plane].0) / COLOURS[plane].1
        });
        let mut tokens = Array2::zeros((1 + down * across, self.dimension()));
        tokens.row_mut(0).assign(&self.class);
        positions::resample(&self.positions, [down, across], tokens.slice_mut(s![1.., ..]));
        self.patches.add_to(tokens.slice_mut(s![1.., ..]), pixels.view());
        for (index, block) in self.blocks.iter().enumerate() {
            let wanted = if index + 1 == self.blocks.len() { 1 } else { tokens.nrows() };
            block.apply(&mut tokens, wanted);
        }
        Ok(self.norm.apply(tokens.slice(s![..1, ..])).into_iter().collect())
    }
}
