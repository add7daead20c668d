//! Colour spaces.

use ndarray::{Array2, ArrayView3, Axis, Zip};
use serde::{Deserialize, Serialize};

/// The planes that a descriptor is computed on; their descriptors are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Colour {
    /// Luma, by Rec. 601.
    Grey,
    /// Red, green and blue.
    Rgb,
    /// Hue, saturation and value.
    Hsv,
    /// Luma, red against green, and yellow against blue.
    Opponent,
}

impl Colour {
    pub(crate) fn plane_count(self) -> usize {
        if self == Self::Grey { 1 } else { 3 }
    }

    pub(crate) fn planes(self, image: ArrayView3<f32>) -> Vec<Array2<f32>> {
        match self {
            Self::Grey => vec![grey(image)],
            Self::Rgb => image.outer_iter().map(|plane| plane.as_standard_layout().into_owned()).collect(),
            Self::Hsv => vec![convert(image, hue), convert(image, saturation), convert(image, value)],
            Self::Opponent => {
                vec![grey(image), convert(image, |r, g, _| r - g), convert(image, |r, g, b| 0.5 * (r + g) - b)]
            }
        }
    }
}

pub(crate) fn grey(image: ArrayView3<f32>) -> Array2<f32> {
    convert(image, |r, g, b| 0.299 * r + 0.587 * g + 0.114 * b)
}

fn convert(image: ArrayView3<f32>, pixel: impl Fn(f32, f32, f32) -> f32) -> Array2<f32> {
    let [red, green, blue] = [0, 1, 2].map(|plane| image.index_axis(Axis(0), plane));
    let mut out = Array2::zeros(red.dim());
    Zip::from(&mut out).and(red).and(green).and(blue).for_each(|out, &r, &g, &b| *out = pixel(r, g, b));
    out
}

fn value(r: f32, g: f32, b: f32) -> f32 {
    r.max(g).max(b)
}

fn chroma(r: f32, g: f32, b: f32) -> f32 {
    value(r, g, b) - r.min(g).min(b)
}

fn saturation(r: f32, g: f32, b: f32) -> f32 {
    chroma(r, g, b) / value(r, g, b).max(1e-6)
}

/// The fraction of a turn from red; 0 for grey.
fn hue(r: f32, g: f32, b: f32) -> f32 {
    let (top, chroma) = (value(r, g, b), chroma(r, g, b).max(1e-6));
    let (base, rise) = if top == r {
        (if g < b { 6.0 } else { 0.0 }, g - b)
    } else if top == g {
        (2.0, b - r)
    } else {
        (4.0, r - g)
    };
    (base + rise / chroma) / 6.0
}
