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
const RUN: usize = 32;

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
        let (shifts, dimension) = (self.shifts(), self.dimension());
        let floor = (self.noise * self.noise) as f32 * (self.patch * self.patch * phases.planes) as f32;
        let (mut values, mut positions) = (Vec::new(), Vec::new());
        for (row, &top) in tops.iter().enumerate() {
            for (run, lefts) in lefts.chunks(RUN).enumerate() {
                let origin = row * self.step * phases.row_pitch() + run * RUN;
                let extremes = arch().dispatch(Search { settings: self, phases: &phases, shifts: &shifts, origin });
                for (lane, &left) in lefts.iter().enumerate() {
                    let variance = extremes[dimension][lane].max(floor) * self.leniency as f32;
                    let best = extremes[..dimension].iter().fold(f32::MAX, |best, bin| best.min(bin[lane]));

                    values.extend(extremes[..dimension].iter().map(|bin| decay((bin[lane] - best) / variance)));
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
    plane_pitch: usize,
    /// Where each padded column of the first grid point's surroundings lies within a row of one plane.
    columns: Vec<usize>,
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
        Self {
            values,
            planes: planes.len(),
            plane_pitch: step * pitch,
            columns: (0..reach).map(|x| x % step * pitch + x / step).collect(),
        }
    }

    fn row_pitch(&self) -> usize {
        self.planes * self.plane_pitch
    }
}

/// For a run of grid points: each bin's smallest SSD, and last the largest SSD one pixel away.
struct Search<'a> {
    settings: &'a SelfSimilarity,
    phases: &'a Phases,
    shifts: &'a [Vec<[usize; 2]>],
    origin: usize,
}

impl WithSimd for Search<'_> {
    type Output = Vec<[f32; RUN]>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let (phases, patch, radius) = (self.phases, self.settings.patch, self.settings.radius);
        let lines = |y: usize| {
            (0..patch * phases.planes).map(move |line| self.origin + y * phases.row_pitch() + line * phases.plane_pitch)
        };
        let read = |start: usize| phases.values[start..].first_chunk::<RUN>().unwrap_or(&[0.0; RUN]);
        let centre: Vec<[f32; RUN]> = lines(radius)
            .flat_map(|line| phases.columns[radius..][..patch].iter().map(move |column| *read(line + column)))
            .collect();
        let mut extremes = Vec::with_capacity(self.shifts.len());
        for (bin, shifts) in self.shifts.iter().enumerate() {
            let is_variance = bin + 1 == self.shifts.len();
            let mut extreme = [if is_variance { 0.0 } else { f32::INFINITY }; RUN];
            for &[x, y] in shifts {
                let mut sums = [0.0; RUN];
                let sums = S::as_mut_simd_f32s(&mut sums).0;
                for (line, centre) in lines(y).zip(centre.chunks_exact(patch)) {
                    for (column, centre) in phases.columns[x..].iter().zip(centre) {
                        let pairs = S::as_simd_f32s(centre).0.iter().zip(S::as_simd_f32s(read(line + column)).0);
                        for (sum, (&centre, &other)) in sums.iter_mut().zip(pairs) {
                            let difference = simd.sub_f32s(centre, other);
                            *sum = simd.mul_add_e_f32s(difference, difference, *sum);
                        }
                    }
                }
                for (extreme, &mut sum) in S::as_mut_simd_f32s(&mut extreme).0.iter_mut().zip(sums) {
                    *extreme = if is_variance { simd.max_f32s(*extreme, sum) } else { simd.min_f32s(*extreme, sum) };
                }
            }
            extremes.push(extreme);
        }
        extremes
    }
}
