//! `status`, stopping, forcing, shards, pinned codebooks, and the upkeep of the cache.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::sandbox::{Sandbox, computed, count, list};

const JOB: &str = "data --config small.toml --train 4 --rounds 2";

fn counts(result: &Value) -> Vec<[&Value; 3]> {
    list(&result["stages"]).iter().map(|stage| [&stage["name"], &stage["computed"], &stage["cached"]]).collect()
}

#[test]
fn status_foretells_the_run_and_names_the_cause() {
    let sandbox = Sandbox::new();
    let check = |change: &str, reason: &str| {
        let status = sandbox.json(&format!("status {JOB} {change}"));
        assert_eq!(counts(&status), counts(&sandbox.json(&format!("run {JOB} {change} -o out"))), "{change}");
        assert!(status.to_string().contains(reason), "{status}");
    };
    check("", "no run on this data");
    check("", "\"bytes\":0");
    check("--set classifier.c=1", "classifier.c was 5.0 and is 1.0");
    check("--set channels.sift.pooling.levels=[1]", "pooling.levels was [1, 2] and is [1]");
    check("--force kernel", "forced");
    let tested = sandbox.table("out/predictions.csv")[0][2].clone();
    sandbox.rename(&format!("data/{tested}"), "data/figure-002/moved.png");
    check("", "1 relabelled: figure-002/moved.png");
    sandbox.rename("data", "elsewhere");
    assert!(computed(&sandbox.json(&format!("run {}", JOB.replace("data", "elsewhere")))).is_empty());
}

#[test]
fn a_run_stops_after_a_stage_and_shards_cover_every_image_once() {
    let sandbox = Sandbox::new();
    assert_eq!(computed(&sandbox.json(&format!("run {JOB} --until codebook"))), ["codebook:sift"]);
    let shares = [1, 2, 3].map(|shard| count(&sandbox.json(&format!("run {JOB} --shard {shard}/3")), "features:sift"));
    assert!(shares.iter().all(|&share| share > 0) && !sandbox.path("sparsight-out").exists());
    assert_eq!(computed(&sandbox.json(&format!("run {JOB} --until kernel"))), ["kernel:sift"]);
    assert_eq!(computed(&sandbox.json(&format!("run {JOB}"))), ["classifier"]);
    let forced = sandbox.json(&format!("run {JOB} --force features"));
    assert_eq!((computed(&forced).len(), count(&forced, "features:sift")), (3, shares.iter().sum()));
}

#[test]
fn under_pinned_codebooks_added_images_cost_only_their_own_features() {
    let sandbox = Sandbox::new();
    sandbox.json("run data --config small.toml -o first");
    let pooled = sandbox.table("first/splits.csv").into_iter().find(|row| row[3] == "codebook").unwrap();
    std::fs::remove_file(sandbox.path(&format!("data/{}", pooled[2]))).unwrap();
    sandbox.json("dataset synth more --classes 3 --images 60 --side 64");
    (10..20).for_each(|number| {
        sandbox.rename(&format!("more/figure-001/00{number}.png"), &format!("data/figure-001/{number}.png"))
    });
    let pinned = "run data --config small.toml --codebooks-from first";
    let run = sandbox.json(&format!("{pinned} -o second"));
    assert_eq!([count(&run, "codebook:sift"), count(&run, "features:sift")], [0, 10]);
    assert_eq!(count(&sandbox.json("run data --config small.toml"), "codebook:sift"), 1);
    sandbox.refuses(&format!("{pinned} --cache empty"), 1, "1 of its images are gone");
    sandbox.refuses(&format!("{pinned} --seed 1"), 2, "--seed 0");
}

#[test]
fn the_cache_is_verified_and_pruned_by_age_and_size_and_strangers_stay() {
    let sandbox = Sandbox::new();
    sandbox.json(&format!("run {JOB}"));
    let strangers = ["cache/mine.txt", "cache/v1/features/00/mine.txt"];
    strangers.iter().for_each(|name| sandbox.write(name, "mine"));
    let features = sandbox.entries("features");
    std::fs::write(&features[0], "cut").unwrap();
    assert_eq!(sandbox.run("cache verify").status, 1);
    assert_eq!(list(&sandbox.json("cache verify --remove")["damaged"]).len(), 1);
    let long_ago = SystemTime::now() - Duration::from_secs(40 * 86_400);
    std::fs::File::open(&features[1]).unwrap().set_modified(long_ago).unwrap();
    assert_eq!(sandbox.json("cache prune --older-than 30d")["removed"], 1);
    sandbox.refuses("cache prune --max-size 5", 2, "with its unit");
    sandbox.json("cache prune --max-size 20kB");
    assert!(sandbox.json("cache list")["bytes"].as_u64().unwrap() <= 20_000);
    sandbox.json("cache prune --all");
    assert!(sandbox.json("cache list")["entries"] == 0 && strangers.iter().all(|name| sandbox.read(name) == "mine"));
}
