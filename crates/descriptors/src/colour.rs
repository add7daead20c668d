//! Local colour: the mean and deviation of hue, saturation and value in each bin of a patch.
//!
//! Hue is an angle, and means nothing where there is no saturation, so it enters as the point (s cos h, s sin h).

use std::f32::consts::TAU;

use ndarray::ArrayView3;
use serde::{Deserialize, Serialize};
use sparsight_math::{Result, require_range};

use crate::grid::{self, BinSums, Channels, Side};
use crate::{Colour, Descriptors, Extract};

/// The settings of the colour descriptor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Hsv {
    /// Pixels between neighbouring patches.
    pub step: usize,
    /// The side of a patch in pixels.
    pub patch: usize,
    /// Bins along each side of a patch.
    pub bins: usize,
}

impl Default for Hsv {
    fn default() -> Self {
        Self { step: 4, patch: 8, bins: 1 }
    }
}

impl Extract for Hsv {
    fn check(&self) -> Result<()> {
        grid::check(self.step, self.patch)?;
        require_range("bins", self.bins, 1..=self.patch.min(8))
    }

    fn dimension(&self) -> usize {
        self.bins * self.bins * 6
    }

    fn most_per_image(&self, side: usize) -> usize {
        grid::most_points(side, self.step)
    }

    fn extract(&self, image: ArrayView3<f32>) -> Descriptors {
        let (_, height, width) = image.dim();
        let planes = Colour::Hsv.planes(image);
        let pixels = planes[0].iter().zip(&planes[1]).zip(&planes[2]);
        let moments: Vec<Channels> = pixels
            .map(|((hue, saturation), &value)| {
                let (sine, cosine) = (hue * TAU).sin_cos();
                let (x, y) = (saturation * cosine, saturation * sine);
                [x, y, value, x * x, y * y, value * value, 1.0, 0.0]
            })
            .collect();
        let [across, down] = [width, height].map(|length| Side::new(length, self.step, self.patch, self.bins, true));
        let sums = BinSums::new(&moments, width, &across, &down);
        let (mut values, mut positions) = (Vec::new(), Vec::new());
        let mut bins = vec![[0.0; 8]; self.bins * self.bins];
        for (row, &y) in down.middles.iter().enumerate() {
            for (column, &x) in across.middles.iter().enumerate() {
                sums.read(column, row, &mut bins);
                for bin in &bins {
                    let means = bin.map(|sum| sum / bin[6]);
                    values.extend(&means[..3]);
                    values.extend((0..3).map(|axis| (means[axis + 3] - means[axis].powi(2)).max(0.0).sqrt()));
                }
                positions.push([x, y]);
            }
        }
        Descriptors::new(values, positions, self.dimension())
    }
}
