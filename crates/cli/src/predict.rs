//! `predict`.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use serde::Serialize;
use sparsight_cache::replace_file;
use sparsight_pipeline::{Guess, Observer, mean_class_accuracy};
use sparsight_report::{as_text, write_csv};

use crate::console::Console;
use crate::inputs::Inputs;
use crate::{WrongCall, places};

const COLUMNS: [&str; 4] = ["path", "label", "score", "error"];
const UNSURE: &str = "unsure";

#[derive(Args)]
pub struct Predict {
    #[command(flatten)]
    inputs: Inputs,
    /// Give the K best classes
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    top: u32,
    /// Answer "unsure" where the best class's probability is below P
    #[arg(long, value_name = "P", value_parser = probability)]
    threshold: Option<f32>,
    /// Also write the answers to a CSV file
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
}

fn probability(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|value| (0.0..=1.0).contains(value)).ok_or("give a probability from 0 to 1, such as 0.8")
}

#[derive(Clone, Copy, Serialize)]
struct Named<'a> {
    label: &'a str,
    score: f32,
    decision: f32,
}

#[derive(Serialize)]
struct Answer<'a> {
    path: String,
    #[serde(flatten)]
    best: Option<Named<'a>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unsure: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    top: Vec<Named<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    truth: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl Answer<'_> {
    /// The answer, and then the further guesses.
    fn guesses(&self) -> impl Iterator<Item = &Named<'_>> {
        self.best.iter().chain(self.top.iter().skip(1))
    }

    fn line(&self) -> String {
        let start = if self.unsure { format!("{}\t{UNSURE}", self.path) } else { self.path.clone() };
        self.top.iter().fold(start, |line, guess| format!("{line}\t{}\t{:.3}", guess.label, guess.score)) + "\n"
    }

    /// The path, the answer, the error, the further guesses, and under a threshold the best guess.
    fn cells(&self, top: usize, has_threshold: bool) -> Vec<String> {
        let mut cells = vec![as_text(&self.path).into_owned()];
        cells.extend(self.guesses().flat_map(|guess| [as_text(guess.label).into_owned(), guess.score.to_string()]));
        cells.resize(1 + 2 * top, String::new());
        cells.insert(3, as_text(self.error.as_deref().unwrap_or_default()).into_owned());
        cells.extend(has_threshold.then(|| as_text(self.top.first().map_or("", |best| best.label)).into_owned()));
        cells
    }
}

/// The headings of a table with `top` guesses.
fn header(top: usize, has_threshold: bool) -> Vec<String> {
    let further = (2..=top).flat_map(|rank| [format!("label_{rank}"), format!("score_{rank}")]);
    COLUMNS.map(String::from).into_iter().chain(further).chain(has_threshold.then(|| "guess".to_owned())).collect()
}

/// A table that has gained a column, or a spreadsheet's separators or line ends, has been worked on.
fn is_earlier_table(path: &Path) -> bool {
    let mut first = String::new();
    File::open(path).and_then(|file| BufReader::new(file.take(1 << 20)).read_line(&mut first)).ok();
    first == header(1 + first.matches("label_").count(), first.ends_with("guess\n")).join(",") + "\n"
}

/// The accuracy on the images that have a class, given as their truth, the best guess, and whether it was unsure.
fn accuracy(known: &[(usize, usize, bool)]) -> String {
    let percent = |is_counted: fn(bool) -> bool| {
        let counted = || known.iter().filter(|(.., unsure)| is_counted(*unsure));
        format!(
            "{:.2}% of {}",
            100.0 * counted().filter(|(truth, guess, _)| truth == guess).count() as f64
                / counted().count().max(1) as f64,
            counted().count()
        )
    };
    let by_class = mean_class_accuracy(known.iter().map(|&(truth, guess, _)| (truth, guess)));
    let sure = if known.iter().any(|(.., unsure)| *unsure) {
        format!("; {} where it is sure", percent(|unsure| !unsure))
    } else {
        String::new()
    };
    format!(
        "accuracy of the best guess, where the class is known: {} images, {by_class:.2}% as a mean over classes{sure}",
        percent(|_| true)
    )
}

impl Predict {
    pub fn execute(&self, console: &Console) -> Result<()> {
        if let Some(path) = &self.csv {
            let may_replace = |path: &Path| is_earlier_table(path) && !self.inputs.names(path);
            places::prepare_file(path, may_replace, "a table of predictions that may be replaced")?;
        }
        let (model, images) = self.inputs.open(console)?;
        if self.threshold.is_some() && !model.is_calibrated() {
            return Err(WrongCall(
                "--threshold needs a calibrated model; train it again, with two or more images a class".to_owned(),
            )
            .into());
        }
        let (classes, mut known, mut answers) = (model.classes(), Vec::new(), Vec::new());
        let top = classes.len().min(self.top as usize);
        for ((path, &truth), outcome) in
            images.files.iter().zip(&images.truths).zip(model.predict(&images.inputs(), top, console)?)
        {
            let guesses = outcome.as_deref().unwrap_or_default();
            let unsure = guesses.first().zip(self.threshold).is_some_and(|(best, threshold)| best.score < threshold);
            known.extend(truth.zip(guesses.first()).map(|(truth, best)| (truth, best.class, unsure)));
            let top: Vec<_> = guesses
                .iter()
                .map(|&Guess { class, score, decision }| Named { label: &classes[class], score, decision })
                .collect();
            let best = top.first().map(|&best| if unsure { Named { label: UNSURE, ..best } } else { best });
            let (truth, error) =
                (truth.map(|class| classes[class].as_str()), outcome.err().inspect(|error| console.fail(error)));
            answers.push(Answer {
                path: path.to_string_lossy().into_owned(),
                best,
                unsure,
                top,
                truth,
                error: error.map(|error| error.to_string()),
            });
        }
        if let Some(path) = &self.csv {
            let header = header(top, self.threshold.is_some());
            replace_file(path, |file| {
                write_csv(file, &header, answers.iter().map(|answer| answer.cells(top, self.threshold.is_some())))
            })
            .with_context(|| format!("cannot write {}", path.display()))?;
        }
        console.result(
            &answers,
            &answers.iter().filter(|answer| answer.error.is_none()).map(Answer::line).collect::<String>(),
        )?;
        if !known.is_empty() {
            console.say(&accuracy(&known));
        }
        Ok(())
    }
}
