//! `run` and `demo`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sparsight_dataset::synthetic::Figures;
use sparsight_dataset::{Dataset, Protocol};
use sparsight_pipeline::{Error, Manifest, Recipe, Session, evaluate, skip_unreadable};
use sparsight_report::{Run, aligned, foreign_file};

use crate::arguments::{self, Experiment};
use crate::console::Console;
use crate::{WrongCall, places};

/// Small enough for well under a minute on two cores.
const DEMO: Figures = Figures { classes: 6, images: 108, side: 128, seed: 0 };

struct Request<'a> {
    dataset: Dataset,
    recipe: Recipe,
    protocol: Protocol,
    manifest: Option<Manifest>,
    cache: Option<&'a Path>,
}

pub fn run(arguments: &arguments::Run, cache: Option<&Path>, console: &Console) -> Result<()> {
    let experiment = &arguments.experiment;
    let recipe = experiment.recipe.load()?;
    let (folder, manifest) = places::locate_data(&arguments.data)?;
    let dataset = Dataset::open(&folder, arguments.splits.as_deref())?;
    let protocol =
        manifest.as_ref().map_or_else(|| experiment.protocol(), |manifest| manifest.complete(experiment.protocol()));
    // Refuse a split that cannot be drawn before spending time on decoding.
    dataset.plan(&protocol).map_err(Error::from)?;
    let name = folder.canonicalize()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let out = out_folder(experiment, &name, Some(&folder))?;
    let outcome = execute(Request { dataset, recipe, protocol, manifest, cache }, &out, console);
    if outcome.is_err() && experiment.out.is_none() {
        // This removes only an empty folder.
        std::fs::remove_dir(&out).ok();
    }
    outcome
}

pub fn demo(experiment: &Experiment, cache: Option<&Path>, console: &Console) -> Result<()> {
    let recipe = experiment.recipe.load()?;
    let out = out_folder(experiment, "demo", None)?;
    let images = out.join("demo-images");
    DEMO.write(&images)?;
    console.say(&format!("Generated images in {}", images.display()));
    execute(
        Request {
            dataset: Dataset::open(&images, None)?,
            recipe,
            protocol: experiment.protocol(),
            manifest: None,
            cache,
        },
        &out,
        console,
    )
}

fn out_folder(experiment: &Experiment, name: &str, data: Option<&Path>) -> Result<PathBuf> {
    let Some(out) = &experiment.out else {
        return places::new_run_folder(&format!("{name}-{}", experiment.recipe.name()), data);
    };
    data.map(|data| places::require_outside(out, data, "--out")).transpose()?;
    if let Some(file) = foreign_file(out) {
        let problem = format!(
            "{} is not from an earlier run and would be replaced; choose another --out",
            out.join(file).display()
        );
        return Err(WrongCall(problem).into());
    }
    places::prepare_folder(out)?;
    Ok(out.clone())
}

fn execute(
    Request { mut dataset, recipe, protocol, manifest, cache }: Request,
    out: &Path,
    console: &Console,
) -> Result<()> {
    let cache = places::open_cache(cache, &dataset.root)?;
    let session = Session::new(&cache, console);
    skip_unreadable(&mut dataset, &session)?;
    let plan = dataset.plan(&protocol).map_err(Error::from)?;
    let images = dataset.samples.len();
    console.say(&format!("{images} images in {} classes; {}", dataset.classes.len(), plan.description));
    if let Some(manifest) = manifest.as_ref().filter(|manifest| manifest.images != images) {
        console.say(&format!("note: a whole copy of this data set has {} images", manifest.images));
    }
    let evaluation = evaluate(&dataset, &plan, &recipe, &session)?;
    let run = Run { dataset: &dataset, plan: &plan, recipe: &recipe, evaluation: &evaluation };
    run.write(out).with_context(|| {
        format!(
            "cannot write the results to {}; the cache keeps the work, so run again with another --out",
            out.display()
        )
    })?;
    console.say(&format!("Results are in {}\n", out.display()));
    let sizes: Vec<usize> = evaluation.results.iter().map(|result| result.train).collect();
    console.result(
        &run.results(),
        &(manifest.map_or_else(String::new, |manifest| published(&manifest, &sizes)) + &run.to_table()),
    )
}

fn published(manifest: &Manifest, sizes: &[usize]) -> String {
    let mut rows = vec![
        ["Published; train:".to_owned()].into_iter().chain(sizes.iter().map(usize::to_string)).collect::<Vec<_>>(),
    ];
    for result in manifest.published.iter().filter(|result| result.train.iter().any(|size| sizes.contains(size))) {
        let at = |size| {
            result
                .train
                .iter()
                .zip(&result.accuracy)
                .find(|(train, _)| *train == size)
                .map(|(_, value)| value.to_string())
        };
        rows.push(
            [result.method.clone()].into_iter().chain(sizes.iter().map(|size| at(size).unwrap_or_default())).collect(),
        );
    }
    format!("Data by {}\n{}\n", manifest.credit, if rows.len() > 1 { aligned(&rows, 1) } else { String::new() })
}
