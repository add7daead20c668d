//! Raw grey patches of unit length.

use ndarray::ArrayView3;
use serde::{Deserialize, Serialize};
use sparsight_math::{Result, require_range, vector};

use crate::grid::{self, clamp, middle, starts};
use crate::{Descriptors, Extract, planes};

/// The settings of raw patches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Patches {
    /// Pixels between neighbouring patches.
    pub step: usize,
    /// The side of a patch in pixels.
    pub patch: usize,
    /// Subtract each patch's mean first.
    pub centre: bool,
}

impl Default for Patches {
    fn default() -> Self {
        Self { step: 4, patch: 16, centre: false }
    }
}

impl Extract for Patches {
    fn check(&self) -> Result<()> {
        require_range("patch", self.patch, 2..=48)?;
        grid::check(self.step, self.patch)
    }

    fn dimension(&self) -> usize {
        self.patch * self.patch
    }

    fn most_per_image(&self, side: usize) -> usize {
        grid::most_points(side, self.step)
    }

    fn extract(&self, image: ArrayView3<f32>) -> Descriptors {
        let grey = planes::grey(image);
        let (height, width) = grey.dim();
        let (mut values, mut positions) = (Vec::new(), Vec::new());
        for top in starts(height, self.patch, self.step) {
            for left in starts(width, self.patch, self.step) {
                let first = values.len();
                for y in (top..).take(self.patch) {
                    values.extend((left..).take(self.patch).map(|x| grey[[clamp(y, height), clamp(x, width)]]));
                }
                let patch = &mut values[first..];
                if self.centre {
                    let mean = patch.iter().map(|&value| f64::from(value)).sum::<f64>() / patch.len() as f64;
                    patch.iter_mut().for_each(|value| *value -= mean as f32);
                }
                vector::normalize(patch);
                positions.push([middle(left, self.patch, width), middle(top, self.patch, height)]);
            }
        }
        Descriptors::new(values, positions, self.dimension())
    }
}
