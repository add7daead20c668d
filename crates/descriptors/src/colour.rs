//! Local colour: the mean and deviation of each plane in each bin of a patch.
//!
//! Hue is an angle, and means nothing where there is no saturation, so [`Hsv`] takes the point (s cos h, s sin h).

use std::f32::consts::TAU;

use ndarray::{Array2, ArrayView3, Zip};
use serde::{Deserialize, Serialize};
use sparsight_math::Result;
use sparsight_math::matrix::row;

use crate::grid::{self, BinSums, Side};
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
        grid::check_scales(self.step, &[self.patch], self.bins)
    }

    fn dimension(&self) -> usize {
        self.bins * self.bins * 6
    }

    fn most_per_image(&self, side: usize) -> usize {
        grid::most_points(side, self.step)
    }

    fn extract(&self, image: ArrayView3<f32>) -> Descriptors {
        let mut planes = Colour::Hsv.planes(image);
        if let [hue, saturation, _] = &mut planes[..] {
            Zip::from(hue).and(saturation).for_each(|x, y| {
                let (sine, cosine) = (*x * TAU).sin_cos();
                (*x, *y) = (*y * cosine, *y * sine);
            });
        }
        describe(&planes, self.step, &[self.patch], self.bins)
    }
}

/// The settings of local moments (Perronnin, Sánchez and Mensink, 2010).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Moments {
    /// Pixels between neighbouring patches.
    pub step: usize,
    /// The side of a patch in pixels; several give several scales.
    #[serde(deserialize_with = "crate::sift::one_or_many")]
    pub patch: Vec<usize>,
    /// Bins along each side of a patch.
    pub bins: usize,
    /// The planes to describe.
    pub colour: Colour,
}

impl Default for Moments {
    fn default() -> Self {
        Self { step: 6, patch: vec![24], bins: 4, colour: Colour::Rgb }
    }
}

impl Extract for Moments {
    fn check(&self) -> Result<()> {
        grid::check_scales(self.step, &self.patch, self.bins)
    }

    fn dimension(&self) -> usize {
        self.bins * self.bins * 2 * self.colour.plane_count()
    }

    fn most_per_image(&self, side: usize) -> usize {
        self.patch.len() * grid::most_points(side, self.step)
    }

    fn extract(&self, image: ArrayView3<f32>) -> Descriptors {
        describe(&self.colour.planes(image), self.step, &self.patch, self.bins)
    }
}

/// For each bin, the means of up to three planes and then their deviations.
fn describe(planes: &[Array2<f32>], step: usize, patches: &[usize], bins: usize) -> Descriptors {
    /// The channel that sums the window's weights. Those before it sum the planes, and from the fourth their squares.
    const WEIGHT: usize = 6;
    let (height, width) = planes[0].dim();
    let (mut values, mut positions) = (Vec::new(), Vec::new());
    for &patch in patches {
        let [across, down] = [width, height].map(|length| Side::new(length, step, patch, bins, true));
        let mut sums = BinSums::new(width, &across, &down, |y, out| {
            for (index, plane) in planes.iter().enumerate() {
                out[index * width..][..width].copy_from_slice(row(plane, y));
                out[(index + 3) * width..].iter_mut().zip(row(plane, y)).for_each(|(out, value)| *out = value * value);
            }
            out[WEIGHT * width..][..width].fill(1.0);
        });
        sums.transform(|bin| {
            let means = bin.map(|sum| sum / bin[WEIGHT]);
            *bin = means;
            for plane in 0..planes.len() {
                bin[planes.len() + plane] = (means[plane + 3] - means[plane].powi(2)).max(0.0).sqrt();
            }
        });
        let mut descriptor = vec![[0.0; 8]; bins * bins];
        for (row, &y) in down.middles.iter().enumerate() {
            for (column, &x) in across.middles.iter().enumerate() {
                sums.read(column, row, &mut descriptor);
                for bin in &descriptor {
                    // Copying all eight and taking some back is quicker than a copy of unknown length.
                    values.extend_from_slice(bin);
                    values.truncate(values.len() - (8 - 2 * planes.len()));
                }
                positions.push([x, y]);
            }
        }
    }
    Descriptors::new(values, positions, bins * bins * 2 * planes.len())
}
