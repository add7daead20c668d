//! The fast descriptors against plain ones, and all of them on awkward images.

use std::f32::consts::TAU;

use ndarray::{Array2, Array3, s};
use sparsight_descriptors::*;
use sparsight_math::random::{seeded, uniform};

fn grey_image(plane: &Array2<f32>) -> Array3<f32> {
    Array3::from_shape_fn((3, plane.nrows(), plane.ncols()), |(_, y, x)| plane[[y, x]])
}

fn noise(height: usize, width: usize) -> Array2<f32> {
    uniform(&mut seeded(0), height, width).mapv(f32::abs)
}

fn unit(values: Vec<f32>) -> Vec<f32> {
    let length = values.iter().map(|value| value * value).sum::<f32>().sqrt();
    values.iter().map(|value| value / length).collect()
}

fn assert_close(fast: ndarray::ArrayView1<f32>, plain: &[f32], tolerance: f32) {
    assert_eq!(fast.len(), plain.len());
    assert!(fast.iter().zip(plain).all(|(a, b)| (a - b).abs() < tolerance), "{fast} {plain:?}");
}

#[test]
fn sift_matches_a_plain_sum_over_pixels() {
    let plane = noise(32, 32);
    for orientation in [Orientation::Cosine, Orientation::Linear, Orientation::Unsigned] {
        let sift = Sift { step: 8, gradient: Gradient::Central, orientation, ..Sift::default() };
        let fast = Descriptor::Sift(sift).extract(grey_image(&plane).view()).unwrap();
        assert_eq!((fast.positions.len(), fast.positions[4]), (9, [0.5, 0.5]));
        let mut plain = vec![0.0; 128];
        for (y, x) in (8..24).flat_map(|y| (8..24).map(move |x| (y, x))) {
            let (dx, dy) =
                ((plane[[y, x + 1]] - plane[[y, x - 1]]) / 2.0, (plane[[y + 1, x]] - plane[[y - 1, x]]) / 2.0);
            let angle = dy.atan2(dx) * if orientation == Orientation::Unsigned { 2.0 } else { 1.0 };
            for (entry, sum) in plain.iter_mut().enumerate() {
                let cosine = (angle - TAU * (entry % 8) as f32 / 8.0).cos();
                let share = if orientation == Orientation::Cosine {
                    cosine.max(0.0).powi(9)
                } else {
                    (1.0 - cosine.acos() * 8.0 / TAU).max(0.0)
                };
                let window =
                    |pixel: usize, bin: usize| (1.0 - (pixel as f32 - 9.5 - 4.0 * bin as f32).abs() / 4.0).max(0.0);
                *sum += dx.hypot(dy) * share * window(x, entry / 8 % 4) * window(y, entry / 32);
            }
        }
        assert_close(fast.values.row(4), &unit(unit(plain).iter().map(|value| value.min(0.2)).collect()), 1e-3);
    }
}

#[test]
fn low_contrast_is_shortened_zeroed_or_dropped() {
    let faint = grey_image(&(noise(16, 16) * 0.02));
    let length = |low_contrast| {
        let values = Descriptor::Sift(Sift { low_contrast, ..Sift::default() }).extract(faint.view()).unwrap().values;
        values.outer_iter().next().map(|descriptor| descriptor.dot(&descriptor).sqrt())
    };
    assert!((0.01..0.9).contains(&length(LowContrast::Shorten).unwrap()));
    assert_eq!([LowContrast::Zero, LowContrast::Drop].map(length), [Some(0.0), None]);
}

#[test]
fn self_similarity_matches_a_plain_search() {
    let plane = noise(21, 165);
    let settings = SelfSimilarity { radius: 6, rings: 2, angles: 3, ..SelfSimilarity::default() };
    let fast = Descriptor::Ssim(settings).extract(grey_image(&plane).view()).unwrap();
    // The point in row 2 and column 35 of a grid of 41 columns lies in the second run of lanes.
    let patch = |x: i32, y: i32| plane.slice(s![8 + y..13 + y, 140 + x..145 + x]);
    let ssd = |x, y| (&patch(x, y) - &patch(0, 0)).mapv(|value| value * value).sum();
    let variance = [ssd(1, 0), ssd(-1, 0), ssd(0, 1), ssd(0, -1)].into_iter().fold(0.0, f32::max);
    let mut plain = [0.0f32; 6];
    for (x, y) in
        (-6..=6).flat_map(|x| (-6..=6).map(move |y| (x, y))).filter(|(x, y)| (1..=36).contains(&(x * x + y * y)))
    {
        let ring = usize::from((x as f32).hypot(y as f32) + 1.0 > 7f32.sqrt());
        let angle = (((y as f32).atan2(x as f32) / TAU).rem_euclid(1.0) * 3.0).round() as usize % 3;
        plain[ring * 3 + angle] = plain[ring * 3 + angle].max((-ssd(x, y) / variance).exp());
    }
    let top = plain.into_iter().fold(0.0, f32::max);
    assert_close(fast.values.row(2 * 41 + 35), &plain.map(|value| value / top), 1e-4);
}

#[test]
fn geometric_blur_sits_on_edges_and_sees_their_orientation() {
    let step = Array2::from_shape_fn((120, 120), |(_, x)| f32::from(x >= 60));
    for (plane, axis, orientation) in [(step.clone(), 0, 0), (step.t().to_owned(), 1, 2)] {
        let found = Descriptor::GeometricBlur(GeometricBlur::default()).extract(grey_image(&plane).view()).unwrap();
        assert_eq!(found.values.ncols(), 204);
        assert!(
            (120 / (2 * GeometricBlur::default().spacing)..=120 / GeometricBlur::default().spacing)
                .contains(&found.positions.len())
        );
        assert!(found.positions.iter().all(|position| (position[axis] - 0.5).abs() < 0.01));
        let aligned = found.values.slice(s![.., orientation..;4]);
        assert!(aligned.outer_iter().all(|part| (part.dot(&part) - 1.0).abs() < 1e-3));
    }
}

#[test]
fn geometric_blur_keeps_its_points_apart_and_more_points_only_add_weaker_ones() {
    let image = grey_image(&noise(64, 64));
    let [few, all] = [20, 10_000].map(|points| {
        let settings = GeometricBlur { points, spacing: 3, ..GeometricBlur::default() };
        Descriptor::GeometricBlur(settings).extract(image.view()).unwrap().positions
    });
    assert!(few == all[..20] && all.len() > 150);
    let distance = |a: &[f32; 2], b: &[f32; 2]| 64.0 * (a[0] - b[0]).hypot(a[1] - b[1]);
    let nearest = (1..all.len())
        .flat_map(|index| all[..index].iter().map(|other| distance(&all[index], other)).collect::<Vec<_>>());
    assert_eq!(nearest.fold(f32::MAX, f32::min), 3.0);
}

#[test]
fn colour_gives_the_hue_as_a_point_and_no_deviation_on_a_plain_image() {
    let green = Array3::from_shape_fn((3, 8, 8), |(plane, ..)| [0.25, 0.5, 0.25][plane]);
    let found = Descriptor::Hsv(Hsv { bins: 1, ..Hsv::default() }).extract(green.view()).unwrap();
    assert_close(found.values.row(0), &[-0.25, 0.433, 0.5, 0.0, 0.0, 0.0], 1e-3);
}

#[test]
fn moments_are_each_bins_weighted_mean_and_deviation() {
    let stripes = Array3::from_shape_fn((3, 8, 8), |(plane, _, x)| [(x % 2) as f32, 0.25, 0.0][plane]);
    let found = Descriptor::Moments(Moments { patch: vec![8], bins: 1, ..Moments::default() }).extract(stripes.view());
    assert_close(found.unwrap().values.row(0), &[0.5, 0.25, 0.0, 0.5, 0.0, 0.0], 1e-3);
}

#[test]
fn grey_tiny_and_blank_images_give_finite_descriptors() {
    let kinds = [
        Descriptor::Sift(Sift { root: true, patch: vec![5, 16], ..Sift::default() }),
        Descriptor::Phow(Phow::default()),
        Descriptor::Phow(Phow { colour: Colour::Hsv, ..Phow::default() }),
        Descriptor::Ssim(SelfSimilarity { colour: Colour::Opponent, sampling: 2, ..SelfSimilarity::default() }),
        Descriptor::GeometricBlur(GeometricBlur::default()),
        Descriptor::Hog(Hog::default()),
        Descriptor::Hsv(Hsv::default()),
        Descriptor::Moments(Moments { colour: Colour::Grey, ..Moments::default() }),
        Descriptor::Patches(Patches { centre: true, ..Patches::default() }),
    ];
    for (height, width) in [(1, 1), (1, 70), (70, 2), (3, 3), (40, 33)] {
        for plane in [noise(height, width), Array2::zeros((height, width)), Array2::ones((height, width))] {
            for kind in &kinds {
                let found = kind.extract(grey_image(&plane).view()).unwrap();
                assert_eq!(found.values.dim(), (found.positions.len(), kind.dimension()));
                assert!(found.values.iter().all(|value| value.is_finite()), "{kind:?}");
                assert!(found.positions.len() <= kind.most_per_image(70));
                assert!(!found.positions.is_empty() || matches!(kind, Descriptor::GeometricBlur(_)));
            }
        }
    }
}
