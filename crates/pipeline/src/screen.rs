//! Finding the unreadable images before any split is drawn.

use rayon::prelude::*;
use sparsight_cache::Key;
use sparsight_dataset::{Dataset, Sample, problem_of};

use crate::{Result, Session};

const KIND: &str = "readable";

/// Moves every image that does not decode to [`Dataset::skipped`], and tells the observer about all that are there.
pub fn skip_unreadable(dataset: &mut Dataset, session: &Session) -> Result<()> {
    if dataset.has_images() {
        session.observer.begin("reading images", dataset.samples.len());
        // Only success is remembered: a failure may be the disk's.
        let verdict = |sample: &Sample| {
            session.observer.advance(1);
            let key = Key::new(KIND, 1).with_bytes(&sample.content);
            if session.cache.get(KIND, key).is_some() {
                return Ok(None);
            }
            let problem = problem_of(sample.verify());
            if problem.is_none() {
                session.cache.put(KIND, key, &[])?;
            }
            Ok(problem)
        };
        dataset.skip(dataset.samples.par_iter().map(verdict).collect::<Result<_>>()?)?;
    }
    for skipped in &dataset.skipped {
        session.observer.note(&format!("skipped {}: {}", skipped.path, skipped.reason));
    }
    Ok(())
}
