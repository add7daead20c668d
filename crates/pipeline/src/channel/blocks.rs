//! How a group's comparisons are cut into cache entries, and which of them an earlier group already holds.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use sparsight_cache::Key;
use sparsight_dataset::Content;

use super::ImageStages;
use crate::groups::Group;
use crate::{Result, Session};

/// Rows in a block: seconds of work, so an interrupted run loses little.
const BLOCK: usize = 768;
const ROSTER: &str = "roster";

/// Some images against the references.
pub struct Block {
    pub key: Key,
    pub rows: Range<usize>,
    /// Among the references only the lower triangle counts.
    pub columns: usize,
}

impl Block {
    pub fn pairs(&self) -> usize {
        self.rows.len() * self.columns
    }
}

/// A group's images by content, the references first.
#[derive(Serialize, Deserialize)]
pub struct Roster {
    contents: Vec<Content>,
    references: usize,
}

pub fn blocks(stages: &ImageStages, group: &Group) -> Vec<Block> {
    Roster::of(stages, group).blocks(stages.comparison_key(&group.pool))
}

impl Roster {
    pub fn of(stages: &ImageStages, group: &Group) -> Self {
        let contents = group.images.iter().map(|&image| stages.dataset.samples[image].content).collect();
        Self { contents, references: group.references }
    }

    /// Its blocks under a channel's comparison key.
    pub fn blocks(&self, base: Key) -> Vec<Block> {
        let block = |first: usize| {
            let rows = first..self.contents.len().min(first + BLOCK);
            let columns = rows.end.min(self.references);
            let key = base.with_bytes(self.contents[rows.clone()].as_flattened());
            Block { key: key.with_bytes(self.contents[..columns].as_flattened()), rows, columns }
        };
        (0..self.contents.len()).step_by(BLOCK).map(block).collect()
    }

    fn key(base: Key, round: usize) -> Key {
        Key::new(ROSTER, 1).with_key(base).with(&round)
    }

    /// That of the last group that was compared under `base` and began at this round.
    pub fn latest(base: Key, round: usize, session: &Session) -> Option<Self> {
        serde_json::from_slice(&session.cache.get(ROSTER, Self::key(base, round))?).ok()
    }

    /// Makes this the [`latest`](Self::latest).
    pub fn remember(&self, base: Key, round: usize, session: &Session) -> Result<()> {
        Ok(session.cache.put(ROSTER, Self::key(base, round), &serde_json::to_vec(self).unwrap_or_default())?)
    }

    /// For each image, its place in `other`, if it is a reference in both or in neither. Such images keep their order,
    /// so a pair of them is compared the same way round, and to the same last bit.
    pub fn places_in(&self, other: &Self) -> Vec<Option<usize>> {
        let places: HashMap<_, usize> = other.roles().zip(0..).collect();
        self.roles().map(|role| places.get(&role).copied()).collect()
    }

    fn roles(&self) -> impl Iterator<Item = (&Content, bool)> {
        self.contents.iter().enumerate().map(|(place, content)| (content, place < self.references))
    }
}
