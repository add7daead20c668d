//! An evaluation as a table and as the files of a run folder.

mod spreadsheet;
mod table;

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use sparsight_cache::replace_file;
use sparsight_dataset::{Dataset, Plan, Skipped};
use sparsight_pipeline::{Ablation, Accuracy, Evaluation, Recipe, Stage};

pub use spreadsheet::{as_text, write_csv};
pub use table::aligned;

/// The version of the run folder's format.
const VERSION: u32 = 1;
const FORMAT: &str = "sparsight-run";
const RESULTS: &str = "results.json";
const RECIPE: &str = "recipe.toml";
const PREDICTIONS: &str = "predictions.csv";
const SPLITS: &str = "splits.csv";

/// One evaluation, with what it was made from.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    /// The data.
    pub dataset: &'a Dataset,
    /// Its splits.
    pub plan: &'a Plan,
    /// The recipe.
    pub recipe: &'a Recipe,
    /// The outcome.
    pub evaluation: &'a Evaluation,
}

#[derive(Serialize)]
struct Results<'a> {
    format: &'static str,
    version: u32,
    dataset: DatasetSummary<'a>,
    protocol: &'a str,
    seed: u64,
    stages: &'a [Stage],
    results: &'a [Accuracy],
    ablations: &'a [Ablation],
    notes: &'a [String],
}

#[derive(Serialize)]
struct DatasetSummary<'a> {
    images: usize,
    classes: &'a [String],
    skipped: &'a [Skipped],
}

/// A file in `folder` that writing a run there would replace, unless it belongs to an earlier run.
pub fn foreign_file(folder: &Path) -> Option<&'static str> {
    let is_run = std::fs::read_to_string(folder.join(RESULTS)).is_ok_and(|text| text.contains(FORMAT));
    [RESULTS, RECIPE, PREDICTIONS, SPLITS].into_iter().find(|name| !is_run && folder.join(name).exists())
}

impl Run<'_> {
    /// The contents of `results.json`.
    pub fn results(&self) -> impl Serialize {
        let Self { dataset, plan, evaluation, .. } = self;
        Results {
            format: FORMAT,
            version: VERSION,
            dataset: DatasetSummary {
                images: dataset.samples.len(),
                classes: &dataset.classes,
                skipped: &dataset.skipped,
            },
            protocol: &plan.description,
            seed: plan.seed,
            stages: &evaluation.stages,
            results: &evaluation.results,
            ablations: &evaluation.ablations,
            notes: &evaluation.notes,
        }
    }

    /// Writes the run's files into `folder`.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        replace_file(&folder.join(RESULTS), |file| {
            writeln!(file, "{}", serde_json::to_string_pretty(&self.results())?)
        })?;
        replace_file(&folder.join(RECIPE), |file| file.write_all(self.recipe.to_toml().as_bytes()))?;
        self.write_predictions(&folder.join(PREDICTIONS))?;
        self.write_splits(&folder.join(SPLITS))
    }

    fn write_predictions(&self, path: &Path) -> io::Result<()> {
        let Dataset { samples, classes, .. } = self.dataset;
        let rows = self.plan.splits.iter().zip(&self.evaluation.predictions).flat_map(|(split, predictions)| {
            split.test.iter().zip(predictions).map(|(&image, prediction)| {
                let [name, label, predicted] =
                    [&samples[image].name, &classes[samples[image].label], &classes[prediction.class]]
                        .map(|text| as_text(text));
                (split.size, split.round, name, label, predicted, prediction.score)
            })
        });
        write_csv(path, &["train", "round", "path", "label", "predicted", "score"], rows)
    }

    fn write_splits(&self, path: &Path) -> io::Result<()> {
        let has_codebooks = self.evaluation.stages.iter().any(|stage| stage.name.starts_with("codebook"));
        let rows = self.plan.splits.iter().flat_map(|split| {
            let pool = if has_codebooks { &split.pool[..] } else { &[] };
            let parts = [("train", &split.train[..]), ("val", &split.val), ("test", &split.test), ("codebook", pool)];
            parts.into_iter().flat_map(move |(role, images)| {
                images
                    .iter()
                    .map(move |&image| (split.size, split.round, as_text(&self.dataset.samples[image].name), role))
            })
        });
        write_csv(path, &["train", "round", "path", "role"], rows)
    }
}
