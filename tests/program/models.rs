//! `train`, `predict` and `features`.

use ndarray::Array2;

use crate::sandbox::{Sandbox, list};

#[test]
fn every_classifier_predicts_from_its_file_as_it_did_in_evaluation() {
    let sandbox = Sandbox::new();
    for class in 0..3 {
        sandbox.rename(&format!("data/figure-00{class}"), &format!("split/train/figure-00{class}"));
        sandbox.rename(
            &format!("split/train/figure-00{class}/0000.png"),
            &format!("split/test/figure-00{class}/0000.png"),
        );
    }
    let kinds = ["svm", "ridge", "src", "mtjsr", "lc-mtjsr", "mkl", "lp-beta"]
        .map(|kind| format!("several.toml --set classifier.kind={kind}"));
    let linear =
        ["small.toml", "small.toml --set channels.sift.per_level=true --set classifier.c=1,1"].map(String::from);
    for recipe in kinds.iter().chain(&linear) {
        sandbox.json(&format!("run split --config {recipe} -o out"));
        sandbox.json(&format!("train split/train --config {recipe} -o model"));
        let answers = sandbox.json("predict model split/test --top 9");
        for (answer, row) in list(&answers).iter().zip(sandbox.table("out/predictions.csv")) {
            assert_eq!((answer["label"].as_str().unwrap(), list(&answer["top"]).len()), (row[4].as_str(), 3));
            assert!(
                (answer["score"].as_f64().unwrap() - row[5].parse::<f64>().unwrap()).abs() < 0.03,
                "{recipe}: {answer} {row:?}"
            );
        }
    }
}

#[test]
fn an_unreadable_image_gets_an_error_and_the_rest_their_answers() {
    let sandbox = Sandbox::new();
    sandbox.json("train data --config small.toml -o model");
    sandbox.write("broken.png", "");
    let output = sandbox.run("predict model broken.png data/figure-001/0003.png --json --top 2 --csv answers.csv");
    let answers: serde_json::Value = serde_json::from_str(&output.out).unwrap();
    assert!(output.status == 1 && answers[0]["error"].is_string() && answers[0].get("label").is_none());
    assert_eq!(answers[1]["label"], "figure-001");
    assert_eq!(sandbox.table("answers.csv")[1][4], answers[1]["top"][1]["label"]);
    assert_eq!(sandbox.run("predict model broken.png").status, 1);

    assert_eq!(sandbox.run("features model broken.png data/figure-002 -o vectors").status, 1);
    let vectors: Array2<f32> = ndarray_npy::read_npy(sandbox.path("vectors/sift.npy")).unwrap();
    assert_eq!((vectors.dim(), sandbox.read("vectors/paths.txt").lines().count()), ((10, 5 * 32), 10));
    assert!(vectors.outer_iter().all(|vector| (vector.dot(&vector) - 1.0).abs() < 1e-4));
}

#[test]
fn a_damaged_foreign_or_later_model_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.json("train data --config small.toml -o model");
    let whole = std::fs::read(sandbox.path("model")).unwrap();
    let edited = |from: &[u8], to: &[u8]| {
        let start = whole.windows(from.len()).position(|window| window == from).unwrap();
        [&whole[..start], to, &whole[start + from.len()..]].concat()
    };
    for (bytes, expected) in [
        (whole[..whole.len() - 1].to_vec(), "damaged"),
        ([&whole[..whole.len() - 4], b"flip"].concat(), "damaged"),
        (edited(b"figure-001", b"figure-007"), "damaged"),
        (edited(br#"version\":1"#, br#"version\":2"#), "upgrade Sparsight"),
        (b"text".to_vec(), "not a Sparsight model"),
    ] {
        sandbox.write("other", bytes);
        sandbox.refuses("predict other data", 1, expected);
    }
}

/// Users keep models, so a file of each format version must go on giving its recorded scores.
#[test]
fn stored_models_keep_their_answers() {
    let (sandbox, folder) =
        (Sandbox::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/models-v1"));
    for file in folder.read_dir().unwrap().map(Result::unwrap) {
        std::fs::copy(file.path(), sandbox.path(file.file_name().to_str().unwrap())).unwrap();
    }
    for name in ["linear", "expansion", "representation"] {
        let recorded: serde_json::Value = serde_json::from_str(&sandbox.read(&format!("{name}.json"))).unwrap();
        let answers = sandbox.json(&format!("predict {name}.model query.png --top 3"));
        for (now, then) in list(&answers[0]["top"]).iter().zip(list(&recorded[0]["top"])) {
            assert_eq!(now["label"], then["label"]);
            assert!(
                (now["score"].as_f64().unwrap() - then["score"].as_f64().unwrap()).abs() < 0.01,
                "{name}: {now} {then}"
            );
        }
    }
}
