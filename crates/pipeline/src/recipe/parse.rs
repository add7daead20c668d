//! From TOML text and overrides to a checked recipe, with errors that name the setting.

use toml::{Table, Value};

use super::{Recipe, VERSION};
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
        for (path, mut value) in overrides {
            lower_case_words(path[path.len() - 1], &mut value);
            set(&mut table, &path, value).ok_or_else(|| unknown(&path.join("."), "it lies below a plain value"))?;
        }
        if let Some(version) = table.get("version").filter(|version| version.as_integer() != Some(VERSION.into())) {
            return Err(Error::Recipe(format!(
                "version must be {VERSION}, got {version}; a later one needs a later Sparsight"
            )));
        }
        let recipe = convert(&table).map_err(|message| blame(&table, &message))?;
        require_known(&table, &Table::try_from(&recipe).unwrap_or_default(), "")?;
        recipe.check().map_err(|error| Error::Recipe(error.to_string()))?;
        Ok(recipe)
    }
}

/// Every string in a recipe is a word such as `svm`, whose case means nothing, except where it names a file's data.
fn lower_case_words(key: &str, value: &mut Value) {
    match value {
        Value::String(word) if key != "distances" && key != "variable" => word.make_ascii_lowercase(),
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
    Error::Recipe(match leaves(table).into_iter().find(cures) {
        Some(path) => format!("{}: {}", path.join("."), plain.split(" in `").next().unwrap_or_default()),
        None => plain,
    })
}

fn leaves(table: &Table) -> Vec<Vec<&str>> {
    let mut paths = Vec::new();
    for (key, value) in table {
        let below = value.as_table().map_or_else(|| vec![Vec::new()], leaves);
        paths.extend(below.into_iter().map(|path| [vec![key.as_str()], path].concat()));
    }
    paths
}

/// A setting is known if it comes back when the recipe is written out.
fn require_known(given: &Table, resolved: &Table, prefix: &str) -> Result<()> {
    for (key, value) in given {
        match (value, resolved.get(key)) {
            (_, None) => {
                let known: Vec<_> = resolved.keys().map(String::as_str).collect();
                return Err(unknown(&format!("{prefix}{key}"), &format!("choose from {}", known.join(", "))));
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
