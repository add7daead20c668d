//! The commands and the options that all share. The doc comments are the help text.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};

use crate::{cache, compare, dataset, features, predict, run, status, sweep, train};

/// Turns a folder of labelled images into a classifier and a benchmark, on a CPU.
#[derive(Parser)]
#[command(
    name = "sparsight",
    version,
    after_help = "Examples:
  sparsight demo
  sparsight run photos
  sparsight train photos -o photos.model
  sparsight predict photos.model new/ --top 3"
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub general: General,
}

#[derive(Args)]
pub struct General {
    /// Where computed stages are kept [default: $SPARSIGHT_CACHE, or the user's cache folder]
    #[arg(long, global = true, value_name = "DIR", help_heading = "General")]
    pub cache: Option<PathBuf>,
    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", help_heading = "General")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Print the result as JSON, and nothing else, on standard output
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Generate a small data set, evaluate a recipe on it, and write the report
    #[command(after_help = "Example:\n  sparsight demo --preset slsc")]
    Demo(run::Demo),
    /// Evaluate a recipe over seeded splits, and write a report
    #[command(after_help = "Examples:
  sparsight run photos
  sparsight run photos --preset fast --train 5,10,20 --rounds 10
  sparsight run labels.csv --folds 5 --set image.max_side=500")]
    Run(run::Run),
    /// Evaluate a grid of settings, and compare the runs
    #[command(
        after_help = "Example:\n  sparsight sweep photos --preset scspm --vary classifier.c=1,10 --vary image.max_side=200,300"
    )]
    Sweep(sweep::Sweep),
    /// Show what `run` would reuse, what it would compute, and why
    #[command(after_help = "Example:\n  sparsight status photos --set image.max_side=200")]
    Status(status::Status),
    /// Put several runs side by side, with their differences from the first
    #[command(
        after_help = "Example:\n  sparsight compare sparsight-out/photos-default-1 sparsight-out/photos-fast-1 --format latex"
    )]
    Compare(compare::Compare),
    /// Fit a recipe on every image and write one self-contained model
    #[command(after_help = "Example:\n  sparsight train photos -o photos.model")]
    Train(train::Train),
    /// Classify image files, folders, or the images that a CSV file lists
    #[command(after_help = "Examples:
  sparsight predict photos.model new/ --top 3
  sparsight predict photos.model new/ --threshold 0.8 --csv answers.csv")]
    Predict(predict::Predict),
    /// Write each channel's vectors as DIR/<channel>.npy, with DIR/paths.txt
    #[command(after_help = "Example:\n  sparsight features photos.model photos -o vectors")]
    Features(features::Features),
    /// List the presets, or print one as TOML
    #[command(after_help = "Example:\n  sparsight presets fast > mine.toml")]
    Presets {
        /// The preset to print
        name: Option<String>,
    },
    /// Check, download or generate a data set
    #[command(
        subcommand,
        after_help = "Examples:\n  sparsight dataset check photos\n  sparsight dataset fetch caltech101"
    )]
    Dataset(dataset::Command),
    /// List, verify or prune the cache
    #[command(subcommand, after_help = "Example:\n  sparsight cache prune --max-size 5GB --older-than 30d")]
    Cache(cache::Command),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(sparsight completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}
