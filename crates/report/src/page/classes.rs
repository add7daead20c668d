//! Which classes are taken for which.

use std::collections::BTreeMap;

use minijinja::{Value, context};

use crate::{Run, Table};

const PAIRS: usize = 15;
/// The most letters of a name along the matrix.
const LABEL: usize = 20;
/// The most cells drawn; the rarest confusions go first.
const CELLS: usize = 30_000;

/// The per-class table, the confused pairs and the matrix, over the rounds with `train` training images.
pub fn describe(run: &Run, train: usize) -> Value {
    let (names, mut counts) = (&run.dataset.classes, BTreeMap::<(usize, usize), usize>::new());
    let (mut tested, mut answered) = (vec![0; names.len()], vec![0; names.len()]);
    for (split, predictions) in
        run.plan.splits.iter().zip(&run.evaluation.predictions).filter(|(split, _)| split.size == train)
    {
        for (truth, answer) in
            split.test.iter().zip(predictions).map(|(&image, answer)| (run.dataset.samples[image].label, answer.class))
        {
            *counts.entry((truth, answer)).or_default() += 1;
            tested[truth] += 1;
            answered[answer] += 1;
        }
    }
    let percent = |part: usize, whole: usize| {
        if whole > 0 { format!("{:.1}", 100.0 * part as f64 / whole as f64) } else { "–".to_owned() }
    };
    let rows = names.iter().enumerate().map(|(class, name)| {
        let right = counts.get(&(class, class)).copied().unwrap_or(0);
        [name.clone(), percent(right, answered[class]), percent(right, tested[class]), tested[class].to_string()]
    });
    let mut cells: Vec<_> = counts
        .iter()
        .map(|(&(truth, answer), &count)| (truth, answer, count, count as f64 / tested[truth] as f64))
        .collect();
    cells.sort_by(|a, b| b.3.total_cmp(&a.3));
    let confused = cells.iter().filter(|cell| cell.0 != cell.1).take(PAIRS);
    let pairs = confused.map(|&(truth, answer, count, _)| {
        [names[truth].clone(), names[answer].clone(), percent(count, tested[truth]), count.to_string()]
    });
    // The root keeps a rare confusion visible.
    let shaded = cells
        .iter()
        .take(CELLS)
        .map(|&(truth, answer, count, share)| (truth, answer, count, (100.0 * share.sqrt()).ceil() / 100.0));
    let short = |name: &String| {
        if name.chars().count() > LABEL { name.chars().take(LABEL - 1).chain(['…']).collect() } else { name.clone() }
    };
    context! {
        table => Table::new(["class", "precision, %", "recall, %", "tests"], 1).with(rows),
        pairs => Table::new(["class", "taken for", "%", "times"], 2).with(pairs),
        cells => shaded.collect::<Vec<_>>(),
        names => names.iter().map(|name| (name, short(name))).collect::<Vec<_>>(),
        margin => 16 + 7 * names.iter().map(|name| short(name).chars().count()).max().unwrap_or(0),
    }
}
