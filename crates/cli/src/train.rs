//! `train`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use sparsight_dataset::Dataset;
use sparsight_pipeline::{Model, Session, skip_unreadable};

use crate::arguments::Train;
use crate::console::Console;
use crate::places;

pub fn train(arguments: &Train, cache: Option<&Path>, console: &Console) -> Result<()> {
    let (recipe, out) = (arguments.recipe.load()?, &arguments.out);
    let (folder, _) = places::locate_data(&arguments.data)?;
    let mut dataset = Dataset::open(&folder, None)?;
    places::require_outside(out, &folder, "--out")?;
    places::prepare_file(out, Model::is_model_file, "a model")?;
    let cache = places::open_cache(cache, &folder)?;
    let session = Session::new(&cache, console);
    skip_unreadable(&mut dataset, &session)?;
    let (images, classes) = (dataset.samples.len(), &dataset.classes);
    if !dataset.given.is_empty() {
        console
            .say("note: the model learns from every image, the data's test images too, so do not measure it on those");
    }
    Model::train(&dataset, &recipe, arguments.recipe.seed, &session)?.save(out)?;
    let summary = json!({
        "model": out.to_string_lossy(),
        "dataset": { "images": images, "classes": classes, "skipped": dataset.skipped },
        "stages": session.stages(),
        "notes": session.notes(),
    });
    console.result(
        &summary,
        &format!("Wrote {}, trained on {images} images in {} classes\n", out.display(), classes.len()),
    )
}
