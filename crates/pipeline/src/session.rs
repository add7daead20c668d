//! One job's cache, and its account of what each stage computed.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use ndarray::Array2;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sparsight_cache::{Cache, Key};

use crate::stage::StageName;
use crate::{Error, Observer, Result, Stage, Step, stored};

/// The notes of one kind that are told one by one.
pub(crate) const MOST_TOLD: usize = 20;

struct Tally {
    name: StageName,
    needed: HashSet<Key>,
    computed: HashSet<Key>,
    seconds: f64,
}

impl Tally {
    fn stage(&self) -> Stage {
        let cached = self.needed.difference(&self.computed).count();
        Stage { name: self.name.to_string(), computed: self.computed.len(), cached, seconds: self.seconds }
    }
}

#[derive(Default)]
struct Account {
    /// In the order of the chain.
    tallies: Vec<Tally>,
    reported: usize,
    notes: Vec<String>,
    untold: Vec<String>,
}

impl Account {
    fn tally(&mut self, name: &StageName) -> &mut Tally {
        let index = self.tallies.binary_search_by_key(&name, |tally| &tally.name).unwrap_or_else(|index| {
            self.tallies.insert(
                index,
                Tally { name: name.clone(), needed: HashSet::new(), computed: HashSet::new(), seconds: 0.0 },
            );
            index
        });
        &mut self.tallies[index]
    }
}

/// The surroundings of one evaluation or training.
pub struct Session<'a> {
    pub(crate) cache: &'a Cache,
    pub(crate) observer: &'a dyn Observer,
    forced: Option<Step>,
    account: Mutex<Account>,
}

impl<'a> Session<'a> {
    /// A session that has done nothing yet.
    pub fn new(cache: &'a Cache, observer: &'a dyn Observer) -> Self {
        Self { cache, observer, forced: None, account: Mutex::default() }
    }

    /// Makes it compute `step` and all after it, whatever the cache holds.
    pub fn forcing(self, step: Option<Step>) -> Self {
        Self { forced: step, ..self }
    }

    /// What each stage has done.
    pub fn stages(&self) -> Vec<Stage> {
        self.account().tallies.iter().map(Tally::stage).collect()
    }

    /// What the user has been told.
    pub fn notes(&self) -> Vec<String> {
        let account = self.account();
        [&account.notes[..], &account.untold].concat()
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

    /// Keeps all of `texts`, and tells the user the first few: a careless copy of a folder has thousands of duplicates.
    pub(crate) fn note_all(&self, texts: &[String]) {
        let (told, rest) = texts.split_at(texts.len().min(MOST_TOLD));
        told.iter().for_each(|text| self.note(text));
        if !rest.is_empty() {
            self.observer
                .note(&format!("{} more such notes; --json and `sparsight dataset check` give them all", rest.len()));
            self.account().untold.extend_from_slice(rest);
        }
    }

    /// Declares entries of `stage` that the job rests on.
    pub(crate) fn expect(&self, stage: &StageName, keys: impl IntoIterator<Item = Key>) {
        self.account().tally(stage).needed.extend(keys);
    }

    /// Each declared stage, with the number of entries that it rests on.
    pub(crate) fn expected(&self) -> Vec<(StageName, usize)> {
        self.account().tallies.iter().map(|tally| (tally.name.clone(), tally.needed.len())).collect()
    }

    /// For a job that stops early: drops the stages after `last`, and the entries that it left to others.
    pub(crate) fn forget_absent(&self, last: Step) {
        let tallies = &mut self.account().tallies;
        tallies.retain(|tally| tally.name.step <= last);
        tallies
            .iter_mut()
            .for_each(|tally| tally.needed.retain(|&key| self.cache.contains(tally.name.step.name(), key)));
    }

    /// Tells the observer of the stages up to `step` that it has not heard of.
    pub(crate) fn report_through(&self, step: Step) {
        let mut account = self.account();
        while let Some(tally) = account.tallies.get(account.reported).filter(|tally| tally.name.step <= step) {
            self.observer.finish(&tally.stage());
            account.reported += 1;
        }
    }

    /// Counts some steps as done, and fails if the observer wants no more.
    pub(crate) fn advance(&self, steps: usize) -> Result<()> {
        self.observer.advance(steps);
        if self.observer.is_interrupted() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Runs `steps` steps of work on `stage`.
    pub(crate) fn timed<T>(&self, stage: &StageName, steps: usize, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.observer.begin(&stage.to_string(), steps);
        let start = Instant::now();
        work().inspect(|_| self.charge(stage, start.elapsed().as_secs_f64()))
    }

    pub(crate) fn charge(&self, stage: &StageName, seconds: f64) {
        self.account().tally(stage).seconds += seconds;
    }

    fn may_reuse(&self, stage: &StageName, key: Key) -> bool {
        self.forced.is_none_or(|forced| stage.step < forced || self.account().tally(stage).computed.contains(&key))
    }

    /// Whether an entry seems to be there.
    pub(crate) fn has(&self, stage: &StageName, key: Key) -> bool {
        self.may_reuse(stage, key) && self.cache.contains(stage.step.name(), key)
    }

    /// The header and the matrices stored under `key`.
    pub(crate) fn load<H: DeserializeOwned>(&self, stage: &StageName, key: Key) -> Option<(H, Vec<Array2<f32>>)> {
        self.may_reuse(stage, key).then(|| stored::unpack(&self.cache.get(stage.step.name(), key)?))?
    }

    /// Stores what `stage` has computed.
    pub(crate) fn store(
        &self,
        stage: &StageName,
        key: Key,
        header: &impl Serialize,
        matrices: &[Array2<f32>],
    ) -> Result<()> {
        let named = matrices.iter().enumerate().map(|(index, matrix)| (index.to_string(), matrix.view()));
        let bytes = stored::pack(header, named, true)
            .ok_or_else(|| Error::Job(format!("the result of {stage} cannot be stored")))?;
        self.cache.put(stage.step.name(), key, &bytes)?;
        self.count_computed(stage, key);
        Ok(())
    }

    /// Counts something that `stage` has computed.
    pub(crate) fn count_computed(&self, stage: &StageName, key: Key) {
        self.account().tally(stage).computed.insert(key);
    }
}
