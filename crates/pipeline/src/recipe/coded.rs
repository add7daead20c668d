//! Vectors from local descriptors: encoded and pooled, once or in two layers.

use serde::{Deserialize, Serialize};
use sparsight_dataset::ImageSize;
use sparsight_descriptors::Descriptor;
use sparsight_math::{Result, require, require_range};
use sparsight_pooling::{Combine, Pooling};

use super::Encoder;

/// The most entries in an image's vector: 16 MiB.
const LONGEST_VECTOR: usize = 1 << 22;
/// The most values in the descriptors of one image: 1 GiB.
const DESCRIPTOR_VALUES: usize = 1 << 28;

/// The chain from pixels to a pooled vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coded {
    /// The local descriptor.
    pub descriptor: Descriptor,
    /// A first round of coding and local pooling, whose result takes the descriptor's place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub layer: Option<Layer>,
    /// The encoder.
    pub encoder: Encoder,
    /// The pooling, which a set has none of.
    #[serde(default)]
    pub pooling: Pooling,
}

/// Codes pooled by their maximum in small cells, and joined over windows of cells (Bo, Ren and Fox, 2011).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// The side of a cell in pixels.
    #[serde(default = "Layer::default_cell")]
    pub cell: usize,
    /// Cells along a side of a window.
    #[serde(default = "Layer::default_bins")]
    pub bins: usize,
    /// The coder of each descriptor.
    pub encoder: Encoder,
}

impl Layer {
    fn default_cell() -> usize {
        8
    }

    fn default_bins() -> usize {
        2
    }

    fn check(&self, dimension: usize) -> Result<()> {
        require_range("cell", self.cell, 2..=256)?;
        require_range("bins", self.bins, 1..=8)?;
        let codes_each = matches!(self.encoder, Encoder::Lasso { .. } | Encoder::Llc { .. } | Encoder::Hard(_));
        require(codes_each, "encoder.kind", "lasso, llc or hard", "another")?;
        self.encoder.check(dimension).map_err(|error| error.within("encoder"))?;
        require_range("encoder.atoms", self.encoder.atoms(), 1..=4096 / self.bins.pow(2))
    }
}

impl Coded {
    pub(super) fn check(&self, size: &ImageSize) -> Result<()> {
        let Self { descriptor, layer, encoder, pooling } = self;
        descriptor.check().map_err(|error| error.within("descriptor"))?;
        layer.iter().try_for_each(|layer| layer.check(descriptor.dimension())).map_err(|error| error.within("layer"))?;
        let values = self.descriptor_values(size);
        let allowed = "large enough that an image's descriptors fit in 1 GiB at this image.max_side";
        require(values <= DESCRIPTOR_VALUES, "descriptor.step", allowed, format_args!("{} MiB", values >> 18))?;
        encoder.check(self.input_length()).map_err(|error| error.within("encoder"))?;
        pooling.check().map_err(|error| error.within("pooling"))?;
        let is_summed = pooling.kind == Combine::Sum || !matches!(encoder, Encoder::Fisher(_));
        require(is_summed, "pooling.kind", "\"sum\" for Fisher vectors", "\"max\"")?;
        let levels = format!("{:?}", pooling.levels);
        require(pooling.fits(self.grid()), "pooling.levels", format_args!("divisors of encoder.cells, {}", self.grid()), &levels)?;
        let allowed = format_args!("few enough for a vector of at most {LONGEST_VECTOR} entries");
        require(self.dimension().max(self.grid().pow(2) * encoder.code_length() / 16) <= LONGEST_VECTOR, "pooling.levels", allowed, &levels)
    }

    /// A bound on the values in one image's descriptors.
    pub(crate) fn descriptor_values(&self, size: &ImageSize) -> usize {
        let windows = self.layer.as_ref().map_or(0, |layer| size.max_side.div_ceil(layer.cell).pow(2) * self.input_length());
        self.descriptor.most_per_image(size.max_side) * self.descriptor.dimension() + windows
    }

    /// The length of what the encoder codes.
    pub(crate) fn input_length(&self) -> usize {
        self.layer.as_ref().map_or(self.descriptor.dimension(), |layer| layer.bins.pow(2) * layer.encoder.atoms())
    }

    /// The cells along a side that descriptors are coded by.
    pub(crate) fn grid(&self) -> usize {
        if let Encoder::Joint { cells, .. } = self.encoder { cells } else { self.pooling.grid() }
    }

    /// The length of an image's vector.
    pub(crate) fn dimension(&self) -> usize {
        match &self.encoder {
            Encoder::Set(_) => self.encoder.code_length(),
            encoder => self.pooling.dimension(encoder.code_length()),
        }
    }
}
