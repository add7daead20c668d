//! Random splits and folds, which keep each unit on one side.

use super::units::{Unit, Units};
use super::{Plan, Protocol, Size, Split, describe_sizes};
use crate::{Dataset, Error, Result};

const DEFAULT_ROUNDS: usize = 5;
/// By default a class trains on two thirds of its images, and on at most this many, to stay within minutes.
const DEFAULT_TRAIN_LIMIT: usize = 100;

struct Drawing<'a> {
    dataset: &'a Dataset,
    protocol: &'a Protocol,
    units: Units<'a>,
    /// The images of each class.
    counts: Vec<usize>,
}

pub fn plan(dataset: &Dataset, protocol: &Protocol) -> Result<Plan> {
    let (members, notes) = dataset.distinct();
    let (classes, val) =
        (dataset.ranked_by_class(members.iter().copied(), protocol.seed, None), protocol.val.unwrap_or(0));
    let least = protocol.train.iter().map(|size| size.of(0)).max().unwrap_or(1);
    let purpose = format!("{least} to train, {val} to validate and 1 to test");
    dataset.require_sizes(&classes, least.saturating_add(val).saturating_add(1), "different images", &purpose)?;
    let counts = classes.iter().map(Vec::len).collect();
    let drawing = Drawing { dataset, protocol, units: Units::new(dataset, &members, protocol), counts };
    let (splits, mut description) = protocol.folds.map_or_else(|| drawing.rounds(), |folds| drawing.folds(folds))?;
    if dataset.samples.iter().any(|sample| sample.group.is_some()) {
        description += ", keeping each group on one side";
    }
    Ok(Plan { splits, seed: protocol.seed, description, pinned: protocol.pool.clone(), notes })
}

impl Drawing<'_> {
    fn rounds(&self) -> Result<(Vec<Split>, String)> {
        let (protocol, rounds) = (self.protocol, self.protocol.rounds.unwrap_or(DEFAULT_ROUNDS));
        let spare = self.counts.iter().map(|count| count - protocol.val.unwrap_or(0));
        let mut wanted: Vec<Vec<usize>> =
            protocol.train.iter().map(|size| spare.clone().map(|count| size.of(count)).collect()).collect();
        let mut sizes = describe_sizes(&protocol.train, protocol);
        if wanted.is_empty() {
            let mut usual: Vec<usize> = spare.map(|count| (count * 2 / 3).clamp(1, DEFAULT_TRAIN_LIMIT)).collect();
            let (fewest, most) =
                usual.iter().fold((usize::MAX, 0), |(fewest, most), &size| (size.min(fewest), size.max(most)));
            sizes = describe_sizes(&[Size::Count(fewest)], protocol);
            // Classes of like size train on as many images each, as benchmarks do. A rare class must not starve the rest.
            if most < 2 * fewest {
                usual.fill(fewest);
            } else {
                sizes = sizes.replacen(" training", &format!(" to {most} training"), 1);
            }
            wanted.push(usual);
        }
        let mut splits = Vec::new();
        for round in 0..rounds {
            let (rest, reserved) = self.reserve_tests(self.units.ranked(Some(round)));
            for wanted in &wanted {
                splits.push(self.deal(&rest, &reserved, wanted, round)?);
            }
        }
        // Groups make the smallest class's count vary, and the rounds of one experiment need one name.
        for experiment in 0..wanted.len() {
            let size = splits.iter().skip(experiment).step_by(wanted.len()).map(|split| split.size).min().unwrap_or(0);
            splits.iter_mut().skip(experiment).step_by(wanted.len()).for_each(|split| split.size = size);
        }
        Ok((
            splits,
            format!("{rounds} random split{} from seed {}{sizes}", if rounds == 1 { "" } else { "s" }, protocol.seed),
        ))
    }

    /// Training takes from the front, so a unit for each class is set aside from the back.
    fn reserve_tests<'u>(&self, mut units: Vec<&'u Unit>) -> (Vec<&'u Unit>, Vec<&'u Unit>) {
        let (mut left, mut is_tested) = (self.counts.clone(), vec![false; self.counts.len()]);
        units.reverse();
        let (reserved, mut rest): (Vec<_>, Vec<_>) = units.into_iter().partition(|unit| {
            let is_needed = !unit.is_pooled && unit.classes.keys().any(|&class| !is_tested[class]);
            let is_taken = is_needed && unit.classes.iter().all(|(&class, &count)| left[class] > count);
            for (&class, count) in unit.classes.iter().filter(|_| is_taken) {
                (left[class], is_tested[class]) = (left[class] - count, true);
            }
            is_taken
        });
        rest.reverse();
        (rest, reserved)
    }

    /// Fills training and then validation from the front of `units`. The rest are tested, after `reserved`.
    fn deal(&self, units: &[&Unit], reserved: &[&Unit], wanted: &[usize], round: usize) -> Result<Split> {
        let [mut train, mut val, mut test] = [0; 3].map(|_| vec![Vec::new(); wanted.len()]);
        let (validating, mut tested) = (vec![self.protocol.val.unwrap_or(0); wanted.len()], Vec::new());
        let fill = |part: &mut [Vec<usize>], wanted: &[usize], unit: &Unit| {
            let mut is_used = false;
            for &image in &unit.images {
                let class = self.dataset.samples[image].label;
                if part[class].len() < wanted[class] {
                    part[class].push(image);
                    is_used = true;
                }
            }
            is_used
        };
        for &unit in units {
            if !fill(&mut train, wanted, unit) && !fill(&mut val, &validating, unit) && !unit.is_pooled {
                tested.push(unit);
            }
        }
        let cap = vec![self.protocol.test_cap.unwrap_or(usize::MAX); wanted.len()];
        reserved.iter().chain(tested.iter().rev()).for_each(|unit| _ = fill(&mut test, &cap, unit));
        let lacks = |class: &usize| train[*class].is_empty() || test[*class].is_empty();
        if let Some(class) = (0..wanted.len()).find(lacks) {
            // A round without a class would be scored on the others alone, which flatters it.
            let (class, remedy) =
                (&self.dataset.classes[class], self.protocol.folds.map_or("", |_| ", or lower --folds"));
            return Err(Error::Split(format!(
                "class '{class}' has too few images or groups outside the codebook pool to be trained and tested on in \
                 every round; add some{remedy}"
            )));
        }
        let size = train.iter().map(Vec::len).min().unwrap_or(0);
        Ok(Split {
            size,
            round,
            train: train.concat(),
            val: val.concat(),
            test: test.concat(),
            pool: self.units.pool.clone(),
        })
    }

    /// Each unit outside the pool is tested once, in the fold that has the least of its classes so far.
    fn folds(&self, count: usize) -> Result<(Vec<Split>, String)> {
        let units = self.units.ranked(Some(0));
        let testable = units.iter().filter(|unit| !unit.is_pooled).count();
        if !(2..=testable).contains(&count) {
            return Err(Error::Split(format!(
                "--folds must be from 2 to {testable}, the images or groups that can be tested, got {count}"
            )));
        }
        let (mut loads, mut totals) = (vec![vec![0; self.counts.len()]; count], vec![0; count]);
        let place = |unit: &&Unit| {
            let crowding =
                |fold: &usize| (unit.classes.keys().map(|&class| loads[*fold][class]).sum::<usize>(), totals[*fold]);
            let fold = (0..count).min_by_key(crowding).filter(|_| !unit.is_pooled)?;
            unit.classes.iter().for_each(|(&class, images)| loads[fold][class] += images);
            totals[fold] += unit.images.len();
            Some(fold)
        };
        let places: Vec<Option<usize>> = units.iter().map(place).collect();
        let split = |fold: usize| {
            let side = |is_tested| {
                units
                    .iter()
                    .zip(&places)
                    .filter(|(_, place)| (**place == Some(fold)) == is_tested)
                    .map(|(unit, _)| *unit)
                    .collect::<Vec<_>>()
            };
            let spare = self
                .counts
                .iter()
                .zip(&loads[fold])
                .map(|(count, tested)| (count - tested).saturating_sub(self.protocol.val.unwrap_or(0)));
            self.deal(&side(false), &side(true), &spare.collect::<Vec<_>>(), fold)
        };
        let mut splits = (0..count).map(split).collect::<Result<Vec<_>>>()?;
        let size = splits.iter().map(|split| split.size).min().unwrap_or(0);
        splits.iter_mut().for_each(|split| split.size = size);
        Ok((splits, format!("{count} folds from seed {}{}", self.protocol.seed, describe_sizes(&[], self.protocol))))
    }
}
