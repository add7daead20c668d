//! Splits that come with the data: Oxford's `datasplits.mat`, or a table such as the `splits.csv` of a run.

use std::collections::HashMap;
use std::path::Path;

use crate::arrays::{matlab_values, read_matlab};
use crate::listing::extension;
use crate::table::{PATH, Table, tidy_path};
use crate::{Error, Result, Sample};

/// What an image is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Fitting.
    Train,
    /// Choosing among settings.
    Val,
    /// Measuring.
    Test,
}

impl Role {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "val" | "valid" | "validation" => Some(Self::Val),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }
}

/// A split that comes with the data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GivenSplit {
    /// The role of each row of the listing.
    pub roles: Vec<Option<Role>>,
    /// The rows that codebooks are to be learned from; empty leaves the choice open.
    pub codebook: Vec<usize>,
}

impl GivenSplit {
    fn new(rows: usize) -> Self {
        Self { roles: vec![None; rows], codebook: Vec::new() }
    }

    /// False if the row has another role already.
    fn assign(&mut self, row: usize, role: Role) -> bool {
        *self.roles[row].get_or_insert(role) == role
    }
}

/// Reads the splits in `path` for a whole listing.
pub fn read(path: &Path, listing: &[Sample]) -> Result<Vec<GivenSplit>> {
    let splits = if extension(path) == "mat" { from_matlab(path, listing.len())? } else { from_table(path, listing)? };
    let is_whole = |split: &GivenSplit| [Role::Train, Role::Test].iter().all(|&role| split.roles.contains(&Some(role)));
    if splits.is_empty() || !splits.iter().all(is_whole) {
        let problem =
            "every split needs training and test images: the roles train and test, or the variables trn1 and tst1";
        return Err(Error::file(path, problem));
    }
    Ok(splits)
}

fn from_matlab(path: &Path, rows: usize) -> Result<Vec<GivenSplit>> {
    let file = read_matlab(path)?;
    let mut splits = Vec::new();
    for number in (1..).take_while(|number| file.find_by_name(&format!("trn{number}")).is_some()) {
        let mut split = GivenSplit::new(rows);
        for (prefix, role) in [("trn", Role::Train), ("val", Role::Val), ("tst", Role::Test)] {
            let Some(array) = file.find_by_name(&format!("{prefix}{number}")) else { continue };
            for index in matlab_values(path, array)? {
                let fail = |problem| Err(Error::file(path, format_args!("{} holds {index}, {problem}", array.name())));
                if index.fract() != 0.0 || !(1.0..=rows as f32).contains(&index) {
                    return fail(format!("but indices must be whole numbers from 1 to {rows}"));
                }
                if !split.assign(index as usize - 1, role) {
                    return fail("which has another role in the same split; give each image one".to_owned());
                }
            }
        }
        splits.push(split);
    }
    Ok(splits)
}

fn from_table(path: &Path, listing: &[Sample]) -> Result<Vec<GivenSplit>> {
    let table = Table::read(path, [PATH, &["role", "split"], &["train"], &["round"]], 2)?;
    let row_of: HashMap<&str, usize> = listing.iter().map(|sample| (sample.name.as_str(), sample.row)).collect();
    let (mut splits, mut split_of) = (Vec::new(), HashMap::new());
    for (line, [name, role, size, round]) in table.rows() {
        let fail = |problem: String| Error::file(path, format_args!("line {line}: {problem}"));
        let [name, role] = [name, role].map(Option::unwrap_or_default);
        let row = row_of.get(name).or_else(|| row_of.get(tidy_path(name).as_str()));
        let &row =
            row.ok_or_else(|| fail(format!("'{name}' is not in the data set; give paths from the data folder")))?;
        let number = |cell: Option<&str>| {
            let text = cell.unwrap_or("0");
            let number = text.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
            number.map(f64::to_bits).ok_or_else(|| fail(format!("train and round must be numbers, got '{text}'")))
        };
        let index = *split_of.entry([number(size)?, number(round)?]).or_insert_with(|| {
            splits.push(GivenSplit::new(listing.len()));
            splits.len() - 1
        });
        match Role::parse(role) {
            Some(role) if splits[index].assign(row, role) => {}
            Some(_) => return Err(fail(format!("'{name}' has two roles in one split; give it one"))),
            None if role.eq_ignore_ascii_case("codebook") => splits[index].codebook.push(row),
            None => return Err(fail(format!("the role must be train, val, test or codebook, got '{role}'"))),
        }
    }
    Ok(splits)
}
