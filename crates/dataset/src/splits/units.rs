//! The units that a drawn split deals out: a group of images, or an image that has none.

use std::collections::{BTreeMap, HashSet};

use super::{Protocol, rank};
use crate::Dataset;

/// The pool takes at most one of a class's units in this many, since they are lost to testing.
const POOL_FRACTION: usize = 5;

pub struct Unit {
    /// In the order of their content.
    pub images: Vec<usize>,
    /// The number of its images in each of its classes.
    pub classes: BTreeMap<usize, usize>,
    /// Whether it gives to the pool, and so is never tested on.
    pub is_pooled: bool,
}

pub struct Units<'a> {
    dataset: &'a Dataset,
    seed: u64,
    all: Vec<Unit>,
    pub pool: Vec<usize>,
}

impl<'a> Units<'a> {
    pub fn new(dataset: &'a Dataset, members: &[usize], protocol: &Protocol) -> Self {
        let (samples, mut members) = (&dataset.samples, members.to_vec());
        members.sort_by_key(|&index| (samples[index].group, samples[index].content));
        let unit = |images: &[usize]| {
            let mut classes = BTreeMap::new();
            images.iter().for_each(|&index| *classes.entry(samples[index].label).or_default() += 1);
            Unit { images: images.to_vec(), classes, is_pooled: false }
        };
        let all = members
            .chunk_by(|&a, &b| samples[a].group.is_some() && samples[a].group == samples[b].group)
            .map(unit)
            .collect();
        let mut units = Self { dataset, seed: protocol.seed, all, pool: dataset.find(&protocol.pool) };
        if protocol.pool.is_empty() {
            units.pool = units.draw_pool();
        }
        let pooled: HashSet<&usize> = units.pool.iter().collect();
        units.all.iter_mut().for_each(|unit| unit.is_pooled = unit.images.iter().any(|image| pooled.contains(image)));
        units
    }

    /// In the order of a round, or in the pool's order for `None`.
    pub fn ranked(&self, round: Option<usize>) -> Vec<&Unit> {
        let mut units: Vec<&Unit> = self.all.iter().collect();
        units.sort_by_cached_key(|unit| rank(&self.dataset.samples[unit.images[0]].content, self.seed, round));
        units
    }

    fn draw_pool(&self) -> Vec<usize> {
        let (share, mut counts) = (self.dataset.pool_share(), vec![0; self.dataset.classes.len()]);
        self.all.iter().flat_map(|unit| unit.classes.keys()).for_each(|&class| counts[class] += 1);
        let mut spare: Vec<usize> = counts.iter().map(|&count: &usize| (count / POOL_FRACTION).max(1)).collect();
        let mut pool = vec![Vec::new(); counts.len()];
        for unit in self.ranked(None) {
            let is_wanted = unit.classes.keys().any(|&class| pool[class].len() < share);
            if is_wanted && unit.classes.keys().all(|&class| spare[class] > 0) {
                unit.classes.keys().for_each(|&class| spare[class] -= 1);
                unit.images.iter().for_each(|&image| pool[self.dataset.samples[image].label].push(image));
            }
        }
        self.dataset.pool(&pool)
    }
}
