//! Splits within those that the data brings.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Plan, Protocol, Size, Split, describe_sizes};
use crate::{Dataset, Error, GivenSplit, Result, Role};

pub fn plan(dataset: &Dataset, protocol: &Protocol) -> Result<Plan> {
    let brought = dataset.given.len();
    let mut notes = Vec::new();
    let mut rounds = protocol.rounds.unwrap_or(brought);
    if rounds > brought && protocol.train.is_empty() {
        notes.push(format!(
            "the data brings {brought} split(s), and more rounds would repeat them; --train draws new ones"
        ));
        rounds = brought;
    }
    let sizes: Vec<_> =
        if protocol.train.is_empty() { vec![None] } else { protocol.train.iter().copied().map(Some).collect() };
    let pools = if protocol.pool.is_empty() {
        pools(dataset, protocol.seed)?
    } else {
        vec![dataset.find(&protocol.pool); brought]
    };
    let (mut splits, mut rounds_of_size) = (Vec::new(), HashMap::new());
    for size in sizes {
        for round in 0..rounds {
            let mut split = draw(dataset, &dataset.given[round % brought], protocol, size, round)?;
            split.round = *rounds_of_size.entry(split.size).and_modify(|round| *round += 1).or_insert(0);
            split.pool.clone_from(&pools[round % brought]);
            splits.push(split);
        }
    }
    let pinned: HashSet<_> = protocol.pool.iter().collect();
    let mut tested = splits.iter().flat_map(|split| &split.test).map(|&index| &dataset.samples[index]);
    if let Some(sample) = tested.find(|sample| pinned.contains(&sample.content)) {
        return Err(Error::Split(format!(
            "the pinned codebooks were learned from {}, which is now a test image; do not pin them",
            sample.name
        )));
    }
    notes.extend(dataset.split_notes());
    let source = if brought == 1 { "the split".to_owned() } else { format!("the {brought} splits") };
    let description =
        format!("{rounds} round(s) on {source} that the data brings{}", describe_sizes(&protocol.train, protocol));
    Ok(Plan { splits, seed: protocol.seed, description, pinned: protocol.pool.clone(), notes })
}

impl Dataset {
    /// What lies on both sides of a split that the data brings, under two labels, or in none of those splits.
    pub fn split_notes(&self) -> Vec<String> {
        if self.given.is_empty() { Vec::new() } else { leaks(self) }
    }
}

fn leaks(dataset: &Dataset) -> Vec<String> {
    let straddles = |members: &[usize]| {
        dataset.given.iter().any(|given| {
            let roles: Vec<_> = members.iter().filter_map(|&index| given.roles[dataset.samples[index].row]).collect();
            roles.iter().any(|role| *role != roles[0])
        })
    };
    let (mut notes, mut groups) = (Vec::new(), BTreeMap::<usize, Vec<usize>>::new());
    for copies in dataset.duplicates() {
        let findings = [
            (dataset.is_disputed(&copies), "one image under different labels"),
            (straddles(&copies), "identical images on both sides of the data's own split"),
        ];
        notes.extend(
            findings
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, finding)| format!("{finding}: {}", dataset.names(&copies))),
        );
    }
    for (index, sample) in dataset.samples.iter().enumerate() {
        sample.group.into_iter().for_each(|group| groups.entry(group).or_default().push(index));
    }
    let unused = dataset.samples.iter().filter(|sample| {
        dataset.given.iter().all(|given| given.roles[sample.row].is_none() && !given.codebook.contains(&sample.row))
    });
    notes.extend(
        unused
            .clone()
            .next()
            .map(|first| format!("{} image(s) are in no split, such as {}", unused.count(), first.name)),
    );
    let split_groups = groups.values().filter(|members| straddles(members));
    notes.extend(split_groups.map(|members| {
        format!("the group of {} lies on both sides of the data's own split", dataset.samples[members[0]].name)
    }));
    notes
}

fn members<'a>(dataset: &'a Dataset, given: &'a GivenSplit, role: Role) -> impl Iterator<Item = usize> + 'a {
    (0..dataset.samples.len()).filter(move |&index| given.roles[dataset.samples[index].row] == Some(role))
}

fn draw(dataset: &Dataset, given: &GivenSplit, protocol: &Protocol, size: Option<Size>, round: usize) -> Result<Split> {
    let [mut train, val, test] = [Role::Train, Role::Val, Role::Test]
        .map(|role| dataset.ranked_by_class(members(dataset, given, role), protocol.seed, Some(round)));
    let first = |classes: &[Vec<usize>], limit: Option<usize>| -> Vec<usize> {
        classes.iter().flat_map(|class| class.iter().take(limit.unwrap_or(usize::MAX))).copied().collect()
    };
    let borrowed = if val.iter().all(Vec::is_empty) { protocol.val.unwrap_or(0) } else { 0 };
    let least = size.map_or(1, |size| size.of(0));
    let purpose = format!("{least} to train and {borrowed} to validate");
    dataset.require_sizes(&train, least.saturating_add(borrowed), "images in the training part", &purpose)?;
    let mut val = first(&val, protocol.val);
    for class in &mut train {
        val.extend(class.split_off(class.len() - borrowed));
        class.truncate(size.map_or(usize::MAX, |size| size.of(class.len())));
    }
    let test = first(&test, protocol.test_cap);
    if test.is_empty() {
        return Err(Error::Split("a split that the data brings has no readable test image; add some".to_owned()));
    }
    let smallest = train.iter().map(Vec::len).min().unwrap_or(0);
    Ok(Split { size: smallest, round, train: train.concat(), val, test, pool: Vec::new() })
}

/// The pool of each brought split: one for all, if every class has a training image that no split tests on.
fn pools(dataset: &Dataset, seed: u64) -> Result<Vec<Vec<usize>>> {
    let untested = |splits: &[GivenSplit], candidates: HashSet<usize>| {
        let tests = splits.iter().flat_map(|given| members(dataset, given, Role::Test));
        let tested: HashSet<_> = tests.map(|index| dataset.samples[index].content).collect();
        let safe = |index: &usize| candidates.contains(index) && !tested.contains(&dataset.samples[*index].content);
        dataset.ranked_by_class((0..dataset.samples.len()).filter(safe), seed, None)
    };
    let training =
        |splits: &[GivenSplit]| splits.iter().flat_map(|given| members(dataset, given, Role::Train)).collect();
    let shared = untested(&dataset.given, training(&dataset.given));
    let index_of: HashMap<usize, usize> = dataset.samples.iter().map(|sample| sample.row).zip(0..).collect();
    let pool_of = |given: &GivenSplit| {
        let alone = std::slice::from_ref(given);
        let pool = if !given.codebook.is_empty() {
            untested(alone, given.codebook.iter().filter_map(|row| index_of.get(row)).copied().collect()).concat()
        } else if shared.iter().all(|class| !class.is_empty()) {
            dataset.pool(&shared)
        } else {
            dataset.pool(&untested(alone, training(alone)))
        };
        let problem =
            "every image that a codebook could come from is also a test image; give the split separate test images";
        if pool.is_empty() { Err(Error::Split(problem.to_owned())) } else { Ok(pool) }
    };
    dataset.given.iter().map(pool_of).collect()
}
