//! Added images cost their own comparisons, and give the answers of an empty cache.

use std::sync::atomic::{AtomicUsize, Ordering};

use sparsight_cache::Cache;
use sparsight_dataset::synthetic::Figures;
use sparsight_dataset::{Dataset, Protocol, Size};
use sparsight_pipeline::{Job, Observer, Recipe, Session, skip_unreadable};

const RECIPE: &str = r#"
[channels.histograms]
descriptor = { kind = "hog", step = 4, patch = 12 }
encoder = { kind = "hard", atoms = 16 }
pooling = { kind = "sum", levels = [1, 2] }
kernel = "chi2"
per_level = true

[channels.long]
descriptor = { kind = "hog", step = 4, patch = 12 }
encoder = { kind = "llc", atoms = 128 }

[classifier]
kind = "ridge"
lambda = 0.1
"#;

#[derive(Default)]
struct Pairs(AtomicUsize);

impl Observer for Pairs {
    fn begin(&self, name: &str, steps: usize) {
        self.0.fetch_add(if name.starts_with("kernel") { steps } else { 0 }, Ordering::Relaxed);
    }
}

#[test]
fn only_new_pairs_are_compared_and_lost_blocks_are_not_trusted() {
    let [images, warm, cold] = [0; 3].map(|_| tempfile::tempdir().unwrap());
    // More images than one block holds.
    Figures { classes: 3, images: 900, side: 24, seed: 0 }.write(images.path()).unwrap();
    let (recipe, all) = (Recipe::parse(RECIPE, &[]).unwrap(), Dataset::open(images.path(), None).unwrap());
    let pool = all.samples.iter().step_by(50).map(|sample| sample.content).collect();
    let protocol = Protocol { train: vec![Size::Count(150)], rounds: Some(2), pool, ..Protocol::default() };
    let run = |cache: &tempfile::TempDir, left_out: usize| {
        let (cache, pairs, mut dataset) = (Cache::open(cache.path()).unwrap(), Pairs::default(), all.clone());
        dataset.samples.retain(|sample| sample.row % 50 != left_out);
        let session = Session::new(&cache, &pairs);
        skip_unreadable(&mut dataset, &recipe.image, &session).unwrap();
        let plan = dataset.plan(&protocol).unwrap();
        let evaluation = Job::new(&dataset, &plan, &recipe, &session).unwrap().evaluate().unwrap();
        (evaluation.predictions, pairs.0.load(Ordering::Relaxed))
    };
    run(&warm, 1);
    let [(answers, some_pairs), (expected, all_pairs)] = [run(&warm, 2), run(&cold, 2)];
    assert!(answers == expected && some_pairs > 0 && some_pairs < all_pairs / 6, "{some_pairs} of {all_pairs}");

    std::fs::remove_dir_all(warm.path().join("v1/kernel")).unwrap();
    let [(answers, pairs), (expected, _)] = [run(&warm, 3), run(&cold, 3)];
    assert!(answers == expected && pairs > all_pairs / 2);
}
