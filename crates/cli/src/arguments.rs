//! The commands and their options. The doc comments are the help text.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand, value_parser};
use sparsight_dataset::{Protocol, read_text};
use sparsight_pipeline::{DEFAULT_PRESET, Recipe, preset};

use crate::WrongCall;

/// Turns a folder of labelled images into a classifier and a benchmark, on a CPU.
#[derive(Parser)]
#[command(name = "sparsight", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Where computed stages are kept [default: the user's cache folder]
    #[arg(long, global = true, env = "SPARSIGHT_CACHE", value_name = "DIR", help_heading = "General")]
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
    /// Generate a small data set and evaluate a recipe on it
    Demo(Experiment),
    /// Evaluate a recipe over seeded splits
    Run(Run),
    /// Fit a recipe on every image and write one self-contained model
    Train(Train),
    /// Classify image files or folders
    Predict(Predict),
    /// Write each channel's vectors as DIR/<channel>.npy, with DIR/paths.txt
    Features(Features),
    /// List the presets, or print one as TOML
    Presets {
        /// The preset to print
        name: Option<String>,
    },
    /// Work with data sets
    #[command(subcommand)]
    Dataset(DatasetCommand),
}

#[derive(Subcommand)]
pub enum DatasetCommand {
    /// Generate a labelled set of textured figures
    Synth(Synth),
}

#[derive(Args)]
#[command(next_help_heading = "Recipe")]
pub struct RecipeOptions {
    /// A built-in recipe; `sparsight presets` lists them
    #[arg(long, value_name = "NAME", conflicts_with = "config")]
    preset: Option<String>,
    /// A recipe in a TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Override one setting, such as classifier.c=10; repeatable
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// The seed of the splits and of all fitting
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
}

impl RecipeOptions {
    pub fn load(&self) -> Result<Recipe> {
        let Some(path) = &self.config else { return Ok(Recipe::parse(preset(&self.name())?, &self.overrides)?) };
        let text = read_text(path).map_err(|error| WrongCall(error.to_string()))?;
        Recipe::parse(&text, &self.overrides).with_context(|| path.display().to_string())
    }

    pub fn name(&self) -> String {
        let stem =
            self.config.as_ref().and_then(|path| path.file_stem()).map(|stem| stem.to_string_lossy().into_owned());
        stem.or_else(|| self.preset.clone()).unwrap_or_else(|| DEFAULT_PRESET.to_owned())
    }
}

#[derive(Args)]
pub struct Experiment {
    /// Training images for each class; several give one result each
    #[arg(long, value_name = "N[,N...]", value_delimiter = ',', value_parser = value_parser!(u32).range(1..))]
    train: Vec<u32>,
    /// Validation images for each class; without them, lists in the recipe are cross-validated
    #[arg(long, value_name = "N")]
    val: Option<u32>,
    /// At most N test images for each class
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    test_cap: Option<u32>,
    /// Random splits [default: 5, or those that the data brings]
    #[arg(long, value_name = "R", value_parser = value_parser!(u32).range(1..=10_000))]
    rounds: Option<u32>,
    /// Where results go [default: a new folder in sparsight-out]
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub recipe: RecipeOptions,
}

impl Experiment {
    pub fn protocol(&self) -> Protocol {
        let [val, test_cap, rounds] =
            [self.val, self.test_cap, self.rounds].map(|count| count.map(|count| count as usize));
        Protocol {
            train: self.train.iter().map(|&count| count as usize).collect(),
            val,
            test_cap,
            rounds,
            seed: self.recipe.seed,
        }
    }
}

#[derive(Args)]
pub struct Run {
    /// A folder of labelled images, or the name of a public data set
    pub data: PathBuf,
    /// Take the splits from a CSV or .mat file, such as an earlier run's splits.csv
    #[arg(long, value_name = "FILE")]
    pub splits: Option<PathBuf>,
    #[command(flatten)]
    pub experiment: Experiment,
}

#[derive(Args)]
pub struct Train {
    /// A folder of labelled images, or the name of a public data set
    pub data: PathBuf,
    /// The model file to write
    #[arg(long, short, value_name = "MODEL")]
    pub out: PathBuf,
    #[command(flatten)]
    pub recipe: RecipeOptions,
}

#[derive(Args)]
pub struct Inputs {
    /// A file that `train` wrote
    pub model: PathBuf,
    /// Image files, or folders to search for them
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Give the K best classes
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub top: u32,
    /// Also write the answers to a CSV file
    #[arg(long, value_name = "FILE")]
    pub csv: Option<PathBuf>,
}

#[derive(Args)]
pub struct Features {
    #[command(flatten)]
    pub inputs: Inputs,
    /// The folder to write
    #[arg(long, short, value_name = "DIR")]
    pub out: PathBuf,
}

#[derive(Args)]
pub struct Synth {
    /// A new or empty folder to fill
    #[arg(required_unless_present = "out", conflicts_with = "out", value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// The same, as an option
    #[arg(long, short, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// The number of classes
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = value_parser!(u32).range(2..=10_000))]
    pub classes: u32,
    /// The number of images in all [default: 24 for each class]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..=10_000_000))]
    pub images: Option<u32>,
    /// The side of an image in pixels
    #[arg(long, value_name = "PIXELS", default_value_t = 128, value_parser = value_parser!(u32).range(16..=4096))]
    pub side: u32,
    /// The seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
}
