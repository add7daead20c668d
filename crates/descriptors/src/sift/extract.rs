//! From orientation maps to normalised descriptors.

use ndarray::ArrayView3;
use sparsight_math::pulp::{Simd, WithSimd};
use sparsight_math::vector::{arch, dot_with};

use super::orientation::Gradients;
use super::{LowContrast, Sift, Window};
use crate::grid::{BinSums, Side};
use crate::{Descriptors, Extract, filter};

/// The deviation of the flat window's Gaussian, in bins, as in VLFeat's PHOW.
const WINDOW_SIZE: f32 = 1.5;
/// Lowe's ceiling on one entry of a unit descriptor of 4×4 bins.
const CEILING: f32 = 0.2;

pub fn describe(sift: &Sift, image: ArrayView3<f32>) -> Descriptors {
    let (_, height, width) = image.dim();
    let planes = sift.colour.planes(image);
    let side = |length, patch| Side::new(length, sift.step, patch, sift.bins, sift.window == Window::Patch);
    let grids: Vec<_> = sift.patch.iter().map(|&patch| (side(width, patch), side(height, patch))).collect();
    let count: usize = grids.iter().map(|(across, down)| across.middles.len() * down.middles.len()).sum();
    let (mut values, mut positions) = (Vec::with_capacity(count * sift.dimension()), Vec::with_capacity(count));
    let (mut gradients, mut scratch) = (Vec::new(), vec![0.0; 3 * width]);
    for (&patch, (across, down)) in sift.patch.iter().zip(&grids) {
        let bin_width = patch as f32 / sift.bins as f32;
        if gradients.is_empty() || sift.smoothing > 0.0 {
            let smooth = |plane| Gradients::new(filter::blur(plane, sift.smoothing as f32 * bin_width), sift.gradient);
            gradients = planes.iter().map(smooth).collect();
        }
        let sum = |plane: &Gradients| {
            BinSums::new(width, across, down, |y, out| plane.share(sift.orientation, y, &mut scratch, out))
        };
        let (sums, finish) = (gradients.iter().map(sum).collect(), Finish::new(sift, bin_width));
        arch().dispatch(Gather { finish, sums, across, down, values: &mut values, positions: &mut positions });
    }
    Descriptors::new(values, positions, sift.dimension())
}

/// Appends the descriptors of one scale.
struct Gather<'a> {
    finish: Finish<'a>,
    sums: Vec<BinSums<'a>>,
    across: &'a Side,
    down: &'a Side,
    values: &'a mut Vec<f32>,
    positions: &'a mut Vec<[f32; 2]>,
}

impl WithSimd for Gather<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // A length that is known when compiling unrolls every loop over a descriptor.
        match self.finish.sift.bins {
            4 => self.run(simd, 16),
            bins => self.run(simd, bins * bins),
        }
    }
}

impl Gather<'_> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S, bins: usize) {
        let mut descriptor = vec![[0.0; 8]; self.sums.len() * bins];
        for (row, &y) in self.down.middles.iter().enumerate() {
            for (column, &x) in self.across.middles.iter().enumerate() {
                let mut is_kept = self.finish.sift.low_contrast != LowContrast::Drop;
                for (sums, out) in self.sums.iter().zip(descriptor.chunks_exact_mut(bins)) {
                    sums.read(column, row, out);
                    is_kept |= self.finish.apply(simd, out.as_flattened_mut());
                }
                if is_kept {
                    self.values.extend_from_slice(descriptor.as_flattened());
                    self.positions.push([x, y]);
                }
            }
        }
    }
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
    fn apply<S: Simd>(&self, simd: S, descriptor: &mut [f32]) -> bool {
        let mut mass = None;
        if let Some(weights) = self.weights.get(..descriptor.len()) {
            mass = Some(dot_with(simd, descriptor, weights));
            descriptor.iter_mut().zip(weights).for_each(|(value, weight)| *value *= weight);
        }
        let length = dot_with(simd, descriptor, descriptor).sqrt();
        let contrast = mass.map_or(length, |mass| mass / self.area);
        // Rounding leaves a blank patch a trace of gradient, which must not be scaled up.
        let blank = length < 1e-4;
        let strength = if blank { 0.0 } else { (contrast / self.sift.contrast as f32).min(1.0) };
        if strength < 1.0 && (blank || self.sift.low_contrast != LowContrast::Shorten) {
            descriptor.fill(0.0);
            return false;
        }
        let (scale, ceiling) = (strength / length, self.ceiling);
        for value in descriptor.iter_mut() {
            *value = if *value * scale < ceiling { *value * scale } else { ceiling };
        }
        if self.sift.root {
            descriptor.iter_mut().for_each(|value| *value = value.sqrt());
        }
        if self.sift.root || strength == 1.0 {
            let scale = strength / dot_with(simd, descriptor, descriptor).sqrt();
            descriptor.iter_mut().for_each(|value| *value *= scale);
        }
        true
    }
}
