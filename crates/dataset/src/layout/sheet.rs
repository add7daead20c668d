//! A table of paths and labels, perhaps with a split and a group for each.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Entry, Found, folder_of};
use crate::given::Role;
use crate::listing::extension;
use crate::table::{PATH, Table, tidy_path};
use crate::{Error, Result};

const COLUMNS: [&[&str]; 4] = [
    PATH,
    &["label", "labels", "class", "classname", "category"],
    &["split", "role", "set", "subset"],
    &["group", "groupid"],
];

/// Whether a file has the name of a table.
pub fn is_table(path: &Path) -> bool {
    ["csv", "tsv", "txt", "tab"].contains(&extension(path).as_str())
}

/// The file and the label of each row of a table, which need not have labels.
pub fn listed_images(path: &Path) -> Result<Vec<(PathBuf, String)>> {
    // A title such as "Image" is no header if a fuller one follows.
    let table = Table::read(path, COLUMNS, 2).or_else(|_| Table::read(path, COLUMNS, 1))?;
    table.rows().map(|(line, [name, class, ..])| Ok((file(path, line, name)?, label(class)))).collect()
}

/// The file that a line of `table` names.
fn file(table: &Path, line: u64, name: Option<&str>) -> Result<PathBuf> {
    let name = name.filter(|name| !name.is_empty()).ok_or_else(|| {
        Error::file(table, format_args!("line {line}: the path is empty; fill it in, or remove the row"))
    })?;
    let root = folder_of(table);
    let as_typed = Some(root.join(name)).filter(|file| file.exists());
    Ok(as_typed.unwrap_or_else(|| root.join(tidy_path(name))).components().collect())
}

/// A label without the apostrophe that keeps a spreadsheet from running it.
fn label(cell: Option<&str>) -> String {
    let cell = cell.unwrap_or_default();
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(['=', '+', '-', '@'])).unwrap_or(cell).to_owned()
}

pub fn read(path: &Path) -> Result<Found> {
    if !is_table(path) {
        return Err(Error::file(path, "is neither a folder nor a CSV file; unpack an archive, or save a sheet as CSV"));
    }
    let table = Table::read(path, COLUMNS, 2)?;
    let mut found = Found { description: "a table of paths and labels".to_owned(), ..Found::default() };
    if !table.others.is_empty() {
        let hint = "only `split` and `group` bear on the splits, so call a column of parts or patients `group`";
        found.notes.push(format!("the columns {} are ignored; {hint}", table.others.join(", ")));
    }
    let has_split = table.rows().any(|(_, [.., split, _])| split.is_some_and(|split| !split.is_empty()));
    for (line, [name, class, split, group]) in table.rows() {
        let (file, class) = (file(path, line, name)?, label(class));
        let [split, group] = [split, group].map(Option::unwrap_or_default);
        if class.is_empty() {
            found.skipped.push((file, format!("has no label in line {line}")));
            continue;
        }
        let role = Role::parse(split);
        if has_split && role.is_none() {
            let problem = format_args!("line {line}: the split must be train, val or test, got '{split}'");
            return Err(Error::file(path, problem));
        }
        found.entries.push(Entry {
            file: Some(file),
            class,
            role,
            group: Some(group.to_lowercase()).filter(|group| !group.is_empty()),
        });
    }
    if found.entries.is_empty() {
        return Err(Error::file(path, "has no labelled rows below its header; add some"));
    }
    unify_spelling(&mut found);
    let trained: HashSet<_> =
        found.entries.iter().filter(|entry| entry.role == Some(Role::Train)).map(|entry| &entry.class).collect();
    match found.entries.iter().find(|entry| has_split && !trained.contains(&entry.class)) {
        Some(Entry { class, .. }) => {
            Err(Error::file(path, format_args!("class '{class}' has no training images; add some, or remove its rows")))
        }
        None => Ok(found),
    }
}

/// Words that differ only in case are one label, under its commonest spelling. Codes such as `a` and `A` are not words.
fn unify_spelling(found: &mut Found) {
    let mut spellings: BTreeMap<String, BTreeMap<String, usize>> = BTreeMap::new();
    for entry in &found.entries {
        *spellings.entry(entry.class.to_lowercase()).or_default().entry(entry.class.clone()).or_default() += 1;
    }
    for (word, spellings) in spellings.iter().filter(|(_, spellings)| spellings.len() > 1) {
        let all = spellings.keys().map(|spelling| format!("'{spelling}'")).collect::<Vec<_>>().join(" and ");
        match spellings
            .iter()
            .max_by_key(|(_, count)| **count)
            .filter(|_| word.chars().count() > 2 || ["ok", "no", "ng"].contains(&word.as_str()))
        {
            Some((usual, _)) => {
                found
                    .entries
                    .iter_mut()
                    .filter(|entry| spellings.contains_key(&entry.class))
                    .for_each(|entry| entry.class.clone_from(usual));
                found.notes.push(format!("the labels {all} are taken as one class, '{usual}'"));
            }
            None => found
                .notes
                .push(format!("the labels {all} are taken as different classes; spell them alike if they are one")),
        }
    }
}
