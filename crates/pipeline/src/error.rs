//! What can go wrong in the chain.

/// A failure, with a message that names its cause and remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The recipe is wrong, or does not suit the job.
    #[error("{0}")]
    Recipe(String),
    /// A file, or the split asked for, is wrong.
    #[error(transparent)]
    Data(#[from] sparsight_dataset::Error),
    /// The cache cannot be written.
    #[error(transparent)]
    Cache(#[from] sparsight_cache::Error),
    /// An algorithm refused its input.
    #[error(transparent)]
    Algorithm(#[from] sparsight_math::Error),
    /// The job is past a limit, or lacks something.
    #[error("{0}")]
    Job(String),
}

/// The result of any part of the chain.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the call or the recipe is at fault, and not the data or the machine.
    pub fn is_wrong_call(&self) -> bool {
        matches!(self, Self::Recipe(_) | Self::Data(sparsight_dataset::Error::Split(_)))
    }

    pub(crate) fn file(path: &std::path::Path, problem: impl ToString) -> Self {
        sparsight_dataset::Error::file(path, problem).into()
    }
}
