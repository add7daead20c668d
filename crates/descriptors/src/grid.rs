//! Patches on a regular grid, each cut into bins that sum an eight-channel map under a triangular window.
//!
//! The window is separable, and neighbouring patches often share bins. So each different bin is summed once, down the
//! columns and then along the rows, and a descriptor is a gather. The eight channels of a pixel fill one AVX register.

use std::collections::HashMap;

use sparsight_math::vector::{add_scaled, dispatch};
use sparsight_math::{Result, require_range};

/// The channels of one pixel or bin.
pub type Channels = [f32; 8];

/// Fails unless `step` and `patch` are sizes that a grid can have.
pub fn check(step: usize, patch: usize) -> Result<()> {
    require_range("step", step, 1..=1024)?;
    require_range("patch", patch, 2..=1024)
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
    /// Sums `map`, whose rows are `width` pixels long.
    pub fn new(map: &[Channels], width: usize, across: &'a Side, down: &'a Side) -> Self {
        let mut sums = Vec::with_capacity(across.windows.len() * down.windows.len());
        let mut line = vec![[0.0; 8]; width];
        dispatch(
            #[inline(always)]
            || {
                for (first, weights) in &down.windows {
                    line.fill([0.0; 8]);
                    for (row, &weight) in map[first * width..].chunks_exact(width).zip(weights) {
                        add_scaled(line.as_flattened_mut(), weight, row.as_flattened());
                    }
                    for (first, weights) in &across.windows {
                        let mut sum = [0.0; 8];
                        for (pixel, &weight) in line[*first..].iter().zip(weights) {
                            sum = std::array::from_fn(|channel| sum[channel] + weight * pixel[channel]);
                        }
                        sums.push(sum);
                    }
                }
            },
        );
        Self { across, down, sums }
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
