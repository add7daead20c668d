//! The channels of a recipe.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sparsight_dataset::ImageSize;
use sparsight_kernels::Comparison;
use sparsight_math::{Result, require, require_range};
use toml::Table;

use super::{Coded, Encoder};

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
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ImageChannel {
    /// The kernel.
    pub kernel: Kernel,
    /// Make one kernel for each pyramid level.
    pub per_level: bool,
    /// How an image becomes a vector.
    #[serde(flatten)]
    pub features: Features,
}

/// How an image becomes a vector.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Features {
    /// Through local descriptors.
    Coded(Box<Coded>),
    /// Through a pretrained network.
    Network(Network),
}

/// A pretrained DINOv2 network.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    /// A folder with `config.json` and `model.safetensors`, or else a model's name on Hugging Face.
    pub network: String,
}

/// The settings that every image channel has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Common {
    kernel: Kernel,
    per_level: bool,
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
    type Error = toml::de::Error;

    fn try_from(table: Table) -> std::result::Result<Self, Self::Error> {
        if table.contains_key("distances") {
            return table.try_into().map(Self::File);
        }
        let Common { kernel, per_level } = table.clone().try_into()?;
        let features = if table.contains_key("network") {
            Features::Network(table.try_into()?)
        } else {
            Features::Coded(table.try_into()?)
        };
        Ok(Self::Image(Box::new(ImageChannel { kernel, per_level, features })))
    }
}

impl From<Channel> for Table {
    fn from(channel: Channel) -> Self {
        match channel {
            Channel::File(file) => Self::try_from(file).unwrap_or_default(),
            Channel::Image(channel) => {
                let mut table = Self::try_from(&channel).unwrap_or_default();
                table.retain(|key, _| channel.pooled().is_some() || key != "pooling" && key != "per_level");
                table
            }
        }
    }
}

impl Channel {
    pub(super) fn check(&self, size: &ImageSize) -> Result<()> {
        let Self::Image(channel) = self else { return Ok(()) };
        let (fits, allowed) = match channel.coded().map(|coded| &coded.encoder) {
            Some(Encoder::Set(_)) => (channel.kernel == Kernel::Matching, "\"matching\" for a set"),
            Some(Encoder::Fisher(_)) | None => {
                (channel.kernel == Kernel::Linear, "\"linear\" for vectors with negative entries")
            }
            Some(_) => (channel.kernel != Kernel::Matching, "\"matching\" only if the encoder is a set"),
        };
        match &channel.features {
            Features::Coded(coded) => coded.check(size)?,
            // Attention grows with the fourth power of the side.
            Features::Network(_) => require_range("network's image.max_side", size.max_side, 14..=1036)?,
        }
        require(fits, "kernel", allowed, format!("{:?}", channel.kernel).to_lowercase())
    }
}

impl ImageChannel {
    /// Its chain of descriptors and codes, unless it is a network.
    pub fn coded(&self) -> Option<&Coded> {
        if let Features::Coded(coded) = &self.features { Some(coded) } else { None }
    }

    /// That chain, if it ends in a pyramid.
    pub(crate) fn pooled(&self) -> Option<&Coded> {
        self.coded().filter(|coded| !matches!(coded.encoder, Encoder::Set(_)))
    }

    pub(crate) fn kernel_names(&self, name: &str) -> Vec<String> {
        match self.pooled().filter(|_| self.per_level) {
            Some(coded) => coded.pooling.level_names().iter().map(|level| format!("{name}:{level}")).collect(),
            None => vec![name.to_owned()],
        }
    }

    /// The part of a vector of `length` entries that each kernel compares.
    pub(crate) fn parts(&self, length: usize) -> Vec<Range<usize>> {
        match self.pooled().filter(|_| self.per_level) {
            Some(coded) => coded.pooling.level_ranges(coded.encoder.code_length()),
            None => std::iter::once(0..length).collect(),
        }
    }

    pub(crate) fn comparison(&self) -> Comparison {
        match (self.coded().map(|coded| &coded.encoder), self.kernel) {
            (Some(Encoder::Set(set)), _) => Comparison::Matching(set.dimensions),
            (_, Kernel::Chi2) => Comparison::Chi2,
            (_, Kernel::Intersection) => Comparison::Intersection,
            _ => Comparison::Linear,
        }
    }

    /// Makes a stored vector ready to compare.
    pub(crate) fn normalize(&self, vector: &mut [f32]) {
        match (self.pooled(), &self.features) {
            (Some(coded), _) => coded.pooling.normalize(vector, coded.encoder.code_length() / coded.encoder.atoms()),
            (None, Features::Network(_)) => drop(sparsight_math::vector::normalize(vector)),
            (None, Features::Coded(_)) => {}
        }
    }
}
