//! The stages of a job, and who follows them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A kind of stage, in the order of the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// Learning what descriptors are coded by.
    Codebook,
    /// Turning images into vectors.
    Features,
    /// Comparing vectors.
    Kernel,
    /// Fitting and scoring.
    Classifier,
}

impl Step {
    /// Every step.
    pub const ALL: [Self; 4] = [Self::Codebook, Self::Features, Self::Kernel, Self::Classifier];

    /// How the names of its stages begin.
    pub fn name(self) -> &'static str {
        ["codebook", "features", "kernel", "classifier"][self as usize]
    }
}

impl FromStr for Step {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|step| step.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| crate::error::suggest(name, &Self::ALL.map(Self::name)))
    }
}

/// One step of one channel. The classifier belongs to none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StageName {
    pub step: Step,
    pub channel: String,
}

pub(crate) const CLASSIFIER: StageName = StageName { step: Step::Classifier, channel: String::new() };

impl fmt::Display for StageName {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}{}{}", self.step.name(), if self.channel.is_empty() { "" } else { ":" }, self.channel)
    }
}

/// What one stage did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    /// `codebook:`, `features:` or `kernel:` and a channel, or `classifier`.
    pub name: String,
    /// Images, codebooks, blocks or fits that were computed.
    pub computed: usize,
    /// Those that the cache made unnecessary, by holding them or what follows from them.
    pub cached: usize,
    /// The wall time.
    pub seconds: f64,
}

/// Follows a job's progress. Any thread may call it.
pub trait Observer: Sync {
    /// Work of `steps` steps begins, and replaces any earlier.
    fn begin(&self, _name: &str, _steps: usize) {}
    /// Some of its steps are done.
    fn advance(&self, _steps: usize) {}
    /// A stage is over.
    fn finish(&self, _stage: &Stage) {}
    /// A line on what is being done, or where a result went.
    fn say(&self, _line: &str) {}
    /// Something that the user should know.
    fn note(&self, _text: &str) {}
    /// Whether to stop. It is asked between images, blocks and fits.
    fn is_interrupted(&self) -> bool {
        false
    }
}

/// An observer that does nothing.
#[derive(Debug)]
pub struct Silent;

impl Observer for Silent {}

/// Passes a download's progress on to `observer`.
pub fn follow_download(name: &str, observer: &dyn Observer) -> impl Fn(u64, Option<u64>) -> bool {
    let reported = std::cell::Cell::new(None);
    move |done, total| {
        let earlier = reported.replace(Some(done)).filter(|&earlier| earlier <= done);
        if earlier.is_none() {
            observer.begin(name, total.unwrap_or(0) as usize);
        }
        observer.advance((done - earlier.unwrap_or(0)) as usize);
        !observer.is_interrupted()
    }
}
