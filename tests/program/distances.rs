//! Precomputed distances, in files that NumPy and SciPy wrote.

use ndarray::{Array2, s};

use crate::sandbox::{Sandbox, accuracy, computed, list};

const NUMPY: &str =
    "[channels]\na.distances = 'first.npy'\nb.distances = 'second.npy'\n[classifier]\nkind = 'lc-mtjsr'\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/distances")).unwrap().map(Result::unwrap)
    {
        sandbox.write(&format!("given/{}", file.file_name().display()), std::fs::read(file.path()).unwrap());
    }
    sandbox.write("numpy.toml", NUMPY);
    sandbox
}

#[test]
fn numpy_and_matlab_files_give_one_answer_on_the_given_splits() {
    let sandbox = sandbox();
    sandbox.write(
        "matlab.toml",
        NUMPY
            .replace("'first.npy'", "'both.mat'\na.variable = 'D_first'")
            .replace("'second.npy'", "'both.mat'\nb.variable = 'D_second'"),
    );
    let run = sandbox.json("run given --config numpy.toml --set ablations.channels=true -o out");
    assert_eq!((accuracy(&run), list(&run["results"][0]["rounds"]).len()), (100.0, 2));
    assert!(list(&run["ablations"]).iter().all(|single| single["mean"].as_f64().unwrap() < 95.0));
    assert_eq!(
        sandbox
            .table("out/predictions.csv")
            .iter()
            .filter(|row| row[1] == "0" && row[2] == "24" && row[3] == "10")
            .count(),
        1
    );
    assert!(computed(&sandbox.json("run given --config matlab.toml")).is_empty());
    sandbox.refuses("run given --config matlab.toml --set channels.a.variable=D", 1, "D_first, D_second");
    let unstable = sandbox.json("run given --config numpy.toml --set classifier.lambda=0.001");
    assert!(unstable["notes"].to_string().contains("nearly singular"));
    sandbox.refuses("run given", 2, "needs images");
    sandbox.refuses("train given --config numpy.toml -o model", 2, "could not use it on new images");
}

#[test]
fn a_matrix_that_is_no_distance_matrix_is_refused_by_name() {
    let sandbox = sandbox();
    let good: Array2<f64> = ndarray_npy::read_npy(sandbox.path("given/first.npy")).unwrap();
    let with = |value: f64| {
        let mut matrix = good.clone();
        matrix[[2, 4]] = value;
        matrix
    };
    for (matrix, expected) in [
        (good.slice(s![..20, ..]).to_owned(), "first.npy: the matrix is not square"),
        (good.slice(s![..20, ..20]).to_owned(), "has 20 rows for 24 labels"),
        (with(f64::NAN), "holds NaN in row 3, column 5"),
        (with(-1.0), "not negative"),
        (with(9.0), "not symmetric"),
        (good.mapv(|distance| (-distance).exp()), "not similarities"),
    ] {
        ndarray_npy::write_npy(sandbox.path("given/first.npy"), &matrix).unwrap();
        sandbox.refuses("run given --config numpy.toml", 1, expected);
    }
}

#[test]
fn an_indefinite_kernel_is_repaired_and_reported_even_from_the_cache() {
    let sandbox = sandbox();
    let good: Array2<f64> = ndarray_npy::read_npy(sandbox.path("given/first.npy")).unwrap();
    ndarray_npy::write_npy(sandbox.path("given/first.npy"), &good.mapv(|distance| distance.powi(3))).unwrap();
    for kind in ["svm", "svm", "ridge", "src", "mtjsr", "lc-mtjsr", "mkl", "lp-beta"] {
        let setting = if ["svm", "mkl", "lp-beta"].contains(&kind) { "c=5" } else { "lambda=0.1" };
        let run = sandbox
            .json(&format!("run given --config numpy.toml --set classifier.kind={kind} --set classifier.{setting}"));
        assert!(
            accuracy(&run) > 90.0 && run["notes"].to_string().contains("not positive semidefinite"),
            "{kind}: {run}"
        );
    }
}
