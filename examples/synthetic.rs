//! The synthetic experiment of section 6.1 of Wang, Yuan, Chen and Wu: prints its Table 1 beside ours, and draws the
//! dictionaries into the folder given as the first argument.

use std::path::PathBuf;

use anyhow::{Context, Result};

use sparsight_cache::Cache;
use sparsight_dataset::synthetic::write_rectangles_and_triangles;
use sparsight_dataset::{Dataset, Protocol, Size};
use sparsight_pipeline::{Job, Recipe, Session, Silent};
use sparsight_report::atom_sheet;

/// The paper gives no grid and no λ. One cell is the whole image, which has 3,249 patches.
const RECIPE: &str = r#"
[channels.patches]
descriptor = { kind = "patches", step = 2, patch = 16 }
pooling = { kind = "max", levels = [1] }
"#;
const LASSO: &str = r#"{ kind = "lasso", atoms = 50, lambda = 0.3, epochs = 5 }"#;
const JOINT: &str = r#"{ kind = "joint", atoms = 50, lambda = 240.0, cells = 1, epochs = 10, iterations = 60 }"#;

/// The name, encoder, dictionary and published accuracies of each row of the table.
const SETTINGS: [(&str, &str, &str, [f64; 4]); 4] = [
    ("lasso", LASSO, "kmeans", [53.68, 90.64, 99.6, 100.0]),
    ("joint", JOINT, "kmeans", [52.93, 99.78, 100.0, 100.0]),
    ("lasso", LASSO, "learned", [50.56, 100.0, 100.0, 100.0]),
    ("joint", JOINT, "learned", [100.0, 100.0, 100.0, 100.0]),
];

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let out = PathBuf::from(arguments.next().context("usage: synthetic FOLDER [SEED [KEY=VALUE...]]")?);
    let seed = arguments.next().map_or(Ok(0), |seed| seed.parse())?;
    let overrides: Vec<String> = arguments.collect();
    write_rectangles_and_triangles(&out.join("images"), seed)?;
    let (dataset, cache) = (Dataset::open(&out.join("images"), None)?, Cache::open(&out.join("cache"))?);

    // With no pool held back, every image that a round does not train on is a test image.
    let mut plan = dataset.plan(&Protocol {
        train: [1, 2, 3, 4].map(Size::Count).to_vec(),
        rounds: Some(200),
        seed,
        ..Protocol::default()
    })?;
    let whole = dataset.whole(seed, Vec::new())?.splits.remove(0);
    for split in &mut plan.splits {
        split.test = whole.train.iter().copied().filter(|image| !split.train.contains(image)).collect();
        split.pool.clone_from(&whole.pool);
    }
    println!("As in the paper, and only here, each dictionary is learned from all 18 images, test images included.");
    println!(
        "Accuracy over 200 rounds: ours (published).\n\n{:26}{:>16}{:>16}{:>16}{:>16}",
        "Training images", 1, 2, 3, 4
    );
    for (name, encoder, dictionary, published) in SETTINGS {
        let choice = [format!("channels.patches.encoder.dictionary={dictionary}")];
        let recipe = Recipe::parse(&format!("{RECIPE}encoder = {encoder}"), &[&choice[..], &overrides].concat())?;
        let session = Session::new(&cache, &Silent);
        let job = Job::new(&dataset, &plan, &recipe, &session)?;
        let results = job.evaluate()?.results;
        let cells = results
            .iter()
            .zip(published)
            .map(|(ours, published)| format!("{:>16}", format!("{:.2} ({published})", ours.mean)));
        println!("{:26}{}", format!("{name}, {dictionary} dictionary"), cells.collect::<String>());
        for portrait in job.portraits() {
            atom_sheet(portrait.atoms.view(), &portrait.descriptor)
                .0
                .save(out.join(format!("{name}-{dictionary}.png")))?;
        }
    }
    println!("\nThe dictionaries are drawn in {}", out.display());
    Ok(())
}
