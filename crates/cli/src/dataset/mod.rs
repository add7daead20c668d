//! `dataset check`, `fetch` and `synth`.

mod check;
mod fetch;
mod synth;

use anyhow::Result;
use clap::Subcommand;

use crate::console::Console;

#[derive(Subcommand)]
pub enum Command {
    /// Show the layout, class sizes, image sizes, duplicates and skipped files
    Check(check::Check),
    /// Download and unpack a public data set
    Fetch(fetch::Fetch),
    /// Generate a labelled set of textured figures
    Synth(synth::Synth),
}

impl Command {
    pub fn execute(&self, cache: Option<&std::path::Path>, console: &Console) -> Result<()> {
        match self {
            Self::Check(check) => check.execute(cache, console),
            Self::Fetch(fetch) => fetch.execute(console),
            Self::Synth(synth) => synth.execute(console),
        }
    }
}
