//! `run` and `demo`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use sparsight_cache::Cache;
use sparsight_dataset::synthetic::Figures;
use sparsight_pipeline::{Job, Manifest, Observer, Recipe, Session};
use sparsight_report::{Extras, Results, foreign_file};

use crate::console::Console;
use crate::data::Data;
use crate::options::{Experiment, StageOptions};
use crate::places::OutFolder;

/// Small enough for well under a minute on two cores.
const DEMO: Figures = Figures { classes: 6, images: 108, side: 128, seed: 0 };

#[derive(Args)]
pub struct Run {
    /// A folder of labelled images, a CSV file of paths and labels, or the name of a public data set
    data: PathBuf,
    /// Where results go [default: a new folder in sparsight-out]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    experiment: Experiment,
    #[command(flatten)]
    stages: StageOptions,
}

#[derive(Args)]
pub struct Demo {
    /// Where the images and results go [default: a new folder in sparsight-out]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    experiment: Experiment,
}

/// One recipe on opened data.
pub struct Trial<'a> {
    /// The data as the user named it.
    pub given: &'a Path,
    pub data: &'a Data,
    pub experiment: &'a Experiment,
    pub recipe: &'a Recipe,
    pub out: &'a Path,
}

impl Run {
    pub fn execute(&self, cache: Option<&Path>, console: &Console) -> Result<()> {
        let (experiment, recipe) = (&self.experiment, &self.experiment.recipe.load(&[])?);
        let mut data = Data::open_for(&self.data, experiment)?;
        if let Some(last) = self.stages.early_end() {
            let cache = data.screen(recipe, cache, console)?;
            let session = Session::new(&cache, console).forcing(self.stages.force);
            return data.advance(&data.plan(experiment)?, recipe, (last, &self.stages), &session, console);
        }
        let name = format!("{}-{}", data.name(), experiment.recipe.name());
        let out = OutFolder::new(self.out.as_deref(), &name, Some(&data.path), foreign_file)?;
        let cache = data.screen(recipe, cache, console)?;
        let (results, text) = Trial { given: &self.data, data: &data, experiment, recipe, out: &out }.run(
            &cache,
            &self.stages,
            console,
        )?;
        console.result(&results, &text)
    }
}

impl Demo {
    pub fn execute(&self, cache: Option<&Path>, console: &Console) -> Result<()> {
        let (experiment, recipe) = (&self.experiment, &self.experiment.recipe.load(&[])?);
        let out =
            OutFolder::new(self.out.as_deref(), &format!("demo-{}", experiment.recipe.name()), None, foreign_file)?;
        let images = out.join("demo-images");
        DEMO.write(&images)?;
        console.say(&format!("Generated images in {}", images.display()));
        let mut data = Data::open_for(&images, experiment)?;
        let cache = data.screen(recipe, cache, console)?;
        let (results, text) = Trial { given: &images, data: &data, experiment, recipe, out: &out }.run(
            &cache,
            &StageOptions::default(),
            console,
        )?;
        console.result(&results, &text)
    }
}

impl Trial<'_> {
    /// Evaluates the recipe and writes the run folder. Returns the results, and their tables as text.
    pub fn run(&self, cache: &Cache, stages: &StageOptions, console: &Console) -> Result<(Results, String)> {
        let Self { data, recipe, out, .. } = *self;
        let (dataset, plan, session) =
            (&data.dataset, &data.plan(self.experiment)?, &Session::new(cache, console).forcing(stages.force));
        console.say(&data.describe(plan));
        let job = Job::new(dataset, plan, recipe, session)?;
        let (evaluation, manifest) = (&job.evaluate()?, data.named.clone().or_else(|| Manifest::recognise(dataset)));
        let run = sparsight_report::Run {
            name: &data.name(),
            dataset,
            manifest: manifest.as_ref(),
            plan,
            recipe,
            evaluation,
        };
        let extras = Extras { session, portraits: job.portraits(), command: self.experiment.command(self.given, out) };
        run.write(out, &extras).with_context(|| {
            format!(
                "cannot write the results to {}; the cache keeps the work, so free some space or choose another --out",
                out.display()
            )
        })?;
        console.say(&format!("The report is {}\n", out.join("report.html").display()));
        Ok((run.results(), run.to_text()))
    }
}
