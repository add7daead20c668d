//! From orientation maps to normalised descriptors.

use ndarray::ArrayView3;
use sparsight_math::vector::{dispatch, dot};

use super::{LowContrast, Sift, Window, orientation};
use crate::grid::{BinSums, Side};
use crate::{Descriptors, Extract, filter};

/// The deviation of the flat window's Gaussian, in bins, as in VLFeat's PHOW.
const WINDOW_SIZE: f32 = 1.5;
/// Lowe's ceiling on one entry of a unit descriptor of 4×4 bins.
const CEILING: f32 = 0.2;

pub fn describe(sift: &Sift, image: ArrayView3<f32>) -> Descriptors {
    let (_, height, width) = image.dim();
    let planes = sift.colour.planes(image);
    let mut maps = vec![Vec::new(); planes.len()];
    let side = |length, patch| Side::new(length, sift.step, patch, sift.bins, sift.window == Window::Patch);
    let grids: Vec<_> = sift.patch.iter().map(|&patch| (side(width, patch), side(height, patch))).collect();
    let count: usize = grids.iter().map(|(across, down)| across.middles.len() * down.middles.len()).sum();
    let (mut values, mut positions) = (Vec::with_capacity(count * sift.dimension()), Vec::with_capacity(count));
    let mut descriptor = vec![[0.0; 8]; sift.dimension() / 8];
    for (scale, (&patch, (across, down))) in sift.patch.iter().zip(&grids).enumerate() {
        let bin_width = patch as f32 / sift.bins as f32;
        if scale == 0 || sift.smoothing > 0.0 {
            for (plane, map) in planes.iter().zip(&mut maps) {
                let smooth = filter::blur(plane, sift.smoothing as f32 * bin_width);
                orientation::fill_map(&smooth, sift.gradient, sift.orientation, map);
            }
        }
        let sums: Vec<_> = maps.iter().map(|map| BinSums::new(map, width, across, down)).collect();
        let finish = Finish::new(sift, bin_width);
        dispatch(
            #[inline(always)]
            || {
                for (row, &y) in down.middles.iter().enumerate() {
                    for (column, &x) in across.middles.iter().enumerate() {
                        let mut is_kept = sift.low_contrast != LowContrast::Drop;
                        for (sums, out) in sums.iter().zip(descriptor.chunks_exact_mut(sift.bins * sift.bins)) {
                            sums.read(column, row, out);
                            is_kept |= finish.apply(out.as_flattened_mut());
                        }
                        if is_kept {
                            values.extend_from_slice(descriptor.as_flattened());
                            positions.push([x, y]);
                        }
                    }
                }
            },
        );
    }
    Descriptors::new(values, positions, sift.dimension())
}

/// Weighs and normalises the raw descriptors of one scale, plane by plane so that noisy hue drowns nothing.
struct Finish<'a> {
    sift: &'a Sift,
    /// The flat window's weight for each entry; empty for the other window.
    weights: Vec<f32>,
    /// The pixels between the outer bins' centres.
    area: f32,
    ceiling: f32,
}

impl<'a> Finish<'a> {
    fn new(sift: &'a Sift, bin_width: f32) -> Self {
        let reach = bin_width.ceil() as i32 - 1;
        let mean_window = |bin: usize| {
            let centre = bin as f32 - (sift.bins - 1) as f32 / 2.0;
            let height = |pixel: i32| (-0.5 * ((pixel as f32 / bin_width - centre) / WINDOW_SIZE).powi(2)).exp();
            (-reach..=reach).map(height).sum::<f32>() / (2 * reach + 1) as f32
        };
        let entries = sift.bins * sift.bins * 8;
        let weights = match sift.window {
            Window::Patch => Vec::new(),
            Window::Flat => (0..entries)
                .map(|entry| mean_window(entry / 8 % sift.bins) * mean_window(entry / 8 / sift.bins % sift.bins))
                .collect(),
        };
        let area = (bin_width * (sift.bins - 1) as f32 + 1.0).powi(2);
        // Entries of a longer unit vector are smaller, and the ceiling follows them.
        let ceiling = CEILING * (128.0 / entries as f32).sqrt().min(1.0);
        Self { sift, weights, area, ceiling }
    }

    /// Returns false if the descriptor became zero.
    #[inline(always)]
    fn apply(&self, descriptor: &mut [f32]) -> bool {
        let mass = if self.weights.is_empty() { 0.0 } else { dot(descriptor, &self.weights) };
        descriptor.iter_mut().zip(&self.weights).for_each(|(value, weight)| *value *= weight);
        let length = dot(descriptor, descriptor).sqrt();
        let contrast = if self.weights.is_empty() { length } else { mass / self.area };
        // Rounding leaves a blank patch a trace of gradient, which must not be scaled up.
        let blank = length < 1e-4;
        let strength = if blank { 0.0 } else { (contrast / self.sift.contrast as f32).min(1.0) };
        if strength < 1.0 && (blank || self.sift.low_contrast != LowContrast::Shorten) {
            descriptor.fill(0.0);
            return false;
        }
        let scale = strength / length;
        for value in descriptor.iter_mut() {
            *value = if *value * scale < self.ceiling { *value * scale } else { self.ceiling };
        }
        if self.sift.root {
            descriptor.iter_mut().for_each(|value| *value = value.sqrt());
        }
        if self.sift.root || strength == 1.0 {
            let scale = strength / dot(descriptor, descriptor).sqrt();
            descriptor.iter_mut().for_each(|value| *value *= scale);
        }
        true
    }
}
