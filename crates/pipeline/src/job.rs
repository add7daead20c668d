//! A recipe bound to a data set and its splits: the stages before the classifier.
//!
//! Stages pull. What the cache lacks of one stage decides what is asked of the stage before it.

use std::collections::{BTreeMap, HashSet};
use std::str::FromStr;

use sparsight_cache::Key;
use sparsight_dataset::{Dataset, Plan};

use crate::channel::{ImageStages, Source, Store, blocks, features};
use crate::costs::{Costs, channel_bytes, in_units, require_memory};
use crate::groups::Group;
use crate::material::Prepared;
use crate::recipe::Encoder;
use crate::stage::StageName;
use crate::{Error, Recipe, Result, Session, Step};

/// A job that adds more than this to the cache says so first.
const NOTABLE_BYTES: u64 = 500_000_000;

/// One of several equal shares of a job's images.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: u64,
    count: u64,
}

impl FromStr for Shard {
    type Err = &'static str;

    /// Shard N of N is shard 0, so that counting from 0 and from 1 both cover all.
    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.split_once('/').map(|(index, count)| (index.trim().parse::<u64>(), count.trim().parse())) {
            Some((Ok(index), Ok(count @ 1..))) if index <= count => Ok(Self { index: index % count, count }),
            _ => Err("give I/N, such as 3/8, with I from 1 to N or from 0 to N − 1"),
        }
    }
}

/// What the cache lacks.
#[derive(Default)]
pub(crate) struct Pending {
    pub entries: BTreeMap<StageName, HashSet<Key>>,
    /// A bound on their size.
    pub bytes: u64,
}

impl Pending {
    pub fn add(&mut self, stage: StageName, entries: impl IntoIterator<Item = (Key, usize)>) {
        let known = self.entries.entry(stage).or_default();
        self.bytes +=
            entries.into_iter().filter(|(key, _)| known.insert(*key)).map(|(_, bytes)| bytes as u64).sum::<u64>();
    }
}

/// A recipe bound to a data set and a plan of it.
pub struct Job<'a> {
    pub(crate) dataset: &'a Dataset,
    pub(crate) plan: &'a Plan,
    pub(crate) recipe: &'a Recipe,
    pub(crate) session: &'a Session<'a>,
    pub(crate) sources: Vec<Source<'a>>,
    pub(crate) groups: Vec<Group>,
    pub(crate) costs: Costs,
}

impl<'a> Job<'a> {
    /// Binds the parts, and refuses a job that is past a limit. The images must have been [screened](crate::skip_unreadable).
    pub fn new(dataset: &'a Dataset, plan: &'a Plan, recipe: &'a Recipe, session: &'a Session<'a>) -> Result<Self> {
        let sources = Source::all(recipe, dataset, plan, session)?;
        let costs = Costs::new(&sources, dataset.classes.len());
        let groups = Group::all(dataset, &plan.splits, &costs, recipe.is_linear())?;
        for group in &groups {
            for stages in sources.iter().filter_map(Source::stages) {
                let remedy = "lower its encoder's `atoms` or `samples`, image.max_side or --threads";
                require_memory(channel_bytes(stages, group.pool.len()), &format!("channel '{}'", stages.name), remedy)?;
            }
            let purpose = format!("classifying with {} training images", group.references);
            require_memory(
                group.bytes(&plan.splits, &costs),
                &purpose,
                "use fewer images, channels or pyramid levels",
            )?;
            sources.iter().for_each(|source| source.expect(group, session));
        }
        session.note_all(&plan.notes);
        Ok(Self { dataset, plan, recipe, session, sources, groups, costs })
    }

    pub(crate) fn image_stages(&self) -> impl Iterator<Item = &ImageStages<'a>> {
        self.sources.iter().filter_map(Source::stages)
    }

    /// For each of `images`, the place among them of the first one in its group.
    pub(crate) fn groups_of(&self, images: &[usize]) -> Vec<usize> {
        let mut firsts = BTreeMap::new();
        let first = |(place, &image): (usize, &usize)| {
            self.dataset.samples[image].group.map_or(place, |group| *firsts.entry(group).or_insert(place))
        };
        images.iter().enumerate().map(first).collect()
    }

    /// The channels whose vectors classifying `group` will read.
    fn stores<'s>(&'s self, group: &'s Group) -> impl Iterator<Item = Store<'s>> {
        let is_compared = |stages: &&ImageStages| {
            group.needs_kernels
                && blocks(stages, group).iter().all(|block| self.session.has(&stages.stage(Step::Kernel), block.key))
        };
        self.image_stages()
            .filter(move |stages| !is_compared(stages))
            .map(|stages| Store::new(stages, &group.pool, self.session))
    }

    /// Adds what `group` lacks before it can be classified.
    pub(crate) fn add_pending(&self, group: &Group, pending: &mut Pending) {
        for store in self.stores(group) {
            let (stages, images) = (store.stages, store.lacking(&group.images));
            let is_new = |step, key| !self.session.has(&stages.stage(step), key);
            let codebook =
                stages.codebook_key(&group.pool).filter(|&key| !images.is_empty() && is_new(Step::Codebook, key));
            pending.add(stages.stage(Step::Codebook), codebook.map(|key| (key, 1 << 20)));
            let is_half = stages.channel.coded().is_some_and(|coded| matches!(coded.encoder, Encoder::Fisher(_)));
            let bytes = stages.dimension() * if is_half { 2 } else { 4 };
            pending.add(stages.stage(Step::Features), images.iter().map(|&image| (store.key(image), bytes)));
            let new_blocks = blocks(stages, group)
                .into_iter()
                .filter(|block| group.needs_kernels && is_new(Step::Kernel, block.key));
            let kernels = stages.channel.kernel_names("").len();
            pending.add(stages.stage(Step::Kernel), new_blocks.map(|block| (block.key, 4 * kernels * block.pairs())));
        }
    }

    /// Says what a large job will add to the cache, and refuses one that is far from fitting.
    pub(crate) fn announce(&self, bytes: u64) -> Result<()> {
        let (root, free) = (self.session.cache.root().display(), self.session.cache.free_space().unwrap_or(u64::MAX));
        let need = format!(
            "this job adds up to {} to the cache at {root}, whose disk has {} free",
            in_units(bytes),
            in_units(free)
        );
        // Histograms often take half of their bound.
        if bytes / 2 > free {
            return Err(Error::Job(format!(
                "{need}; free some space, run `sparsight cache prune`, or choose another --cache"
            )));
        }
        if bytes > NOTABLE_BYTES {
            self.session.observer.note(&need);
        }
        Ok(())
    }

    pub(crate) fn announce_groups<'g>(&self, groups: impl IntoIterator<Item = &'g Group>) -> Result<()> {
        let mut pending = Pending::default();
        groups.into_iter().for_each(|group| self.add_pending(group, &mut pending));
        self.announce(pending.bytes)
    }

    fn encode(&self, stores: impl Iterator<Item = Store<'a>>, images: &[usize]) -> Result<()> {
        let stores: Vec<_> = stores.collect();
        features::compute(&stores.iter().map(|store| (store, store.lacking(images))).collect::<Vec<_>>())
    }

    /// Brings each channel of `group` to where a classifier can read it. After the last group, stages are reported.
    pub(crate) fn prepare(&'a self, group: &'a Group, is_last: bool) -> Result<Vec<Prepared<'a>>> {
        self.encode(self.stores(group), &group.images)?;
        is_last.then(|| self.session.report_through(Step::Features));
        let prepared =
            self.sources.iter().map(|source| Prepared::new(source, group, self.session)).collect::<Result<_>>()?;
        is_last.then(|| self.session.report_through(Step::Kernel));
        Ok(prepared)
    }

    /// Computes all that the cache lacks of the stages up to `last`, short of the classifier. A `shard` limits the
    /// features to its own images, and ends there.
    pub fn advance(&'a self, last: Step, shard: Option<Shard>) -> Result<()> {
        let last = last.min(if shard.is_some() { Step::Features } else { Step::Kernel });
        if last > Step::Codebook && shard.is_none() {
            self.announce_groups(&self.groups)?;
        }
        let is_ours = |image: &usize| {
            shard.is_none_or(|Shard { index, count }| self.dataset.samples[*image].short_hash() % count == index)
        };
        for group in &self.groups {
            if last == Step::Codebook {
                self.image_stages().try_for_each(|stages| stages.extractor(&group.pool, self.session).map(drop))?;
                continue;
            }
            let stores = self.image_stages().map(|stages| Store::new(stages, &group.pool, self.session));
            self.encode(stores, &group.images.iter().copied().filter(is_ours).collect::<Vec<_>>())?;
            if last == Step::Kernel && group.needs_kernels {
                self.sources.iter().try_for_each(|source| source.comparisons(group, self.session).map(drop))?;
            }
        }
        self.remember()?;
        self.session.forget_absent(last);
        self.session.report_through(last);
        Ok(())
    }
}
