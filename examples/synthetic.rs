//! The synthetic experiment of section 6.1 of Wang, Yuan, Chen and Wu: prints its Table 1 beside ours, and draws the
//! dictionaries into the folder given as the first argument.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use image::{GrayImage, Luma};
use ndarray::ArrayView2;
use sparsight_cache::Cache;
use sparsight_dataset::synthetic::write_rectangles_and_triangles;
use sparsight_dataset::{Dataset, Protocol};
use sparsight_pipeline::{Model, Recipe, Session, Silent, evaluate};

const PATCH: usize = 16;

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
    let mut plan =
        dataset.plan(&Protocol { train: vec![1, 2, 3, 4], rounds: Some(200), seed, ..Protocol::default() })?;
    let whole = dataset.whole(seed);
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
        let results = evaluate(&dataset, &plan, &recipe, &session)?.results;
        let cells = results
            .iter()
            .zip(published)
            .map(|(ours, published)| format!("{:>16}", format!("{:.2} ({published})", ours.mean)));
        println!("{:26}{}", format!("{name}, {dictionary} dictionary"), cells.collect::<String>());
        for codebook in Model::train(&dataset, &recipe, seed, &session)?.codebooks() {
            draw(codebook, &out.join(format!("{name}-{dictionary}.png")))?;
        }
    }
    println!("\nThe dictionaries are drawn in {}", out.display());
    Ok(())
}

/// Draws the atoms ten to a row, each stretched to the full range of greys.
fn draw(atoms: ArrayView2<f32>, path: &Path) -> Result<()> {
    const ZOOM: usize = 4;
    const TILE: usize = (PATCH + 1) * ZOOM;
    let mut sheet = GrayImage::from_pixel((10 * TILE) as u32, (atoms.nrows().div_ceil(10) * TILE) as u32, Luma([255]));
    for (index, atom) in atoms.outer_iter().enumerate() {
        let (low, high) =
            atom.fold((0.0f32, f32::MIN_POSITIVE), |(low, high), &value| (low.min(value), high.max(value)));
        for (y, x) in (0..PATCH * ZOOM).flat_map(|y| (0..PATCH * ZOOM).map(move |x| (y, x))) {
            let grey = 255.0 * (atom[y / ZOOM * PATCH + x / ZOOM] - low) / (high - low);
            sheet.put_pixel((index % 10 * TILE + x) as u32, (index / 10 * TILE + y) as u32, Luma([grey as u8]));
        }
    }
    Ok(sheet.save(path)?)
}
