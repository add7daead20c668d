//! The one error shape of the algorithm crates: which parameter, what is allowed, what it got.

use std::fmt::Display;
use std::ops::RangeInclusive;

use ndarray::ArrayView2;

/// An argument or setting that an algorithm cannot work with.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{parameter} must be {allowed}, got {got}")]
pub struct Error {
    /// The argument or setting.
    pub parameter: String,
    /// What it may be.
    pub allowed: String,
    /// What it was.
    pub got: String,
}

/// The result of a function that validates its arguments.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Reads as "`parameter` must be `allowed`, got `got`".
    pub fn new(parameter: &str, allowed: impl Display, got: impl Display) -> Self {
        Self { parameter: parameter.to_owned(), allowed: allowed.to_string(), got: got.to_string() }
    }

    /// Qualifies the parameter with the table that holds it.
    pub fn within(self, table: &str) -> Self {
        Self { parameter: format!("{table}.{}", self.parameter), ..self }
    }
}

/// Fails unless `holds`.
pub fn require(holds: bool, parameter: &str, allowed: impl Display, got: impl Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(parameter, allowed, got)) }
}

/// Fails unless `value` lies in `range`, which NaN never does.
pub fn require_range<T: PartialOrd + Display>(parameter: &str, value: T, range: RangeInclusive<T>) -> Result<()> {
    require(range.contains(&value), parameter, format_args!("from {} to {}", range.start(), range.end()), &value)
}

/// Fails if `matrix` holds NaN or an infinity.
pub fn require_finite(parameter: &str, matrix: ArrayView2<f32>) -> Result<()> {
    let finite = matrix.fold(true, |finite, value| finite & value.is_finite());
    require(finite, parameter, "finite", "NaN or infinity")
}
