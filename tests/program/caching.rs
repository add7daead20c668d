//! What is computed again, and that it makes no difference.

use crate::sandbox::{Sandbox, computed};

const RUN: &str = "run data --config small.toml --train 4 --rounds 2";
const EVERY_STAGE: [&str; 4] = ["codebook:sift", "features:sift", "kernel:sift", "classifier"];
const FISHER: &str = r#"
[channels.shape]
descriptor = { kind = "phow", step = 4, patch = 16 }
encoder = { kind = "fisher", atoms = 24, samples = 3000 }
pooling = { kind = "sum", levels = [1], power = 0.5, scope = "atom" }

[classifier]
kind = "fusion"
"#;

#[test]
fn a_change_recomputes_its_own_stage_and_those_after_it() {
    let sandbox = Sandbox::new();
    assert_eq!(computed(&sandbox.json(RUN)), EVERY_STAGE);
    for (change, first) in [
        ("", 4),
        ("--set classifier.c=1", 3),
        ("--set classifier.kind=lc-mtjsr", 3),
        ("--set channels.sift.kernel=chi2", 2),
        ("--set channels.sift.pooling.power=0.5", 2),
        ("--set channels.sift.pooling.levels=[1]", 1),
        ("--set channels.sift.encoder.lambda=2", 0),
        ("--set image.max_side=50", 0),
        ("--seed 1", 0),
    ] {
        assert_eq!(computed(&sandbox.json(&format!("{RUN} {change}"))), EVERY_STAGE[first..], "{change}");
    }
}

#[test]
fn keys_follow_content_and_not_names() {
    let sandbox = Sandbox::new();
    sandbox.json(&format!("{RUN} -o out"));
    let tested = format!("data/{}", sandbox.table("out/predictions.csv")[0][2]);
    sandbox.rename(&tested, "data/figure-000/renamed.png");
    assert!(computed(&sandbox.json(RUN)).is_empty());
    sandbox.json("dataset synth other --seed 5 --side 64 --images 6");
    sandbox.rename("other/figure-000/0000.png", "data/figure-000/renamed.png");
    assert!(computed(&sandbox.json(RUN)).contains(&"features:sift"));
}

#[test]
fn cold_cached_damaged_and_single_threaded_runs_agree() {
    for recipe in ["small.toml", "several.toml --set classifier.kind=mtjsr", "fisher.toml"] {
        let sandbox = Sandbox::new();
        sandbox.write("fisher.toml", FISHER);
        let predictions = |options: &str| {
            sandbox.json(&format!("run data --config {recipe} -o out {options}"));
            sandbox.read("out/predictions.csv")
        };
        let cold = predictions("--threads 3");
        assert_eq!(predictions(""), cold);
        assert_eq!(predictions("--threads 1 --cache another"), cold);
        // From the last stage back, so that each stage is once rebuilt from the cached one before it.
        let kinds = ["classifier", "kernel", "features", "codebook"];
        for count in 1..=kinds.len() {
            for path in kinds[..count].iter().flat_map(|kind| sandbox.entries(kind)) {
                let mut bytes = std::fs::read(&path).unwrap();
                *bytes.last_mut().unwrap() ^= 0x40;
                std::fs::write(path, bytes).unwrap();
            }
            assert_eq!(predictions(""), cold);
            assert!(
                computed(&serde_json::from_str(&sandbox.read("out/results.json")).unwrap())[0]
                    .starts_with(kinds[count - 1])
            );
        }
    }
}

#[test]
fn processes_can_share_a_cache() {
    let sandbox = Sandbox::new();
    let (first, second) = rayon::join(|| sandbox.json(RUN), || sandbox.json(RUN));
    assert_eq!(first["results"], second["results"]);
}
