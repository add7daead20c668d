//! The `sparsight` command line.
//!
//! ```
//! let presets = sparsight_cli::call(["presets".into()], &sparsight_pipeline::Silent)?;
//! assert_eq!(presets[0]["name"], "default");
//! # Ok::<(), anyhow::Error>(())
//! ```

mod cache;
mod commands;
mod compare;
mod console;
mod data;
mod dataset;
mod features;
mod inputs;
mod options;
mod places;
mod predict;
mod run;
mod status;
mod sweep;
mod train;

use std::ffi::OsString;
use std::sync::OnceLock;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use serde_json::{Value, json};
use sparsight_pipeline::{Observer, PRESETS, preset};
use sparsight_report::Table;

use crate::commands::{Arguments, Command, General};
use crate::console::{Console, Outlet};
pub use crate::places::{open_cache, prepare_model_file};

/// A fault in the call itself.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

/// Whether the call or the recipe is at fault, and not the data or the machine.
pub fn is_wrong_call(error: &anyhow::Error) -> bool {
    error.is::<WrongCall>()
        || error.is::<clap::Error>()
        || error.downcast_ref().is_some_and(sparsight_pipeline::Error::is_wrong_call)
}

fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Arguments, clap::Error> {
    Arguments::try_parse_from(["sparsight".into()].into_iter().chain(words))
}

/// Runs the program on the words after its name, and returns the exit status.
pub fn main(words: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = match parse(words) {
        Ok(arguments) => arguments,
        Err(help) => {
            help.print().ok();
            return help.exit_code() as u8;
        }
    };
    let console = Console::new(if arguments.general.json { Outlet::Json } else { Outlet::Text });
    let outcome = execute(&arguments, &console);
    console.clear();

    match outcome {
        Ok(()) => u8::from(console.has_failed()),
        Err(error) => {
            console.fail(format_args!("{error:#}"));
            if is_wrong_call(&error) { 2 } else { 1 }
        }
    }
}

/// Runs a command for another program, and returns what `--json` would print. `observer` hears its messages.
pub fn call(words: impl IntoIterator<Item = OsString>, observer: &dyn Observer) -> Result<Value> {
    let result = OnceLock::new();
    execute(&parse(words)?, &Console::new(Outlet::Caller(observer, &result)))?;
    Ok(result.into_inner().unwrap_or_default())
}

fn execute(
    Arguments { command, general: General { cache, threads, .. } }: &Arguments,
    console: &Console,
) -> Result<()> {
    let cache = cache.as_deref();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build()?;
    pool.install(|| match command {
        Command::Demo(demo) => demo.execute(cache, console),
        Command::Run(run) => run.execute(cache, console),
        Command::Sweep(sweep) => sweep.execute(cache, console),
        Command::Status(status) => status.execute(cache, console),
        Command::Compare(compare) => compare.execute(console),
        Command::Train(train) => train.execute(cache, console),
        Command::Predict(predict) => predict.execute(console),
        Command::Features(features) => features.execute(console),
        Command::Dataset(command) => command.execute(cache, console),
        Command::Cache(command) => command.execute(cache, console),
        Command::Presets { name } => presets(name.as_deref(), console),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "sparsight", &mut script);
            let script = String::from_utf8(script)?;
            console.result(&script, &script)
        }
    })
}

fn presets(name: Option<&str>, console: &Console) -> Result<()> {
    if let Some(name) = name {
        let text = preset(name)?;
        return console.result(&json!({ "name": name, "recipe": text }), text);
    }
    let summary = |text: &str| text.lines().next().unwrap_or_default().trim_start_matches("# ").to_owned();
    let rows: Vec<_> = PRESETS.iter().map(|(name, text)| [(*name).to_owned(), summary(text)]).collect();
    let list: Vec<_> =
        rows.iter().map(|[name, description]| json!({ "name": name, "description": description })).collect();
    console.result(&list, &Table::new(["preset", "method"], 2).with(rows).to_text())
}
