//! `dataset check`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use serde_json::json;
use sparsight_dataset::{Dataset, Facts, GivenSplit, ImageSize, Role};
use sparsight_pipeline::{Observer, Session, skip_unreadable};
use sparsight_report::Table;

use crate::console::Console;
use crate::data::Data;
use crate::places;

#[derive(Args)]
pub struct Check {
    /// A folder of labelled images, a CSV file of paths and labels, or the name of a public data set
    data: PathBuf,
}

/// Shows progress, and leaves the skipped files to the result.
struct Progress<'a>(&'a Console<'a>);

impl Observer for Progress<'_> {
    fn begin(&self, name: &str, steps: usize) {
        self.0.begin(name, steps);
    }

    fn advance(&self, steps: usize) {
        self.0.advance(steps);
    }
}

fn section(title: &str, lines: &[String]) -> String {
    format!("\n{title}: {}\n{}", lines.len(), lines.iter().map(|line| format!("  {line}\n")).collect::<String>())
}

impl Check {
    pub fn execute(&self, cache: Option<&Path>, console: &Console) -> Result<()> {
        let Data { path, mut dataset, .. } = Data::open(&self.data, None)?;
        let cache = places::open_cache(cache, Some(&path))?;
        // What is wrong with a class is best seen beside the files that were skipped.
        if let Err(error) =
            skip_unreadable(&mut dataset, &ImageSize::default(), &Session::new(&cache, &Progress(console)))
        {
            console.fail(error);
        }
        let Dataset { samples, classes, layout, skipped, given, notes, .. } = &dataset;
        let mut counts = vec![0; classes.len()];
        samples.iter().for_each(|sample| counts[sample.label] += 1);
        let mut facts: Vec<Facts> = samples.iter().filter_map(|sample| sample.facts).collect();
        facts.sort_by_key(|facts| u64::from(facts.width) * u64::from(facts.height));
        let [smallest, median, largest] = [0, 1, 2]
            .map(|half| facts.get(half * facts.len().saturating_sub(1) / 2).map(|facts| [facts.width, facts.height]));
        let grey = facts.iter().filter(|facts| facts.is_grey).count();
        let names = |group: &Vec<usize>| group.iter().map(|&index| samples[index].name.as_str()).collect::<Vec<_>>();
        let (conflicts, copies): (Vec<_>, Vec<_>) =
            dataset.duplicates().into_iter().partition(|group| dataset.is_disputed(group));
        let [conflicts, copies] = [conflicts, copies].map(|groups| groups.iter().map(names).collect::<Vec<_>>());
        let sizes = |split: &GivenSplit| {
            [Role::Train, Role::Val, Role::Test]
                .map(|role| samples.iter().filter(|sample| split.roles[sample.row] == Some(role)).count())
        };
        let splits: Vec<_> = given.iter().map(sizes).collect();
        let groups = samples.iter().filter_map(|sample| sample.group).collect::<HashSet<_>>().len();
        let notes = [notes.clone(), dataset.split_notes()].concat();
        let summary = json!({
            "layout": layout, "images": samples.len(), "splits": splits, "groups": groups, "grey": grey,
            "classes": classes.iter().zip(&counts).map(|(name, count)| json!({ "name": name, "images": count })).collect::<Vec<_>>(),
            "sizes": { "smallest": smallest, "median": median, "largest": largest },
            "duplicates": copies, "conflicts": conflicts, "skipped": skipped, "notes": notes,
        });
        let rows = classes.iter().zip(&counts).map(|(name, count)| [name.clone(), count.to_string()]);
        let mut text =
            format!("Layout: {layout}\n{} images in {} classes and {groups} groups\n", samples.len(), classes.len());
        for [train, val, test] in splits {
            text += &format!("Brings a split of {train} training, {val} validation and {test} test images\n");
        }
        if let [Some([a, b]), Some([c, d]), Some([e, f])] = [smallest, median, largest] {
            text += &format!("Sizes from {a}×{b} over a median of {c}×{d} to {e}×{f}; {grey} images are grey\n");
        }
        text += &format!("\n{}", Table::new(["class", "images"], 1).with(rows).to_text());
        for (title, groups) in [("Duplicates", &copies), ("Images under different labels", &conflicts)] {
            text += &section(title, &groups.iter().map(|group| group.join(" = ")).collect::<Vec<_>>());
        }
        text += &section(
            "Skipped",
            &skipped.iter().map(|file| format!("{}: {}", file.path, file.reason)).collect::<Vec<_>>(),
        );
        notes.iter().for_each(|note| console.note(note));
        console.result(&summary, &text)
    }
}
