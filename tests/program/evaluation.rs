//! `run` and `demo`.

use std::collections::HashSet;

use crate::sandbox::{SEVERAL, Sandbox, accuracy, list};

#[test]
fn the_files_of_a_run_agree_with_one_another() {
    let sandbox = Sandbox::new();
    let run = sandbox.json("run data --config small.toml --train 1,3 --test-cap 2 --rounds 1 -o out");
    assert_eq!(run, serde_json::from_str::<serde_json::Value>(&sandbox.read("out/results.json")).unwrap());
    assert!(sandbox.read("out/predictions.csv").starts_with("train,round,path,label,predicted,score\n"));
    let (predictions, splits) = (sandbox.table("out/predictions.csv"), sandbox.table("out/splits.csv"));
    let right = predictions.iter().filter(|row| row[0] == "1" && row[3] == row[4]).count();
    assert!((accuracy(&run) - 100.0 * right as f64 / 6.0).abs() < 1e-9);
    let with_role = |roles: &[&str]| {
        splits.iter().filter(|row| roles.contains(&row[3].as_str())).map(|row| &row[2]).collect::<HashSet<_>>()
    };
    assert_eq!(with_role(&["test"]), predictions.iter().map(|row| &row[2]).collect());
    assert!(with_role(&["test"]).is_disjoint(&with_role(&["train", "codebook"])));
    assert_eq!(run["stages"][1]["computed"], with_role(&["train", "test"]).len());

    sandbox.json("run data --config out/recipe.toml --splits out/splits.csv -o again");
    let answers = |folder: &str| {
        sandbox.table(&format!("{folder}/predictions.csv")).iter().map(|row| row[..5].to_vec()).collect::<HashSet<_>>()
    };
    assert_eq!(answers("again"), answers("out"));
}

#[test]
fn a_test_image_has_no_effect_on_the_others() {
    let sandbox = Sandbox::new();
    for (class, number) in (0..3).flat_map(|class| (0..10).map(move |number| (class, number))) {
        let (part, name) = (if number < 7 { "train" } else { "test" }, format!("figure-00{class}/000{number}.png"));
        sandbox.rename(&format!("data/{name}"), &format!("split/{part}/{name}"));
    }
    let predictions = || {
        sandbox.json("run split --config several.toml --set classifier.kind=mkl --set classifier.c=0.1,1,10 -o out");
        sandbox.table("out/predictions.csv")
    };
    let before = predictions();
    sandbox.json("dataset synth other --seed 9 --side 64 --images 6");
    sandbox.rename("other/figure-004/0000.png", "split/test/figure-000/0009.png");
    let after = predictions();
    let is_same = |a: &Vec<String>, b: &Vec<String>| {
        a[..5] == b[..5] && (a[5].parse::<f32>().unwrap() - b[5].parse::<f32>().unwrap()).abs() < 1e-4
    };
    let changed: Vec<_> =
        before.iter().filter(|row| !after.iter().any(|other| is_same(row, other))).map(|row| &row[2]).collect();
    assert_eq!(changed, ["test/figure-000/0009.png"]);
}

#[test]
fn one_run_gives_every_classifier_on_every_channel_and_reports_its_choices() {
    let sandbox = Sandbox::new();
    let others = ["svm", "ridge", "src", "mtjsr", "mkl", "lp-beta"]
        .map(|kind| format!("{kind} = {{ kind = '{kind}' }}\n"))
        .concat();
    let classifiers = format!(
        "[classifier]\nkind = 'lc-mtjsr'\npenalty = 'group'\nlambda = [1000, 0.01]\n[ablations]\nchannels = true\n[ablations.classifiers]\n{others}"
    );
    sandbox.write("all.toml", format!("{SEVERAL}{classifiers}"));
    for validation in ["", "--val 2"] {
        let run = sandbox.json(&format!("run data --config all.toml --train 5 --rounds 2 {validation}"));
        assert!(accuracy(&run) > 70.0);
        assert!(list(&run["results"][0]["decisions"]).iter().all(|round| round["chosen"]["lambda"] == 0.01));
        let ablations = list(&run["ablations"]);
        assert_eq!(ablations.len(), 7 * 4 - 1);
        assert!(
            ablations
                .iter()
                .filter(|row| list(&row["channels"]).len() == 3)
                .all(|row| row["mean"].as_f64().unwrap() > 70.0)
        );
        let mkl = ablations.iter().find(|row| row["classifier"] == "mkl").unwrap();
        assert!(mkl["decisions"][0]["kernel_weights"]["hog:2x2"].is_number());
    }
}

#[test]
fn every_preset_learns_despite_blank_tiny_and_unreadable_images() {
    let sandbox = Sandbox::new();
    image::GrayImage::new(40, 30).save(sandbox.path("data/figure-000/blank.png")).unwrap();
    image::RgbImage::new(1, 1).save(sandbox.path("data/figure-001/tiny.png")).unwrap();
    image::RgbImage::new(20, 2000).save(sandbox.path("data/figure-001/thin.png")).unwrap();
    sandbox.write("data/figure-002/broken.jpg", "not an image");
    for preset in list(&sandbox.json("presets")).iter().map(|preset| preset["name"].as_str().unwrap()) {
        if preset == "dinov2" {
            continue;
        }
        let run = sandbox.json(&format!("run data --preset {preset} --set image.max_side=64 --rounds 2"));
        assert!(accuracy(&run) > 50.0, "{preset}: {}", accuracy(&run));
        assert_eq!(
            (&run["dataset"]["images"], &run["dataset"]["skipped"][0]["path"]),
            (&33.into(), &"figure-002/broken.jpg".into())
        );
    }
}

#[test]
fn a_coder_that_misses_its_tolerance_says_how_far_it_got() {
    let sandbox = Sandbox::new();
    let run = "run data --config small.toml --rounds 1 --set channels.sift.encoder.tolerance=0.01";
    assert!(list(&sandbox.json(run)["notes"]).is_empty());
    let hurried = sandbox.json(&format!("{run} --set channels.sift.encoder.iterations=2"));
    assert!(hurried["notes"][0].as_str().unwrap().contains("with a gap of up to "));
}

#[test]
fn the_demo_prints_a_line_for_each_stage_and_ends_with_a_table() {
    let sandbox = Sandbox::new();
    let output = sandbox.run("demo --config small.toml");
    assert_eq!((output.status, output.err.matches(" computed ").count()), (0, 4));
    assert!(output.out.contains("accuracy") && sandbox.path("sparsight-out/demo-small-1/results.json").exists());
}

#[test]
fn a_public_set_by_name_brings_its_protocol() {
    let sandbox = Sandbox::new();
    sandbox.refuses("run caltech256", 1, "dataset fetch caltech256");
    sandbox.rename("data", "public/caltech256");
    sandbox.refuses("run caltech256", 2, "30 to train, 15 to validate");
    assert_eq!(
        list(&sandbox.json("run caltech256 --config small.toml --train 3 --val 0")["results"][0]["rounds"]).len(),
        3
    );
}

#[test]
fn a_name_that_looks_like_a_formula_stays_text_and_reads_back() {
    let sandbox = Sandbox::new();
    sandbox.rename("data/figure-000", "data/=cmd");
    sandbox.json("run data --config small.toml --rounds 1 -o out");
    assert_eq!(sandbox.table("out/predictions.csv")[0][3], "'=cmd");
    sandbox.json("run data --config small.toml --splits out/splits.csv");
}

#[test]
fn the_default_works_from_two_images_a_class_and_leaves_colour_out_of_grey_data() {
    let sandbox = Sandbox::new();
    for file in walkdir::WalkDir::new(sandbox.path("data")).min_depth(2) {
        let path = file.unwrap().into_path();
        image::open(&path).unwrap().to_luma8().save(&path).unwrap();
    }
    let run = sandbox.json("run data --train 2 --rounds 2 --set image.max_side=96");
    assert!(
        accuracy(&run) > 70.0
            && !run["stages"].to_string().contains("colour")
            && run["notes"].to_string().contains("are grey")
    );
}

#[test]
fn beyond_the_kernel_limit_vectors_are_streamed_and_other_classifiers_refused() {
    let sandbox = Sandbox::new();
    sandbox.json("dataset synth many --classes 3 --images 8400 --side 16");
    sandbox.write("tiny.toml", "[channels.c]\ndescriptor = { kind = 'hsv' }\nencoder = { kind = 'hard', atoms = 24, samples = 2000 }\nper_level = true\npooling.levels = [1, 2]");
    for classifier in ["kind='svm',c=0.3,tolerance=0.1", "kind='fusion',sample=200"] {
        let run = sandbox
            .json(&format!("run many --config tiny.toml --train 2740 --rounds 1 --set classifier={{{classifier}}}"));
        assert!(accuracy(&run) > 65.0 && !run["stages"].to_string().contains("kernel"), "{run}");
    }
    let many_kernels = "--set channels.c.pooling.levels=[1,1,1,1,1,1,1,1] --set channels.d={per_level=true,pooling={levels=[1,1,1,1,1,1,1,1]},descriptor={kind='hog'},encoder={kind='hard'}}";
    let many_kernels = format!("{many_kernels} {}", many_kernels.replace("channels.d", "channels.e"));
    sandbox.refuses(
        &format!("run many --config tiny.toml --train 2740 --set classifier.kind=ridge {many_kernels}"),
        1,
        "linear route",
    );
}
