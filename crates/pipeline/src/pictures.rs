//! Finding the unreadable images before any split is drawn, and decoding a large one only once.

use rayon::prelude::*;
use sparsight_cache::Key;
use sparsight_dataset::{Dataset, Facts, ImageSize, RgbImage, Sample, problem_of};

use crate::session::MOST_TOLD;
use crate::{Result, Session};

/// Raise when decoding or resizing gives other pixels.
pub(crate) const DECODING_VERSION: u32 = 2;
const FACTS: &str = "readable";
const PICTURE: &str = "picture";

/// Only an image that shrinks a lot is quicker to read back than to decode.
fn is_worth_keeping(facts: &Facts, size: &ImageSize) -> bool {
    let [width, height] = size.working([facts.width, facts.height]).map(u64::from);
    u64::from(facts.width) * u64::from(facts.height) > 8 * width * height
}

fn picture_key(sample: &Sample, size: &ImageSize) -> Key {
    Key::new(PICTURE, DECODING_VERSION).with(size).with_bytes(&sample.content)
}

/// Moves every image that does not decode to [`Dataset::skipped`], and gives the others their facts.
pub fn skip_unreadable(dataset: &mut Dataset, size: &ImageSize, session: &Session) -> Result<()> {
    if dataset.has_images() {
        session.observer.begin("reading images", dataset.samples.len());
        // Only success is remembered: a failure may be the disk's.
        let verdict = |sample: &mut Sample| {
            session.advance(1)?;
            let key = Key::new(FACTS, DECODING_VERSION).with_bytes(&sample.content);
            sample.facts = session.cache.get(FACTS, key).and_then(|bytes| serde_json::from_slice(&bytes).ok());
            if sample.facts.is_some() {
                return Ok(None);
            }
            let inspected = sample.inspect(size, |facts| is_worth_keeping(facts, size));
            if let Ok((facts, picture)) = &inspected {
                picture
                    .iter()
                    .try_for_each(|picture| session.cache.put(PICTURE, picture_key(sample, size), picture))?;
                session.cache.put(FACTS, key, &serde_json::to_vec(facts).unwrap_or_default())?;
                sample.facts = Some(*facts);
            }
            Ok(problem_of(inspected))
        };
        let verdicts = dataset.samples.par_iter_mut().with_max_len(16).map(verdict).collect::<Result<_>>()?;
        dataset.skip(verdicts)?;
    }
    for skipped in dataset.skipped.iter().take(MOST_TOLD) {
        session.observer.note(&format!("skipped {}: {}", skipped.path, skipped.reason));
    }
    if let Some(more @ 1..) = dataset.skipped.len().checked_sub(MOST_TOLD) {
        session.observer.note(&format!("skipped {more} more files; `sparsight dataset check` lists them all"));
    }
    Ok(())
}

/// The picture of `sample` as the chain sees it.
pub fn picture(sample: &Sample, size: &ImageSize, session: &Session) -> Result<RgbImage> {
    let Some(facts) = sample.facts.filter(|facts| is_worth_keeping(facts, size)) else { return Ok(sample.load(size)?) };
    let ([width, height], key) = (size.working([facts.width, facts.height]), picture_key(sample, size));
    if let Some(picture) = session.cache.get(PICTURE, key).and_then(|bytes| RgbImage::from_raw(width, height, bytes)) {
        return Ok(picture);
    }
    let picture = sample.load(size)?;
    session.cache.put(PICTURE, key, &picture)?;
    Ok(picture)
}
