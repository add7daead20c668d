//! Geometric blur (Berg, Berg and Malik, 2005).
//!
//! Around an edge point, four maps of oriented edges are sampled on rings, each ring blurred by `σ = r/2 + 1`, so that
//! far structure may shift more than near. The descriptor is ordered by ring, angle and orientation, and has unit
//! length. Wide blurs are taken on a shrunken map, which trades a little precision for a cost that does not grow with σ.

use std::f32::consts::TAU;

use ndarray::{Array2, ArrayView3, s};
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::{normalize_rows, row, row_mut, rows, rows_mut};
use sparsight_math::vector::dispatch;
use sparsight_math::{Result, require_range};

use crate::sift::eighths_of_a_turn;
use crate::{Descriptors, Extract, filter, planes};

/// The radius and the number of samples of each ring.
const RINGS: [(f32, usize); 6] = [(0.0, 1), (4.0, 8), (8.0, 8), (16.0, 10), (32.0, 12), (50.0, 12)];
const ORIENTATIONS: usize = 4;
/// The weakest step in brightness that counts as an edge: about two grey levels of 255.
const WEAKEST_EDGE: f32 = 0.008;

/// The settings of geometric blur.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GeometricBlur {
    /// The most edge points; the strongest are taken.
    pub points: usize,
    /// The fewest pixels between two points.
    pub spacing: usize,
    /// The deviation of the edge filter in pixels.
    pub sigma: f64,
    /// Edge strength is raised to this power; below 1, faint edges count more.
    pub power: f64,
    /// A factor on the rings' radii.
    pub scale: f64,
}

impl Default for GeometricBlur {
    fn default() -> Self {
        Self { points: 300, spacing: 5, sigma: 1.0, power: 0.5, scale: 1.0 }
    }
}

impl Extract for GeometricBlur {
    fn check(&self) -> Result<()> {
        require_range("points", self.points, 1..=10_000)?;
        require_range("spacing", self.spacing, 1..=256)?;
        require_range("sigma", self.sigma, 0.5..=16.0)?;
        require_range("power", self.power, 0.0..=2.0)?;
        require_range("scale", self.scale, 0.1..=10.0)
    }

    fn dimension(&self) -> usize {
        RINGS.iter().map(|(_, samples)| samples * ORIENTATIONS).sum()
    }

    fn most_per_image(&self, _: usize) -> usize {
        self.points
    }

    fn extract(&self, image: ArrayView3<f32>) -> Descriptors {
        let (_, height, width) = image.dim();
        let edges = self.edges(&planes::grey(image));
        let points = self.spread_points(&edges, (height, width));
        let mut maps = [0; ORIENTATIONS].map(|_| Array2::zeros((height, width)));
        for edge in &edges {
            let (first, share) = (edge.direction as usize, edge.direction.fract());
            let weight = if self.power == 0.5 { edge.strength.sqrt() } else { edge.strength.powf(self.power as f32) };
            maps[first % ORIENTATIONS][edge.place] = (1.0 - share) * weight;
            maps[(first + 1) % ORIENTATIONS][edge.place] = share * weight;
        }
        let mut blurred = Blurred { maps, shrinkage: 1, sigma: 0.0 };
        let (mut values, mut first) = (Array2::zeros((points.len(), self.dimension())), 0);
        for (radius, samples) in RINGS.map(|(radius, samples)| (radius * self.scale as f32, samples)) {
            let sampler = blurred.widen(0.5 * radius + 1.0);
            let turns: Vec<_> = (0..samples).map(|sample| (TAU * sample as f32 / samples as f32).sin_cos()).collect();
            for (values, &[y, x]) in rows_mut(&mut values).zip(&points) {
                for (out, (sine, cosine)) in values[first..].as_chunks_mut().0.iter_mut().zip(&turns) {
                    *out = sampler.at(x as f32 + radius * cosine, y as f32 + radius * sine);
                }
            }
            first += samples * ORIENTATIONS;
        }
        normalize_rows(values.view_mut());
        let positions =
            points.iter().map(|&[y, x]| [(x as f32 + 0.5) / width as f32, (y as f32 + 0.5) / height as f32]).collect();
        Descriptors { values, positions }
    }
}

struct Edge {
    /// `[y, x]`
    place: [usize; 2],
    strength: f32,
    /// The gradient's direction, from 0 to `ORIENTATIONS` over half a turn.
    direction: f32,
}

impl GeometricBlur {
    /// The pixels where the gradient is at its largest along its own direction, row by row.
    fn edges(&self, grey: &Array2<f32>) -> Vec<Edge> {
        let [dx, dy] = filter::gaussian_gradient(grey, self.sigma as f32, (3.0 * self.sigma).ceil() as usize);
        let ((height, width), mut edges) = (grey.dim(), Vec::new());
        // A neighbour outside the image rules a pixel out.
        let mut strengths = Array2::from_elem((height + 2, width + 2), f32::INFINITY);
        let (mut directions, mut ridges) = (vec![0.0; width], vec![0; width + 1]);
        dispatch(
            #[inline(always)]
            || {
                for (y, (dx, dy)) in rows(&dx).zip(rows(&dy)).enumerate() {
                    for ((strength, dx), dy) in row_mut(&mut strengths, y + 1)[1..].iter_mut().zip(dx).zip(dy) {
                        *strength = (dx * dx + dy * dy).sqrt();
                    }
                }
                for (y, (dx, dy)) in rows(&dx).zip(rows(&dy)).enumerate() {
                    let around = [row(&strengths, y), row(&strengths, y + 1), row(&strengths, y + 2)];
                    ridge_directions(around, dx, dy, &mut directions);
                    // Always writing and sometimes advancing avoids a branch that cannot be predicted.
                    let mut count = 0;
                    for (x, &direction) in directions.iter().enumerate() {
                        ridges[count] = x;
                        count += usize::from(direction >= 0.0);
                    }
                    let edge =
                        |&x: &usize| Edge { place: [y, x], strength: around[1][x + 1], direction: directions[x] };
                    edges.extend(ridges[..count].iter().map(edge));
                }
            },
        );
        edges
    }

    /// The strongest edges that keep their distance from one another.
    fn spread_points(&self, edges: &[Edge], shape: (usize, usize)) -> Vec<[usize; 2]> {
        let (mut is_taken, mut points) = (Array2::from_elem(shape, false), Vec::new());
        let ranks = edges.iter().zip(0..).map(|(edge, index)| u64::from(!edge.strength.to_bits()) << 32 | index);
        let (mut waiting, place) = (Vec::from_iter(ranks), |rank: u64| edges[rank as u32 as usize].place);
        // The strongest cover most of the others, which then need no sorting.
        while !waiting.is_empty() && points.len() < self.points {
            let count = waiting.len().min(self.points.max(waiting.len() / 8));
            waiting.select_nth_unstable(count - 1);
            waiting[..count].sort_unstable();
            for [y, x] in waiting.drain(..count).map(place) {
                if !is_taken[[y, x]] && points.len() < self.points {
                    points.push([y, x]);
                    self.cover(&mut is_taken, [y, x]);
                }
            }
            waiting.retain(|&rank| !is_taken[place(rank)]);
        }
        points
    }

    fn cover(&self, is_taken: &mut Array2<bool>, [y, x]: [usize; 2]) {
        let (height, width) = is_taken.dim();
        for row in (y + 1).saturating_sub(self.spacing)..height.min(y + self.spacing) {
            let reach = (self.spacing.pow(2) - row.abs_diff(y).pow(2) - 1).isqrt();
            (x.saturating_sub(reach)..width.min(x + reach + 1)).for_each(|column| is_taken[[row, column]] = true);
        }
    }
}

/// The direction of each pixel of a row that is stronger than both neighbours along its gradient, and −1 for the others.
/// `around` holds the strengths of the row above, the row itself and the row below, with one more at either end.
#[inline(always)]
fn ridge_directions(around: [&[f32]; 3], dx: &[f32], dy: &[f32], out: &mut [f32]) {
    let width = out.len();
    let ([above, here, below], dx, dy) = (around.map(|row| &row[..width + 2]), &dx[..width], &dy[..width]);
    for (x, out) in out.iter_mut().enumerate() {
        let (strength, dx, dy) = (here[x + 1], dx[x], dy[x]);
        // 0.38 is the sine of 22.5°, which divides the eight neighbours evenly.
        let (is_level, is_upright) = (dy.abs() <= 0.38 * strength, dx.abs() <= 0.38 * strength);
        // Every pair is tested and masks choose, so that the loop vectorises.
        let beats = |after: f32, before: f32, slope: f32| {
            (strength >= after) & (strength >= before) & (strength != if slope > 0.0 { before } else { after })
        };
        let (is_slanted, is_falling) = (!is_level & !is_upright, dx * dy > 0.0);
        let is_ridge = is_level & beats(here[x + 2], here[x], dx)
            | !is_level & is_upright & beats(below[x + 1], above[x + 1], dy)
            | is_slanted & is_falling & beats(below[x + 2], above[x], dy)
            | is_slanted & !is_falling & beats(below[x], above[x + 2], dy);
        let direction = eighths_of_a_turn(dy.signum() * dx, dy.abs());
        *out = if is_ridge & (strength > WEAKEST_EDGE) { direction } else { -1.0 };
    }
}

/// The edge maps under a blur that only grows. They keep every `shrinkage`-th pixel.
struct Blurred {
    maps: [Array2<f32>; ORIENTATIONS],
    shrinkage: usize,
    sigma: f32,
}

impl Blurred {
    fn widen(&mut self, sigma: f32) -> Sampler {
        while self.sigma >= 2.0 * self.shrinkage as f32 {
            self.maps = self.maps.each_ref().map(|map| map.slice(s![..;2, ..;2]).as_standard_layout().into_owned());
            self.shrinkage *= 2;
        }
        let more = (sigma * sigma - self.sigma * self.sigma).sqrt() / self.shrinkage as f32;
        (self.maps, self.sigma) = (self.maps.each_ref().map(|map| filter::blur(map, more)), sigma);
        let (height, width) = self.maps[0].dim();
        let mut pixels = vec![[0.0; ORIENTATIONS]; (height + 2) * (width + 2)];
        for (y, out) in pixels.chunks_exact_mut(width + 2).skip(1).take(height).enumerate() {
            let [a, b, c, d] = self.maps.each_ref().map(|map| row(map, y));
            out[1..]
                .iter_mut()
                .zip(a.iter().zip(b).zip(c).zip(d))
                .for_each(|(out, (((&a, &b), &c), &d))| *out = [a, b, c, d]);
        }
        Sampler { pixels, sides: [width + 2, height + 2], scale: (self.shrinkage as f32).recip() }
    }
}

/// The maps side by side in each pixel, within a border of zeros.
struct Sampler {
    pixels: Vec<[f32; ORIENTATIONS]>,
    sides: [usize; 2],
    scale: f32,
}

impl Sampler {
    /// The values at a point of the full image, interpolated. There are no edges outside.
    #[inline(always)]
    fn at(&self, x: f32, y: f32) -> [f32; ORIENTATIONS] {
        let (x, y) = (x * self.scale + 1.0, y * self.scale + 1.0);
        let (left, top) = (x as i32 as usize, y as i32 as usize);
        if x < 0.0 || y < 0.0 || left + 1 >= self.sides[0] || top + 1 >= self.sides[1] {
            return [0.0; ORIENTATIONS];
        }
        let mix = |a: [f32; ORIENTATIONS], b: [f32; ORIENTATIONS], share: f32| {
            std::array::from_fn(|map| a[map] + share * (b[map] - a[map]))
        };
        let along = |row: usize| {
            mix(self.pixels[row * self.sides[0] + left], self.pixels[row * self.sides[0] + left + 1], x - left as f32)
        };
        mix(along(top), along(top + 1), y - top as f32)
    }
}
