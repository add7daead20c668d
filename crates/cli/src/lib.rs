//! The `sparsight` command line.

mod apply;
mod arguments;
mod console;
mod places;
mod run;
mod synth;
mod train;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use serde_json::json;
use sparsight_pipeline::{DEFAULT_PRESET, PRESETS, preset};

use crate::arguments::{Arguments, Command, DatasetCommand};
use crate::console::Console;

/// A fault in the call itself, which exits with status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

/// Runs the program on the process's arguments.
pub fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let console = Console::new(arguments.json);
    let outcome = dispatch(arguments, &console);
    console.clear();
    outcome.unwrap_or_else(|error| {
        console.say(&format!("error: {error:#}"));
        let is_wrong_call =
            error.is::<WrongCall>() || error.downcast_ref().is_some_and(sparsight_pipeline::Error::is_wrong_call);
        ExitCode::from(if is_wrong_call { 2 } else { 1 })
    })
}

fn dispatch(Arguments { command, cache, threads, .. }: Arguments, console: &Console) -> Result<ExitCode> {
    if let Some(threads) = threads {
        rayon::ThreadPoolBuilder::new().num_threads(threads.into()).build_global()?;
    }
    let cache = cache.as_deref();
    match command {
        Command::Demo(arguments) => run::demo(&arguments, cache, console)?,
        Command::Run(arguments) => run::run(&arguments, cache, console)?,
        Command::Train(arguments) => train::train(&arguments, cache, console)?,
        Command::Predict(arguments) => return apply::predict(&arguments, console),
        Command::Features(arguments) => return apply::features(&arguments, console),
        Command::Presets { name } => presets(name.as_deref(), console)?,
        Command::Dataset(DatasetCommand::Synth(arguments)) => synth::synth(&arguments, console)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn presets(name: Option<&str>, console: &Console) -> Result<()> {
    if let Some(name) = name {
        let text = preset(name)?;
        return console.result(&json!({ "name": name, "recipe": text }), text);
    }
    let summary = |text: &'static str| text.lines().next().unwrap_or_default().trim_start_matches("# ").to_owned();
    let mut rows: Vec<_> = PRESETS.iter().map(|(name, text)| vec![(*name).to_owned(), summary(text)]).collect();
    rows.push(vec!["default".to_owned(), format!("The same as {DEFAULT_PRESET}.")]);
    let list: Vec<_> = rows.iter().map(|row| json!({ "name": row[0], "description": row[1] })).collect();
    console.result(&list, &sparsight_report::aligned(&rows, 2))
}
