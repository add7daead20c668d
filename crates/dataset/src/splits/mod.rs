//! Seeded splits that leak nothing.
//!
//! Every draw ranks images by a hash of the seed and their content, so it depends on no name and no listing order.
//! Codebooks come from a small *pool* that no round tests on. Within a round, a larger training set holds the smaller.

mod brought;
mod drawn;
mod units;

use std::collections::HashMap;

use crate::{Content, Dataset, Error, Result};

/// The images that a pool aims for, shared evenly among the classes.
const POOL_IMAGES: usize = 500;

/// How much of each class to train on.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Size {
    /// This many images.
    Count(usize),
    /// This share of its images, between 0 and 1.
    Share(f64),
}

impl Size {
    /// The images of a class of `count`. A share leaves at least one on each side.
    fn of(self, count: usize) -> usize {
        match self {
            Self::Count(size) => size,
            Self::Share(share) => ((share * count as f64).round() as usize).min(count.saturating_sub(1)).max(1),
        }
    }

    fn is_valid(&self) -> bool {
        matches!(*self, Self::Count(1..)) || matches!(*self, Self::Share(share) if share > 0.0 && share < 1.0)
    }
}

impl std::str::FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let share = text
            .strip_suffix('%')
            .map_or_else(|| text.parse(), |percent| percent.parse().map(|percent: f64| percent / 100.0));
        let size = text.parse().map(Self::Count).ok().or(share.map(Self::Share).ok());
        size.filter(Self::is_valid).ok_or("give a count of at least 1, or a share such as 0.8 or 80%")
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Count(count) => count.fmt(out),
            Self::Share(share) => write!(out, "{}%", (share * 100.0) as f32),
        }
    }
}

/// How to split. What is `None` follows the data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Protocol {
    /// Training images for each class; one experiment for each.
    pub train: Vec<Size>,
    /// Cut the data into this many folds and test on each, in place of random rounds.
    pub folds: Option<usize>,
    /// Validation images for each class.
    pub val: Option<usize>,
    /// The most test images for each class.
    pub test_cap: Option<usize>,
    /// Random splits for each training size.
    pub rounds: Option<usize>,
    /// The seed of every draw.
    pub seed: u64,
    /// The pool to keep from an earlier run; empty draws one.
    pub pool: Vec<Content>,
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
    /// The pool of an earlier run that codebooks are pinned to, with images that have since gone; or empty.
    pub pinned: Vec<Content>,
    /// What the user should know about them.
    pub notes: Vec<String>,
}

impl Dataset {
    /// Splits the data, within the splits that it brings if it brings any.
    pub fn plan(&self, protocol: &Protocol) -> Result<Plan> {
        if !protocol.train.iter().all(Size::is_valid) || protocol.test_cap == Some(0) || protocol.rounds == Some(0) {
            return Err(Error::Split("--train, --test-cap and --rounds must be at least 1".to_owned()));
        }
        let mut protocol = protocol.clone();
        protocol.train.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        protocol.train.dedup();
        let is_drawn = self.given.is_empty() || protocol.folds.is_some();
        let mut plan = if is_drawn { drawn::plan(self, &protocol) } else { brought::plan(self, &protocol) }?;
        plan.splits.sort_by_key(|split| (split.size, split.round));
        if plan.splits.windows(2).any(|pair| (pair[0].size, pair[0].round) == (pair[1].size, pair[1].round)) {
            return Err(Error::Split(
                "two values of --train give the smallest class as many images; drop one".to_owned(),
            ));
        }
        plan.notes.extend(self.notes.iter().cloned());
        Ok(plan)
    }

    /// One split that trains on every image and tests on none.
    pub fn whole(&self, seed: u64, pinned: Vec<Content>) -> Result<Plan> {
        let (members, mut notes) = self.distinct();
        let classes = self.ranked_by_class(members.into_iter(), seed, None);
        self.require_sizes(&classes, 1, "images of its own", "to train on")?;
        let size = classes.iter().map(Vec::len).min().unwrap_or(0);
        let pool = if pinned.is_empty() { self.pool(&classes) } else { self.find(&pinned) };
        let split = Split { size, pool, train: classes.concat(), ..Split::default() };
        notes.extend(self.notes.iter().cloned());
        Ok(Plan { splits: vec![split], seed, pinned, description: "every image".to_owned(), notes })
    }

    /// The samples without copies, and without images whose copies disagree about the class; and a note for each case.
    fn distinct(&self) -> (Vec<usize>, Vec<String>) {
        let (mut is_used, mut notes) = (vec![true; self.samples.len()], Vec::new());
        let mut duplicates = self.duplicates();
        duplicates.sort_by_key(|group| !self.is_disputed(group));
        for group in duplicates {
            let is_disputed = self.is_disputed(&group);
            group.iter().skip(usize::from(!is_disputed)).for_each(|&index| is_used[index] = false);
            let finding = if is_disputed {
                "one image under different labels, so it is left out"
            } else {
                "identical images, of which only the first is used"
            };
            notes.push(format!("{finding}: {}", self.names(&group)));
        }
        ((0..self.samples.len()).filter(|&index| is_used[index]).collect(), notes)
    }

    /// Whether some samples differ in class.
    pub fn is_disputed(&self, samples: &[usize]) -> bool {
        samples.iter().any(|&index| self.samples[index].label != self.samples[samples[0]].label)
    }

    /// The samples that `contents` name, in that order, as far as they are still there.
    fn find(&self, contents: &[Content]) -> Vec<usize> {
        let index_of: HashMap<_, _> =
            self.samples.iter().enumerate().rev().map(|(index, sample)| (&sample.content, index)).collect();
        contents.iter().filter_map(|content| index_of.get(content).copied()).collect()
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
        for class in &mut classes {
            class.sort_by_cached_key(|&index| rank(&self.samples[index].content, seed, round));
        }
        classes
    }

    /// The images that each class gives to a pool.
    fn pool_share(&self) -> usize {
        POOL_IMAGES.div_ceil(self.classes.len().max(1))
    }

    /// The first images of each class.
    fn pool(&self, classes: &[Vec<usize>]) -> Vec<usize> {
        classes.iter().flat_map(|class| class.iter().take(self.pool_share())).copied().collect()
    }

    /// Fails unless each class has `needed` images in `classes`. `purpose` says what for.
    fn require_sizes(&self, classes: &[Vec<usize>], needed: usize, kind: &str, purpose: &str) -> Result<()> {
        let short: Vec<_> =
            classes.iter().map(Vec::len).zip(&self.classes).filter(|(count, _)| *count < needed).collect();
        let Some((count, class)) = short.iter().min() else { return Ok(()) };
        let mut others =
            if short.len() > 1 { format!(" ({} classes are too small)", short.len()) } else { String::new() };
        let is_own = |index: &usize| self.classes[self.samples[*index].label] == **class;
        if let Some(copies) =
            self.duplicates().iter().find(|copies| self.is_disputed(copies) && copies.iter().any(is_own))
        {
            others += &format!(", and an image under different labels does not count ({})", self.names(copies));
        }
        Err(Error::Split(format!(
            "class '{class}' has {count} {kind}, and needs {needed}: {purpose}{others}; add images, remove the \
             class, or lower --train or --val"
        )))
    }

    fn names(&self, indices: &[usize]) -> String {
        indices.iter().map(|&index| self.samples[index].name.as_str()).collect::<Vec<_>>().join(" = ")
    }
}

/// An image's place in the order of a round, or in the pool's order for `None`.
fn rank(content: &Content, seed: u64, round: Option<usize>) -> [u8; 32] {
    let draw = [seed.to_le_bytes(), round.map_or(u64::MAX, |round| round as u64).to_le_bytes()];
    blake3::keyed_hash(content, draw.as_flattened()).into()
}

/// The clauses of a description that drawn and brought splits share.
fn describe_sizes(train: &[Size], protocol: &Protocol) -> String {
    let sizes: Vec<_> = train.iter().map(Size::to_string).collect();
    let clauses = [
        (!sizes.is_empty()).then(|| format!("{} training", sizes.join(", "))),
        protocol.val.map(|count| format!("{count} validation")),
        protocol.test_cap.map(|count| format!("at most {count} test")),
    ];
    let clauses: Vec<_> = clauses.into_iter().flatten().collect();
    if clauses.is_empty() { String::new() } else { format!(", with {} images a class", clauses.join(" and ")) }
}
