//! Local descriptors of an image, with their positions.
//!
//! An image is three planes, red, green and blue, of values from 0 to 1, indexed `[plane, y, x]`. Pixel centres lie
//! at whole coordinates, and the border pixels continue outwards. So every grid has at least one point, and tiny or
//! blank images give finite descriptors.
//!
//! ```
//! use sparsight_descriptors::{Descriptor, Sift};
//!
//! let stripes = ndarray::Array3::from_shape_fn((3, 32, 32), |(_, _, x)| (x / 4 % 2) as f32);
//! let found = Descriptor::Sift(Sift { step: 8, ..Sift::default() }).extract(stripes.view())?;
//! assert_eq!(found.values.dim(), (9, 128));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod colour;
mod filter;
mod geometric_blur;
mod grid;
mod patches;
mod planes;
mod sift;
mod similarity;

use ndarray::{Array2, ArrayView3};
use serde::{Deserialize, Serialize};
use sparsight_math::{Result, require};

pub use colour::{Hsv, Moments};
pub use geometric_blur::GeometricBlur;
pub use patches::Patches;
pub use planes::Colour;
pub use sift::{Gradient, Hog, LowContrast, Orientation, Phow, Sift, Window};
pub use similarity::SelfSimilarity;

/// The descriptors of one image.
#[derive(Clone, Debug)]
pub struct Descriptors {
    /// One descriptor in each row.
    pub values: Array2<f32>,
    /// The `[x, y]` of each, as fractions of the image's width and height.
    pub positions: Vec<[f32; 2]>,
}

impl Descriptors {
    fn new(values: Vec<f32>, positions: Vec<[f32; 2]>, dimension: usize) -> Self {
        debug_assert_eq!(values.len(), positions.len() * dimension);
        Self { values: Array2::from_shape_vec((positions.len(), dimension), values).unwrap_or_default(), positions }
    }
}

/// A kind of descriptor with its settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Descriptor {
    /// Dense SIFT.
    Sift(Sift),
    /// Dense SIFT at several scales, as VLFeat computes it.
    Phow(Phow),
    /// Local self-similarity.
    Ssim(SelfSimilarity),
    /// Geometric blur at edge points.
    GeometricBlur(GeometricBlur),
    /// Histograms of unsigned gradients.
    Hog(Hog),
    /// Local hue, saturation and value.
    Hsv(Hsv),
    /// Local means and deviations of colour or brightness.
    Moments(Moments),
    /// Raw grey patches.
    Patches(Patches),
}

/// What every kind of descriptor provides. `extract` may rely on `check`.
trait Extract {
    fn check(&self) -> Result<()>;
    fn dimension(&self) -> usize;
    fn most_per_image(&self, side: usize) -> usize;
    fn extract(&self, image: ArrayView3<f32>) -> Descriptors;
}

impl Descriptor {
    fn extractor(&self) -> &dyn Extract {
        match self {
            Self::Sift(settings) => settings,
            Self::Phow(settings) => settings,
            Self::Ssim(settings) => settings,
            Self::GeometricBlur(settings) => settings,
            Self::Hog(settings) => settings,
            Self::Hsv(settings) => settings,
            Self::Moments(settings) => settings,
            Self::Patches(settings) => settings,
        }
    }

    /// Fails if a setting is out of range.
    pub fn check(&self) -> Result<()> {
        self.extractor().check()
    }

    /// The length of one descriptor.
    pub fn dimension(&self) -> usize {
        self.extractor().dimension()
    }

    /// Whether it describes colour, and so has little to say about grey images.
    pub fn is_about_colour(&self) -> bool {
        match self {
            Self::Hsv(_) => true,
            Self::Sift(Sift { colour, .. })
            | Self::Phow(Phow { colour, .. })
            | Self::Moments(Moments { colour, .. }) => *colour != Colour::Grey,
            Self::Ssim(_) | Self::GeometricBlur(_) | Self::Hog(_) | Self::Patches(_) => false,
        }
    }

    /// A bound on the descriptors of an image whose sides are at most `side`.
    pub fn most_per_image(&self, side: usize) -> usize {
        self.extractor().most_per_image(side)
    }

    /// The descriptors of `image`.
    pub fn extract(&self, image: ArrayView3<f32>) -> Result<Descriptors> {
        self.check()?;
        let shape = image.dim();
        require(shape.0 == 3 && !image.is_empty(), "the image", "three planes of pixels", format_args!("{shape:?}"))?;
        Ok(self.extractor().extract(image))
    }
}
