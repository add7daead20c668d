//! The numerical ground that Sparsight's algorithm crates stand on.
//!
//! Matrices are `ndarray` types with one sample in each row. Results never depend on the number of threads: parallel
//! work is cut into pieces of a fixed size and combined in a fixed order.
//!
//! ```
//! use ndarray::array;
//! use sparsight_math::Centres;
//!
//! let centres = Centres::new(array![[0.0, 0.0], [4.0, 0.0]].view());
//! assert_eq!(centres.nearest(array![[3.0, 1.0]].view(), 1), [(1, 2.0)]);
//! ```

mod error;
mod factor;
pub mod int16;
pub mod int8;
mod kmeans;
pub mod matrix;
mod nearest;
mod pca;
mod product;
pub mod random;
mod simd;
pub mod vector;

pub use error::{Error, Result, require, require_finite, require_range};
pub use factor::{is_positive_definite, shifted_inverse, shifted_solve, solve_small, symmetric_eigen};
pub use kmeans::{kmeans, spread_seeds};
pub use nearest::Centres;
pub use pca::Pca;
pub use product::{add_product, gram, mirror_lower, par_product, product, set_product};
pub use pulp;
