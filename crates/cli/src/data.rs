//! The data of a command, opened.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::json;
use sparsight_cache::Cache;
use sparsight_dataset::{Dataset, Plan};
use sparsight_pipeline::{Error, Job, Manifest, Observer, Recipe, Session, Step, skip_unreadable};

use crate::console::Console;
use crate::options::{Experiment, StageOptions};
use crate::places;

pub struct Data {
    /// The folder or the table.
    pub path: PathBuf,
    pub dataset: Dataset,
    /// The manifest, if the data was given by name.
    pub named: Option<Manifest>,
}

impl Data {
    /// A folder or file called `data` comes before a public set of that name.
    pub fn open(data: &Path, splits: Option<&Path>) -> Result<Self> {
        let name = data.to_string_lossy().to_lowercase();
        let named = Manifest::find(&name).ok().filter(|_| !data.exists());
        let path = if named.is_some() { places::data_home()?.join(&name) } else { data.to_owned() };
        if named.is_some() && !path.is_dir() {
            bail!(
                "{name} is not in {}; run `sparsight dataset fetch {name}`, or set SPARSIGHT_DATA to the folder above your copy",
                path.display()
            );
        }
        Ok(Self { dataset: Dataset::open(&path, splits)?, path, named })
    }

    /// Refuses a split that cannot be drawn, before time is spent on decoding.
    pub fn open_for(data: &Path, experiment: &Experiment) -> Result<Self> {
        let data = Self::open(data, experiment.splits.splits.as_deref())?;
        data.plan(experiment).map(|_| data)
    }

    pub fn name(&self) -> String {
        let path = self.path.canonicalize().unwrap_or_default();
        if path.is_dir() { path.file_name() } else { path.file_stem() }
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    }

    /// Opens the cache, and leaves out the unreadable images.
    pub fn screen(&mut self, recipe: &Recipe, cache: Option<&Path>, console: &Console) -> Result<Cache> {
        let cache = places::open_cache(cache, Some(&self.path))?;
        skip_unreadable(&mut self.dataset, &recipe.image, &Session::new(&cache, console))?;
        if let Some(manifest) = self.named.as_ref().filter(|manifest| manifest.images != self.dataset.samples.len()) {
            console.note(&format!("a whole copy of this data set has {} images", manifest.images));
        }
        Ok(cache)
    }

    pub fn plan(&self, experiment: &Experiment) -> Result<Plan> {
        let protocol = self.named.iter().fold(experiment.protocol()?, |protocol, manifest| manifest.complete(protocol));
        Ok(self.dataset.plan(&protocol).map_err(Error::from)?)
    }

    pub fn describe(&self, plan: &Plan) -> String {
        let Dataset { samples, classes, layout, .. } = &self.dataset;
        format!("{} images in {} classes ({layout}); {}", samples.len(), classes.len(), plan.description)
    }

    /// Computes the stages up to `last` into the cache.
    pub fn advance(
        &self,
        plan: &Plan,
        recipe: &Recipe,
        (last, stages): (Step, &StageOptions),
        session: &Session,
        console: &Console,
    ) -> Result<()> {
        Job::new(&self.dataset, plan, recipe, session)?.advance(last, stages.shard)?;
        let summary = json!({ "stages": session.stages(), "notes": session.notes() });
        console.result(&summary, &format!("Stopped after the {} stage; the cache holds the work\n", last.name()))
    }
}
