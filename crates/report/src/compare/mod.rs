//! Several runs side by side.

mod paired;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use minijinja::context;
use serde::Serialize;
use sparsight_cache::Replacement;
use sparsight_dataset::{Result, read_text};
use sparsight_pipeline::{Accuracy, Recipe};

use self::paired::{Difference, Rounds};
use crate::folder::{RECIPE, is_foreign};
use crate::page::{MARK, render};
use crate::plot::{Plot, Series, Style};
use crate::{Results, Table};

const COLUMNS: [&str; 10] =
    ["run", "differs in", "train", "rounds", "accuracy", "std", "shared", "difference", "95% from", "to"];
const LEGEND: &str = "Mean per-class accuracy in percent. A difference is from the first run, on the splits that the two share, \
    and is empty where they share none. Its interval is over those splits, or over the test images if there is one split.";
/// The settings that a row names.
const NAMED: usize = 3;

/// Each file with what its start holds if we wrote it.
const FILES: [(&str, &str); 5] = [
    ("comparison.html", MARK),
    ("comparison.svg", r#"class="plot" role="img""#),
    ("comparison.md", "| run | differs in |"),
    ("comparison.csv", "run,differs in,"),
    ("comparison.tex", "run & differs in &"),
];

/// Runs beside the first of them.
#[derive(Debug, Serialize)]
pub struct Comparison {
    runs: Vec<Compared>,
}

#[derive(Debug, Serialize)]
struct Compared {
    name: String,
    /// Its values of the settings that not all runs share.
    settings: BTreeMap<String, String>,
    results: Vec<Row>,
}

#[derive(Debug, Serialize)]
struct Row {
    #[serde(flatten)]
    accuracy: Accuracy,
    paired: Option<Difference>,
}

impl Comparison {
    /// Reads run folders.
    pub fn read(folders: &[PathBuf]) -> Result<Self> {
        let last_name = |folder: &PathBuf| folder.file_name().map(|name| name.to_string_lossy().into_owned());
        let are_distinct = folders.iter().filter_map(last_name).collect::<BTreeSet<_>>().len() == folders.len();
        let (mut runs, mut first) = (Vec::new(), None);
        for folder in folders {
            let (results, rounds) = (Results::read(folder)?, Rounds::read(folder)?);
            let row = |accuracy: Accuracy| Row {
                paired: first.as_ref().and_then(|first| rounds.difference(first, accuracy.train)),
                accuracy,
            };
            // A recipe that has been edited out of shape costs only its settings.
            let mut settings = Recipe::parse(&read_text(&folder.join(RECIPE))?, &[])
                .map(|recipe| recipe.settings())
                .unwrap_or_default();
            settings.extend([
                ("images".to_owned(), results.dataset.images.to_string()),
                ("seed".to_owned(), results.seed.to_string()),
            ]);
            runs.push(Compared {
                name: last_name(folder).filter(|_| are_distinct).unwrap_or_else(|| folder.display().to_string()),
                settings,
                results: results.results.into_iter().map(row).collect(),
            });
            first.get_or_insert(rounds);
        }
        let all: Vec<_> = runs.iter().map(|run| run.settings.clone()).collect();
        runs.iter_mut()
            .for_each(|run| run.settings.retain(|key, value| all.iter().any(|other| other.get(key) != Some(value))));
        Ok(Self { runs })
    }

    /// A row for each run and training size.
    pub fn table(&self) -> Table {
        let rows = self.runs.iter().flat_map(|run| {
            let settings = match run.settings.len() {
                ..=NAMED => {
                    run.settings.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" ")
                }
                many => format!("{many} settings"),
            };
            run.results.iter().map(move |Row { accuracy, paired }| {
                let texts =
                    [run.name.clone(), settings.clone(), accuracy.train.to_string(), accuracy.rounds.len().to_string()];
                let own = [accuracy.mean, accuracy.std].map(|value| format!("{value:.2}"));
                let shared = paired.map(|paired| paired.splits.to_string()).unwrap_or_default();
                let paired = paired.map(|paired| {
                    [paired.mean, paired.low, paired.high].map(|value| format!("{value:+.2}").replace("-0.00", "+0.00"))
                });
                texts.into_iter().chain(own).chain([shared]).chain(paired.unwrap_or_default())
            })
        });
        Table::new(COLUMNS, 2).with(rows)
    }

    /// The table for the terminal, and how to read it.
    pub fn to_text(&self) -> String {
        format!("{}\n{}\n", self.table().to_text(), LEGEND.replace(". ", ".\n"))
    }

    fn plot(&self) -> Plot {
        let sizes: BTreeSet<_> = self.runs.iter().flat_map(|run| &run.results).map(|row| row.accuracy.train).collect();
        let series = |(number, run): (u32, &Compared)| {
            let along = |row: &Row| if sizes.len() > 1 { row.accuracy.train as f64 } else { number.into() };
            let points = run.results.iter().map(|row| [along(row), row.accuracy.mean, row.accuracy.std]).collect();
            Series { name: run.name.clone(), style: Style::Measured, points }
        };
        let along = if sizes.len() > 1 { "training images a class" } else { "run" };
        Plot::new([along, "accuracy, %"], (1..).zip(&self.runs).map(series).collect(), true)
    }

    /// A file in `folder` that [`write`](Self::write) would replace, unless it belongs to an earlier comparison.
    pub fn foreign_file(folder: &Path) -> Option<&'static str> {
        FILES.into_iter().find(|(name, mark)| is_foreign(&folder.join(name), mark)).map(|(name, _)| name)
    }

    /// Writes the page, the plot, and the table in each format.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let (table, mut files) = (self.table(), Replacement::default());
        let values = context! { title => "Comparison of runs", runs => table, plot => self.plot(), legend => LEGEND };
        let page = render(include_str!("../page/comparison.html"), values.clone())?;
        let plot = render(r#"{% from "plot.svg" import draw %}{{ draw(plot) }}"#, values)?;
        for ((name, _), text) in
            FILES.into_iter().zip([page, plot, table.to_markdown(), table.to_csv(), table.to_latex()])
        {
            files.add(&folder.join(name), |file| file.write_all(text.as_bytes()))?;
        }
        files.commit()
    }
}
