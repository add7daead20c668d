//! `status`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use sparsight_pipeline::{Forecast, Job, Session, Step, in_units};
use sparsight_report::Table;

use crate::console::Console;
use crate::data::Data;
use crate::options::Experiment;

#[derive(Args)]
pub struct Status {
    /// A folder of labelled images, a CSV file of paths and labels, or the name of a public data set
    data: PathBuf,
    /// As for `run`
    #[arg(long, value_name = "STAGE")]
    force: Option<Step>,
    /// Accepted so that a `run` command works unchanged
    #[arg(long, short, hide = true)]
    out: Option<PathBuf>,
    #[command(flatten)]
    experiment: Experiment,
}

impl Status {
    pub fn execute(&self, cache: Option<&Path>, console: &Console) -> Result<()> {
        let (recipe, mut data) = (self.experiment.recipe.load(&[])?, Data::open_for(&self.data, &self.experiment)?);
        let cache = data.screen(&recipe, cache, console)?;
        let (plan, session) = (data.plan(&self.experiment)?, Session::new(&cache, console).forcing(self.force));
        let status = Job::new(&data.dataset, &plan, &recipe, &session)?.status();
        let row = |stage: &Forecast| [stage.name.clone(), stage.cached.to_string(), stage.computed.to_string()];
        let mut text = format!(
            "{}\n\n{}\n",
            data.describe(&plan),
            Table::new(["stage", "to reuse", "to compute"], 1).with(status.stages.iter().map(row)).to_text()
        );
        let mut reasons: Vec<&String> = Vec::new();
        for stage in &status.stages {
            for reason in &stage.reasons {
                if !reasons.contains(&reason) {
                    text += &format!("From {} on: {reason}\n", stage.name);
                    reasons.push(reason);
                }
            }
        }
        text += &match status.bytes {
            0 => "Everything is cached.\n".to_owned(),
            bytes => format!("The run would add up to {} to the cache.\n", in_units(bytes)),
        };
        console.result(&status, &text)
    }
}
