//! The encoders of a recipe, and where their codebooks come from.

use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};
use sparsight_coding::{Coder, HardCoder, Joint, JointCoder, Lasso, LassoCoder, Llc, LlcCoder};
use sparsight_math::{Error, Result, require_range};

/// The most values in the descriptors that a codebook is learned from: 2 GiB.
const SAMPLE_VALUES: usize = 1 << 29;

/// How descriptors become codes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Encoder {
    /// The descriptors of each cell together, under the ℓ1/ℓ∞ penalty.
    Joint {
        /// Cells along a side of the image.
        #[serde(default = "default_cells")]
        cells: usize,
        /// The dictionary.
        #[serde(flatten)]
        learning: Learning,
        /// The coder.
        #[serde(flatten)]
        coder: Joint,
    },
    /// Each descriptor by the lasso.
    Lasso {
        /// The dictionary.
        #[serde(flatten)]
        learning: Learning,
        /// The coder.
        #[serde(flatten)]
        coder: Lasso,
    },
    /// Each descriptor by its nearest k-means centres.
    Llc {
        /// The centres.
        #[serde(flatten)]
        codebook: Codebook,
        /// The coder.
        #[serde(flatten)]
        coder: Llc,
    },
    /// Each descriptor by its one nearest k-means centre.
    Hard(Codebook),
    /// Each descriptor by its pull on the means and variances of a Gaussian mixture.
    Fisher(Fisher),
    /// No codes: the descriptors themselves, shortened, for the matching kernel.
    Set(Set),
}

fn default_cells() -> usize {
    4
}

/// The size of a codebook and of its training sample.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Codebook {
    /// The number of atoms.
    pub atoms: usize,
    /// About the most descriptors that it is learned from.
    pub samples: usize,
}

impl Default for Codebook {
    fn default() -> Self {
        Self { atoms: 1024, samples: 200_000 }
    }
}

/// How a sparse coder's dictionary is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Dictionary {
    /// By online dictionary learning with the coder itself.
    Learned,
    /// From k-means centres, scaled to unit length.
    Kmeans,
}

/// A sparse coder's dictionary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Learning {
    /// Its size.
    #[serde(flatten)]
    pub codebook: Codebook,
    /// How it is made.
    pub dictionary: Dictionary,
    /// The online learner's passes over the samples.
    pub epochs: usize,
}

impl Default for Learning {
    fn default() -> Self {
        Self { codebook: Codebook::default(), dictionary: Dictionary::Learned, epochs: 1 }
    }
}

/// A Fisher vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fisher {
    /// The number of Gaussians.
    pub atoms: usize,
    /// The principal components kept of each descriptor.
    pub dimensions: usize,
    /// Append the descriptor's x and y to those.
    pub position: bool,
    /// About the most descriptors that the PCA and the mixture are learned from.
    pub samples: usize,
}

impl Default for Fisher {
    fn default() -> Self {
        Self { atoms: 128, dimensions: 62, position: true, samples: 100_000 }
    }
}

impl Fisher {
    /// The length of the points that the mixture models.
    pub(crate) fn point_length(&self) -> usize {
        self.dimensions + 2 * usize::from(self.position)
    }
}

/// A set of descriptors, shortened by PCA.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Set {
    /// The most descriptors kept from an image.
    pub size: usize,
    /// The components kept of each.
    pub dimensions: usize,
    /// From 0, which keeps the components' variances, to 1, which makes them equal.
    pub whitening: f64,
    /// About the most descriptors that the PCA is learned from.
    pub samples: usize,
}

impl Default for Set {
    fn default() -> Self {
        Self { size: 300, dimensions: 32, whitening: 1.0, samples: 100_000 }
    }
}

impl Encoder {
    pub(super) fn check(&self, dimension: usize) -> Result<()> {
        let (atoms, samples) = self.size();
        require_range("samples", samples, 1..=SAMPLE_VALUES / dimension)?;
        if let Self::Joint { learning, .. } | Self::Lasso { learning, .. } = self {
            require_range("epochs", learning.epochs, 1..=10_000)?;
        }
        match self {
            Self::Joint { cells, coder, .. } => require_range("cells", *cells, 1..=32).and(coder.check())?,
            Self::Lasso { coder, .. } => coder.check()?,
            Self::Llc { coder, .. } => coder.check(atoms.max(1))?,
            Self::Hard(_) => {}
            Self::Fisher(fisher) => require_range("dimensions", fisher.dimensions, 1..=dimension)?,
            Self::Set(set) => {
                require_range("size", set.size, 1..=10_000)?;
                require_range("dimensions", set.dimensions, 2..=dimension)?;
                require_range("whitening", set.whitening, 0.0..=1.0)?;
            }
        }
        require_range("atoms", atoms, 1..=16_384)
    }

    /// The atoms, Gaussians or axes of the codebook, and the descriptors that it is learned from.
    pub(crate) fn size(&self) -> (usize, usize) {
        match self {
            Self::Joint { learning: Learning { codebook, .. }, .. }
            | Self::Lasso { learning: Learning { codebook, .. }, .. }
            | Self::Llc { codebook, .. }
            | Self::Hard(codebook) => (codebook.atoms, codebook.samples),
            Self::Fisher(fisher) => (fisher.atoms, fisher.samples),
            Self::Set(set) => (set.dimensions, set.samples),
        }
    }

    pub(crate) fn atoms(&self) -> usize {
        self.size().0
    }

    /// The entries that it gives to one cell, or to a whole set.
    pub(crate) fn code_length(&self) -> usize {
        match self {
            Self::Fisher(fisher) => fisher.atoms * 2 * fisher.point_length(),
            Self::Set(set) => set.size * set.dimensions,
            _ => self.atoms(),
        }
    }

    /// The coder for `dictionary`.
    pub(crate) fn coder(&self, dictionary: ArrayView2<f32>) -> Result<Box<dyn Coder>> {
        Ok(match self {
            Self::Joint { coder, .. } => Box::new(JointCoder::new(dictionary, coder)?),
            Self::Lasso { coder, .. } => Box::new(LassoCoder::new(dictionary, coder)?),
            Self::Llc { coder, .. } => Box::new(LlcCoder::new(dictionary, coder)?),
            Self::Hard(_) => Box::new(HardCoder::new(dictionary)?),
            Self::Fisher(_) | Self::Set(_) => {
                return Err(Error::new("the encoder", "one with a dictionary", "another"));
            }
        })
    }
}
