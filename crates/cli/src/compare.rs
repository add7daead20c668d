//! `compare`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use sparsight_pipeline::Observer;
use sparsight_report::Comparison;

use crate::console::Console;
use crate::places::OutFolder;

#[derive(Args)]
pub struct Compare {
    /// Folders that `run` wrote
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Where the page, the plot and the tables go [default: a new folder in sparsight-out]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How the table is printed
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    #[value(alias = "md")]
    Markdown,
    Csv,
    #[value(alias = "tex")]
    Latex,
}

impl Compare {
    pub fn execute(&self, console: &Console) -> Result<()> {
        let comparison = Comparison::read(&self.runs)?;
        publish(
            &comparison,
            &OutFolder::new(self.out.as_deref(), "comparison", None, Comparison::foreign_file)?,
            self.format,
            console,
        )
    }
}

/// Writes a comparison's files, and prints its table.
pub fn publish(comparison: &Comparison, out: &Path, format: Format, console: &Console) -> Result<()> {
    comparison
        .write(out)
        .with_context(|| format!("cannot write to {}; free some space or choose another --out", out.display()))?;
    console.say(&format!("The plot is in {}\n", out.join("comparison.html").display()));
    let text = match format {
        Format::Text => comparison.to_text(),
        Format::Markdown => comparison.table().to_markdown(),
        Format::Csv => comparison.table().to_csv(),
        Format::Latex => comparison.table().to_latex(),
    };
    console.result(comparison, &text)
}
