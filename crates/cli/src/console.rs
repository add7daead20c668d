//! Results on standard output; progress and warnings on standard error.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use sparsight_pipeline::{Observer, Stage};

pub struct Console {
    json: bool,
    bar: ProgressBar,
}

impl Console {
    pub fn new(json: bool) -> Self {
        let bar = ProgressBar::no_length();
        bar.set_style(style(""));
        bar.enable_steady_tick(Duration::from_millis(500));
        Self { json, bar }
    }

    /// Removes the progress bar.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    /// Writes a line to standard error, which is no reason to stop if it is closed.
    pub fn say(&self, line: &str) {
        self.bar.suspend(|| writeln!(io::stderr(), "{}", printable(line)).ok());
    }

    /// Prints a command's result in the form that was asked for.
    pub fn result(&self, json: &impl Serialize, text: &str) -> Result<()> {
        self.clear();
        let text = if self.json { serde_json::to_string_pretty(json)? + "\n" } else { printable(text) };
        match io::stdout().write_all(text.as_bytes()) {
            // A reader such as `head` has seen enough.
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            outcome => Ok(outcome?),
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// File names may hold escape sequences, which a terminal would obey.
fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "\u{fffd}")
}

impl Observer for Console {
    fn begin(&self, name: &str, steps: usize) {
        self.bar.set_style(style("{msg:24} {wide_bar} {percent:>3}%  {eta} left"));
        self.bar.set_message(name.to_owned());
        self.bar.set_length(steps as u64);
        self.bar.reset();
    }

    fn advance(&self, steps: usize) {
        self.bar.inc(steps as u64);
    }

    fn finish(&self, Stage { name, computed, cached, seconds }: &Stage) {
        self.say(&format!("{name:24} {computed:>6} computed {cached:>6} cached {seconds:>8.1} s"));
    }

    fn note(&self, text: &str) {
        self.say(&format!("note: {text}"));
    }
}
