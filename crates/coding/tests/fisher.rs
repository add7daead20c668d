//! Fisher vectors against their formula, and the mixture against planted Gaussians.

use ndarray::{Array1, Axis, array};
use sparsight_coding::{FisherCoder, Mixture};
use sparsight_math::random::{seeded, uniform};

#[test]
fn the_vector_matches_a_plain_sum_over_points() {
    let mut generator = seeded(0);
    let (means, variances) = (uniform(&mut generator, 9, 7) + 5.0, uniform(&mut generator, 9, 7) * 0.1 + 0.2);
    let mixture = Mixture { weights: Array1::range(1.0, 10.0, 1.0) / 45.0, means, variances };
    let (points, mut plain) = (uniform(&mut generator, 130, 7) + 5.0, Array1::<f32>::zeros(9 * 14));
    for point in points.outer_iter() {
        let deviations = (&point - &mixture.means) / mixture.variances.sqrt();
        let likelihoods =
            (-(deviations.pow2() + mixture.variances.ln()).sum_axis(Axis(1)) / 2.0).exp() * &mixture.weights;
        for ((gaussian, axis), deviation) in deviations.indexed_iter() {
            let share = likelihoods[gaussian] / likelihoods.sum() / mixture.weights[gaussian].sqrt();
            plain[gaussian * 14 + axis] += share * deviation;
            plain[gaussian * 14 + 7 + axis] += share * (deviation * deviation - 1.0) / 2f32.sqrt();
        }
    }
    let error = Array1::from(FisherCoder::new(&mixture).unwrap().encode(points.view()).unwrap()) - &plain;
    assert!(error.dot(&error) < 1e-4 * plain.dot(&plain));
}

#[test]
fn fitting_never_lowers_the_likelihood_and_finds_planted_gaussians() {
    let owners: Vec<usize> = (0..6000).map(|index| usize::from(index % 3 == 0)).collect();
    let centres = array![[0.0, 0.0, 1.0], [4.0, 1.0, 1.0]].select(Axis(0), &owners);
    // Values drawn evenly from −1 to 1 have the variance 1/3. The last axis has none.
    let (samples, mut losses) = (centres + uniform(&mut seeded(0), 6000, 3) * array![1.5, 0.6, 0.0], Vec::new());
    let record = |loss| {
        losses.push(loss);
        true
    };
    let mixture = Mixture::fit(samples.view(), 2, 10, &mut seeded(1), record).unwrap();
    assert!(losses.is_sorted_by(|before, after| *after <= before + 1e-3), "{losses:?}");
    let rare = usize::from(mixture.weights[1] < 0.5);
    assert!((mixture.weights[rare] - 1.0 / 3.0).abs() < 0.02 && (mixture.means[[rare, 0]] - 4.0).abs() < 0.1);
    assert!((mixture.variances[[rare, 0]] - 0.75).abs() < 0.08);
    assert!(FisherCoder::new(&mixture).unwrap().encode(samples.view()).unwrap().iter().all(|value| value.is_finite()));
}
