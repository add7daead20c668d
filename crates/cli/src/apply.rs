//! `predict` and `features`: a model applied to new images.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use ndarray_npy::WriteNpyExt;
use serde::Serialize;
use serde_json::json;
use sparsight_cache::replace_file;
use sparsight_dataset::image_files;
use sparsight_pipeline::{Model, Observer, Ranking};
use sparsight_report::{as_text, write_csv};

use crate::arguments::{Features, Inputs, Predict};
use crate::console::Console;
use crate::places;

#[derive(Clone, Serialize)]
struct Guess<'a> {
    label: &'a str,
    score: f32,
}

#[derive(Serialize)]
struct Answer<'a> {
    path: String,
    #[serde(flatten)]
    best: Option<Guess<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    top: Vec<Guess<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

impl<'a> Answer<'a> {
    fn new(path: &Path, outcome: sparsight_pipeline::Result<Ranking>, classes: &'a [String]) -> Self {
        let top: Vec<_> =
            outcome.iter().flatten().map(|&(class, score)| Guess { label: &classes[class], score }).collect();
        Self {
            path: path.to_string_lossy().into_owned(),
            best: top.first().cloned(),
            top,
            error: outcome.err().map(|error| error.to_string()),
        }
    }

    fn line(&self) -> String {
        self.top.iter().fold(self.path.clone(), |line, guess| format!("{line}\t{}\t{:.3}", guess.label, guess.score))
            + "\n"
    }

    /// The path, the best guess, the error, and then the further guesses.
    fn cells(&self, top: usize) -> Vec<String> {
        let guess = |rank| {
            self.top.get(rank).map_or_else(Default::default, |guess: &Guess| {
                [as_text(guess.label).into_owned(), guess.score.to_string()]
            })
        };
        let mut cells: Vec<String> =
            [as_text(&self.path).into_owned()].into_iter().chain((0..top).flat_map(guess)).collect();
        cells.insert(3, as_text(self.error.as_deref().unwrap_or_default()).into_owned());
        cells
    }
}

fn open(inputs: &Inputs, console: &Console) -> Result<(Model, Vec<PathBuf>)> {
    let (model, mut files) = (Model::load(&inputs.model)?, Vec::new());
    for path in &inputs.paths {
        files.extend(if path.is_dir() { image_files(path)? } else { vec![path.clone()] });
    }
    if files.is_empty() {
        bail!(
            "{} holds no images; a folder is searched for names that end in .jpg, .png and the like",
            inputs.paths[0].display()
        );
    }
    console.begin("images", files.len());
    Ok((model, files))
}

/// Names each failure, and gives the exit status.
fn report_failures(failures: impl Iterator<Item = impl std::fmt::Display>, console: &Console) -> ExitCode {
    failures.fold(ExitCode::SUCCESS, |_, failure| {
        console.say(&format!("error: {failure}"));
        ExitCode::FAILURE
    })
}

pub fn predict(arguments: &Predict, console: &Console) -> Result<ExitCode> {
    if let Some(path) = &arguments.csv {
        let is_earlier_table =
            |path: &Path| std::fs::read(path).is_ok_and(|bytes| bytes.starts_with(b"path,label,score,error"));
        places::prepare_file(path, is_earlier_table, "a table of predictions")?;
    }
    let (model, files) = open(&arguments.inputs, console)?;
    let top = model.classes().len().min(arguments.top as usize);
    let outcomes = files.iter().zip(model.predict(&files, top, console)?);
    let answers: Vec<_> = outcomes.map(|(path, outcome)| Answer::new(path, outcome, model.classes())).collect();
    if let Some(path) = &arguments.csv {
        let further: Vec<String> =
            (2..=top).flat_map(|rank| [format!("label_{rank}"), format!("score_{rank}")]).collect();
        let header: Vec<&str> =
            ["path", "label", "score", "error"].into_iter().chain(further.iter().map(String::as_str)).collect();
        write_csv(path, &header, answers.iter().map(|answer| answer.cells(top)))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let status = report_failures(answers.iter().filter_map(|answer| answer.error.as_ref()), console);
    console.result(
        &answers,
        &answers.iter().filter(|answer| answer.error.is_none()).map(Answer::line).collect::<String>(),
    )?;
    Ok(status)
}

pub fn features(arguments: &Features, console: &Console) -> Result<ExitCode> {
    let ((model, files), out) = (open(&arguments.inputs, console)?, &arguments.out);
    if let Some(path) = files.iter().find(|path| path.to_string_lossy().contains(['\n', '\r'])) {
        bail!("{path:?} has a line break in its name, so paths.txt cannot list it; rename it");
    }
    places::prepare_folder(out)?;
    let (matrices, failures) = model.features(&files, console);
    let context = || format!("cannot write to {}", out.display());
    for (name, matrix) in model.recipe().channels.keys().zip(&matrices) {
        let write = |file: &mut std::fs::File| matrix.write_npy(BufWriter::new(file)).map_err(std::io::Error::other);
        replace_file(&out.join(format!("{name}.npy")), write).with_context(context)?;
    }
    let readable = files.iter().zip(&failures).filter(|(_, failure)| failure.is_none());
    let lines: Vec<String> = readable.map(|(path, _)| format!("{}\n", path.display())).collect();
    replace_file(&out.join("paths.txt"), |file| file.write_all(lines.concat().as_bytes())).with_context(context)?;
    let status = report_failures(failures.iter().flatten(), console);
    let channels: Vec<_> = model.recipe().channels.keys().collect();
    let summary = json!({ "path": out.to_string_lossy(), "images": lines.len(), "channels": channels });
    console.result(&summary, &format!("Wrote the vectors of {} images to {}\n", lines.len(), out.display()))?;
    Ok(status)
}
