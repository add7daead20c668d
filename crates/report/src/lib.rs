//! An evaluation as tables, as the files of a run folder, and beside other runs.
//!
//! ```
//! use sparsight_report::Table;
//!
//! let table = Table::new(["class", "recall"], 1).with([["cat_1".to_owned(), "93.5".to_owned()]]);
//! assert!(table.to_markdown().ends_with("| cat\\_1 | 93.5 |\n"));
//! ```

mod compare;
mod folder;
mod page;
mod plot;
mod spreadsheet;
mod summary;
mod table;

use sparsight_dataset::{Dataset, Plan};
use sparsight_pipeline::{Evaluation, Manifest, Recipe};

pub use compare::Comparison;
pub use folder::{Pin, Results, foreign_file};
pub use page::{Extras, atom_sheet};
pub use spreadsheet::{as_text, write_csv};
pub use table::Table;

/// One evaluation, with what it was made from.
#[derive(Clone, Copy, Debug)]
pub struct Run<'a> {
    /// What the data is called.
    pub name: &'a str,
    /// The data.
    pub dataset: &'a Dataset,
    /// The public set that it is, if it is one.
    pub manifest: Option<&'a Manifest>,
    /// Its splits.
    pub plan: &'a Plan,
    /// The recipe.
    pub recipe: &'a Recipe,
    /// The outcome.
    pub evaluation: &'a Evaluation,
}
