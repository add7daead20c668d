//! Generated data sets.

use std::f32::consts::TAU;
use std::path::Path;

use image::{Rgb, RgbImage};
use imageproc::drawing::draw_polygon_mut;
use imageproc::point::Point;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use crate::{Error, Result};

/// Textured figures on cluttered ground. A class fixes the outline, the stripes and a tint; each image varies them.
#[derive(Clone, Debug)]
pub struct Figures {
    /// The number of classes.
    pub classes: usize,
    /// The number of images in all, spread evenly over the classes.
    pub images: usize,
    /// The side of an image in pixels.
    pub side: u32,
    /// The seed.
    pub seed: u64,
}

impl Figures {
    /// Writes one folder of PNG files for each class into `folder`.
    pub fn write(&self, folder: &Path) -> Result<()> {
        if self.classes == 0 || self.side < 16 {
            return Err(Error::file(folder, "a generated set needs a class, and sides of 16 pixels or more"));
        }
        (0..self.images).into_par_iter().try_for_each(|index| {
            let (class, number) = (index % self.classes, index / self.classes);
            save(&self.draw(class as u64, number as u64), folder, &format!("figure-{class:03}"), number)
        })
    }

    fn draw(&self, class: u64, number: u64) -> RgbImage {
        let (mut kind, mut luck) = (generator([self.seed, class, u64::MAX]), generator([self.seed, class, number]));
        let side = self.side as f32;
        let mut image =
            RgbImage::from_pixel(self.side, self.side, Rgb(luck.random::<[u8; 3]>().map(|value| 96 + value / 4)));
        for _ in 0..5 {
            let (centre, turn) = ([0; 2].map(|_| luck.random::<f32>() * side), luck.random::<f32>() * TAU);
            fill(&mut image, &outline(centre, turn, &[side * 0.15; 3]), Rgb(luck.random()));
        }
        let corners = kind.random_range(3..10);
        let size = side * luck.random_range(0.34..0.46);
        let radii: Vec<f32> =
            (0..corners).map(|_| size * kind.random_range(0.5..1.0) * luck.random_range(0.9..1.1)).collect();
        let (centre, tilt) = ([0; 2].map(|_| side * luck.random_range(0.42..0.58)), luck.random_range(-0.25..0.25));
        let mut mask = RgbImage::new(self.side, self.side);
        fill(&mut mask, &outline(centre, kind.random::<f32>() * TAU + tilt, &radii), Rgb([1; 3]));
        let (sine, cosine) = (kind.random::<f32>() * TAU + tilt).sin_cos();
        let frequency = TAU / (side * kind.random_range(0.07..0.2));
        let tint = [0; 3].map(|_| kind.random_range(40.0..215.0) + luck.random_range(-40.0..40.0f32));
        for (x, y, pixel) in image.enumerate_pixels_mut().filter(|(x, y, _)| mask[(*x, *y)][0] > 0) {
            let stripe = 40.0 * ((x as f32 * cosine + y as f32 * sine) * frequency).sin();
            pixel.0 = tint.map(|value| (value + stripe) as u8);
        }
        add_noise(&mut image, 0.03, &mut luck);
        image
    }
}

/// Writes the set of section 6.1 of Wang, Yuan, Chen and Wu: nine shifted white rectangles and nine triangles on black,
/// 128 pixels a side, with noise of variance 0.04. The paper gives no sizes or shifts; these are ours.
pub fn write_rectangles_and_triangles(folder: &Path, seed: u64) -> Result<()> {
    let rectangle: &[(i32, i32)] = &[(-24, -18), (24, -18), (24, 18), (-24, 18)];
    let triangle: &[(i32, i32)] = &[(0, -24), (28, 24), (-28, 24)];
    for (class, (name, corners)) in [("rectangle", rectangle), ("triangle", triangle)].into_iter().enumerate() {
        for shift in 0..9 {
            let (left, top) = (45 + 19 * (shift % 3), 45 + 19 * (shift / 3));
            let mut image = RgbImage::new(128, 128);
            let corners: Vec<_> = corners.iter().map(|(x, y)| Point::new(left + x, top + y)).collect();
            fill(&mut image, &corners, Rgb([255; 3]));
            add_noise(&mut image, 0.2, &mut generator([seed, class as u64, shift as u64]));
            save(&image, folder, name, shift as usize)?;
        }
    }
    Ok(())
}

fn generator(parts: [u64; 3]) -> Pcg64Mcg {
    let hash = blake3::hash(parts.map(u64::to_le_bytes).as_flattened());
    Pcg64Mcg::from_seed(std::array::from_fn(|index| hash.as_bytes()[index]))
}

fn outline(centre: [f32; 2], turn: f32, radii: &[f32]) -> Vec<Point<i32>> {
    let corner = |(index, radius): (usize, &f32)| {
        let (sine, cosine) = (turn + TAU * index as f32 / radii.len() as f32).sin_cos();
        Point::new((centre[0] + radius * cosine) as i32, (centre[1] + radius * sine) as i32)
    };
    radii.iter().enumerate().map(corner).collect()
}

fn fill(image: &mut RgbImage, mut corners: &[Point<i32>], colour: Rgb<u8>) {
    // imageproc refuses an outline that ends where it starts, which rounding can bring about.
    while corners.len() > 1 && corners.first() == corners.last() {
        corners = &corners[1..];
    }
    if corners.len() > 2 {
        draw_polygon_mut(image, corners, colour);
    }
}

/// Adds grey Gaussian noise, with `deviation` as a share of the full range.
fn add_noise(image: &mut RgbImage, deviation: f32, generator: &mut Pcg64Mcg) {
    for pixel in image.pixels_mut() {
        let noise = 255.0 * deviation * generator.sample::<f32, _>(StandardNormal);
        pixel.0 = pixel.0.map(|value| (f32::from(value) + noise).round() as u8);
    }
}

fn save(image: &RgbImage, folder: &Path, class: &str, number: usize) -> Result<()> {
    let folder = folder.join(class);
    std::fs::create_dir_all(&folder).map_err(|cause| Error::file(&folder, cause))?;
    let path = folder.join(format!("{number:04}.png"));
    image.save(&path).map_err(|cause| Error::file(&path, cause))
}
