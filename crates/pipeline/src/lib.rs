//! Sparsight's one chain, under a cache:
//!
//! ```text
//! images → [ descriptor → encoder → pooling → kernel ] × channels → classifier
//! ```
//!
//! A [`Recipe`] names the parts, and a [`Job`] binds it to data. [`Job::evaluate`] measures it over splits, and
//! [`Model::train`] fits it for use.
//!
//! ```
//! use sparsight_dataset::{Dataset, Protocol, synthetic::Figures};
//! use sparsight_pipeline::{Job, Recipe, Session, Silent, preset, skip_unreadable};
//!
//! let (images, scratch) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! Figures { classes: 2, images: 12, side: 48, seed: 0 }.write(images.path())?;
//! let (mut dataset, recipe) = (Dataset::open(images.path(), None)?, Recipe::parse(preset("spm")?, &[])?);
//! let cache = sparsight_cache::Cache::open(scratch.path())?;
//! let session = Session::new(&cache, &Silent);
//! skip_unreadable(&mut dataset, &recipe.image, &session)?;
//! let plan = dataset.plan(&Protocol::default())?;
//! let evaluation = Job::new(&dataset, &plan, &recipe, &session)?.evaluate()?;
//! assert!(evaluation.results[0].mean > 50.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalogue;
mod channel;
mod costs;
mod error;
mod evaluate;
mod groups;
mod head;
mod job;
mod joined;
mod material;
mod model;
mod pictures;
mod portrait;
pub mod recipe;
mod results;
mod selection;
mod session;
mod stage;
mod status;
mod stored;

pub use catalogue::{DEFAULT_PRESET, Download, Manifest, PRESETS, Published, preset};
pub use costs::in_units;
pub use error::{Error, Result};
pub use job::{Job, Shard};
pub use model::{Guess, Model};
pub use pictures::{picture, skip_unreadable};
pub use portrait::Portrait;
pub use recipe::Recipe;
pub use results::{Ablation, Accuracy, Decisions, Evaluation, Mistake, Prediction, mean_class_accuracy};
pub use session::Session;
pub use stage::{Observer, Silent, Stage, Step, follow_download};
pub use status::{Forecast, Status};
