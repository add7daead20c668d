//! The options that several commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use sparsight_dataset::{Content, Protocol, Size, read_text};
use sparsight_pipeline::{DEFAULT_PRESET, Recipe, Shard, Step, preset};
use sparsight_report::Pin;

use crate::WrongCall;

#[derive(Args)]
#[command(next_help_heading = "Recipe")]
pub struct RecipeOptions {
    /// A built-in recipe; `sparsight presets` lists them [default: default]
    #[arg(long, value_name = "NAME", conflicts_with = "config")]
    preset: Option<String>,
    /// A recipe in a TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Override one setting, such as image.max_side=200; repeatable
    #[arg(long = "set", value_name = "KEY=VALUE")]
    overrides: Vec<String>,
    /// The seed of the splits and of all fitting
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
    /// Keep the codebooks of an earlier run, so that added images cost only their own work
    #[arg(long, value_name = "RUN")]
    codebooks_from: Option<PathBuf>,
}

impl RecipeOptions {
    /// The recipe, with `further` overrides after the user's own.
    pub fn load(&self, further: &[String]) -> Result<Recipe> {
        let overrides = [&self.overrides, further].concat();
        let Some(path) = &self.config else { return Ok(Recipe::parse(preset(&self.name())?, &overrides)?) };
        let text = read_text(path).map_err(|error| WrongCall(error.to_string()))?;
        Recipe::parse(&text, &overrides).with_context(|| path.display().to_string())
    }

    pub fn name(&self) -> String {
        let stem =
            self.config.as_ref().and_then(|path| path.file_stem()).map(|stem| stem.to_string_lossy().into_owned());
        stem.or_else(|| self.preset.clone()).unwrap_or_else(|| DEFAULT_PRESET.to_owned())
    }

    /// The pool that codebooks are pinned to, or none.
    pub fn pinned(&self) -> Result<Vec<Content>> {
        let Some(folder) = &self.codebooks_from else { return Ok(Vec::new()) };
        let Pin { seed, pools } = Pin::read(folder)?;
        let problem = match <[_; 1]>::try_from(pools) {
            Ok([pool]) if seed == self.seed => return Ok(pool),
            Ok(_) => format!("learned its codebooks under another seed; add --seed {seed}"),
            Err(_) => "has a codebook for each split; pin a run that has one for all".to_owned(),
        };
        Err(WrongCall(format!("{} {problem}", folder.display())).into())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Splits")]
pub struct SplitOptions {
    /// Training images for each class, or a share of them such as 0.8; several give one result each
    #[arg(long, value_name = "N[,N...]", value_delimiter = ',')]
    train: Vec<Size>,
    /// Validation images for each class; without them, lists in the recipe are cross-validated
    #[arg(long, value_name = "N")]
    val: Option<u32>,
    /// At most N test images for each class
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    test_cap: Option<u32>,
    /// Random splits [default: 5, or those that the data brings]
    #[arg(long, value_name = "R", value_parser = value_parser!(u32).range(1..=10_000))]
    rounds: Option<u32>,
    /// Cross-validate over K folds of all the images
    #[arg(long, value_name = "K", value_parser = value_parser!(u32).range(2..=10_000), conflicts_with_all = ["train", "rounds", "splits"])]
    folds: Option<u32>,
    /// Take the splits from a CSV or .mat file, such as an earlier run's splits.csv
    #[arg(long, value_name = "FILE")]
    pub splits: Option<PathBuf>,
}

/// A recipe, and how it is measured.
#[derive(Args)]
pub struct Experiment {
    #[command(flatten)]
    pub splits: SplitOptions,
    #[command(flatten)]
    pub recipe: RecipeOptions,
}

impl Experiment {
    pub fn protocol(&self) -> Result<Protocol> {
        let splits = &self.splits;
        let [val, test_cap, rounds, folds] =
            [splits.val, splits.test_cap, splits.rounds, splits.folds].map(|count| count.map(|count| count as usize));
        Ok(Protocol {
            train: splits.train.clone(),
            folds,
            val,
            test_cap,
            rounds,
            seed: self.recipe.seed,
            pool: self.recipe.pinned()?,
        })
    }

    /// The shell command that repeats the run in the folder `out`.
    pub fn command(&self, data: &Path, out: &Path) -> String {
        // A leading dash would make a path an option.
        let text = |path: &Path| {
            if path.to_string_lossy().starts_with('-') {
                format!("./{}", path.display())
            } else {
                path.display().to_string()
            }
        };
        let (splits, sizes) = (&self.splits, self.splits.train.iter().map(Size::to_string).collect::<Vec<_>>());
        let counts = [
            ("--val", splits.val),
            ("--test-cap", splits.test_cap),
            ("--rounds", splits.rounds),
            ("--folds", splits.folds),
        ];
        let options = [
            ("--config", Some(text(&out.join("recipe.toml")))),
            ("--train", (!sizes.is_empty()).then(|| sizes.join(","))),
        ]
        .into_iter()
        .chain(counts.map(|(option, count)| (option, count.map(|count| count.to_string()))))
        .chain(
            [("--splits", &splits.splits), ("--codebooks-from", &self.recipe.codebooks_from)]
                .map(|(option, path)| (option, path.as_deref().map(text))),
        )
        .chain([("--seed", Some(self.recipe.seed.to_string()))]);
        let words: Vec<String> =
            options.filter_map(|(option, value)| Some([option.to_owned(), value?])).flatten().collect();
        shlex::try_join(["sparsight", "run", &text(data)].into_iter().chain(words.iter().map(String::as_str)))
            .unwrap_or_default()
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Stages (codebook, features, kernel, classifier)")]
pub struct StageOptions {
    /// Stop after this stage, with its work in the cache
    #[arg(long, value_name = "STAGE", visible_alias = "stop-after")]
    until: Option<Step>,
    /// Compute this stage and those after it, whatever the cache holds
    #[arg(long, value_name = "STAGE")]
    pub force: Option<Step>,
    /// Compute only share I of N of the features, and stop
    #[arg(long, value_name = "I/N", conflicts_with = "until")]
    pub shard: Option<Shard>,
}

impl StageOptions {
    /// The last stage, if that is not the classifier.
    pub fn early_end(&self) -> Option<Step> {
        self.shard.map(|_| Step::Features).or(self.until).filter(|&step| step < Step::Classifier)
    }
}
