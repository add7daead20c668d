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
    /// The observer asked to stop.
    #[error("interrupted; the cache keeps what was finished")]
    Interrupted,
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

/// The remedy for an unknown name: the nearest known one if any is near, and all of them.
pub(crate) fn suggest(given: &str, known: &[&str]) -> String {
    let likeness = |name: &&str| strsim::jaro_winkler(&given.to_lowercase(), &name.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|name| likeness(name) > 0.75);
    let guess = nearest.map_or_else(String::new, |name| format!("did you mean '{name}'? Or "));
    format!("{guess}choose from {}", known.join(", "))
}
