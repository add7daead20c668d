//! Splits against the rules that keep test images out of fitting.

use std::collections::HashSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sparsight_dataset::*;

fn dataset(sizes: &[usize]) -> Dataset {
    let labels = sizes.iter().enumerate().flat_map(|(label, &size)| std::iter::repeat_n(label, size));
    let sample = |(row, label): (usize, usize)| Sample {
        name: format!("image-{row}"),
        file: None,
        label,
        row,
        content: blake3::hash(&row.to_le_bytes()).into(),
    };
    let samples: Vec<_> = labels.enumerate().map(sample).collect();
    let classes = (0..sizes.len()).map(|class| format!("class-{class}")).collect();
    Dataset { root: ".".into(), classes, rows: samples.len(), samples, skipped: Vec::new(), given: Vec::new() }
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
        seed: u64, train in 1..8usize, val in 0..3usize, spare in prop::collection::vec(2..30usize, 2..5), cap in 1..20usize,
    ) {
        let mut data = dataset(&spare.iter().map(|spare| spare + train + val).collect::<Vec<_>>());
        let last = data.samples.len() - 1;
        (data.samples[1].content, data.samples[last].content) = (data.samples[0].content, data.samples[2].content);
        let plan = data
            .plan(&Protocol { train: vec![train, 1], val: Some(val), test_cap: Some(cap), rounds: Some(3), seed })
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

#[test]
fn the_pool_and_each_round_depend_on_content_and_seed_alone() {
    let (data, mut reordered) = (dataset(&[31, 50]), dataset(&[31, 50]));
    reordered.samples.reverse();
    let plan = |data: &Dataset, train, rounds, seed| {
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
    let error = dataset(&[20, 5]).plan(&Protocol { train: vec![5], ..Protocol::default() }).unwrap_err().to_string();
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
    let plan = data.plan(&Protocol { train: vec![3], val: Some(2), rounds: Some(2), ..Protocol::default() }).unwrap();
    assert!(plan.notes[0].contains("image-0 = image-9"));
    for split in &plan.splits {
        assert_eq!((split.train.len(), split.val.len(), split.test.len()), (6, 4, 6));
        assert!(split.train.iter().chain(&split.val).all(|image| image % 10 < 7) && !split.pool.contains(&0));
        assert!(split.val.iter().all(|image| !split.train.contains(image)));
    }
}
