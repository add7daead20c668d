//! What a job will take of memory, worked out before it starts.

use sparsight_dataset::fits_in_memory;

use crate::channel::{ImageStages, Source};
use crate::recipe::Encoder;
use crate::{Error, Result};

const VALUE: usize = size_of::<f32>();

/// The sizes that a job's memory follows.
pub struct Costs {
    kernels: usize,
    /// The entries of the longest vector, and of all channels' together.
    longest: usize,
    joined: usize,
    classes: usize,
}

impl Costs {
    pub fn new(sources: &[Source], classes: usize) -> Self {
        let lengths = || sources.iter().filter_map(Source::stages).map(ImageStages::dimension);
        let kernels = sources.iter().map(|source| source.kernel_names().len()).sum();
        Self { kernels, longest: lengths().max().unwrap_or(0), joined: lengths().sum(), classes }
    }

    /// One fit's two copies of each training kernel, and its factorisation in double precision.
    pub fn fit_bytes(&self, train: usize) -> usize {
        VALUE * train * train * (2 * self.kernels + 4)
    }

    /// The matrices of `images` against `references`, and beside them either a channel's vectors or a fit.
    pub fn kernel_bytes(&self, train: usize, references: usize, images: usize) -> usize {
        VALUE * self.kernels * references * images + self.fit_bytes(train).max(VALUE * self.longest * references)
    }

    /// The weights, a block of vectors, and the dual variables.
    pub fn stream_bytes(&self, train: usize) -> usize {
        VALUE * (self.joined * (3 * self.classes + 200) + 4 * train * self.classes)
    }
}

/// The memory for learning a channel's codebook from `pool` images, or else for encoding on every thread.
pub fn channel_bytes(stages: &ImageStages, pool: usize) -> usize {
    let Some(coded) = stages.channel.coded() else { return 0 };
    let (atoms, samples) = coded.encoder.size();
    let image = coded.descriptor_values(&stages.size);
    let squares = match coded.encoder {
        Encoder::Joint { .. } | Encoder::Lasso { .. } => 2 * atoms * atoms,
        Encoder::Llc { .. } => atoms * atoms,
        _ => 0,
    };
    let codes = match coded.encoder {
        Encoder::Joint { cells, .. } => 3 * atoms * image / coded.descriptor.dimension() / (cells * cells),
        _ => 0,
    };
    let encoding =
        rayon::current_num_threads() * (2 * image + codes + coded.grid().pow(2) * coded.encoder.code_length());
    VALUE * (squares + encoding + 2 * (samples * coded.descriptor.dimension()).min(pool * image))
}

/// Fails unless the system would grant `bytes` for `purpose`.
pub fn require_memory(bytes: usize, purpose: &str, remedy: &str) -> Result<()> {
    if fits_in_memory(bytes) {
        return Ok(());
    }
    Err(Error::Job(format!(
        "{purpose} needs about {} of memory, which the system does not grant; {remedy}",
        in_units(bytes as u64)
    )))
}

/// A number of bytes for people to read.
pub fn in_units(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}
