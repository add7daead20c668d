//! `train`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde_json::json;
use sparsight_pipeline::{Error, Model, Observer, Session};

use crate::console::Console;
use crate::data::Data;
use crate::options::{RecipeOptions, StageOptions};
use crate::places;

#[derive(Args)]
pub struct Train {
    /// A folder of labelled images, a CSV file of paths and labels, or the name of a public data set
    data: PathBuf,
    /// The model file to write
    #[arg(long, short, value_name = "MODEL", required_unless_present_any = ["until", "shard"])]
    out: Option<PathBuf>,
    #[command(flatten)]
    recipe: RecipeOptions,
    #[command(flatten)]
    stages: StageOptions,
}

impl Train {
    pub fn execute(&self, cache: Option<&Path>, console: &Console) -> Result<()> {
        let (recipe, mut data) = (self.recipe.load(&[])?.for_training()?, Data::open(&self.data, None)?);
        if let Some(out) = &self.out {
            places::require_outside(out, &data.path, "--out")?;
            places::prepare_model_file(out)?;
        }
        let cache = data.screen(&recipe, cache, console)?;
        let (dataset, session) = (&data.dataset, Session::new(&cache, console).forcing(self.stages.force));
        let plan = dataset.whole(self.recipe.seed, self.recipe.pinned()?).map_err(Error::from)?;
        let (Some(out), None) = (&self.out, self.stages.early_end()) else {
            let last =
                self.stages.early_end().ok_or_else(|| crate::WrongCall("name the model with --out".to_owned()))?;
            return data.advance(&plan, &recipe, (last, &self.stages), &session, console);
        };
        if !dataset.given.is_empty() {
            console
                .note("the model learns from every image, the data's test images too, so do not measure it on those");
        }
        Model::train(dataset, &plan, &recipe, &session)?.save(out)?;
        let (images, classes) = (plan.splits[0].train.len(), &dataset.classes);
        let summary = json!({
            "model": out.to_string_lossy(),
            "dataset": { "images": dataset.samples.len(), "classes": classes, "skipped": dataset.skipped },
            "stages": session.stages(),
            "notes": session.notes(),
        });
        console.result(
            &summary,
            &format!("Wrote {}, trained on {images} images in {} classes\n", out.display(), classes.len()),
        )
    }
}
