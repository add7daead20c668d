//! Local self-similarity (Shechtman and Irani, 2007).
//!
//! A small patch is compared with every patch around it by the sum of squared differences (SSD). The surroundings are
//! cut into log-polar bins, and each bin keeps its best match, as `exp(−SSD / variance)`. The variance is the largest
//! SSD one pixel away, or a noise floor. The descriptor is ordered by ring and then angle, and scaled to a maximum of 1.
//!
//! The image is stored by column phase, so that the same pixel of neighbouring grid points lies side by side and each
//! vector lane serves one point. `sampling` trades the far matches' precision for speed.

use std::f32::consts::TAU;

use ndarray::{Array2, ArrayView3};
use serde::{Deserialize, Serialize};
use sparsight_math::pulp::{Simd, WithSimd};
use sparsight_math::vector::{arch, decay};
use sparsight_math::{Result, require, require_range};

use crate::grid::{self, clamp, middle, starts};
use crate::{Colour, Descriptors, Extract};

/// Grid points handled together.
const RUN: usize = 16;
/// Shifts handled together. They share each load of the centre patch, and their sums hide the multiply-add's latency.
const SHIFTS: usize = 4;

/// The settings of self-similarity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SelfSimilarity {
    /// Pixels between neighbouring points.
    pub step: usize,
    /// The side of the compared patches in pixels.
    pub patch: usize,
    /// The reach of the surroundings in pixels.
    pub radius: usize,
    /// Radial bins.
    pub rings: usize,
    /// Angular bins.
    pub angles: usize,
    /// The floor of the variance, as a deviation of one pixel's value.
    pub noise: f64,
    /// Beyond a third of the radius, patches are this many pixels apart.
    pub sampling: usize,
    /// A factor on the variance; above 1, looser matches count.
    pub leniency: f64,
    /// The planes whose differences are summed.
    pub colour: Colour,
}

impl Default for SelfSimilarity {
    fn default() -> Self {
        Self {
            step: 4,
            patch: 5,
            radius: 40,
            rings: 3,
            angles: 10,
            noise: 0.05,
            sampling: 1,
            leniency: 1.0,
            colour: Colour::Grey,
        }
    }
}

impl SelfSimilarity {
    /// The `[x, y]` shifts in each bin, and last those of one pixel. All are counted from `−radius`.
    fn shifts(&self) -> Vec<Vec<[usize; 2]>> {
        let (mut bins, radius) = (vec![Vec::new(); self.dimension() + 1], self.radius as f32);
        for shift in (0..=2 * self.radius).flat_map(|y| (0..=2 * self.radius).map(move |x| [x, y])) {
            let [x, y] = shift.map(|shift| shift as f32 - radius);
            let distance = x.hypot(y);
            let is_sampled =
                distance <= radius / 3.0 || shift.iter().all(|shift| shift.abs_diff(self.radius) % self.sampling == 0);
            if distance > 0.0 && distance <= radius && is_sampled {
                let ring = (self.rings as f32 * (distance + 1.0).ln() / (radius + 1.0).ln()) as usize;
                let angle = ((y.atan2(x) / TAU).rem_euclid(1.0) * self.angles as f32).round() as usize;
                bins[ring.min(self.rings - 1) * self.angles + angle % self.angles].push(shift);
            }
            if distance == 1.0 {
                bins[self.dimension()].push(shift);
            }
        }
        bins
    }
}

impl Extract for SelfSimilarity {
    fn check(&self) -> Result<()> {
        require_range("patch", self.patch, 2..=15)?;
        require_range("step", self.step, 1..=64)?;
        require_range("radius", self.radius, 2..=128)?;
        require_range("rings", self.rings, 1..=8)?;
        require_range("angles", self.angles, 1..=32)?;
        require_range("sampling", self.sampling, 1..=8)?;
        require(self.colour != Colour::Hsv, "colour", "grey, rgb or opponent", "hsv")?;
        require_range("noise", self.noise, 1e-4..=1.0)
    }

    fn dimension(&self) -> usize {
        self.rings * self.angles
    }

    fn most_per_image(&self, side: usize) -> usize {
        grid::most_points(side, self.step)
    }

    fn extract(&self, image: ArrayView3<f32>) -> Descriptors {
        let (_, height, width) = image.dim();
        let [lefts, tops] = [width, height].map(|length| starts(length, self.patch, self.step).collect::<Vec<_>>());
        let phases = Phases::new(self, &self.colour.planes(image), &lefts, &tops);
        let (batches, dimension) = (phases.batches(&self.shifts()), self.dimension());
        let floor = (self.noise * self.noise) as f32 * (self.patch * self.patch * phases.planes) as f32;
        let (mut values, mut positions) = (Vec::with_capacity(tops.len() * lefts.len() * dimension), Vec::new());
        for (row, &top) in tops.iter().enumerate() {
            for (run, lefts) in lefts.chunks(RUN).enumerate() {
                let origin = row * self.step * phases.row_pitch + run * RUN;
                let bins =
                    arch().dispatch(Search { settings: self, phases: &phases, batches: &batches, origin, floor });
                for (lane, &left) in lefts.iter().enumerate() {
                    values.extend(bins.iter().map(|bin| bin[lane]));
                    positions.push([middle(left, self.patch, width), middle(top, self.patch, height)]);
                }
            }
        }
        Descriptors::new(values, positions, dimension)
    }
}

/// The padded image, indexed by row, plane, column modulo the step, and column over the step.
struct Phases {
    values: Vec<f32>,
    planes: usize,
    row_pitch: usize,
    /// For each phase of a patch's first column, where its pixels lie from the patch's [start](Self::start).
    pixels: Vec<Vec<usize>>,
}

/// Shifts of one bin and one phase. The last may be repeated.
struct Batch {
    bin: usize,
    phase: usize,
    starts: [usize; SHIFTS],
}

impl Phases {
    fn new(settings: &SelfSimilarity, planes: &[Array2<f32>], lefts: &[isize], tops: &[isize]) -> Self {
        let (step, reach) = (settings.step, 2 * settings.radius + settings.patch);
        let pitch = lefts.len().next_multiple_of(RUN) + reach / step;
        let (left, top) = (lefts[0] - settings.radius as isize, tops[0] - settings.radius as isize);
        let sources: Vec<usize> = (0..step * pitch)
            .map(|slot| clamp(left + (slot % pitch * step + slot / pitch) as isize, planes[0].ncols()))
            .collect();
        let mut values = Vec::new();
        for y in (top..).take((tops.len() - 1) * step + reach) {
            for plane in planes {
                let row = plane.row(clamp(y, plane.nrows()));
                values.extend(sources.iter().map(|&x| row[x]));
            }
        }
        let lines = || (0..settings.patch * planes.len()).map(|line| line * step * pitch);
        let columns = |phase: usize| (phase..phase + settings.patch).map(move |x| x % step * pitch + x / step);
        let pixels = |phase| lines().flat_map(|line| columns(phase).map(move |column| line + column)).collect();
        Self {
            values,
            planes: planes.len(),
            row_pitch: planes.len() * step * pitch,
            pixels: (0..step).map(pixels).collect(),
        }
    }

    /// The phase and the start of the first grid point's patch under a shift.
    fn start(&self, [x, y]: [usize; 2]) -> (usize, usize) {
        (x % self.pixels.len(), y * self.row_pitch + x / self.pixels.len())
    }

    fn batches(&self, bins: &[Vec<[usize; 2]>]) -> Vec<Batch> {
        let mut batches = Vec::new();
        for (bin, shifts) in bins.iter().enumerate() {
            let mut starts: Vec<_> = shifts.iter().map(|&shift| self.start(shift)).collect();
            starts.sort_unstable();
            batches.extend(starts.chunk_by(|a, b| a.0 == b.0).flat_map(|phase| phase.chunks(SHIFTS)).map(|some| {
                Batch { bin, phase: some[0].0, starts: std::array::from_fn(|slot| some[slot.min(some.len() - 1)].1) }
            }));
        }
        batches
    }
}

/// For a run of grid points, the value of each bin.
struct Search<'a> {
    settings: &'a SelfSimilarity,
    phases: &'a Phases,
    batches: &'a [Batch],
    origin: usize,
    floor: f32,
}

impl WithSimd for Search<'_> {
    type Output = Vec<[f32; RUN]>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Self { settings, phases, batches, origin, floor } = self;
        let (values, (phase, start)) = (&phases.values[origin..], phases.start([settings.radius; 2]));
        let read = |&pixel: &usize| values[start + pixel..].first_chunk().copied().unwrap_or_default();
        let centre: Vec<[f32; RUN]> = phases.pixels[phase].iter().map(read).collect();
        let (mut bins, mut variances) = (vec![[f32::INFINITY; RUN]; settings.dimension()], [floor; RUN]);
        for batch in batches {
            let windows = batch.starts.map(|start| &values[start..]);
            let sums = differences(simd, &centre, windows, &phases.pixels[batch.phase]);
            let is_variance = batch.bin == bins.len();
            let extremes = S::as_mut_simd_f32s(bins.get_mut(batch.bin).unwrap_or(&mut variances)).0;
            for sums in &sums {
                for (extreme, &sum) in extremes.iter_mut().zip(S::as_simd_f32s(sums).0) {
                    *extreme = if is_variance { simd.max_f32s(*extreme, sum) } else { simd.min_f32s(*extreme, sum) };
                }
            }
        }
        let best = bins.iter().fold([f32::MAX; RUN], |best, bin| lanes(&best, bin, f32::min));
        for bin in &mut bins {
            let excess = lanes(bin, &best, |least, best| least - best);
            *bin = lanes(&excess, &variances, |excess, variance| decay(excess / (variance * settings.leniency as f32)));
        }
        bins
    }
}

#[inline(always)]
fn lanes(left: &[f32; RUN], right: &[f32; RUN], combine: impl Fn(f32, f32) -> f32) -> [f32; RUN] {
    let mut out = *left;
    out.iter_mut().zip(right).for_each(|(out, &right)| *out = combine(*out, right));
    out
}

/// The SSD between `centre` and the `pixels` of each of `windows`.
#[inline(always)]
fn differences<S: Simd>(
    simd: S,
    centre: &[[f32; RUN]],
    windows: [&[f32]; SHIFTS],
    pixels: &[usize],
) -> [[f32; RUN]; SHIFTS] {
    // With one length, one bounds check serves all the windows.
    let length = windows.iter().map(|window| window.len()).min().unwrap_or(0);
    let mut sums = [[0.0; RUN]; SHIFTS];
    for (centre, &pixel) in centre.iter().zip(pixels) {
        for (sums, window) in sums.iter_mut().zip(windows) {
            let pairs = S::as_simd_f32s(centre).0.iter().zip(S::as_simd_f32s(&window[..length][pixel..][..RUN]).0);
            for (sum, (&centre, &other)) in S::as_mut_simd_f32s(sums).0.iter_mut().zip(pairs) {
                let difference = simd.sub_f32s(centre, other);
                *sum = simd.mul_add_e_f32s(difference, difference, *sum);
            }
        }
    }
    sums
}
