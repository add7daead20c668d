//! Random splits of data that brings none.

use std::collections::HashSet;

use super::{Plan, Protocol, Split, describe_sizes};
use crate::{Dataset, Result};

const DEFAULT_ROUNDS: usize = 5;
/// The default training size is two thirds of the smallest class, and at most this, to stay within minutes.
const DEFAULT_TRAIN_LIMIT: usize = 100;
/// The pool takes at most one image in this many, since its images are lost to testing.
const POOL_FRACTION: usize = 5;

pub fn plan(dataset: &Dataset, protocol: &Protocol) -> Result<Plan> {
    let duplicates = dataset.duplicates();
    let copies: HashSet<usize> = duplicates.iter().flat_map(|group| &group[1..]).copied().collect();
    let members = || (0..dataset.samples.len()).filter(|index| !copies.contains(index));
    let classes = dataset.ranked_by_class(members(), protocol.seed, None);
    let val = protocol.val.unwrap_or(0);
    let smallest = classes.iter().map(Vec::len).min().unwrap_or(0);
    let default_size = (smallest.saturating_sub(val) * 2 / 3).clamp(1, DEFAULT_TRAIN_LIMIT);
    let sizes = if protocol.train.is_empty() { vec![default_size] } else { protocol.train.clone() };
    let largest = sizes[sizes.len() - 1];
    let purpose = format!("{largest} to train, {val} to validate and 1 to test");
    dataset.require_sizes(&classes, largest.saturating_add(val).saturating_add(1), "different images", &purpose)?;

    let pool = dataset.pool(&classes, |count| (count / POOL_FRACTION).max(1));
    let pooled: HashSet<usize> = pool.iter().copied().collect();
    let rounds = protocol.rounds.unwrap_or(DEFAULT_ROUNDS);
    let mut splits = Vec::new();
    for round in 0..rounds {
        let mut classes = dataset.ranked_by_class(members(), protocol.seed, Some(round));
        for class in &mut classes {
            // Training takes from the front, so an image outside the pool at the back is always left to test.
            let last = class.len() - 1;
            let testable = class.iter().rposition(|index| !pooled.contains(index)).unwrap_or(last);
            class.swap(testable, last);
        }
        for &size in &sizes {
            let mut split = Split { size, round, pool: pool.clone(), ..Split::default() };
            for class in &classes {
                split.train.extend(&class[..size]);
                split.val.extend(&class[size..size + val]);
                let testable = class[size + val..].iter().rev().filter(|index| !pooled.contains(index));
                split.test.extend(testable.take(protocol.test_cap.unwrap_or(usize::MAX)));
            }
            splits.push(split);
        }
    }
    splits.sort_by_key(|split| (split.size, split.round));
    let plural = if rounds == 1 { "" } else { "s" };
    let description =
        format!("{rounds} random split{plural} from seed {}{}", protocol.seed, describe_sizes(&sizes, protocol));
    let note =
        |group: &Vec<usize>| format!("identical images, of which only the first is used: {}", dataset.names(group));
    Ok(Plan { splits, seed: protocol.seed, description, notes: duplicates.iter().map(note).collect() })
}
