//! A classifier some of whose settings are lists, to be settled on held-out images.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sparsight_classify::{Classifier, Svm};
use toml::{Table, Value};

/// More combinations than this are surely a mistake, since each is trained several times.
const MOST_CANDIDATES: usize = 1000;

const REPRESENTATION_KINDS: [&str; 4] = ["ridge", "src", "mtjsr", "lc-mtjsr"];
/// Guo's seven values. No single λ is safe: one that suits a well-conditioned kernel fails on a nearly singular one.
const DEFAULT_LAMBDAS: [f64; 7] = [1e-4, 1e-3, 0.01, 0.1, 1.0, 10.0, 100.0];

/// Every combination of the listed values. There is always at least one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Table", into = "Table")]
pub struct Choice {
    candidates: Vec<Classifier>,
    lists: BTreeMap<String, Value>,
}

impl Choice {
    /// The classifiers to choose among.
    pub fn candidates(&self) -> &[Classifier] {
        &self.candidates
    }

    /// The values that `candidate` gives to the listed settings.
    pub fn listed_values(&self, candidate: &Classifier) -> Table {
        settings_of(candidate).into_iter().filter(|(key, _)| self.lists.contains_key(key)).collect()
    }

    /// The classifier's `kind`.
    pub fn kind(&self) -> String {
        settings_of(&self.candidates[0]).get("kind").and_then(Value::as_str).unwrap_or_default().to_owned()
    }

    pub(super) fn check(&self) -> sparsight_math::Result<()> {
        self.candidates.iter().try_for_each(Classifier::check)
    }
}

fn settings_of(classifier: &Classifier) -> Table {
    Table::try_from(classifier).unwrap_or_default()
}

impl Default for Choice {
    fn default() -> Self {
        Classifier::Svm(Svm::default()).into()
    }
}

impl From<Classifier> for Choice {
    fn from(classifier: Classifier) -> Self {
        Self { candidates: vec![classifier], lists: BTreeMap::new() }
    }
}

impl TryFrom<Table> for Choice {
    type Error = String;

    fn try_from(mut table: Table) -> Result<Self, String> {
        table.entry("kind").or_insert("svm".into());
        if table["kind"].as_str().is_some_and(|kind| REPRESENTATION_KINDS.contains(&kind)) {
            table.entry("lambda").or_insert(DEFAULT_LAMBDAS.to_vec().into());
        }
        // In the order of their names, so that the order in which they were typed breaks no tie.
        let lists: BTreeMap<String, Value> =
            table.clone().into_iter().filter(|(key, value)| value.is_array() && key != "kind").collect();
        let mut tables = vec![table];
        for (key, values) in lists.iter().filter_map(|(key, values)| Some((key, values.as_array()?))) {
            if !(1..=MOST_CANDIDATES).contains(&(tables.len() * values.len())) {
                return Err(format!("lists must give from 1 to {MOST_CANDIDATES} combinations"));
            }
            let with = |table: &Table, value: &Value| {
                table.clone().into_iter().chain([(key.clone(), value.clone())]).collect()
            };
            tables = tables.iter().flat_map(|table| values.iter().map(|value| with(table, value))).collect();
        }
        let candidates = tables.into_iter().map(|table| table.try_into().map_err(|error| error.message().to_owned()));
        Ok(Self { candidates: candidates.collect::<Result<_, _>>()?, lists })
    }
}

impl From<Choice> for Table {
    fn from(mut choice: Choice) -> Self {
        let settings = settings_of(&choice.candidates[0]).into_iter();
        settings.map(|(key, value)| (key.clone(), choice.lists.remove(&key).unwrap_or(value))).collect()
    }
}
