//! What must hold of the numerical primitives.

use ndarray::{Array2, Axis, array, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sparsight_math::random::{seeded, uniform};
use sparsight_math::*;

fn largest(matrix: Array2<f32>) -> f32 {
    matrix.fold(0.0, |top, value| top.max(value.abs()))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::with_cases(32) })]

    #[test]
    fn products_match_ndarray_in_any_layout(
        seed: u64, rows in 0..420usize, inner in 0..40usize, columns in 1..40usize,
    ) {
        let (left, right) = (uniform(&mut seeded(seed), rows, 2 * inner), uniform(&mut seeded(!seed), columns, inner));
        let (left, right) = (left.slice(s![..;-1, ..;2]), right.t());
        prop_assert!(largest(par_product(left, right) - left.dot(&right)) < 1e-4);
        let square = gram(left);
        prop_assert_eq!(&square, &square.t());
        prop_assert!(largest(square - left.dot(&left.t())) < 1e-4);
    }

    #[test]
    fn vector_loops_match_plain_ones(values in prop::collection::vec((-20..20i8).prop_map(f32::from), 1..200)) {
        prop_assert_eq!(vector::dot(&values, &values), values.iter().map(|value| value * value).sum::<f32>());
        let top = values.iter().copied().fold(f32::MIN, f32::max);
        prop_assert_eq!(Some(vector::argmax(&values)), values.iter().position(|&value| value == top));
    }

    #[test]
    fn factorisations_rebuild_their_matrix(seed: u64, size in 1..30usize) {
        let matrix = gram(uniform(&mut seeded(seed), size, 12).view());
        let inverse = shifted_inverse(matrix.view(), 0.5).unwrap();
        prop_assert!(largest(inverse.dot(&matrix) + inverse * 0.5 - Array2::<f32>::eye(size)) < 1e-4);
        let (values, vectors) = symmetric_eigen(matrix.view()).unwrap();
        prop_assert!(values.iter().is_sorted_by(|a, b| a >= b));
        prop_assert!(largest((&vectors.t() * &values).dot(&vectors) - &matrix) < 1e-4);
    }

    #[test]
    fn nearest_centres_come_in_order_of_distance(seed: u64, length in 1..140usize, spread in 0.2..2.5f32) {
        let (mut samples, centres) =
            (uniform(&mut seeded(seed), 100, length) * spread, uniform(&mut seeded(!seed), 77, length));
        samples.slice_mut(ndarray::s![4..9, ..]).fill(0.0);
        let found = Centres::new(centres.view()).nearest(samples.view(), 3);
        for (sample, found) in samples.outer_iter().zip(found.chunks(3)) {
            let distances = (&centres - &sample).mapv(|value| value * value).sum_axis(Axis(1));
            let mut sorted = distances.to_vec();
            sorted.sort_by(f32::total_cmp);
            prop_assert!(
                found.iter().zip(sorted).all(|(&(centre, distance), expected)| (distances[centre] - expected).abs() + (distance - expected).abs() < 1e-3)
            );
        }
    }
}

#[test]
fn an_indefinite_matrix_has_no_inverse_until_it_is_shifted() {
    let matrix = array![[1.0, 2.0], [2.0, 1.0]];
    assert!(!is_positive_definite(matrix.view(), 0.9) && is_positive_definite(matrix.view(), 1.1));
    assert!(shifted_inverse(matrix.view(), 0.9).is_none() && shifted_inverse(matrix.view(), 1.1).is_some());
}

#[test]
fn kmeans_finds_separate_clusters() {
    let truth = array![[0.0, 0.0], [9.0, 0.0], [0.0, 9.0]];
    let samples = truth.select(Axis(0), &(0..300).map(|index| index % 3).collect::<Vec<_>>())
        + uniform(&mut seeded(0), 300, 2) * 0.3;
    let seeds = spread_seeds(samples.view(), 3, &mut seeded(1)).unwrap();
    let centres = kmeans(samples.view(), seeds.view(), 20, &mut seeded(1), |_| true).unwrap();
    let nearest: Vec<_> = Centres::new(centres.view()).nearest(truth.view(), 1).iter().map(|found| found.0).collect();
    assert!(largest(centres.select(Axis(0), &nearest) - truth) < 0.1);
}

#[test]
fn kmeans_copes_with_fewer_different_samples_than_centres() {
    let samples = Array2::ones((2, 3));
    let seeds = spread_seeds(samples.view(), 5, &mut seeded(0)).unwrap();
    assert_eq!(kmeans(samples.view(), seeds.view(), 4, &mut seeded(0), |_| true).unwrap(), Array2::<f32>::ones((5, 3)));
    assert!(spread_seeds(Array2::ones((0, 3)).view(), 5, &mut seeded(0)).is_err());
}

#[test]
fn whitened_components_are_uncorrelated_and_equal() {
    let samples = uniform(&mut seeded(0), 500, 5).dot(&uniform(&mut seeded(1), 5, 5)) + 3.0;
    let projected = Pca::fit(samples.view(), 3, 1.0).unwrap().project(samples.view());
    let covariance = projected.t().dot(&projected);
    assert!(largest(&covariance / covariance[[0, 0]] - Array2::<f32>::eye(3)) < 1e-3);
}
