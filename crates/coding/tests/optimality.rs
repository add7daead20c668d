//! The coders against their optimality conditions, and the learner against its objective.

use ndarray::{Array2, ArrayView2, Axis};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sparsight_coding::*;
use sparsight_math::matrix::normalize_rows;
use sparsight_math::random::{seeded, uniform};

/// Unit rows that are strongly correlated, as SIFT's are.
fn correlated(seed: u64, rows: usize, columns: usize) -> Array2<f32> {
    let mut matrix = uniform(&mut seeded(seed), rows, columns).mapv(|value| value.abs().powi(3));
    normalize_rows(matrix.view_mut());
    matrix
}

/// The codes with a row for each atom, and the negative gradient of the squared error there.
fn codes_and_pull(coder: &dyn Coder, atoms: &Array2<f32>, descriptors: &Array2<f32>) -> (Array2<f32>, Array2<f32>) {
    let codes = coder.encode(descriptors.view()).map(|codes| codes.to_dense(atoms.nrows())).unwrap_or_default();
    let pull = atoms.dot(&(&descriptors.t() - atoms.t().dot(&codes))) * 2.0;
    (codes, pull)
}

fn joint_objective(settings: &Joint, atoms: &Array2<f32>, descriptors: &Array2<f32>) -> sparsight_math::Result<f32> {
    let codes = JointCoder::new(atoms.view(), settings)?.encode(descriptors.view())?.to_dense(atoms.nrows());
    let pooled = codes.fold_axis(Axis(1), 0.0f32, |top, value| top.max(value.abs())).sum();
    Ok((&descriptors.t() - atoms.t().dot(&codes)).mapv(|value| value * value).sum()
        + settings.lambda_for(descriptors.nrows()) * pooled)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::with_cases(16) })]

    #[test]
    fn lasso_codes_are_optimal(seed: u64, lambda in 0.01..1.0f32, nonnegative: bool, length in 0.3..2.0f32) {
        let (mut atoms, descriptors) = (correlated(seed, 183, 16) * length, correlated(!seed, 30, 16));
        let twin = atoms.row(0).to_owned();
        atoms.row_mut(1).assign(&twin);
        let coder = LassoCoder::new(atoms.view(), &Lasso { lambda: lambda.into(), nonnegative }).unwrap();
        let (codes, pull) = codes_and_pull(&coder, &atoms, &descriptors);
        for (&code, &pull) in codes.iter().zip(&pull) {
            prop_assert!(!nonnegative || code >= 0.0);
            let strength = if nonnegative { pull } else { pull.abs() };
            let violation = if code == 0.0 { strength - lambda } else { (pull - lambda * code.signum()).abs() };
            prop_assert!(violation < 1e-3);
        }
    }

    /// Each row's pull has an ℓ1 norm of at most λ, and meets the row with ⟨pull, z⟩ = λ max|z|.
    #[test]
    fn joint_codes_are_optimal(seed: u64, count in 1..40usize, lambda in 0.2..3.0f32, nonnegative: bool, fista: bool) {
        let (atoms, descriptors) = (correlated(seed, 48, 16), correlated(!seed, count, 16));
        let solver = if fista { JointSolver::Fista } else { JointSolver::Admm };
        let settings = Joint { lambda: lambda.into(), nonnegative, solver, iterations: 3000, ..Joint::default() };
        let (codes, pull) = codes_and_pull(&JointCoder::new(atoms.view(), &settings).unwrap(), &atoms, &descriptors);
        for (codes, pull) in codes.outer_iter().zip(pull.outer_iter()) {
            prop_assert!(!nonnegative || codes.iter().all(|&code| code >= 0.0));
            let strength = pull.mapv(|value| if nonnegative { value.max(0.0) } else { value.abs() }).sum();
            prop_assert!(strength < 1.01 * lambda);
            let top = codes.fold(0.0f32, |top, value| top.max(value.abs()));
            prop_assert!((pull.dot(&codes) - lambda * top).abs() < 0.01 * lambda);
        }
    }

    #[test]
    fn llc_codes_sum_to_one_and_beat_the_nearest_atom(seed: u64) {
        let (atoms, descriptors) = (correlated(seed, 40, 16), correlated(!seed, 10, 16));
        let (codes, pull) =
            codes_and_pull(&LlcCoder::new(atoms.view(), &Llc::default()).unwrap(), &atoms, &descriptors);
        let (nearest, _) = codes_and_pull(&HardCoder::new(atoms.view()).unwrap(), &atoms, &descriptors);
        for index in 0..10 {
            prop_assert!((codes.column(index).sum() - 1.0).abs() < 1e-4);
            // Under the constraint, the optimum pulls equally on every atom in use.
            let pulls: Vec<f32> =
                (0..40).filter(|&atom| codes[[atom, index]] != 0.0).map(|atom| pull[[atom, index]]).collect();
            prop_assert!(pulls.len() == 5 && pulls.iter().all(|pull| (pull - pulls[0]).abs() < 2e-3));
            let error = |codes: &Array2<f32>| {
                (&descriptors.row(index) - atoms.t().dot(&codes.column(index))).mapv(|value| value * value).sum()
            };
            prop_assert!(error(&codes) < error(&nearest));
        }
    }
}

#[test]
fn the_default_solver_comes_within_half_a_percent_of_converged_fista() {
    let (atoms, descriptors) = (correlated(0, 256, 32), correlated(1, 60, 32));
    let settings = Joint { lambda: 2.0, ..Joint::default() };
    let optimum = joint_objective(
        &Joint { solver: JointSolver::Fista, iterations: 3000, ..settings.clone() },
        &atoms,
        &descriptors,
    )
    .unwrap();
    assert!((0.9999..1.005).contains(&(joint_objective(&settings, &atoms, &descriptors).unwrap() / optimum)));
}

#[test]
fn the_reported_gap_bounds_the_distance_from_the_optimum() {
    let (atoms, descriptors) = (correlated(2, 64, 16), correlated(3, 30, 16));
    let base = Joint { lambda: 1.0, lambda_growth: 0.5, ..Joint::default() };
    let optimum = joint_objective(&Joint { iterations: 3000, ..base.clone() }, &atoms, &descriptors).unwrap();
    for (solver, iterations) in
        [(JointSolver::Admm, 0), (JointSolver::Fista, 0), (JointSolver::Admm, 3), (JointSolver::Fista, 3)]
    {
        let settings = Joint { solver, iterations, tolerance: 0.005, ..base.clone() };
        let report =
            JointCoder::new(atoms.view(), &settings).unwrap().encode(descriptors.view()).unwrap().convergence.unwrap();
        assert_eq!(report.converged, iterations == 0);
        assert!(report.iterations < 3000 && (report.objective - optimum) / report.objective <= report.gap + 1e-5);
        assert!((report.objective - joint_objective(&settings, &atoms, &descriptors).unwrap()).abs() < 1e-3);
    }
}

fn sparse_coder(joint: bool, atoms: ArrayView2<f32>) -> sparsight_math::Result<Box<dyn Coder>> {
    Ok(match joint {
        true => Box::new(JointCoder::new(atoms, &Joint { lambda: 0.5, ..Joint::default() })?),
        false => Box::new(LassoCoder::new(atoms, &Lasso::default())?),
    })
}

#[test]
fn the_learner_recovers_planted_atoms_from_a_start_of_twins_and_dead_atoms() {
    let mut planted = uniform(&mut seeded(0), 8, 24);
    normalize_rows(planted.view_mut());
    for joint in [false, true] {
        let mut initial = Array2::zeros((12, 24));
        initial.slice_mut(ndarray::s![..3, ..]).assign(&planted.row(0));
        let (mut learner, mut noise) = (OnlineLearner::new(initial.view(), seeded(1)).unwrap(), seeded(2));
        for _ in 0..200 {
            let cells: Vec<_> = planted.outer_iter().map(|atom| uniform(&mut noise, 10, 24) * 0.05 + atom).collect();
            learner
                .step(&cells.iter().map(|cell| cell.view()).collect::<Vec<_>>(), |atoms| sparse_coder(joint, atoms))
                .unwrap();
        }
        let best = planted.dot(&learner.dictionary().t()).fold_axis(Axis(1), 0.0f32, |top, value| top.max(value.abs()));
        assert!(best.iter().all(|&cosine| cosine > 0.98), "{best}");
        assert!(learner.dictionary().outer_iter().all(|atom| atom.dot(&atom) < 1.0001));
    }
}

#[test]
fn blank_input_gets_no_code_and_bad_input_an_error() {
    let atoms = correlated(0, 10, 4);
    for coder in [true, false].map(|joint| sparse_coder(joint, atoms.view()).unwrap()) {
        assert!(coder.encode(Array2::zeros((3, 4)).view()).unwrap().to_dense(10).iter().all(|&code| code == 0.0));
        assert!(coder.encode(Array2::zeros((0, 4)).view()).unwrap().to_dense(10).iter().all(|&code| code == 0.0));
        assert!(coder.encode(Array2::zeros((3, 5)).view()).is_err());
        assert!(coder.encode(Array2::from_elem((3, 4), f32::NAN).view()).is_err());
    }
}
