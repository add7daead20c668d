//! Seeded splits that leak nothing.
//!
//! Every draw ranks images by a hash of the seed and their content, so it depends on no name and no listing order.
//! Codebooks come from a small *pool* that no round tests on. Within a round, a larger training set holds the smaller.

mod brought;
mod drawn;

use std::collections::HashMap;

use crate::{Dataset, Error, Result};

/// The images that a pool aims for, shared evenly among the classes.
const POOL_IMAGES: usize = 500;

/// How to split. What is `None` follows the data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Protocol {
    /// Training images for each class; one experiment for each.
    pub train: Vec<usize>,
    /// Validation images for each class.
    pub val: Option<usize>,
    /// The most test images for each class.
    pub test_cap: Option<usize>,
    /// Random splits for each training size.
    pub rounds: Option<usize>,
    /// The seed of every draw.
    pub seed: u64,
}

/// One split, as indices into [`Dataset::samples`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// The smallest class's count of training images.
    pub size: usize,
    /// The round, from 0.
    pub round: usize,
    /// The images to fit on.
    pub train: Vec<usize>,
    /// The images to choose settings on.
    pub val: Vec<usize>,
    /// The images to measure on.
    pub test: Vec<usize>,
    /// The images to learn codebooks from.
    pub pool: Vec<usize>,
}

/// All the splits of an evaluation.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The splits.
    pub splits: Vec<Split>,
    /// The seed that drew them, which seeds the fitting too.
    pub seed: u64,
    /// How they were made, in a sentence.
    pub description: String,
    /// What the user should know about them.
    pub notes: Vec<String>,
}

impl Dataset {
    /// Splits the data, within the splits that it brings if it brings any.
    pub fn plan(&self, protocol: &Protocol) -> Result<Plan> {
        if protocol.train.contains(&0) || protocol.test_cap == Some(0) || protocol.rounds == Some(0) {
            return Err(Error::Split("--train, --test-cap and --rounds must be at least 1".to_owned()));
        }
        let mut protocol = protocol.clone();
        protocol.train.sort_unstable();
        protocol.train.dedup();
        if self.given.is_empty() { drawn::plan(self, &protocol) } else { brought::plan(self, &protocol) }
    }

    /// A split that trains on every image and tests on none.
    pub fn whole(&self, seed: u64) -> Split {
        let classes = self.ranked_by_class(0..self.samples.len(), seed, None);
        let size = classes.iter().map(Vec::len).min().unwrap_or(0);
        Split { size, pool: self.pool(&classes, |count| count), train: classes.concat(), ..Split::default() }
    }

    /// The groups of byte-identical images.
    pub fn duplicates(&self) -> Vec<Vec<usize>> {
        let mut groups: HashMap<[u8; 32], Vec<usize>> = HashMap::new();
        self.samples
            .iter()
            .enumerate()
            .for_each(|(index, sample)| groups.entry(sample.content).or_default().push(index));
        let mut groups: Vec<_> = groups.into_values().filter(|group| group.len() > 1).collect();
        groups.sort_unstable();
        groups
    }

    /// The `members` of each class, in the order of a round, or in the pool's order for `None`.
    fn ranked_by_class(
        &self,
        members: impl Iterator<Item = usize>,
        seed: u64,
        round: Option<usize>,
    ) -> Vec<Vec<usize>> {
        let mut classes = vec![Vec::new(); self.classes.len()];
        members.for_each(|index| classes[self.samples[index].label].push(index));
        let draw = [seed.to_le_bytes(), round.map_or(u64::MAX, |round| round as u64).to_le_bytes()].concat();
        for class in &mut classes {
            class.sort_by_cached_key(|&index| *blake3::keyed_hash(&self.samples[index].content, &draw).as_bytes());
        }
        classes
    }

    /// The first images of each class: its share of the pool, or what `spare` allows for its size.
    fn pool(&self, classes: &[Vec<usize>], spare: impl Fn(usize) -> usize) -> Vec<usize> {
        let share = POOL_IMAGES.div_ceil(classes.len().max(1));
        classes.iter().flat_map(|class| class.iter().take(share.min(spare(class.len())))).copied().collect()
    }

    /// Fails unless each class has `needed` images in `classes`. `purpose` says what for.
    fn require_sizes(&self, classes: &[Vec<usize>], needed: usize, kind: &str, purpose: &str) -> Result<()> {
        let short: Vec<_> =
            classes.iter().map(Vec::len).zip(&self.classes).filter(|(count, _)| *count < needed).collect();
        let Some((count, class)) = short.iter().min() else { return Ok(()) };
        let others = if short.len() > 1 { format!(" ({} classes are too small)", short.len()) } else { String::new() };
        Err(Error::Split(format!(
            "class '{class}' has {count} {kind}, and needs {needed}: {purpose}{others}; add images, remove the \
             class, or lower --train or --val"
        )))
    }

    fn names(&self, indices: &[usize]) -> String {
        indices.iter().map(|&index| self.samples[index].name.as_str()).collect::<Vec<_>>().join(" = ")
    }
}

/// The clauses of a description that drawn and brought splits share.
fn describe_sizes(train: &[usize], protocol: &Protocol) -> String {
    let sizes: Vec<_> = train.iter().map(usize::to_string).collect();
    let clauses = [
        (!sizes.is_empty()).then(|| format!("{} training", sizes.join(", "))),
        protocol.val.map(|count| format!("{count} validation")),
        protocol.test_cap.map(|count| format!("at most {count} test")),
    ];
    let clauses: Vec<_> = clauses.into_iter().flatten().collect();
    if clauses.is_empty() { String::new() } else { format!(", with {} images a class", clauses.join(" and ")) }
}
