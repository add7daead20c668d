//! Codes of descriptors over a dictionary, and learning the dictionary.
//!
//! A dictionary `B` has one atom in each row, and a batch `X` one descriptor in each row. No objective here has a
//! factor of ½, so λ is twice the `lambda1` of SPAMS.
//!
//! ```
//! use ndarray::{Array2, array};
//! use sparsight_coding::{Coder, Lasso, LassoCoder};
//!
//! let coder = LassoCoder::new(Array2::eye(2).view(), &Lasso { lambda: 0.4, nonnegative: false })?;
//! let codes = coder.encode(array![[0.9, 0.1]].view())?.to_dense(2);
//! assert!((codes[[0, 0]] - 0.7).abs() < 1e-3 && codes[[1, 0]] == 0.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod codes;
mod fisher;
mod joint;
mod lasso;
mod learn;
mod local;

use ndarray::ArrayView2;
use sparsight_math::{Result, require, require_finite};

pub use codes::Codes;
pub use fisher::{FisherCoder, Mixture};
pub use joint::{Convergence, Joint, JointCoder, JointSolver};
pub use lasso::{Lasso, LassoCoder};
pub use learn::{OnlineLearner, learn_dictionary};
pub use local::{HardCoder, Llc, LlcCoder};

/// A way of coding, prepared for one dictionary.
pub trait Coder: Send + Sync {
    /// The codes of `descriptors`. The joint coder takes them as one cell; the others take each alone.
    fn encode(&self, descriptors: ArrayView2<f32>) -> Result<Codes>;
}

fn check_dictionary(dictionary: ArrayView2<f32>) -> Result<()> {
    require(!dictionary.is_empty(), "the dictionary", "at least one atom", "none")?;
    require_finite("the dictionary", dictionary)
}

fn check_descriptors(descriptors: ArrayView2<f32>, dimension: usize) -> Result<()> {
    let allowed = format_args!("as long as the atoms, {dimension}");
    require(descriptors.ncols() == dimension, "the descriptors", allowed, descriptors.ncols())?;
    require_finite("the descriptors", descriptors)
}
