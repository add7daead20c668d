//! Which splits share one set of comparison matrices.

use std::collections::{HashMap, HashSet};

use sparsight_classify::Svm;
use sparsight_dataset::{Dataset, Split, fits_in_memory};

use crate::costs::Costs;
use crate::{Error, Result};

/// Splits share matrices, and a linear recipe uses them at all, while that takes at most this many bytes.
const SHARED_BYTES: usize = 6 << 30;
/// The most bytes for the kernels of one split.
const LIMIT_BYTES: usize = 16 << 30;

/// Splits with one pool, and the images that they use.
pub struct Group {
    /// Indices into the plan's splits.
    pub splits: Vec<usize>,
    /// The round of the first of them.
    pub round: usize,
    pub pool: Vec<usize>,
    /// The images that some split trains on, and then the others. Each part is in the order of its content.
    pub images: Vec<usize>,
    /// The length of the first part.
    pub references: usize,
    /// False if the classifier works on the vectors themselves.
    pub needs_kernels: bool,
    slots: HashMap<usize, usize>,
}

impl Group {
    fn new(dataset: &Dataset, all: &[Split], splits: Vec<usize>, needs_kernels: bool) -> Self {
        let members = || splits.iter().map(|&index| &all[index]);
        let trained: HashSet<usize> = members().flat_map(|split| &split.train).copied().collect();
        let used: HashSet<usize> =
            members().flat_map(|split| split.val.iter().chain(&split.test)).chain(&trained).copied().collect();
        let mut images: Vec<usize> = used.into_iter().collect();
        images.sort_by_key(|image| (!trained.contains(image), dataset.samples[*image].content, *image));
        let slots = images.iter().copied().zip(0..).collect();
        let Split { round, pool, .. } = &all[splits[0]];
        Self { round: *round, pool: pool.clone(), splits, images, references: trained.len(), needs_kernels, slots }
    }

    /// The places of some of the group's images in [`images`](Self::images).
    pub fn slots(&self, images: &[usize]) -> Vec<usize> {
        images.iter().map(|image| self.slots[image]).collect()
    }

    /// The pairs of images that are compared.
    fn pairs(&self) -> usize {
        self.references * (self.images.len() - self.references / 2)
    }

    /// Groups `splits`. Those with one pool go together, unless their matrices would be too large or mostly unused;
    /// then each round goes alone. A linear recipe does without matrices once they are large.
    pub fn all(dataset: &Dataset, splits: &[Split], costs: &Costs, is_linear: bool) -> Result<Vec<Self>> {
        let alone = |split: &Split| {
            costs.kernel_bytes(
                split.train.len(),
                split.train.len(),
                split.train.len() + split.val.len() + split.test.len(),
            )
        };
        let is_large = |split: &Split| split.train.len() > Svm::GRAM_LIMIT || alone(split) > SHARED_BYTES;
        let needs_kernels = !(is_linear && splits.iter().any(is_large));
        if let Some(split) = splits.iter().find(|split| needs_kernels && alone(split) > LIMIT_BYTES) {
            return Err(Error::Job(format!(
                "the kernels for {} training images need {} GiB, and the limit is {}; use fewer images, or the linear route, \
                 which needs no matrix: linear kernels with the classifier svm or fusion, as in the presets default and fast",
                split.train.len(),
                alone(split).div_ceil(1 << 30),
                LIMIT_BYTES >> 30
            )));
        }
        let group = |members| Self::new(dataset, splits, members, needs_kernels);
        let mut groups = Vec::new();
        for members in partition((0..splits.len()).collect(), |index| &splits[index].pool) {
            let rounds: Vec<Self> =
                partition(members.clone(), |index| splits[index].round).into_iter().map(group).collect();
            let together = group(members);
            let is_cheaper = together.pairs() <= rounds.iter().map(Self::pairs).sum::<usize>() * 5 / 4;
            // A comparison depends on its two images alone, so the grouping may follow the machine.
            let bytes = together.bytes(splits, costs);
            if !needs_kernels || (is_cheaper && bytes <= SHARED_BYTES && fits_in_memory(2 * bytes)) {
                groups.push(together);
            } else {
                groups.extend(rounds);
            }
        }
        Ok(groups)
    }

    /// About the most memory that comparing and classifying take.
    pub fn bytes(&self, splits: &[Split], costs: &Costs) -> usize {
        let train = self.splits.iter().map(|&split| splits[split].train.len()).max().unwrap_or(0);
        if self.needs_kernels {
            costs.kernel_bytes(train, self.references, self.images.len())
        } else {
            costs.stream_bytes(train)
        }
    }
}

/// Collects the items with equal keys, in the order of their first appearance.
fn partition<K: PartialEq>(items: Vec<usize>, key: impl Fn(usize) -> K) -> Vec<Vec<usize>> {
    let mut parts: Vec<Vec<usize>> = Vec::new();
    for item in items {
        match parts.iter_mut().find(|part| key(part[0]) == key(item)) {
            Some(part) => part.push(item),
            None => parts.push(vec![item]),
        }
    }
    parts
}
