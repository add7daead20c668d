//! The representation classifiers against optimality conditions and a direct solve.

use ndarray::{Array1, Array2, ArrayView1, array, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sparsight_classify::*;
use sparsight_math::random::{seeded, uniform};
use sparsight_math::{Result, is_positive_definite, shifted_inverse};

const CLASSES: usize = 4;
const EACH: usize = 5;
const TRAIN: usize = CLASSES * EACH;

struct Problem {
    kernels: Vec<Array2<f32>>,
    queries: Vec<Queries>,
}

impl Problem {
    /// Two tasks with Laplacian kernels, and one query near each class.
    fn new(seed: u64) -> Self {
        let (mut kernels, mut queries, mut generator) = (Vec::new(), Vec::new(), seeded(seed));
        for _ in 0..2 {
            let members: Vec<usize> = (0..TRAIN).map(|image| image / EACH).chain(0..CLASSES).collect();
            let points = uniform(&mut generator, CLASSES, 8).select(ndarray::Axis(0), &members)
                + uniform(&mut generator, members.len(), 8) * 0.3;
            let kernel = Array2::from_shape_fn((members.len(), TRAIN), |(a, b)| {
                (-(&points.row(a) - &points.row(b)).mapv(f32::abs).sum() / 5.0).exp()
            });
            kernels.push(kernel.slice(s![..TRAIN, ..]).to_owned());
            queries.push(Queries { cross: kernel.slice(s![TRAIN.., ..]).to_owned(), own: Array1::ones(CLASSES) });
        }
        Self { kernels, queries }
    }

    fn fit(&self, classifier: &Classifier) -> Result<Fitted> {
        Ok(classifier
            .fit(self.kernels.clone(), &Labels::new((0..TRAIN).map(|image| image / EACH).collect(), CLASSES)?, 0)?
            .value)
    }

    fn coefficients(&self, classifier: &Classifier) -> Result<Vec<Array2<f32>>> {
        let Fitted::Representer(representer) = self.fit(classifier)? else { panic!("not a representation classifier") };
        let outcome = representer.coefficients(&self.queries)?;
        assert!(outcome.warnings.is_empty());
        Ok(outcome.value)
    }

    fn weights(&self, task: usize, query: usize, local: bool) -> Array1<f32> {
        self.queries[task].cross.row(query).mapv(|cross| if local { 2.0 - 2.0 * cross } else { 1.0 })
    }

    /// The negative gradient of the smooth part.
    fn pull(&self, task: usize, query: usize, coefficients: ArrayView1<f32>) -> Array1<f32> {
        &self.queries[task].cross.row(query) - self.kernels[task].dot(&coefficients)
    }
}

fn precise(lambda: f64) -> Sparse {
    Sparse { lambda, tolerance: 1e-5, iterations: 5000, ..Sparse::default() }
}

fn local(penalty: Reading, solver: LocalitySolver, sparse: Sparse) -> Classifier {
    Classifier::LcMtjsr(LcMtjsr { penalty, solver, sparse })
}

fn every_kind(sparse: &Sparse) -> [Classifier; 6] {
    [
        Classifier::Ridge(sparse.clone()),
        Classifier::Src(sparse.clone()),
        Classifier::Mtjsr(sparse.clone()),
        local(Reading::Quadratic, LocalitySolver::Batch, sparse.clone()),
        local(Reading::Quadratic, LocalitySolver::Sgd, sparse.clone()),
        local(Reading::Group, LocalitySolver::Batch, sparse.clone()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::with_cases(16) })]

    #[test]
    fn quadratic_penalties_agree_with_a_direct_solve(seed: u64, exponent in -4..=2, is_local: bool) {
        let (problem, lambda) = (Problem::new(seed), 10f64.powi(exponent));
        let classifier = if is_local {
            local(Reading::Quadratic, LocalitySolver::Batch, precise(lambda))
        } else {
            Classifier::Ridge(precise(lambda))
        };
        for (task, coefficients) in problem.coefficients(&classifier).unwrap().iter().enumerate() {
            for (query, found) in coefficients.outer_iter().enumerate() {
                let system =
                    &problem.kernels[task] + Array2::from_diag(&problem.weights(task, query, is_local)) * lambda as f32;
                let direct = shifted_inverse(system.view(), 0.0).unwrap().dot(&problem.queries[task].cross.row(query));
                prop_assert!((&found - &direct).mapv(f32::abs).sum() < 1e-3 * direct.mapv(f32::abs).sum());
            }
        }
    }

    #[test]
    fn src_is_optimal(seed: u64, lambda in 0.001..0.3f32) {
        let problem = Problem::new(seed);
        for (task, coefficients) in
            problem.coefficients(&Classifier::Src(precise(lambda.into()))).unwrap().iter().enumerate()
        {
            for (query, found) in coefficients.outer_iter().enumerate() {
                for (&value, pull) in found.iter().zip(problem.pull(task, query, found)) {
                    let violation =
                        if value == 0.0 { pull.abs() - lambda } else { (pull - lambda * value.signum()).abs() };
                    prop_assert!(violation < 2e-4);
                }
            }
        }
    }

    /// In a group, `pull / d` is `λ (d w) / ‖d w‖`, or no longer than λ where `w` is zero.
    #[test]
    fn group_penalties_are_optimal(seed: u64, lambda in 0.01..0.5f32, is_local: bool) {
        let (problem, sparse) = (Problem::new(seed), precise(lambda.into()));
        let classifier =
            if is_local { local(Reading::Group, LocalitySolver::Batch, sparse) } else { Classifier::Mtjsr(sparse) };
        let coefficients = problem.coefficients(&classifier).unwrap();
        for (query, class) in (0..CLASSES).flat_map(|query| (0..CLASSES).map(move |class| (query, class))) {
            let group = |part: &dyn Fn(usize) -> Array1<f32>| -> Array1<f32> {
                (0..2).flat_map(|task| part(task).into_iter().skip(class * EACH).take(EACH)).collect()
            };
            let weighted = group(&|task| problem.weights(task, query, is_local) * coefficients[task].row(query));
            let pull = group(&|task| {
                problem.pull(task, query, coefficients[task].row(query)) / problem.weights(task, query, is_local)
            });
            let length = |vector: &Array1<f32>| vector.dot(vector).sqrt();
            let violation = if length(&weighted) == 0.0 {
                length(&pull) - lambda
            } else {
                length(&(&weighted * (lambda / length(&weighted)) - pull))
            };
            prop_assert!(violation < 0.01 * lambda + 2e-4);
        }
    }
}

#[test]
fn sgd_moves_from_the_ridge_solution_towards_the_fixed_point() {
    let problem = Problem::new(0);
    for lambda in [0.1, 100.0] {
        let solve = |classifier| problem.coefficients(&classifier).unwrap().remove(0);
        let target = solve(local(Reading::Quadratic, LocalitySolver::Batch, precise(lambda)));
        let distance = |classifier| (solve(classifier) - &target).mapv(f32::abs).sum();
        assert!(
            distance(local(Reading::Quadratic, LocalitySolver::Sgd, precise(lambda)))
                < 0.8 * distance(Classifier::Ridge(precise(lambda)))
        );
    }
}

#[test]
fn the_score_is_the_part_of_the_query_that_a_class_rebuilds_after_the_threshold() {
    let problem = Problem::new(1);
    let classifier = Classifier::Ridge(Sparse { threshold: 0.2, ..precise(0.01) });
    let scores = problem.fit(&classifier).unwrap().scores(&problem.queries).unwrap().value;
    let rebuilt = |(task, coefficients): (usize, &Array2<f32>)| {
        let floor = 0.2 * coefficients.row(2).fold(0.0f32, |top, value| top.max(value.abs()));
        let own: Array1<f32> = coefficients
            .row(2)
            .iter()
            .enumerate()
            .map(|(image, &value)| if image / EACH == 2 && value.abs() >= floor { value } else { 0.0 })
            .collect();
        own.dot(&problem.queries[task].cross.row(2)) + own.dot(&problem.pull(task, 2, own.view()))
    };
    let expected = problem.coefficients(&classifier).unwrap().iter().enumerate().map(rebuilt).sum::<f32>() / 2.0;
    assert!((scores[[2, 2]] - expected).abs() < 1e-5);
}

#[test]
fn every_kind_classifies_even_when_training_images_are_twins() {
    let mut problem = Problem::new(2);
    let twins: Vec<usize> = (0..TRAIN).map(|image| image - image % EACH % 2).collect();
    for (kernel, queries) in problem.kernels.iter_mut().zip(&mut problem.queries) {
        *kernel = sparsight_math::matrix::gather(kernel.view(), &twins, &twins);
        queries.cross = sparsight_math::matrix::gather(queries.cross.view(), &[0, 1, 2, 3], &twins);
    }
    for classifier in [1e-6, 1e-3].into_iter().flat_map(|lambda| every_kind(&Sparse { lambda, ..Sparse::default() })) {
        let scores = problem.fit(&classifier).unwrap().scores(&problem.queries).unwrap().value;
        assert!(
            scores.indexed_iter().all(|((query, class), &score)| query == class || score < scores[[query, query]]),
            "{classifier:?}"
        );
    }
}

#[test]
fn a_penalty_that_zeroes_everything_is_reported() {
    let problem = Problem::new(3);
    let outcome = problem.fit(&Classifier::Mtjsr(precise(100.0))).unwrap().scores(&problem.queries).unwrap();
    assert!(outcome.warnings.iter().any(|warning| warning.contains("lower the classifier's `lambda`")));
}

#[test]
fn an_indefinite_kernel_is_refused_until_it_is_repaired() {
    let (mut kernel, labels) = (array![[1.0, 2.0], [2.0, 1.0]], Labels::new(vec![0, 1], 2).unwrap());
    assert!(
        every_kind(&Sparse::default())
            .iter()
            .all(|classifier| classifier.fit(vec![kernel.clone()], &labels, 0).is_err())
    );
    assert!(!is_semidefinite(kernel.view()) && is_semidefinite(Array2::ones((3, 3)).view()));
    assert!((1.0..1.6).contains(&lift_spectrum(&mut kernel).unwrap()) && is_semidefinite(kernel.view()));
}

#[test]
fn a_barely_definite_kernel_that_fails_on_a_query_is_reported_until_it_is_lifted() {
    let mut kernel = array![[1.0, 0.99, 0.0], [0.99, 1.0, 0.0], [0.0, 0.0, 1.0]];
    // No point can be this near the first image and this far from its near twin.
    let queries = [Queries { cross: array![[0.5, 0.2, 0.6]], own: array![1.0] }];
    let classify = |kernel: &Array2<f32>| {
        let fitted =
            Classifier::Ridge(Sparse::default()).fit(vec![kernel.clone()], &Labels::new(vec![0, 0, 1], 2).unwrap(), 0);
        fitted.unwrap().value.scores(&queries).unwrap().warnings
    };
    assert!(classify(&kernel)[0].contains("raise the classifier's `lambda`"));
    lift_spectrum(&mut kernel).unwrap();
    assert!(is_positive_definite(kernel.view(), -0.08) && classify(&kernel).is_empty());
}
