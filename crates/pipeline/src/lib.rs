//! Sparsight's one chain, under a cache:
//!
//! ```text
//! images → [ descriptor → encoder → pooling → kernel ] × channels → classifier
//! ```
//!
//! A [`Recipe`] names the parts. [`evaluate`] measures it over splits, and [`Model::train`] fits it for use.

mod catalogue;
mod channel;
mod error;
mod evaluate;
mod groups;
mod head;
mod material;
mod model;
pub mod recipe;
mod results;
mod screen;
mod selection;
mod session;
mod stored;

pub use catalogue::{DEFAULT_PRESET, Manifest, PRESETS, Published, preset};
pub use error::{Error, Result};
pub use evaluate::evaluate;
pub use model::{Model, Ranking};
pub use recipe::Recipe;
pub use results::{Ablation, Accuracy, Decisions, Evaluation, Prediction};
pub use screen::skip_unreadable;
pub use session::{Observer, Session, Silent, Stage};
