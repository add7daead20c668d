//! Vectors from local descriptors: encoded and pooled.

use serde::{Deserialize, Serialize};
use sparsight_dataset::ImageSize;
use sparsight_descriptors::Descriptor;
use sparsight_math::{Result, require};
use sparsight_pooling::{Combine, Pooling, Scope};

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
    /// The encoder.
    pub encoder: Encoder,
    /// The pooling, which a set has none of.
    #[serde(default)]
    pub pooling: Pooling,
}

impl Coded {
    pub(super) fn check(&self, size: &ImageSize) -> Result<()> {
        let Self { descriptor, encoder, pooling } = self;
        descriptor.check().map_err(|error| error.within("descriptor"))?;
        let values = self.descriptor_values(size);
        let allowed = "large enough that an image's descriptors fit in 1 GiB at this image.max_side";
        require(values <= DESCRIPTOR_VALUES, "descriptor.step", allowed, format_args!("{} MiB", values >> 18))?;
        encoder.check(descriptor.dimension()).map_err(|error| error.within("encoder"))?;
        pooling.check().map_err(|error| error.within("pooling"))?;
        let is_summed = pooling.kind == Combine::Sum || !matches!(encoder, Encoder::Fisher(_));
        require(is_summed, "pooling.kind", "\"sum\" for Fisher vectors", "\"max\"")?;
        let has_runs = pooling.scope != Scope::Atom || matches!(encoder, Encoder::Fisher(_));
        require(has_runs, "pooling.scope", "\"atom\" only for Fisher vectors", "it for another encoder")?;
        let levels = format!("{:?}", pooling.levels);
        require(
            pooling.fits(self.grid()),
            "pooling.levels",
            format_args!("divisors of encoder.cells, {}", self.grid()),
            &levels,
        )?;
        let allowed = format_args!("few enough for a vector of at most {LONGEST_VECTOR} entries");
        require(
            self.dimension().max(self.grid().pow(2) * encoder.code_length() / 16) <= LONGEST_VECTOR,
            "pooling.levels",
            allowed,
            &levels,
        )
    }

    /// A bound on the values in one image's descriptors.
    pub(crate) fn descriptor_values(&self, size: &ImageSize) -> usize {
        self.descriptor.most_per_image(size.max_side) * self.descriptor.dimension()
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
