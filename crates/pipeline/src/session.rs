//! One job's cache, and its account of what each stage computed.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use ndarray::Array2;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sparsight_cache::{Cache, Key};

use crate::{Error, Result, stored};

/// What one stage did.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Stage {
    /// `codebook:`, `features:` or `kernel:` and a channel, or `classifier`.
    pub name: String,
    /// Images, codebooks, blocks or fits that were computed.
    pub computed: usize,
    /// Those that the cache made unnecessary, by holding them or what follows from them.
    pub cached: usize,
    /// The wall time.
    pub seconds: f64,
}

/// Follows a job's progress. Any thread may call it.
pub trait Observer: Sync {
    /// Work of `steps` steps begins, and replaces any earlier.
    fn begin(&self, _name: &str, _steps: usize) {}
    /// Some of its steps are done.
    fn advance(&self, _steps: usize) {}
    /// A stage is over.
    fn finish(&self, _stage: &Stage) {}
    /// Something that the user should know.
    fn note(&self, _text: &str) {}
}

/// An observer that does nothing.
#[derive(Debug)]
pub struct Silent;

impl Observer for Silent {}

#[derive(Default)]
struct Tally {
    name: String,
    needed: HashSet<Key>,
    computed: HashSet<Key>,
    seconds: f64,
}

impl Tally {
    fn stage(&self) -> Stage {
        let cached = self.needed.difference(&self.computed).count();
        Stage { name: self.name.clone(), computed: self.computed.len(), cached, seconds: self.seconds }
    }
}

#[derive(Default)]
struct Account {
    /// In the order of the chain.
    tallies: Vec<Tally>,
    reported: usize,
    /// Stages will run again for other splits, so their lines must wait.
    holding: bool,
    notes: Vec<String>,
}

impl Account {
    fn tally(&mut self, name: &str) -> (usize, &mut Tally) {
        let index = self.tallies.iter().position(|tally| tally.name == name).unwrap_or_else(|| {
            self.tallies.push(Tally { name: name.to_owned(), ..Tally::default() });
            self.tallies.len() - 1
        });
        (index, &mut self.tallies[index])
    }
}

/// The surroundings of one evaluation or training.
pub struct Session<'a> {
    pub(crate) cache: &'a Cache,
    pub(crate) observer: &'a dyn Observer,
    account: Mutex<Account>,
}

impl<'a> Session<'a> {
    /// A session that has done nothing yet.
    pub fn new(cache: &'a Cache, observer: &'a dyn Observer) -> Self {
        Self { cache, observer, account: Mutex::default() }
    }

    /// What each stage has done.
    pub fn stages(&self) -> Vec<Stage> {
        self.account().tallies.iter().map(Tally::stage).collect()
    }

    /// What the user has been told.
    pub fn notes(&self) -> Vec<String> {
        self.account().notes.clone()
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells the user, once.
    pub(crate) fn note(&self, text: &str) {
        let mut account = self.account();
        if !account.notes.iter().any(|known| known == text) {
            account.notes.push(text.to_owned());
            self.observer.note(text);
        }
    }

    /// Declares entries of `stage` that the job rests on. Stages are reported in the order of their first declaration.
    pub(crate) fn expect(&self, stage: &str, keys: impl IntoIterator<Item = Key>) {
        self.account().tally(stage).1.needed.extend(keys);
    }

    /// Holds back the stages' lines while more work on them is to come.
    pub(crate) fn hold_reports(&self, holding: bool) {
        self.account().holding = holding;
    }

    /// Runs work of `stage`, then reports it and any stage before it.
    pub(crate) fn timed<T>(&self, stage: &str, steps: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.observer.begin(stage, steps);
        let start = Instant::now();
        let value = work()?;
        let mut account = self.account();
        let (index, tally) = account.tally(stage);
        tally.seconds += start.elapsed().as_secs_f64();
        while !account.holding && account.reported <= index {
            self.observer.finish(&account.tallies[account.reported].stage());
            account.reported += 1;
        }
        Ok(value)
    }

    /// The header and the `count` matrices stored under `key`.
    pub(crate) fn load<H: DeserializeOwned>(
        &self,
        stage: &str,
        key: Key,
        count: usize,
    ) -> Option<(H, Vec<Array2<f32>>)> {
        let bytes = self.cache.get(kind_of(stage), key)?;
        let mut matrices = stored::matrices(&bytes)?;
        Some((
            stored::header(&bytes)?,
            (0..count).map(|index| matrices.remove(&index.to_string())).collect::<Option<_>>()?,
        ))
    }

    /// Stores what `stage` has computed.
    pub(crate) fn store(&self, stage: &str, key: Key, header: &impl Serialize, matrices: &[Array2<f32>]) -> Result<()> {
        let named = matrices.iter().enumerate().map(|(index, matrix)| (index.to_string(), matrix.view()));
        let bytes =
            stored::pack(header, named).ok_or_else(|| Error::Job(format!("the result of {stage} cannot be stored")))?;
        self.cache.put(kind_of(stage), key, &bytes)?;
        self.count_computed(stage, key);
        Ok(())
    }

    /// Counts something that `stage` has computed.
    pub(crate) fn count_computed(&self, stage: &str, key: Key) {
        self.account().tally(stage).1.computed.insert(key);
    }
}

fn kind_of(stage: &str) -> &str {
    stage.split_once(':').map_or(stage, |(kind, _)| kind)
}
