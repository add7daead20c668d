//! From TOML text and overrides to a checked recipe, with errors that name the setting.

use toml::{Table, Value};

use super::{Recipe, VERSION};
use crate::error::suggest;
use crate::{Error, Result};

impl Recipe {
    /// Reads `text`, applies each `KEY=VALUE` of `overrides`, and checks the result. Overriding a `kind` resets the
    /// rest of its table, whose settings belonged to the other kind.
    pub fn parse(text: &str, overrides: &[String]) -> Result<Self> {
        let mut table: Table =
            text.parse().map_err(|cause| Error::Recipe(format!("the recipe is not valid TOML: {cause}")))?;
        let mut overrides = overrides.iter().map(|text| parse_override(text)).collect::<Result<Vec<_>>>()?;
        overrides.sort_by_key(|(path, _)| path.last() != Some(&"kind"));
        table.iter_mut().for_each(|(key, value)| lower_case_words(key, value));
        let channels: Vec<String> =
            table.get("channels").and_then(Value::as_table).into_iter().flat_map(Table::keys).cloned().collect();
        for (path, mut value) in overrides {
            lower_case_words(path[path.len() - 1], &mut value);
            set(&mut table, &path, value).ok_or_else(|| unknown(&path.join("."), "it lies below a plain value"))?;
        }
        if let Some(version) = table.get("version").filter(|version| version.as_integer() != Some(VERSION.into())) {
            return Err(Error::Recipe(format!(
                "version must be {VERSION}, got {version}; a later one needs a later Sparsight"
            )));
        }
        require_known_channels(&table, &channels)?;
        let recipe = convert(&table).map_err(|message| blame(&table, &message))?;
        require_known(&table, &Table::try_from(&recipe).unwrap_or_default(), "")?;
        recipe.check().map_err(|error| Error::Recipe(error.to_string()))?;
        Ok(recipe)
    }
}

/// An override with a mistyped channel would start a new one, and fail for lack of its parts.
fn require_known_channels(table: &Table, known: &[String]) -> Result<()> {
    let is_whole = |channel: &Value| {
        ["network", "distances"].iter().any(|key| channel.get(key).is_some())
            || ["descriptor", "encoder"].iter().all(|key| channel.get(key).is_some())
    };
    let mut channels = table.get("channels").and_then(Value::as_table).into_iter().flatten();
    match channels.find(|(name, channel)| !known.is_empty() && !known.contains(name) && !is_whole(channel)) {
        Some((name, _)) => Err(unknown(
            &format!("channels.{name}"),
            &suggest(name, &known.iter().map(String::as_str).collect::<Vec<_>>()),
        )),
        None => Ok(()),
    }
}

/// Every string in a recipe is a word such as `svm`, whose case means nothing, except where it names a file or its data.
fn lower_case_words(key: &str, value: &mut Value) {
    match value {
        Value::String(word) if !["distances", "variable", "network"].contains(&key) => word.make_ascii_lowercase(),
        Value::Array(values) => values.iter_mut().for_each(|value| lower_case_words(key, value)),
        Value::Table(table) => table.iter_mut().for_each(|(key, value)| lower_case_words(key, value)),
        _ => {}
    }
}

fn parse_override(text: &str) -> Result<(Vec<&str>, Value)> {
    let malformed = || Error::Recipe(format!("--set needs KEY=VALUE, such as classifier.c=10, got '{text}'"));
    let (key, value) = text.split_once('=').ok_or_else(malformed)?;
    let value = value.trim();
    // Shells eat quotes and fight over brackets, so a bare word is a string and bare numbers with commas are a list.
    let parsed = value.parse().or_else(|_| format!("[{value}]").parse()).ok().filter(|_| !value.is_empty());
    Ok((key.trim().split('.').collect(), parsed.unwrap_or_else(|| Value::from(value))))
}

fn set(table: &mut Table, path: &[&str], value: Value) -> Option<()> {
    let (&last, parents) = path.split_last()?;
    let holder =
        parents.iter().try_fold(table, |table, &key| table.entry(key).or_insert(Table::new().into()).as_table_mut())?;
    // The kinds of pooling share all their settings.
    if last == "kind" && parents.last() != Some(&"pooling") && holder.get(last).is_some_and(|kind| *kind != value) {
        holder.clear();
    }
    holder.insert(last.to_owned(), value);
    Some(())
}

fn convert(table: &Table) -> std::result::Result<Recipe, String> {
    table.clone().try_into().map_err(|error| error.to_string().split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Serde cannot tell which setting of a tagged table was wrong, so find the one whose removal cures the error.
fn blame(table: &Table, message: &str) -> Error {
    let cures = |path: &Vec<&str>| {
        let mut trial = table.clone();
        let Some((last, parents)) = path.split_last() else { return false };
        parents
            .iter()
            .try_fold(&mut trial, |table, &key| table.get_mut(key)?.as_table_mut())
            .map(|holder| holder.remove(*last));
        convert(&trial).err().is_none_or(|other| other != message && !other.starts_with("missing field"))
    };
    let plain = message
        .replace("usize", "a whole number")
        .replace("f64", "a number")
        .replace("unknown variant", "unknown value");
    Error::Recipe(match leaves(table).into_iter().map(|(path, _)| path).find(cures) {
        Some(path) => {
            format!("{}: {}", path.join("."), with_suggestion(plain.split(" in `").next().unwrap_or_default()))
        }
        None => with_suggestion(&plain),
    })
}

/// Serde's message for an unknown value quotes that value, and then the known ones.
fn with_suggestion(message: &str) -> String {
    match message.split('`').skip(1).step_by(2).collect::<Vec<_>>()[..] {
        [given, ref known @ ..] if message.starts_with("unknown value") => {
            format!("unknown value '{given}'; {}", suggest(given, known))
        }
        _ => message.to_owned(),
    }
}

/// Every value that is no table, with the keys that lead to it.
pub(super) fn leaves(table: &Table) -> Vec<(Vec<&str>, &Value)> {
    let mut found = Vec::new();
    for (key, value) in table {
        let below = value.as_table().map_or_else(|| vec![(Vec::new(), value)], leaves);
        found.extend(below.into_iter().map(|(path, value)| ([vec![key.as_str()], path].concat(), value)));
    }
    found
}

/// A setting is known if it comes back when the recipe is written out.
fn require_known(given: &Table, resolved: &Table, prefix: &str) -> Result<()> {
    for (key, value) in given {
        match (value, resolved.get(key)) {
            (_, None) => {
                let below = leaves(resolved).into_iter().find(|(path, _)| path.last() == Some(&key.as_str()));
                if let Some((path, _)) = below {
                    return Err(unknown(
                        &format!("{prefix}{key}"),
                        &format!("did you mean '{prefix}{}'?", path.join(".")),
                    ));
                }
                let known: Vec<_> = resolved.keys().map(String::as_str).collect();
                return Err(unknown(&format!("{prefix}{key}"), &suggest(key, &known)));
            }
            (Value::Table(given), Some(Value::Table(resolved))) => {
                require_known(given, resolved, &format!("{prefix}{key}."))?
            }
            _ => {}
        }
    }
    Ok(())
}

fn unknown(setting: &str, remedy: &str) -> Error {
    Error::Recipe(format!("unknown setting {setting}; {remedy}"))
}
