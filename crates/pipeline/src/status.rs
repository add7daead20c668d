//! What a run would reuse and compute, and why.
//!
//! Keys say only that something differs. To say what, each run leaves a note of its settings and images under the
//! path of its data. No result rests on that note.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sparsight_cache::Key;

use crate::job::Pending;
use crate::stage::{CLASSIFIER, StageName};
use crate::{Job, Result, Step};

const HISTORY: &str = "history";
/// The runs on one data set whose settings are remembered.
const REMEMBERED: usize = 32;
/// The changes of one kind that a reason names.
const NAMED: usize = 3;

type Settings = BTreeMap<String, String>;

/// What a run would do.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    /// For each stage.
    pub stages: Vec<Forecast>,
    /// A bound on what it would add to the cache.
    pub bytes: u64,
}

/// What one stage would do.
#[derive(Clone, Debug, Serialize)]
pub struct Forecast {
    /// As in [`Stage`](crate::Stage).
    pub name: String,
    /// What it would compute.
    pub computed: usize,
    /// What it would not have to.
    pub cached: usize,
    /// What has changed since the most similar earlier run, if it would compute anything.
    pub reasons: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct History {
    /// The latest last.
    runs: Vec<Settings>,
    /// The latest run's images by the start of their hash, each with its name and class.
    images: BTreeMap<u64, (String, String)>,
    pool: BTreeSet<u64>,
}

/// The first step that a setting bears on, if it bears on `channel` at all.
fn first_step(setting: &str, channel: &str) -> Option<Step> {
    match setting.split('.').collect::<Vec<_>>()[..] {
        ["image" | "seed", ..] => Some(Step::Codebook),
        ["channels", name, ..] if name != channel && !channel.is_empty() => None,
        ["channels", _, "descriptor" | "encoder" | "network", ..] => Some(Step::Codebook),
        ["channels", _, "pooling", "kind" | "levels" | "centre"] | ["splits"] => Some(Step::Features),
        ["channels", ..] => Some(Step::Kernel),
        _ => Some(Step::Classifier),
    }
}

fn listed(kind: &str, names: Vec<&String>) -> Option<String> {
    let shown: Vec<&str> = names.iter().take(NAMED).map(|name| name.as_str()).collect();
    (!names.is_empty()).then(|| {
        format!("{} {kind}: {}{}", names.len(), shown.join(", "), if names.len() > NAMED { ", …" } else { "" })
    })
}

impl History {
    fn changed_settings(&self, now: &Settings, stage: &StageName) -> Vec<String> {
        let differences = |then: &Settings| {
            let bears = |key: &&String| first_step(key, &stage.channel).is_some_and(|step| step <= stage.step);
            let keys: BTreeSet<_> =
                now.keys().chain(then.keys()).filter(bears).filter(|key| now.get(*key) != then.get(*key)).collect();
            let value = |settings: &Settings, key| settings.get(key).map_or("unset".to_owned(), String::clone);
            keys.into_iter()
                .map(|key: &String| format!("{key} was {} and is {}", value(then, key), value(now, key)))
                .collect::<Vec<_>>()
        };
        let mut changes = self.runs.iter().rev().map(differences).min_by_key(Vec::len).unwrap_or_default();
        if changes.len() > NAMED + 1 {
            let more = changes.split_off(NAMED).len();
            changes.push(format!("{more} more settings differ"));
        }
        changes
    }

    fn changed_images(&self, now: &Self, step: Step) -> Vec<String> {
        let outside = |these: &Self, those: &Self| {
            these
                .images
                .iter()
                .filter(|(hash, _)| !those.images.contains_key(hash))
                .map(|(_, (name, _))| name.clone())
                .collect::<BTreeSet<_>>()
        };
        let (new, gone) = (outside(now, self), outside(self, now));
        let relabelled = now
            .images
            .iter()
            .filter(|(hash, (_, class))| self.images.get(hash).is_some_and(|(_, earlier)| earlier != class));
        let entered =
            now.pool.symmetric_difference(&self.pool).filter_map(|hash| now.images.get(hash).or(self.images.get(hash)));
        let mut changes = vec![listed("in or out of the codebook pool", entered.map(|(name, _)| name).collect())];
        if step > Step::Codebook {
            changes.push(listed("edited", new.intersection(&gone).collect()));
            changes.push(listed("added", new.difference(&gone).collect()));
            changes.push(listed("removed", gone.difference(&new).collect()));
            changes.push(listed("relabelled", relabelled.map(|(_, (name, _))| name).collect()));
        }
        changes.into_iter().flatten().map(|change| format!("images, {change}")).collect()
    }
}

impl Job<'_> {
    fn history_key(&self) -> Key {
        let root = std::path::absolute(self.dataset.root.join(".")).and_then(std::fs::canonicalize).unwrap_or_default();
        Key::new(HISTORY, 1).with_bytes(root.as_os_str().as_encoded_bytes())
    }

    fn history(&self) -> Option<History> {
        serde_json::from_slice(&self.session.cache.get(HISTORY, self.history_key())?).ok()
    }

    fn present(&self) -> History {
        let mut settings = self.recipe.settings();
        settings.extend([
            ("seed".to_owned(), self.plan.seed.to_string()),
            ("splits".to_owned(), format!("'{}'", self.plan.description)),
        ]);
        let hash = |image: usize| self.dataset.samples[image].short_hash();
        let described = self
            .dataset
            .samples
            .iter()
            .map(|sample| (sample.short_hash(), (sample.name.clone(), self.dataset.classes[sample.label].clone())));
        History {
            runs: vec![settings],
            images: described.collect(),
            pool: self.groups.iter().flat_map(|group| &group.pool).copied().map(hash).collect(),
        }
    }

    /// Leaves the note of this run.
    pub(crate) fn remember(&self) -> Result<()> {
        let (mut history, mut earlier) = (self.present(), self.history().unwrap_or_default().runs);
        earlier.retain(|run| *run != history.runs[0]);
        history.runs.splice(..0, earlier.split_off(earlier.len().saturating_sub(REMEMBERED)));
        Ok(self.session.cache.put(HISTORY, self.history_key(), &serde_json::to_vec(&history).unwrap_or_default())?)
    }

    /// What [`evaluate`](Self::evaluate) would do. It computes nothing.
    pub fn status(&self) -> Status {
        let mut pending = Pending::default();
        for group in &self.groups {
            let missing: Vec<_> =
                self.fits(group).into_iter().filter(|fit| !self.session.has(&CLASSIFIER, fit.key)).collect();
            if !missing.is_empty() {
                self.add_pending(group, &mut pending);
            }
            pending.add(
                CLASSIFIER,
                missing.iter().map(|fit| (fit.key, 4 * group.images.len() * self.dataset.classes.len())),
            );
        }
        let (history, now) = (self.history(), self.present());
        let reasons = |stage: &StageName| {
            let Some(history) = &history else {
                return vec!["no run on this data has finished with this cache".to_owned()];
            };
            let changes =
                [history.changed_settings(&now.runs[0], stage), history.changed_images(&now, stage.step)].concat();
            if changes.is_empty() {
                vec!["its entries are forced, or were pruned or never finished".to_owned()]
            } else {
                changes
            }
        };
        let forecast = |(stage, needed): (StageName, usize)| {
            let computed = pending.entries.get(&stage).map_or(0, |keys| keys.len());
            Forecast {
                name: stage.to_string(),
                computed,
                cached: needed - computed,
                reasons: if computed > 0 { reasons(&stage) } else { Vec::new() },
            }
        };
        Status { stages: self.session.expected().into_iter().map(forecast).collect(), bytes: pending.bytes }
    }
}
