//! `sweep`. Its runs share their stages through the cache.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use sparsight_pipeline::Observer;
use sparsight_report::{Comparison, foreign_file};

use crate::WrongCall;
use crate::compare::{Format, publish};
use crate::console::Console;
use crate::data::Data;
use crate::options::{Experiment, StageOptions};
use crate::places::OutFolder;
use crate::run::Trial;

const MOST_RUNS: usize = 1000;

#[derive(Args)]
pub struct Sweep {
    /// A folder of labelled images, a CSV file of paths and labels, or the name of a public data set
    data: PathBuf,
    /// A setting and its values; several give every combination
    #[arg(long, required = true, value_name = "KEY=A,B,...")]
    vary: Vec<String>,
    /// Where the runs and their comparison go [default: a new folder in sparsight-out]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How the table is printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    experiment: Experiment,
}

/// The overrides that one `--vary` stands for.
fn overrides(axis: &str) -> Result<Vec<String>> {
    let (key, values) = axis
        .split_once('=')
        .ok_or_else(|| WrongCall(format!("--vary needs KEY=A,B, such as image.max_side=200,300, got '{axis}'")))?;
    // Values may be lists themselves, and bare words are not TOML.
    let values: Vec<String> = match format!("[{values}]").parse() {
        Ok(toml::Value::Array(values)) => values.iter().map(ToString::to_string).collect(),
        _ => values.split(',').map(String::from).collect(),
    };
    Ok(values.iter().map(|value| format!("{key}={value}")).collect())
}

impl Sweep {
    pub fn execute(&self, cache: Option<&Path>, console: &Console) -> Result<()> {
        let (experiment, mut grid) = (&self.experiment, vec![Vec::new()]);
        for axis in &self.vary {
            let values = overrides(axis)?;
            if !(1..=MOST_RUNS).contains(&(grid.len() * values.len())) {
                return Err(WrongCall(format!("--vary must give from 1 to {MOST_RUNS} combinations")).into());
            }
            grid = grid
                .iter()
                .flat_map(|earlier| values.iter().map(move |value| [earlier, std::slice::from_ref(value)].concat()))
                .collect();
        }
        let recipes = grid.iter().map(|overrides| experiment.recipe.load(overrides)).collect::<Result<Vec<_>>>()?;
        let mut data = Data::open_for(&self.data, experiment)?;
        let out = OutFolder::new(
            self.out.as_deref(),
            &format!("{}-sweep", data.name()),
            Some(&data.path),
            Comparison::foreign_file,
        )?;
        let name = |number| format!("run-{number}");
        let folder = |number| OutFolder::new(Some(&out.join(name(number))), "", None, foreign_file);
        let folders = (1..=grid.len()).map(folder).collect::<Result<Vec<_>>>()?;
        let cache = data.screen(&recipes[0], cache, console)?;
        for ((overrides, recipe), out) in grid.iter().zip(&recipes).zip(&folders) {
            console.say(&overrides.join(" "));
            Trial { given: &self.data, data: &data, experiment, recipe, out }.run(
                &cache,
                &StageOptions::default(),
                console,
            )?;
        }
        let left: Vec<_> = (grid.len() + 1..).map(name).take_while(|name| out.join(name).is_dir()).collect();
        if !left.is_empty() {
            let left = left.join(", ");
            console
                .note(&format!("an earlier sweep left {left} in {}; this comparison leaves them out", out.display()));
        }
        publish(
            &Comparison::read(&folders.iter().map(|folder| folder.to_path_buf()).collect::<Vec<_>>())?,
            &out,
            self.format,
            console,
        )
    }
}
