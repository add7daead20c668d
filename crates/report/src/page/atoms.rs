//! A dictionary as a picture.

use std::f32::consts::PI;

use image::{Rgb, RgbImage};
use ndarray::{ArrayView1, ArrayView2};
use sparsight_descriptors::{Colour, Descriptor, Hog, Moments, Orientation, Sift};

/// The side of an atom's tile in pixels.
const TILE: usize = 36;
const MOST_ATOMS: usize = 144;

/// How the entries of an atom are laid out.
#[derive(Clone, Copy)]
enum Glyph {
    /// Eight orientations in each of `bins × bins` places, spread over this angle.
    Edges { bins: usize, turn: f32 },
    /// The means of red, green and blue, and their deviations, in each place.
    Colours { bins: usize },
    /// Rows of this many values.
    Values { columns: usize },
}

/// The first atoms side by side, and a caption.
pub fn atom_sheet(atoms: ArrayView2<f32>, descriptor: &Descriptor) -> (RgbImage, String) {
    let glyph = match descriptor {
        Descriptor::Hog(Hog { bins, .. }) | Descriptor::Sift(Sift { bins, orientation: Orientation::Unsigned, .. }) => {
            Glyph::Edges { bins: *bins, turn: PI }
        }
        Descriptor::Sift(sift) => Glyph::Edges { bins: sift.bins, turn: 2.0 * PI },
        Descriptor::Phow(_) => Glyph::Edges { bins: 4, turn: 2.0 * PI },
        Descriptor::Moments(Moments { bins, colour: Colour::Rgb, .. }) => Glyph::Colours { bins: *bins },
        Descriptor::Ssim(settings) => Glyph::Values { columns: settings.angles },
        _ => Glyph::Values { columns: atoms.ncols().isqrt().max(1) },
    };
    let count = atoms.nrows().min(MOST_ATOMS);
    let (across, pitch) = ((count as f64).sqrt().ceil().max(1.0) as usize, TILE + 2);
    let mut sheet =
        RgbImage::from_pixel((across * pitch) as u32, (count.div_ceil(across) * pitch) as u32, Rgb([255; 3]));
    for (index, atom) in atoms.outer_iter().take(count).enumerate() {
        let range = atom.fold([0.0, f32::MIN_POSITIVE], |[low, high], &value| [value.min(low), value.max(high)]);
        for (y, x) in (0..TILE).flat_map(|y| (0..TILE).map(move |x| (y, x))) {
            let colour = glyph.shade(atom, range, [x, y].map(|pixel| (pixel as f32 + 0.5) / TILE as f32));
            sheet.put_pixel(
                (index % across * pitch + x) as u32,
                (index / across * pitch + y) as u32,
                Rgb(colour.map(|value| (255.0 * value) as u8)),
            );
        }
    }
    let meaning = match glyph {
        Glyph::Edges { .. } => "A stroke shows an edge's direction and strength in one bin",
        Glyph::Colours { .. } => "A square shows one bin's mean colour",
        Glyph::Values { .. } => "A square shows one entry",
    };
    (sheet, format!("{count} of {} atoms. {meaning}.", atoms.nrows()))
}

impl Glyph {
    /// The colour at a place in the unit square, for an atom whose values span `[low, high]`.
    fn shade(self, atom: ArrayView1<f32>, [low, high]: [f32; 2], [x, y]: [f32; 2]) -> [f32; 3] {
        let entry = |index: usize| atom.get(index).copied().unwrap_or(low);
        let place = |columns: usize, rows: usize| (y * rows as f32) as usize * columns + (x * columns as f32) as usize;
        match self {
            Self::Values { columns } => [(entry(place(columns, atom.len().div_ceil(columns))) - low) / (high - low); 3],
            Self::Colours { bins } => [0, 1, 2].map(|plane| entry(6 * place(bins, bins) + plane)),
            Self::Edges { bins, turn } => {
                let [across, down] =
                    [x, y].map(|fraction| ((fraction * bins as f32).fract() - 0.5) * (TILE / bins) as f32);
                let stroke = |orientation: usize| {
                    // An edge runs across its gradient.
                    let (sine, cosine) = (turn * orientation as f32 / 8.0).sin_cos();
                    let strength = entry(8 * place(bins, bins) + orientation) / high.max(-low);
                    strength * strength * (1.1 - (across * cosine + down * sine).abs()).clamp(0.0, 1.0)
                };
                [(0..8).map(stroke).fold(0.0, f32::max); 3]
            }
        }
    }
}
