//! `train`, `predict` and `features`.

use ndarray::Array2;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use sparsight_pipeline::Model;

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
    let kinds = ["svm", "ridge", "src", "mtjsr", "lc-mtjsr", "mkl", "lp-beta", "fusion"]
        .map(|kind| format!("several.toml --set classifier.kind={kind}"));
    let linear = [
        "small.toml --set classifier.kind=fusion",
        "small.toml --set channels.sift.per_level=true --set classifier.c=1,1",
    ]
    .map(String::from);
    for recipe in kinds.iter().chain(&linear) {
        sandbox.json(&format!("run split --config {recipe} -o out"));
        sandbox.json(&format!("train split/train --config {recipe} -o model"));
        let answers = sandbox.json("predict model split/test --top 9");
        for (answer, row) in list(&answers).iter().zip(sandbox.table("out/predictions.csv")) {
            assert_eq!((answer["label"].as_str().unwrap(), list(&answer["top"]).len()), (row[4].as_str(), 3));
            assert!(
                (answer["decision"].as_f64().unwrap() - row[5].parse::<f64>().unwrap()).abs() < 0.03,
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
        (edited(br#"version\":2"#, br#"version\":3"#), "upgrade Sparsight"),
        (b"text".to_vec(), "not a Sparsight model"),
    ] {
        sandbox.write("other", bytes);
        sandbox.refuses("predict other data", 1, expected);
    }
}

/// Users keep models, so a file of each format version must go on giving its recorded scores.
#[test]
fn stored_models_keep_their_answers() {
    let (sandbox, fixtures) = (Sandbox::new(), std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"));
    for file in ["models-v1", "models-v2"]
        .iter()
        .flat_map(|folder| fixtures.join(folder).read_dir().unwrap())
        .map(Result::unwrap)
    {
        std::fs::copy(file.path(), sandbox.path(file.file_name().to_str().unwrap())).unwrap();
    }
    for name in ["linear", "expansion", "representation", "fisher", "inverses"] {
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

#[test]
fn no_altered_model_is_read_as_another_model() {
    let whole = std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/models-v2/inverses.model")).unwrap();
    let (original, header) =
        (Model::from_bytes(&whole).unwrap().to_bytes().unwrap(), usize::from(whole[0]) + 256 * usize::from(whole[1]));
    let change = (prop_oneof![0..header, 0..whole.len()], prop_oneof![any::<u8>(), b'0'..=b'9'], 0..4);
    let outcome = TestRunner::new(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::with_cases(1500) })
        .run(&change, |(place, byte, kind)| {
            let mut bytes = whole.clone();
            match kind {
                0 => bytes.truncate(place),
                1 => bytes.insert(place, byte),
                _ => bytes[place] = byte,
            }
            prop_assert!(Model::from_bytes(&bytes).ok().is_none_or(|model| model.to_bytes().unwrap() == original));
            Ok(())
        });
    outcome.unwrap();
}

#[test]
fn scores_are_probabilities_with_a_threshold_and_labelled_folders_get_an_accuracy() {
    let sandbox = Sandbox::new();
    sandbox.json("train data --config small.toml -o model");

    let answers = sandbox.json("predict model data/figure-001/0000.png  --top 3 --threshold 0.8");
    let total: f64 = list(&answers[0]["top"]).iter().map(|guess| guess["score"].as_f64().unwrap()).sum();
    assert!((total - 1.0).abs() < 1e-5 && answers[0]["label"] == "figure-001", "{answers}");
    let strict = sandbox.json("predict model data/figure-001/0000.png --threshold 1");
    assert_eq!((&strict[0]["label"], &strict[0]["top"][0]["label"]), (&"unsure".into(), &"figure-001".into()));
    sandbox.rename("data/figure-000/0000.png", "data/figure-002/misfiled.png");
    assert!(sandbox.run("predict model data").err.contains("96.67% of 30 images"));
}

#[test]
fn a_table_lists_the_images_to_predict_with_or_without_their_labels() {
    let sandbox = Sandbox::new();
    sandbox.json("train data --config small.toml -o model");
    sandbox.write("data/bare.csv", "File name\nfigure-002/0000.png\n\nfigure-000/0001.png\n");
    let rows = [
        "figure-002\\0000.png;FIGURE-002",
        "figure-000/0001.png;figure-001",
        "figure-001/0002.png;",
        "figure-001/0003.png;cat",
    ];
    sandbox.write("data/labelled.CSV", format!("Image\r\nPath;Class\r\n{}", rows.join("\r\n")));
    for table in ["bare.csv", "labelled.CSV"] {
        let answers = sandbox.json(&format!("predict model data/{table}"));
        assert_eq!([&answers[0]["label"], &answers[1]["label"]], ["figure-002", "figure-000"]);
    }
    let said = sandbox.run("predict model data/labelled.CSV").err;
    assert!(
        said.contains("50.00% of 2 images") && said.contains("1 of the labels") && said.contains("'cat'"),
        "{said}"
    );
    sandbox.write("headless.csv", "data/figure-002/0000.png\n");
    sandbox.refuses("predict model headless.csv", 1, "no header with the column path");
}

#[test]
fn a_table_that_has_been_worked_on_is_kept_and_vectors_always_match_their_paths() {
    let sandbox = Sandbox::new();
    sandbox.json("train data --config small.toml -o model");
    for options in ["--top 3 --threshold 0.5", "--top 2", "", ""] {
        sandbox.json(&format!("predict model data/figure-000 --csv answers.csv {options}"));
    }
    sandbox.refuses("predict model answers.csv --csv ./answers.csv", 2, "choose another name");
    let written = sandbox.read("answers.csv");
    for line_end in [",checked\n", "\r\n"] {
        sandbox.write("answers.csv", written.replace('\n', line_end));
        sandbox.refuses("predict model data --csv answers.csv", 2, "choose another name");
    }

    sandbox.json("train data --config several.toml -o other");
    sandbox.json("features other data -o vectors");
    sandbox.write("vectors/mine.npy", "mine");
    sandbox.refuses("features model data/figure-000 -o vectors", 2, "colour.npy");
    sandbox.json("features model data -o vectors");
    assert!(["hog", "sift", "mine"].iter().all(|name| sandbox.path(&format!("vectors/{name}.npy")).exists()));
}

#[test]
fn a_rare_class_is_found_as_often_as_a_common_one() {
    let sandbox = Sandbox::new();
    sandbox.json("dataset synth parts --classes 2 --images 400 --side 24 --seed 3");
    for (class, kept) in [(0, 140), (1, 10)] {
        (kept..200).for_each(|number| {
            sandbox.rename(
                &format!("parts/figure-00{class}/{number:04}.png"),
                &format!("new/figure-00{class}/{number}.png"),
            )
        });
    }
    for kind in ["svm", "fusion", "lc-mtjsr"] {
        sandbox.json(&format!("train parts --config small.toml --set channels.sift.descriptor.patch=8 --set classifier.kind={kind} -o model"));
        let recall = |class: &str| {
            let answers = sandbox.json(&format!("predict model new/{class}"));
            list(&answers).iter().filter(|answer| answer["label"] == class).count() as f64 / list(&answers).len() as f64
        };
        let (common, rare) = (recall("figure-000"), recall("figure-001"));
        assert!(common.min(rare) > 0.6, "{kind}: {common} {rare}");
    }
}
