//! The files of a run folder.

use std::io::{self, Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sparsight_cache::Replacement;
use sparsight_dataset::{Content, Dataset, Error, Skipped};
use sparsight_pipeline::{Ablation, Accuracy, Stage};

use crate::{Extras, Run, as_text, write_csv};

/// The version of the run folder's format.
const VERSION: u32 = 1;
const FORMAT: &str = "sparsight-run";
const RESULTS: &str = "results.json";
pub(crate) const RECIPE: &str = "recipe.toml";
pub(crate) const PREDICTIONS: &str = "predictions.csv";
pub(crate) const SPLITS: &str = "splits.csv";
const CODEBOOKS: &str = "codebooks.json";
const REPORT: &str = "report.html";

/// Each file with what its start holds if we wrote it.
const MARKS: [(&str, &str); 6] = [
    (RESULTS, FORMAT),
    (RECIPE, "version = 1\n\n[image]\n"),
    (PREDICTIONS, "train,round,path,label,predicted,score\n"),
    (SPLITS, "train,round,path,role\n"),
    (CODEBOOKS, "{\"seed\":"),
    (REPORT, crate::page::MARK),
];

/// The contents of `results.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Results {
    format: String,
    version: u32,
    pub(crate) dataset: DatasetSummary,
    protocol: String,
    pub(crate) seed: u64,
    stages: Vec<Stage>,
    pub(crate) results: Vec<Accuracy>,
    ablations: Vec<Ablation>,
    notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DatasetSummary {
    pub images: usize,
    classes: Vec<String>,
    skipped: Vec<Skipped>,
}

/// What a run's codebooks were learned from, which a later run can keep.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pin {
    /// The seed.
    pub seed: u64,
    /// The images of each different pool.
    pub pools: Vec<Vec<Content>>,
}

fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> sparsight_dataset::Result<T> {
    let path = folder.join(name);
    let fail = |cause: &dyn std::fmt::Display| {
        Error::file(&path, format_args!("{cause}; give a folder that `sparsight run` wrote"))
    };
    serde_json::from_slice(&std::fs::read(&path).map_err(|cause| fail(&cause))?).map_err(|cause| fail(&cause))
}

impl Results {
    pub(crate) fn read(folder: &Path) -> sparsight_dataset::Result<Self> {
        match read_json::<serde_json::Value>(folder, RESULTS)?["version"].as_u64() {
            Some(version) if version > VERSION.into() => Err(Error::file(
                folder,
                format_args!("is a run of the newer format {version}; upgrade Sparsight to read it"),
            )),
            _ => read_json(folder, RESULTS),
        }
    }
}

impl Pin {
    /// That of the run in `folder`.
    pub fn read(folder: &Path) -> sparsight_dataset::Result<Self> {
        read_json(folder, CODEBOOKS)
    }
}

/// Whether the file at `path` is there, and does not have `mark` near its start.
pub(crate) fn is_foreign(path: &Path, mark: &str) -> bool {
    let mut start = Vec::new();
    std::fs::File::open(path).and_then(|file| file.take(1 << 16).read_to_end(&mut start)).ok();
    let start = String::from_utf8_lossy(&start);
    // A recipe that we wrote has no comments, so one with comments has been worked on.
    let is_edited = path.ends_with(RECIPE) && start.lines().any(|line| line.starts_with('#') || line.contains(" #"));
    path.symlink_metadata().is_ok() && (is_edited || !start.contains(mark))
}

/// A file in `folder` that writing a run there would replace, unless it belongs to an earlier run.
pub fn foreign_file(folder: &Path) -> Option<&'static str> {
    let is_run = folder.join(RESULTS).exists();
    let is_in_the_way = |name, mark| is_foreign(&folder.join(name), mark) || !is_run && folder.join(name).exists();
    MARKS.into_iter().find(|&(name, mark)| is_in_the_way(name, mark)).map(|(name, _)| name)
}

impl Run<'_> {
    /// The contents of `results.json`.
    pub fn results(&self) -> Results {
        let Self { dataset, plan, evaluation, .. } = self;
        Results {
            format: FORMAT.to_owned(),
            version: VERSION,
            dataset: DatasetSummary {
                images: dataset.samples.len(),
                classes: dataset.classes.clone(),
                skipped: dataset.skipped.clone(),
            },
            protocol: plan.description.clone(),
            seed: plan.seed,
            stages: evaluation.stages.clone(),
            results: evaluation.results.clone(),
            ablations: evaluation.ablations.clone(),
            notes: evaluation.notes.clone(),
        }
    }

    /// Writes the run's files into `folder`. A failure leaves an earlier run there whole.
    pub fn write(&self, folder: &Path, extras: &Extras) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let mut files = Replacement::default();
        files
            .add(&folder.join(RESULTS), |file| writeln!(file, "{}", serde_json::to_string_pretty(&self.results())?))?;
        files.add(&folder.join(RECIPE), |file| file.write_all(self.recipe.to_toml().as_bytes()))?;
        files.add(&folder.join(PREDICTIONS), |file| self.write_predictions(file))?;
        files.add(&folder.join(SPLITS), |file| self.write_splits(file))?;
        files.add(&folder.join(CODEBOOKS), |file| file.write_all(&serde_json::to_vec(&self.pin())?))?;
        files.add(&folder.join(REPORT), |file| file.write_all(self.to_html(extras)?.as_bytes()))?;
        files.commit()
    }

    fn pin(&self) -> Pin {
        let contents = |pool: &[usize]| pool.iter().map(|&image| self.dataset.samples[image].content).collect();
        let mut pools: Vec<Vec<Content>> = self.plan.splits.iter().map(|split| contents(&split.pool)).collect();
        pools.dedup();
        Pin {
            seed: self.plan.seed,
            pools: if self.plan.pinned.is_empty() { pools } else { vec![self.plan.pinned.clone()] },
        }
    }

    fn write_predictions(&self, out: impl Write) -> io::Result<()> {
        let Dataset { samples, classes, .. } = self.dataset;
        let rows = self.plan.splits.iter().zip(&self.evaluation.predictions).flat_map(|(split, predictions)| {
            split.test.iter().zip(predictions).map(|(&image, prediction)| {
                let [name, label, predicted] =
                    [&samples[image].name, &classes[samples[image].label], &classes[prediction.class]]
                        .map(|text| as_text(text));
                (split.size, split.round, name, label, predicted, prediction.score)
            })
        });
        write_csv(out, &["train", "round", "path", "label", "predicted", "score"], rows)
    }

    fn write_splits(&self, out: impl Write) -> io::Result<()> {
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
        write_csv(out, &["train", "round", "path", "role"], rows)
    }
}
