//! Splits against the rules that keep test images out of fitting.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sparsight_dataset::*;

fn dataset(sizes: &[usize]) -> Dataset {
    let labels = sizes.iter().enumerate().flat_map(|(label, &size)| std::iter::repeat_n(label, size));
    let sample = |(row, label): (usize, usize)| Sample {
        name: format!("image-{row}"),
        input: None,
        group: None,
        facts: None,
        label,
        row,
        content: blake3::hash(&row.to_le_bytes()).into(),
    };
    let samples: Vec<_> = labels.enumerate().map(sample).collect();
    let classes = (0..sizes.len()).map(|class| format!("class-{class}")).collect();
    Dataset {
        root: ".".into(),
        layout: String::new(),
        notes: Vec::new(),
        classes,
        rows: samples.len(),
        samples,
        skipped: Vec::new(),
        given: Vec::new(),
    }
}

fn given(rows: usize, role: impl Fn(usize) -> Role) -> GivenSplit {
    GivenSplit { roles: (0..rows).map(|row| Some(role(row))).collect(), codebook: Vec::new() }
}

fn contents(data: &Dataset, images: &[usize]) -> HashSet<[u8; 32]> {
    images.iter().map(|&image| data.samples[image].content).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::with_cases(64) })]

    #[test]
    fn drawn_splits_leak_nothing(
        seed: u64, train in 1..8usize, val in 0..3usize, spare in prop::collection::vec(3..30usize, 2..5), cap in 1..20usize,
    ) {
        let mut data = dataset(&spare.iter().map(|spare| spare + train + val).collect::<Vec<_>>());
        let last = data.samples.len() - 1;
        (data.samples[1].content, data.samples[last].content) = (data.samples[0].content, data.samples[2].content);
        let plan = data
            .plan(&Protocol {
                train: vec![Size::Count(train), Size::Count(1)],
                val: Some(val),
                test_cap: Some(cap),
                rounds: Some(3),
                seed,
                ..Protocol::default()
            })
            .unwrap();
        prop_assert_eq!(plan.notes.len(), 2);
        for split in &plan.splits {
            let [train, val_set, test, pool] =
                [&split.train, &split.val, &split.test, &split.pool].map(|part| contents(&data, part));
            prop_assert!(
                train.is_disjoint(&test)
                    && train.is_disjoint(&val_set)
                    && val_set.is_disjoint(&test)
                    && pool.is_disjoint(&test)
            );
            prop_assert_eq!(&split.pool, &plan.splits[0].pool);
            for class in 0..spare.len() {
                let count = |part: &[usize]| part.iter().filter(|&&image| data.samples[image].label == class).count();
                prop_assert!(
                    count(&split.train) == split.size
                        && count(&split.val) == val
                        && (1..=cap).contains(&count(&split.test))
                );
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(0), ..ProptestConfig::with_cases(32) })]

    #[test]
    fn a_group_stays_on_one_side_even_if_it_spans_classes(seed: u64, groups in 12..30usize, folds in 0..5usize) {
        let mut data = dataset(&[40, 25, 60]);
        data.samples.iter_mut().for_each(|sample| sample.group = Some(sample.row * 7 / 3 % groups));
        let protocol = Protocol { folds: Some(folds + 1).filter(|_| folds > 0), val: Some(1), seed, ..Protocol::default() };
        for split in data.plan(&protocol).unwrap().splits {
            let [train, val, test, pool] = [&split.train, &split.val, &split.test, &split.pool]
                .map(|images| images.iter().map(|&image| data.samples[image].group).collect::<HashSet<_>>());
            prop_assert!(!test.is_empty() && train.is_disjoint(&val));
            prop_assert!([train, val, pool].iter().all(|part| part.is_disjoint(&test)));
        }
    }
}

fn counts(data: &Dataset, images: &[usize]) -> [usize; 2] {
    [0, 1].map(|class| images.iter().filter(|&&image| data.samples[image].label == class).count())
}

#[test]
fn unequal_classes_train_on_what_each_has_by_default_and_by_share() {
    let data = dataset(&[280, 20]);
    let trained =
        |train| counts(&data, &data.plan(&Protocol { train, ..Protocol::default() }).unwrap().splits[0].train);
    assert_eq!([trained(vec![]), trained(vec!["75%".parse().unwrap()])], [[100, 13], [210, 15]]);
}

#[test]
fn folds_test_each_image_outside_the_pool_once() {
    let data = dataset(&[30, 20]);
    let splits = data.plan(&Protocol { folds: Some(4), ..Protocol::default() }).unwrap().splits;
    assert!(splits.iter().all(|split| counts(&data, &split.test) == [6, 4] && split.train.len() == 40));
    let mut all: Vec<usize> = splits.iter().flat_map(|split| &split.test).chain(&splits[0].pool).copied().collect();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..50));
    let error = dataset(&[30, 3]).plan(&Protocol { folds: Some(3), ..Protocol::default() }).unwrap_err().to_string();
    assert!(error.contains("'class-1'") && error.contains("lower --folds"), "{error}");
}

#[test]
fn an_image_under_two_labels_is_named_and_never_used() {
    let mut data = dataset(&[10, 10]);
    data.samples[15].content = data.samples[2].content;
    for plan in [data.plan(&Protocol::default()).unwrap(), data.whole(0, Vec::new()).unwrap()] {
        assert!(plan.notes[0].contains("different labels") && plan.notes[0].contains("image-2 = image-15"));
        assert!(
            plan.splits
                .iter()
                .flat_map(|split| split.train.iter().chain(&split.test))
                .all(|image| ![2, 15].contains(image))
        );
    }
}

#[test]
fn the_pool_and_each_round_depend_on_content_and_seed_alone() {
    let (data, mut reordered) = (dataset(&[31, 50]), dataset(&[31, 50]));
    reordered.samples.reverse();
    let plan = |data: &Dataset, train: Vec<usize>, rounds, seed| {
        let train = train.into_iter().map(Size::Count).collect();
        data.plan(&Protocol { train, rounds: Some(rounds), seed, ..Protocol::default() }).unwrap().splits
    };
    let (short, long) = (plan(&data, vec![30], 1, 0), plan(&reordered, vec![5, 30], 4, 0));
    assert_eq!(contents(&data, &short[0].pool), contents(&reordered, &long[0].pool));
    assert_eq!(contents(&data, &short[0].train), contents(&reordered, &long[4].train));
    assert_ne!(long[0].train, long[1].train);
    assert_ne!(short[0].pool, plan(&data, vec![30], 1, 1)[0].pool);
}

#[test]
fn a_class_too_small_is_named() {
    let error = dataset(&[20, 5])
        .plan(&Protocol { train: vec![Size::Count(5)], ..Protocol::default() })
        .unwrap_err()
        .to_string();
    assert!(error.contains("'class-1' has 5") && error.contains("--train"), "{error}");
}

#[test]
fn brought_splits_share_a_pool_that_none_tests_on_or_else_have_their_own() {
    for folds in [2, 4] {
        let mut data = dataset(&[12, 12]);
        data.given =
            (0..folds).map(|fold| given(24, |row| if row % 4 == fold { Role::Test } else { Role::Train })).collect();
        let splits = data.plan(&Protocol::default()).unwrap().splits;
        assert_eq!(splits[0].pool == splits[1].pool, folds == 2);
        assert!(splits.iter().all(|split| split.size == 9
            && !split.pool.is_empty()
            && split.pool.iter().all(|image| !split.test.contains(image))));
    }
}

#[test]
fn a_brought_split_is_kept_drawn_from_and_checked_for_twins() {
    let mut data = dataset(&[10, 10]);
    data.given = vec![given(20, |row| if row % 10 < 7 { Role::Train } else { Role::Test })];
    data.samples[9].content = data.samples[0].content;
    let plan = data
        .plan(&Protocol { train: vec![Size::Count(3)], val: Some(2), rounds: Some(2), ..Protocol::default() })
        .unwrap();
    assert!(plan.notes[0].contains("image-0 = image-9"));
    for split in &plan.splits {
        assert_eq!((split.train.len(), split.val.len(), split.test.len()), (6, 4, 6));
        assert!(split.train.iter().chain(&split.val).all(|image| image % 10 < 7) && !split.pool.contains(&0));
        assert!(split.val.iter().all(|image| !split.train.contains(image)));
    }
}
