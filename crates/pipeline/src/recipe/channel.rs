//! The channels of a recipe.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sparsight_dataset::ImageSize;
use sparsight_descriptors::Descriptor;
use sparsight_kernels::Comparison;
use sparsight_math::{Result, require};
use sparsight_pooling::Pooling;
use toml::Table;

use super::Encoder;

/// The most entries in an image's vector: 16 MiB.
const LONGEST_VECTOR: usize = 1 << 22;
/// The most values in the descriptors of one image: 1 GiB.
const DESCRIPTOR_VALUES: usize = 1 << 28;

/// One way of comparing images.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Table", into = "Table")]
pub enum Channel {
    /// Through a vector made from each image.
    Image(Box<ImageChannel>),
    /// Through distances that a file supplies.
    File(DistanceFile),
}

/// A kernel between vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kernel {
    /// The inner product.
    #[default]
    Linear,
    /// Histogram intersection.
    Intersection,
    /// `exp(−χ²/μ)`
    Chi2,
    /// `exp(−d/μ)` for the matching distance between sets of descriptors.
    Matching,
}

/// A channel that starts from pixels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageChannel {
    /// The kernel.
    #[serde(default)]
    pub kernel: Kernel,
    /// Make one kernel for each pyramid level.
    #[serde(default)]
    pub per_level: bool,
    /// The local descriptor.
    pub descriptor: Descriptor,
    /// The encoder.
    pub encoder: Encoder,
    /// The pooling, which a set has none of.
    #[serde(default)]
    pub pooling: Pooling,
}

/// A square matrix of distances, whose kernel is `exp(−d/μ)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DistanceFile {
    /// A `.npy` or `.mat` file; a relative path starts from the data folder.
    pub distances: PathBuf,
    /// The variable in a `.mat` file that holds several.
    #[serde(default)]
    pub variable: String,
}

impl TryFrom<Table> for Channel {
    type Error = String;

    fn try_from(table: Table) -> std::result::Result<Self, String> {
        let channel = if table.contains_key("distances") {
            table.try_into().map(Self::File)
        } else {
            table.try_into().map(Self::Image)
        };
        channel.map_err(|error| error.to_string())
    }
}

impl From<Channel> for Table {
    fn from(channel: Channel) -> Self {
        match channel {
            Channel::File(file) => Self::try_from(file).unwrap_or_default(),
            Channel::Image(channel) => {
                let mut table = Self::try_from(&channel).unwrap_or_default();
                if matches!(channel.encoder, Encoder::Set(_)) {
                    table.retain(|key, _| key != "pooling" && key != "per_level");
                }
                table
            }
        }
    }
}

impl Channel {
    pub(super) fn check(&self, size: &ImageSize) -> Result<()> {
        let Self::Image(channel) = self else { return Ok(()) };
        let ImageChannel { descriptor, encoder, pooling, kernel, .. } = channel.as_ref();
        descriptor.check().map_err(|error| error.within("descriptor"))?;
        let values = descriptor.most_per_image(size.max_side) * descriptor.dimension();
        let allowed = "large enough that an image's descriptors fit in 1 GiB at this image.max_side";
        require(values <= DESCRIPTOR_VALUES, "descriptor.step", allowed, format_args!("{} MiB", values >> 18))?;
        encoder.check(descriptor.dimension()).map_err(|error| error.within("encoder"))?;
        pooling.check().map_err(|error| error.within("pooling"))?;
        let levels = format!("{:?}", pooling.levels);
        require(
            pooling.fits(channel.grid()),
            "pooling.levels",
            format_args!("divisors of encoder.cells, {}", channel.grid()),
            &levels,
        )?;
        let allowed = format_args!("few enough for a vector of at most {LONGEST_VECTOR} entries");
        require(channel.dimension() <= LONGEST_VECTOR, "pooling.levels", allowed, &levels)?;
        let paired = matches!(encoder, Encoder::Set(_)) == (*kernel == Kernel::Matching);
        require(
            paired,
            "kernel",
            "\"matching\" if and only if the encoder is a set",
            format!("{kernel:?}").to_lowercase(),
        )
    }

    pub(crate) fn kernel_names(&self, name: &str) -> Vec<String> {
        match self {
            Self::Image(channel) if channel.per_level => {
                channel.pooling.levels.iter().map(|level| format!("{name}:{level}x{level}")).collect()
            }
            _ => vec![name.to_owned()],
        }
    }
}

impl ImageChannel {
    /// The cells along a side that descriptors are coded by.
    pub(crate) fn grid(&self) -> usize {
        if let Encoder::Joint { cells, .. } = self.encoder { cells } else { self.pooling.grid() }
    }

    /// The length of an image's vector.
    pub fn dimension(&self) -> usize {
        match &self.encoder {
            Encoder::Set(set) => set.size * set.dimensions,
            encoder => self.pooling.dimension(encoder.size().0),
        }
    }

    /// The part of the vector that each kernel compares.
    pub(crate) fn parts(&self) -> Vec<Range<usize>> {
        if self.per_level {
            self.pooling.level_ranges(self.encoder.size().0)
        } else {
            std::iter::once(0..self.dimension()).collect()
        }
    }

    pub(crate) fn comparison(&self) -> Comparison {
        match (&self.encoder, self.kernel) {
            (Encoder::Set(set), _) => Comparison::Matching(set.dimensions),
            (_, Kernel::Chi2) => Comparison::Chi2,
            (_, Kernel::Intersection) => Comparison::Intersection,
            _ => Comparison::Linear,
        }
    }
}
