//! The SVMs against their optimality conditions and against linfa-svm.

use linfa::prelude::*;
use ndarray::{Array1, Array2, Axis};
use sparsight_classify::*;
use sparsight_math::gram;
use sparsight_math::random::{seeded, uniform};

/// Overlapping clouds, class by class.
fn clouds(seed: u64, classes: usize, each: usize, dimensions: usize) -> (Array2<f32>, Vec<usize>) {
    let labels: Vec<usize> = (0..classes * each).map(|index| index / each).collect();
    let centres = uniform(&mut seeded(seed), classes, dimensions).select(Axis(0), &labels);
    (centres * 0.5 + uniform(&mut seeded(!seed), labels.len(), dimensions) * 0.6, labels)
}

#[test]
fn the_primal_gradient_vanishes_in_both_spaces() {
    // Few dimensions take the solver through vectors, many through the Gram matrix; 70 classes make two groups.
    // With 20 classes, few of a block's coefficients change.
    for (classes, each, dimensions, loss) in [
        (3, 70, 5, Loss::SquaredHinge),
        (70, 2, 80, Loss::SquaredHinge),
        (3, 70, 5, Loss::Squared),
        (20, 10, 30, Loss::SquaredHinge),
    ] {
        let (vectors, of) = clouds(1, classes, each, dimensions);
        let svm = Svm { c: 0.7, loss, tolerance: 1e-4, ..Svm::default() };
        let outcome = svm.fit_linear(vectors.view(), &Labels::new(of.clone(), classes).unwrap(), 0).unwrap();
        assert!(outcome.warnings.is_empty());
        let mut pulls = outcome.value.scores(vectors.view()).unwrap();
        for ((image, class), score) in pulls.indexed_iter_mut() {
            let sign = if of[image] == class { 1.0 } else { -1.0 };
            *score = 2.0 * 0.7 * sign * (1.0 - sign * *score).max(if loss == Loss::Squared { f32::MIN } else { 0.0 });
        }
        assert!((vectors.t().dot(&pulls) - outcome.value.weights).iter().all(|gradient| gradient.abs() < 5e-3));
        assert!((pulls.sum_axis(Axis(0)) - outcome.value.bias).iter().all(|gradient| gradient.abs() < 1e-2));
    }
}

#[test]
fn hinge_scores_agree_with_linfa_on_linear_and_gaussian_kernels() {
    let (vectors, of) = clouds(2, 3, 20, 4);
    let records = ndarray16::Array2::from_shape_fn(vectors.dim(), |index| f64::from(vectors[index]));
    let squared = |(a, b): (usize, usize)| (&vectors.row(a) - &vectors.row(b)).mapv(|value| value * value).sum();
    for gaussian in [false, true] {
        let kernel = if gaussian {
            Array2::from_shape_fn((60, 60), |pair| (-squared(pair) / 2.0).exp())
        } else {
            gram(vectors.view())
        };
        // linfa leaves the intercept free, which a large constant feature approaches.
        let svm = Svm { c: 1.0, loss: Loss::Hinge, bias: 15.0, tolerance: 1e-4, epochs: 200_000, balanced: false };
        let planes = svm.fit_kernel(kernel.view(), &Labels::new(of.clone(), 3).unwrap(), 0).unwrap().value;
        let ours = planes.scores(kernel.view()).unwrap();
        for class in 0..3 {
            let data =
                Dataset::new(records.clone(), of.iter().map(|&label| label == class).collect::<ndarray16::Array1<_>>());
            let settings = linfa_svm::Svm::<f64, bool>::params().pos_neg_weights(1.0, 1.0).eps(1e-7).shrinking(false);
            let peer =
                if gaussian { settings.gaussian_kernel(2.0) } else { settings.linear_kernel() }.fit(&data).unwrap();
            for (record, ours) in records.outer_iter().zip(ours.column(class)) {
                assert!((peer.weighted_sum(&record) - peer.rho - f64::from(*ours)).abs() < 0.03);
            }
        }
    }
}

#[test]
fn too_few_epochs_are_reported() {
    let (vectors, of) = clouds(3, 2, 100, 4);
    let outcome =
        Svm { epochs: 1, ..Svm::default() }.fit_linear(vectors.view(), &Labels::new(of, 2).unwrap(), 0).unwrap();
    assert!(outcome.warnings[0].contains("epochs"));
}

fn useful_and_noisy_kernels() -> (Vec<Array2<f32>>, Vec<usize>) {
    let ((first, of), (second, _)) = (clouds(4, 4, 15, 6), clouds(5, 4, 15, 6));
    ([first, second, uniform(&mut seeded(6), 60, 6) * 0.6].iter().map(|vectors| gram(vectors.view())).collect(), of)
}

#[test]
fn mkl_equalises_the_norms_of_the_kernels_that_it_uses() {
    let (kernels, of) = useful_and_noisy_kernels();
    let mkl = Mkl { svm: Svm { c: 1.0, tolerance: 1e-4, ..Svm::default() }, gap: 1e-3, iterations: 300 };
    let outcome = Classifier::Mkl(mkl).fit(kernels.clone(), &Labels::new(of, 4).unwrap(), 0).unwrap();
    assert!(outcome.warnings.is_empty());
    let Fitted::Expansion(Expansion { coefficients, weights, .. }) = outcome.value else {
        panic!("MKL is an expansion")
    };
    assert!((weights.iter().sum::<f32>() - 1.0).abs() < 1e-5 && weights[2] < weights[0].min(weights[1]));
    // The norms are those of the kernels scaled to one variance.
    let variance = |kernel: &Array2<f32>| kernel.diag().mean().unwrap() - kernel.mean().unwrap();
    let duals = &coefficients[0] / weights[0];
    let norms: Vec<f32> = kernels.iter().map(|kernel| (kernel.dot(&duals) * &duals).sum() / variance(kernel)).collect();
    let largest = norms.iter().copied().fold(0.0, f32::max);
    assert!(norms.iter().zip(&weights).all(|(norm, weight)| weight * (largest - norm) < 0.02 * largest));
}

#[test]
fn lp_beta_gives_noise_the_least_weight_and_classifies() {
    let (kernels, of) = useful_and_noisy_kernels();
    let fitted = Classifier::LpBeta(LpBeta::default())
        .fit(kernels.clone(), &Labels::new(of.clone(), 4).unwrap(), 0)
        .unwrap()
        .value;
    let queries: Vec<_> = kernels.into_iter().map(|cross| Queries { cross, own: Array1::ones(60) }).collect();
    let scores = fitted.scores(&queries).unwrap().value;
    let right = scores
        .outer_iter()
        .zip(&of)
        .filter(|(scores, label)| scores.iter().all(|&score| score <= scores[**label]))
        .count();
    let Fitted::Expansion(Expansion { weights, .. }) = fitted else { panic!("LP-β is an expansion") };
    assert!(right > 50 && (weights.iter().sum::<f32>() - 1.0).abs() < 1e-5 && weights[2] < weights[0].min(weights[1]));
}

#[test]
fn folds_hold_out_each_image_once_and_never_a_whole_class() {
    let folds = Labels::new(vec![0, 1, 1, 2, 2, 2, 2], 3).unwrap().folds(3, None);
    let mut held_out: Vec<usize> = folds.iter().flat_map(|fold| fold.held_out.clone()).collect();
    held_out.sort_unstable();
    assert_eq!(held_out, [1, 2, 3, 4, 5, 6]);
    assert!(folds.iter().all(|fold| fold.kept.contains(&0) && (fold.kept.contains(&1) || fold.kept.contains(&2))));
}

#[test]
fn folds_keep_groups_whole() {
    let groups = [0, 0, 1, 1, 0, 2, 2, 3];
    let folds = Labels::new(vec![0, 0, 0, 0, 1, 1, 1, 1], 2).unwrap().folds(2, Some(&groups));
    assert_eq!(folds.len(), 2);
    assert!(
        folds
            .iter()
            .all(|fold| fold.kept.iter().all(|&kept| fold.held_out.iter().all(|&out| groups[kept] != groups[out])))
    );
}

#[test]
fn fusion_starves_noise_whatever_its_scale_and_solves_its_ridge() {
    let (mut kernels, of) = useful_and_noisy_kernels();
    kernels[2] *= 1000.0;
    let (labels, fusion) = (Labels::new(of.clone(), 4).unwrap(), Fusion::default());
    let blend = fusion.choose(kernels.clone(), &labels).unwrap();
    assert!(blend.shares[2] < 0.2 * blend.shares[0].min(blend.shares[1]), "{blend:?}");
    let fitted = Classifier::Fusion(fusion).fit(kernels.clone(), &labels, 0).unwrap().value;
    let queries: Vec<_> = kernels.into_iter().map(|cross| Queries { cross, own: Array1::ones(60) }).collect();
    let (scores, Fitted::Expansion(expansion)) = (fitted.scores(&queries).unwrap().value, fitted) else {
        panic!("fusion is an expansion")
    };
    // At the optimum, what is left of each target is the penalty times its coefficient.
    for ((image, class), score) in scores.indexed_iter() {
        let left = blend.penalty as f32 * expansion.coefficients[0][[image, class]] / blend.factors[0];
        assert!((score + left - if of[image] == class { 1.0 } else { -1.0 }).abs() < 0.01);
    }
}

#[test]
fn calibration_recovers_the_odds_that_made_the_labels() {
    let (scores, draws) = (uniform(&mut seeded(0), 8000, 1).into_flat(), uniform(&mut seeded(1), 8000, 1).into_flat());
    let label = |image: usize| usize::from((draws[image] + 1.0) / 2.0 < 1.0 / (1.0 + (-3.0 * scores[image]).exp()));
    let mut images: Vec<usize> = (0..8000).collect();
    images.sort_by_key(|&image| label(image));
    // The classifier leans towards class 0, the larger, by 0.4.
    let seen = Array2::from_shape_fn((8000, 2), |(row, class)| [0.4, scores[images[row]]][class]);
    let truths = Labels::new(images.iter().map(|&image| label(image)).collect(), 2).unwrap();
    let Calibration { sharpness, offsets } = Calibration::fit(seen.view(), &truths, &[280, 20]).unwrap();
    assert!((sharpness - 3.0).abs() < 0.2 && (offsets[1] - offsets[0] - 0.4).abs() < 0.03, "{sharpness} {offsets:?}");
}

#[test]
fn scores_that_know_nothing_still_lose_their_leaning() {
    // Class 0 always leads by about 1.6, and by a little more on the two images of class 1.
    let mut scores = uniform(&mut seeded(0), 22, 2) * 0.02 + ndarray::array![0.8, -0.8];
    scores.slice_mut(ndarray::s![20.., 0]).fill(0.9);
    let truths = Labels::new([vec![0; 20], vec![1; 2]].concat(), 2).unwrap();
    let Calibration { offsets, .. } = Calibration::fit(scores.view(), &truths, &[20, 2]).unwrap();
    assert!((offsets[1] - offsets[0] - 1.65).abs() < 0.1, "{offsets:?}");
}
