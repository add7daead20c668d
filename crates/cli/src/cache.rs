//! `cache list`, `verify` and `prune`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::{ArgGroup, Args, Subcommand};
use rayon::prelude::*;
use serde_json::json;
use sparsight_cache::{Cache, Entry};
use sparsight_pipeline::{Observer, in_units};
use sparsight_report::Table;

use crate::console::Console;
use crate::places;

#[derive(Subcommand)]
pub enum Command {
    /// Show the size and age of each kind of entry
    List,
    /// Check every entry against its checksum; a damaged one is computed again when it is needed
    Verify {
        /// Remove the damaged ones
        #[arg(long)]
        remove: bool,
    },
    /// Remove entries, the least recently used first
    Prune(Prune),
}

#[derive(Args)]
#[command(group = ArgGroup::new("limit").required(true).multiple(true))]
pub struct Prune {
    /// Keep at most this much, such as 5GB
    #[arg(long, value_name = "SIZE", group = "limit", value_parser = size)]
    max_size: Option<ByteSize>,
    /// Remove what has not been used for this long, such as 30d or 12h
    #[arg(long, value_name = "AGE", group = "limit", value_parser = span)]
    older_than: Option<Duration>,
    /// Remove every entry
    #[arg(long, group = "limit")]
    all: bool,
    /// Only say what would be removed
    #[arg(long)]
    dry_run: bool,
}

/// A bare 5 would mean bytes and empty the cache, where gigabytes were surely meant.
fn size(text: &str) -> Result<ByteSize, &'static str> {
    let has_unit = text.trim_end().ends_with(char::is_alphabetic);
    text.trim().parse().ok().filter(|_| has_unit).ok_or("give a size with its unit, such as 5GB or 500MB")
}

fn span(text: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(text).map_err(|_| "give an age with its unit, such as 30d or 12h")
}

fn age(entry: &Entry) -> Duration {
    entry.used.elapsed().unwrap_or_default()
}

fn bytes<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> u64 {
    entries.into_iter().map(|entry| entry.bytes).sum()
}

fn remove(entry: &Entry) -> Result<()> {
    entry.remove().with_context(|| format!("cannot remove {}; check its permissions", entry.path.display()))
}

impl Command {
    pub fn execute(&self, cache: Option<&Path>, console: &Console) -> Result<()> {
        let cache = places::open_cache(cache, None)?;
        match self {
            Self::List => list(&cache, console),
            Self::Verify { remove } => verify(&cache, *remove, console),
            Self::Prune(prune) => prune.execute(&cache, console),
        }
    }
}

fn list(cache: &Cache, console: &Console) -> Result<()> {
    let (entries, mut kinds) = (cache.entries(), BTreeMap::<&str, Vec<&Entry>>::new());
    entries.iter().for_each(|entry| kinds.entry(&entry.kind).or_default().push(entry));
    let days =
        |entries: &[&Entry]| [entries[0], entries[entries.len() - 1]].map(|entry| age(entry).as_secs_f64() / 86_400.0);
    let rows = kinds.iter().map(|(kind, entries)| {
        let [oldest, newest] = days(entries).map(|days| format!("{days:.1}"));
        [(*kind).to_owned(), entries.len().to_string(), in_units(bytes(entries.iter().copied())), oldest, newest]
    });
    let table = Table::new(["kind", "entries", "size", "days unused, most", "least"], 1).with(rows);
    let described = |(kind, entries): (&&str, &Vec<&Entry>)| json!({ "kind": kind, "entries": entries.len(), "bytes": bytes(entries.iter().copied()), "days_unused": days(entries) });
    let summary = json!({ "path": cache.root().to_string_lossy(), "entries": entries.len(), "bytes": bytes(&entries), "kinds": kinds.iter().map(described).collect::<Vec<_>>() });
    console.result(
        &summary,
        &format!("{}\n{} in {}\n", table.to_text(), in_units(bytes(&entries)), cache.root().display()),
    )
}

fn verify(cache: &Cache, removes: bool, console: &Console) -> Result<()> {
    let entries = cache.entries();
    console.begin("entries", entries.len());
    let damaged: Vec<_> =
        entries.par_iter().inspect(|_| console.advance(1)).filter(|entry| !entry.is_whole()).collect();
    for entry in &damaged {
        if removes {
            remove(entry)?;
        } else {
            console.fail(format_args!(
                "{} is damaged; a run computes it again, and --remove deletes it",
                entry.path.display()
            ));
        }
    }
    let paths: Vec<_> = damaged.iter().map(|entry| entry.path.to_string_lossy()).collect();
    let text = format!(
        "{} of {} entries {}\n",
        damaged.len(),
        entries.len(),
        if removes { "were damaged and removed" } else { "are damaged" }
    );
    console.result(&json!({ "entries": entries.len(), "damaged": paths }), &text)
}

impl Prune {
    fn execute(&self, cache: &Cache, console: &Console) -> Result<()> {
        let entries = cache.entries();
        let (mut left, mut removed) = (bytes(&entries), 0);
        for entry in &entries {
            if self.all
                || self.max_size.is_some_and(|most| left > most.0)
                || self.older_than.is_some_and(|most| age(entry) > most)
            {
                (!self.dry_run).then(|| remove(entry)).transpose()?;
                (left, removed) = (left - entry.bytes, removed + 1);
            }
        }
        let (freed, verb) = (bytes(&entries) - left, if self.dry_run { "Would remove" } else { "Removed" });
        let text = format!("{verb} {removed} entries of {}, leaving {}\n", in_units(freed), in_units(left));
        console.result(&json!({ "removed": removed, "freed": freed, "bytes": left }), &text)
    }
}
