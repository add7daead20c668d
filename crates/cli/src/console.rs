//! Results on standard output; progress and warnings on standard error.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use sparsight_pipeline::{Observer, Stage};

/// Where a command's result goes.
pub enum Outlet<'a> {
    Text,
    Json,
    /// To a program that called the command, which also hears the notes and may interrupt.
    Caller(&'a dyn Observer, &'a OnceLock<serde_json::Value>),
}

pub struct Console<'a> {
    outlet: Outlet<'a>,
    bar: ProgressBar,
    has_failed: AtomicBool,
}

impl<'a> Console<'a> {
    pub fn new(outlet: Outlet<'a>) -> Self {
        let bar = if let Outlet::Caller(..) = outlet { ProgressBar::hidden() } else { ProgressBar::no_length() };
        bar.set_style(style(""));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(500));
        }
        Self { outlet, bar, has_failed: AtomicBool::new(false) }
    }

    /// Reports a failure that the command goes on from, and that makes its exit status 1.
    pub fn fail(&self, cause: impl std::fmt::Display) {
        self.has_failed.store(true, Ordering::Relaxed);
        self.warn("error", &cause.to_string());
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    /// Removes the progress bar.
    pub fn clear(&self) {
        self.bar.finish_and_clear();
    }

    /// Writes a line to standard error, which is no reason to stop if it is closed.
    fn print(&self, line: &str) {
        self.bar.suspend(|| writeln!(io::stderr(), "{}", printable(line))).ok();
    }

    /// Writes a note or an error, under that heading.
    fn warn(&self, heading: &str, text: &str) {
        match self.outlet {
            Outlet::Caller(observer, _) => observer.note(text),
            _ => self.print(&format!("{heading}: {text}")),
        }
    }

    /// Prints a command's result in the form that was asked for.
    pub fn result(&self, json: &impl Serialize, text: &str) -> Result<()> {
        self.clear();
        let text = match self.outlet {
            Outlet::Text => printable(text),
            Outlet::Json => serde_json::to_string_pretty(json)? + "\n",
            Outlet::Caller(_, result) => return Ok(serde_json::to_value(json).map(|value| _ = result.set(value))?),
        };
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

impl Observer for Console<'_> {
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

    fn say(&self, line: &str) {
        match self.outlet {
            Outlet::Caller(observer, _) => observer.say(line),
            _ => self.print(line),
        }
    }

    fn note(&self, text: &str) {
        self.warn("note", text);
    }

    fn is_interrupted(&self) -> bool {
        matches!(self.outlet, Outlet::Caller(observer, _) if observer.is_interrupted())
    }
}
