//! Dense SIFT (Lowe, 2004), and PHOW and HOG as settings of the same extractor.
//!
//! Each pixel's gradient magnitude is shared among eight orientations. A descriptor sums those eight maps over 4×4
//! bins with bilinear weights, and is ordered by bin row, bin column, orientation. It is scaled to unit length,
//! clamped at 0.2 so that no single edge dominates, and scaled again. Orientations turn from +x towards +y (down).

mod extract;
mod orientation;

use ndarray::ArrayView3;
use serde::{Deserialize, Serialize};
use sparsight_math::{Result, require_range};

pub(crate) use self::orientation::eighths_of_a_turn;
use crate::{Colour, Descriptors, Extract, grid};

/// How derivatives are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Gradient {
    /// A 5×5 derivative of Gaussian with σ = 0.8, as in ScSPM and LLC.
    Gaussian,
    /// Central differences, as in VLFeat.
    Central,
}

/// How a gradient is shared among the orientations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Orientation {
    /// By max(cos Δθ, 0)⁹, as in ScSPM and LLC.
    Cosine,
    /// Linearly between the two nearest, as in VLFeat.
    Linear,
    /// Linearly, over half a turn, so an edge counts the same whichever side is brighter, as in HOG.
    Unsigned,
}

/// How the bins of a patch are weighted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Window {
    /// Equally, with nothing from outside the patch. Contrast is the length of the raw descriptor.
    Patch,
    /// Each by the mean of a Gaussian over it, as in VLFeat's fast mode. This trades the Gaussian's slope within a
    /// bin for sharing bins among patches. Contrast is the mean gradient magnitude.
    Flat,
}

/// What becomes of a descriptor whose contrast is below the threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LowContrast {
    /// It stays short, in proportion to its contrast.
    Shorten,
    /// It becomes zero.
    Zero,
    /// It is left out.
    Drop,
}

/// The settings of dense SIFT. The defaults are those of the ScSPM program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sift {
    /// Pixels between neighbouring patches.
    pub step: usize,
    /// The side of a patch in pixels; several give several scales.
    #[serde(deserialize_with = "one_or_many")]
    pub patch: Vec<usize>,
    /// Bins along each side of a patch.
    pub bins: usize,
    /// The planes to describe.
    pub colour: Colour,
    /// The deviation of a blur applied first, as a fraction of the bin's width.
    pub smoothing: f64,
    /// How derivatives are taken.
    pub gradient: Gradient,
    /// How a gradient is shared among orientations.
    pub orientation: Orientation,
    /// How bins are weighted.
    pub window: Window,
    /// The threshold of low contrast.
    pub contrast: f64,
    /// What becomes of a descriptor below it.
    pub low_contrast: LowContrast,
    /// Take the square root of each entry, keeping the length (RootSIFT).
    pub root: bool,
}

impl Default for Sift {
    fn default() -> Self {
        Self {
            step: 6,
            patch: vec![16],
            bins: 4,
            colour: Colour::Grey,
            smoothing: 0.0,
            gradient: Gradient::Gaussian,
            orientation: Orientation::Cosine,
            window: Window::Patch,
            contrast: 1.0,
            low_contrast: LowContrast::Shorten,
            root: false,
        }
    }
}

impl Extract for Sift {
    fn check(&self) -> Result<()> {
        grid::check_scales(self.step, &self.patch, self.bins)?;
        require_range("smoothing", self.smoothing, 0.0..=2.0)?;
        require_range("contrast", self.contrast, 0.0..=1000.0)
    }

    fn dimension(&self) -> usize {
        self.colour.plane_count() * self.bins * self.bins * 8
    }

    fn most_per_image(&self, side: usize) -> usize {
        self.patch.len() * grid::most_points(side, self.step)
    }

    fn extract(&self, image: ArrayView3<f32>) -> Descriptors {
        extract::describe(self, image)
    }
}

/// The settings of PHOW (Bosch, Zisserman and Muñoz, 2007): VLFeat's dense SIFT at several scales, each smoothed to
/// its size, with flat patches set to zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Phow {
    /// Pixels between neighbouring patches.
    pub step: usize,
    /// The sides of the patches; a bin is a quarter of each.
    #[serde(deserialize_with = "one_or_many")]
    pub patch: Vec<usize>,
    /// The planes to describe.
    pub colour: Colour,
    /// The mean gradient below which a patch is flat.
    pub contrast: f64,
    /// Take the square root of each entry (RootSIFT).
    pub root: bool,
}

impl Default for Phow {
    fn default() -> Self {
        Self { step: 4, patch: vec![20, 28, 36, 48], colour: Colour::Grey, contrast: 0.005, root: false }
    }
}

/// The settings of HOG (Dalal and Triggs, 2005): blocks of cells with eight unsigned orientations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hog {
    /// Pixels between neighbouring blocks.
    pub step: usize,
    /// The side of a block in pixels; several give several scales.
    #[serde(deserialize_with = "one_or_many")]
    pub patch: Vec<usize>,
    /// Cells along each side of a block.
    pub bins: usize,
}

impl Default for Hog {
    fn default() -> Self {
        Self { step: 8, patch: vec![24], bins: 3 }
    }
}

/// A descriptor that is dense SIFT under other settings.
trait SiftVariant {
    fn sift(&self) -> Sift;
}

impl SiftVariant for Phow {
    fn sift(&self) -> Sift {
        Sift {
            step: self.step,
            patch: self.patch.clone(),
            bins: 4,
            colour: self.colour,
            smoothing: 1.0 / 6.0,
            gradient: Gradient::Central,
            orientation: Orientation::Linear,
            window: Window::Flat,
            contrast: self.contrast,
            low_contrast: LowContrast::Zero,
            root: self.root,
        }
    }
}

impl SiftVariant for Hog {
    fn sift(&self) -> Sift {
        Sift {
            step: self.step,
            patch: self.patch.clone(),
            bins: self.bins,
            gradient: Gradient::Central,
            orientation: Orientation::Unsigned,
            ..Sift::default()
        }
    }
}

impl<V: SiftVariant> Extract for V {
    fn check(&self) -> Result<()> {
        self.sift().check()
    }

    fn dimension(&self) -> usize {
        self.sift().dimension()
    }

    fn most_per_image(&self, side: usize) -> usize {
        self.sift().most_per_image(side)
    }

    fn extract(&self, image: ArrayView3<f32>) -> Descriptors {
        self.sift().extract(image)
    }
}

pub(crate) fn one_or_many<'de, D: serde::Deserializer<'de>>(source: D) -> std::result::Result<Vec<usize>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a whole number of pixels, or a list of them")]
    enum Sizes {
        One(usize),
        Many(Vec<usize>),
    }
    Ok(match Sizes::deserialize(source)? {
        Sizes::One(size) => vec![size],
        Sizes::Many(sizes) => sizes,
    })
}
