//! Geometric blur (Berg, Berg and Malik, 2005).
//!
//! Around an edge point, four maps of oriented edges are sampled on rings, each ring blurred by `σ = r/2 + 1`, so that
//! far structure may shift more than near. The descriptor is ordered by ring, angle and orientation, and has unit
//! length. Wide blurs are taken on a shrunken map, which trades a little precision for a cost that does not grow with σ.

use std::f32::consts::TAU;

use ndarray::{Array2, ArrayView3, Zip, s};
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::normalize_rows;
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
        let mut values = Array2::zeros((points.len(), self.dimension()));
        for orientation in 0..ORIENTATIONS {
            let mut map = Array2::zeros((height, width));
            edges
                .iter()
                .for_each(|edge| map[edge.place] = edge.share(orientation) * edge.weight);
            let (mut blurred, mut column) = (Blurred { map, shrinkage: 1.0, sigma: 0.0 }, orientation);
            for (radius, samples) in RINGS.map(|(radius, samples)| (radius * self.scale as f32, samples)) {
                blurred.widen(0.5 * radius + 1.0);
                for (sine, cosine) in (0..samples).map(|sample| (TAU * sample as f32 / samples as f32).sin_cos()) {
                    for (value, &[y, x]) in values.column_mut(column).iter_mut().zip(&points) {
                        *value = blurred.at(x as f32 + radius * cosine, y as f32 + radius * sine);
                    }
                    column += ORIENTATIONS;
                }
            }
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
/// The strength to the recipe's power.
weight: f32,
/// The gradient's direction, from 0 to `ORIENTATIONS` over half a turn.
    direction: f32,
}

impl Edge {
    fn share(&self, orientation: usize) -> f32 {
        let apart = (self.direction - orientation as f32).abs();
        (1.0 - apart.min(ORIENTATIONS as f32 - apart)).max(0.0)
    }
}

impl GeometricBlur {
    /// The pixels where the gradient is at its largest along its own direction, strongest first.
    fn edges(&self, grey: &Array2<f32>) -> Vec<Edge> {
        let [dx, dy] = filter::gaussian_gradient(grey, self.sigma as f32, (3.0 * self.sigma).ceil() as usize);
        let strengths = Zip::from(&dx).and(&dy).map_collect(|dx, dy| (dx * dx + dy * dy).sqrt());
        let mut edges = Vec::new();
        for ((y, x), &strength) in strengths.indexed_iter().filter(|(_, strength)| **strength > WEAKEST_EDGE) {
            let (dx, dy) = (dx[[y, x]], dy[[y, x]]);
            // 0.38 is the sine of 22.5°, which divides the eight neighbours evenly.
            let [right, down] =
                [dx, dy].map(|part| isize::from(part > 0.38 * strength) - isize::from(part < -0.38 * strength));
            let beside =
                |side: isize| strengths.get([y.wrapping_add_signed(side * down), x.wrapping_add_signed(side * right)]);
            if beside(1).is_some_and(|&ahead| strength >= ahead) && beside(-1).is_some_and(|&behind| strength > behind)
            {
                edges.push(Edge {
                    place: [y, x],
                    strength,
                    weight: if self.power == 0.5 { strength.sqrt() } else { strength.powf(self.power as f32) },
direction: if dy < 0.0 { eighths_of_a_turn(-dx, -dy) } else { eighths_of_a_turn(dx, dy) },
                });
            }
        }
        edges.sort_unstable_by_key(|edge| u64::from(!edge.strength.to_bits()) << 32 | (edge.place[0] * grey.ncols() + edge.place[1]) as u64);
        edges
    }

    fn spread_points(&self, edges: &[Edge], shape: (usize, usize)) -> Vec<[usize; 2]> {
        let (mut is_taken, mut points) = (Array2::from_elem(shape, false), Vec::new());
        for &Edge { place: [y, x], .. } in edges {
            if points.len() == self.points {
                break;
            }
            if is_taken[[y, x]] {
                continue;
            }
            points.push([y, x]);
            let around =
                |centre: usize, length: usize| centre.saturating_sub(self.spacing)..length.min(centre + self.spacing);
            for (row, column) in around(y, shape.0).flat_map(|row| around(x, shape.1).map(move |column| (row, column)))
            {
                is_taken[[row, column]] |= row.abs_diff(y).pow(2) + column.abs_diff(x).pow(2) < self.spacing.pow(2);
            }
        }
        points
    }
}

/// A map under a blur that only grows. It keeps every `shrinkage`-th pixel.
struct Blurred {
    map: Array2<f32>,
    shrinkage: f32,
    sigma: f32,
}

impl Blurred {
    fn widen(&mut self, sigma: f32) {
        while self.sigma >= 2.0 * self.shrinkage {
            self.map = self.map.slice(s![..;2, ..;2]).as_standard_layout().into_owned();
            self.shrinkage *= 2.0;
        }
        self.map = filter::blur(&self.map, (sigma * sigma - self.sigma * self.sigma).sqrt() / self.shrinkage);
        self.sigma = sigma;
    }

    /// The value at a point of the full image, interpolated. There are no edges outside.
    fn at(&self, x: f32, y: f32) -> f32 {
        let [x, y] = [x, y].map(|coordinate| coordinate / self.shrinkage);
        // Truncation is the floor of a positive number, and needs no call.
let [left, top] = [x, y].map(|coordinate| ((coordinate + 1024.0) as i32 - 1024) as f32);
        let pixel = |x: f32, y: f32| self.map.get([y as isize as usize, x as isize as usize]).copied().unwrap_or(0.0);
        let along = |row: f32| pixel(left, row) * (left + 1.0 - x) + pixel(left + 1.0, row) * (x - left);
        along(top) * (top + 1.0 - y) + along(top + 1.0) * (y - top)
    }
}
