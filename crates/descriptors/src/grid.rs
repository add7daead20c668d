//! Patches on a regular grid, each cut into bins that sum an eight-channel map under a triangular window.
//!
//! The window is separable, and neighbouring patches often share bins. So each different bin is summed once, down the
//! columns and then along the rows, and a descriptor is a gather. The map is made one row at a time and
//! never stored whole, so it stays in cache.

use std::collections::HashMap;

use sparsight_math::vector::{combine, dispatch};
use sparsight_math::{Result, require, require_range};

/// The channels of one pixel or bin.
pub type Channels = [f32; 8];

/// Fails unless `step` and `patch` are sizes that a grid can have.
pub fn check(step: usize, patch: usize) -> Result<()> {
    require_range("step", step, 1..=1024)?;
    require_range("patch", patch, 2..=1024)
}

/// Fails unless each of `patches` can lie on a grid of `step` and be cut into `bins` along a side.
pub fn check_scales(step: usize, patches: &[usize], bins: usize) -> Result<()> {
    require((1..=16).contains(&patches.len()), "patch", "1 to 16 sizes", patches.len())?;
    require_range("bins", bins, 1..=8)?;
    patches.iter().try_for_each(|&patch| {
        check(step, patch)?;
        require(patch >= bins, "patch", format_args!("at least a pixel for each of {bins} bins"), patch)
    })
}

/// A bound on the points of a grid over a square of `side` pixels.
pub fn most_points(side: usize, step: usize) -> usize {
    side.div_ceil(step.max(1)).pow(2)
}

/// The first pixels of windows of `extent` pixels, `step` apart and centred along `length`. At least one.
pub fn starts(length: usize, extent: usize, step: usize) -> impl ExactSizeIterator<Item = isize> + Clone {
    let count = length.saturating_sub(extent) / step + 1;
    let first = (length as isize - (extent + (count - 1) * step) as isize) / 2;
    (0..count).map(move |index| first + (index * step) as isize)
}

/// The position, as a fraction of `length`, of the middle of `extent` pixels from `start`.
pub fn middle(start: isize, extent: usize, length: usize) -> f32 {
    (start as f32 + extent as f32 / 2.0) / length as f32
}

/// The pixel that stands for `index`, which may lie outside.
pub fn clamp(index: isize, length: usize) -> usize {
    index.clamp(0, length as isize - 1) as usize
}

/// The patches and bins along one side of an image.
pub struct Side {
    /// The middle of each patch, as a fraction of the side.
    pub middles: Vec<f32>,
    /// The different windows: a first pixel and its weights onwards.
    windows: Vec<(usize, Vec<f32>)>,
    /// The window of each bin of each patch.
    window_of: Vec<usize>,
    bins: usize,
}

impl Side {
    /// With `confined`, windows stop at the patch's edge. Otherwise they run past it, and the outer bins' centres may
    /// reach the image's edge, as in VLFeat.
    pub fn new(length: usize, step: usize, patch: usize, bins: usize, confined: bool) -> Self {
        let width = patch as f32 / bins as f32;
        let extent = if confined { patch } else { (width * (bins - 1) as f32) as usize + 1 };
        let first_centre = if confined { (width - 1.0) / 2.0 } else { 0.0 };
        let (mut windows, mut window_of, mut known) = (Vec::new(), Vec::new(), HashMap::new());
        for start in starts(length, extent, step) {
            for bin in 0..bins {
                let centre = start as f32 + first_centre + bin as f32 * width;
                let (mut low, mut high) = ((centre - width).floor() as isize + 1, (centre + width).ceil() as isize - 1);
                if confined {
                    (low, high) = (low.max(start), high.min(start + patch as isize - 1));
                }
                window_of.push(*known.entry((centre.to_bits(), low, high)).or_insert_with(|| {
                    let first = clamp(low, length);
                    let mut weights = vec![0.0; clamp(high.max(low), length) - first + 1];
                    for pixel in low..=high {
                        weights[clamp(pixel, length) - first] += 1.0 - (pixel as f32 - centre).abs() / width;
                    }
                    windows.push((first, weights));
                    windows.len() - 1
                }));
            }
        }
        let middles = starts(length, extent, step).map(|start| middle(start, extent, length)).collect();
        Self { middles, windows, window_of, bins }
    }

    fn windows_of(&self, patch: usize) -> &[usize] {
        &self.window_of[patch * self.bins..][..self.bins]
    }
}

/// The sums of one map over every bin of a grid.
pub struct BinSums<'a> {
    across: &'a Side,
    down: &'a Side,
    sums: Vec<Channels>,
}

impl<'a> BinSums<'a> {
    /// Sums a map of `width` columns. `fill` writes its row `y`, one channel after another.
    pub fn new(width: usize, across: &'a Side, down: &'a Side, mut fill: impl FnMut(usize, &mut [f32])) -> Self {
        let mut sums = vec![[0.0; 8]; across.windows.len() * down.windows.len()];
        let height = down.windows.iter().map(|(_, weights)| weights.len()).max().unwrap_or(1);
        let (mut recent, mut filled) = (vec![vec![0.0; 8 * width]; height], 0);
        let (mut planar, mut line) = (vec![0.0; 8 * width], vec![[0.0; 8]; width]);
        let mut order: Vec<_> = down.windows.iter().zip(sums.chunks_exact_mut(across.windows.len())).collect();
        order.sort_by_key(|((first, weights), _)| first + weights.len());
        for ((first, weights), sums) in order {
            let end = first + weights.len();
            (filled..end).for_each(|y| fill(y, &mut recent[y % height]));
            filled = end;
            combine(
                &mut planar,
                &(*first..).zip(weights).map(|(y, &weight)| (weight, &recent[y % height][..])).collect::<Vec<_>>(),
            );
            dispatch(
                #[inline(always)]
                || {
                    interleave(&planar, &mut line);
                    for (out, (first, weights)) in sums.iter_mut().zip(&across.windows) {
                        let mut sum = [0.0; 8];
                        for (pixel, &weight) in line[*first..].iter().zip(weights) {
                            for channel in 0..8 {
                                sum[channel] += weight * pixel[channel];
                            }
                        }
                        *out = sum;
                    }
                },
            );
        }
        Self { across, down, sums }
    }

    /// Changes every bin's sums.
    pub fn transform(&mut self, change: impl FnMut(&mut Channels)) {
        self.sums.iter_mut().for_each(change);
    }

    /// Copies the bins of the patch at `column` and `row` of the grid into `out`, row by row.
    #[inline(always)]
    pub fn read(&self, column: usize, row: usize, out: &mut [Channels]) {
        for (out, &down) in out.chunks_exact_mut(self.across.bins).zip(self.down.windows_of(row)) {
            let sums = &self.sums[down * self.across.windows.len()..];
            for (out, &across) in out.iter_mut().zip(self.across.windows_of(column)) {
                *out = sums[across];
            }
        }
    }
}

/// Puts the eight channels of each pixel side by side, where they fill one AVX register.
#[inline(always)]
fn interleave(planar: &[f32], pixels: &mut [Channels]) {
    let width = pixels.len();
    let channels: [&[f32]; 8] = std::array::from_fn(|channel| &planar[channel * width..][..width]);
    for (x, pixel) in pixels.iter_mut().enumerate() {
        for channel in 0..8 {
            pixel[channel] = channels[channel][x];
        }
    }
}
