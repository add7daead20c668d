//! The comparisons against plain loops.

use ndarray::{Array2, array, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sparsight_kernels::{Comparison, Scale};
use sparsight_math::random::{seeded, uniform};

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::with_cases(12) })]

    #[test]
    fn comparisons_match_their_definitions(seed: u64, rows in 1..9usize, columns in 1..300usize, bins in 1..450usize) {
        let histograms =
            |seed, count| uniform(&mut seeded(seed), count, bins + 1).mapv(|value| value.max(0.0) * 4.0 / bins as f32);
        let (left, right) = (histograms(seed, rows), histograms(!seed, columns));
        let (left, right) = (left.slice(s![.., 1..]), right.slice(s![.., 1..]));
        for comparison in [Comparison::Linear, Comparison::Intersection, Comparison::Chi2] {
            let term = |(&x, &y): (&f32, &f32)| match comparison {
                Comparison::Linear => x * y,
                Comparison::Intersection => x.min(y),
                _ => (x - y).powi(2) / (x + y).max(f32::MIN_POSITIVE),
            };
            for ((row, column), value) in comparison.between(left, right).unwrap().indexed_iter() {
                prop_assert!((value - left.row(row).iter().zip(right.row(column)).map(term).sum::<f32>()).abs() < 2e-5);
            }
            let (own, square) = (comparison.own(left), comparison.between(left, left).unwrap());
            prop_assert!(own.iter().zip(square.diag()).all(|(a, b)| (a - b).abs() < 2e-5));
        }
    }
}

#[test]
fn a_pair_gives_the_same_bits_alone_as_among_others() {
    let vectors = uniform(&mut seeded(0), 40, 2100).mapv(|value| value.max(0.0));
    for comparison in [Comparison::Linear, Comparison::Intersection, Comparison::Chi2, Comparison::Matching(30)] {
        assert!(comparison.is_pairwise(2100));
        let (all, own) = (comparison.between(vectors.view(), vectors.view()).unwrap(), comparison.own(vectors.view()));
        for (row, column) in [(0, 39), (17, 3), (39, 33)] {
            let [left, right] = [row, column].map(|index| vectors.select(ndarray::Axis(0), &[index]));
            assert_eq!(comparison.between(left.view(), right.view()).unwrap()[[0, 0]], all[[row, column]]);
            assert_eq!(comparison.own(left.view())[0], own[row]);
        }
    }
}

#[test]
fn matching_averages_nearest_distances_in_both_directions() {
    let sets = array![[1.0, 0.0, 0.0, 1.0], [1.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0]];
    let expected = array![[0.0, 0.5, 2.0], [0.5, 0.0, 2.0], [2.0, 2.0, 0.0]];
    assert_eq!(Comparison::Matching(2).between(sets.view(), sets.view()).unwrap(), expected);
}

#[test]
fn the_width_is_the_mean_distance_between_different_images() {
    let scale = Scale::of_distances(array![[0.0, 1.0, 2.0], [1.0, 0.0, 6.0], [2.0, 6.0, 0.0]].view());
    let distances = Array2::from_shape_fn((3, 1000), |(row, column)| (row * 1000 + column) as f32 / 50.0);
    let mut kernel = distances.clone();
    scale.apply_all(&mut kernel);
    assert!(kernel.iter().zip(distances).all(|(value, distance)| (value / (-distance / 3.0).exp() - 1.0).abs() < 2e-6));
    assert_eq!(Scale::of_distances(Array2::zeros((2, 2)).view()).apply(0.0), 1.0);
}

#[test]
fn histograms_with_negative_entries_are_refused() {
    let vectors = array![[1.0, -1.0]];
    assert!(Comparison::Chi2.between(vectors.view(), vectors.view()).is_err());
}
