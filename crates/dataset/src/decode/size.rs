//! The part of an image that is used, and the size that it is brought to.

use serde::{Deserialize, Serialize};

const WHOLE: [f64; 4] = [0.0, 0.0, 1.0, 1.0];

/// The size that images are brought to. Their proportions are kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ImageSize {
    /// The most pixels along the longer side.
    pub max_side: usize,
    /// Scale smaller images up to `max_side` too.
    pub enlarge: bool,
    /// The most that an image is enlarged by. Beyond a few times, more pixels cost time and show nothing new.
    pub max_zoom: f64,
    /// The left, top, right and bottom of the part to use, as fractions of the upright image.
    pub crop: [f64; 4],
}

impl Default for ImageSize {
    fn default() -> Self {
        Self { max_side: 300, enlarge: false, max_zoom: 4096.0, crop: WHOLE }
    }
}

impl ImageSize {
    /// Whether only a part of the image is used.
    pub fn is_cropped(&self) -> bool {
        self.crop != WHOLE
    }

    /// The left, top, width and height of the part that is used, which holds at least one pixel.
    pub(crate) fn region(&self, sides: [u32; 2]) -> [u32; 4] {
        let [left, top, right, bottom] = [0, 1, 2, 3].map(|edge| {
            let side = sides[edge % 2];
            ((self.crop[edge] * f64::from(side)).round() as u32).min(side.saturating_sub(u32::from(edge < 2)))
        });
        [left, top, right.saturating_sub(left).max(1), bottom.saturating_sub(top).max(1)]
    }

    /// The factor by which an image of this width and height is scaled.
    pub fn zoom(&self, sides: [u32; 2]) -> f64 {
        let [.., width, height] = self.region(sides);
        (self.max_side as f64 / f64::from(width.max(height))).min(if self.enlarge { self.max_zoom } else { 1.0 })
    }

    /// The width and height that it ends with.
    pub fn working(&self, sides: [u32; 2]) -> [u32; 2] {
        let [.., width, height] = self.region(sides);
        [width, height].map(|side| ((f64::from(side) * self.zoom(sides)).round() as u32).max(1))
    }
}
