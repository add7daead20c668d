//! Images labelled by a file or by Oxford's order, or labels alone for precomputed distances.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Entry, Found};
use crate::listing::extension;
use crate::text::read_lines;
use crate::{Error, Result, read_array};

/// Oxford ships Flowers17 without names or labels: 80 images of each of these, in this order.
const OXFORD_FLOWERS: [&str; 17] = [
    "Daffodil",
    "Snowdrop",
    "LilyValley",
    "Bluebell",
    "Crocus",
    "Iris",
    "TigerLily",
    "Tulip",
    "Fritillary",
    "Sunflower",
    "Daisy",
    "Coltsfoot",
    "Dandelion",
    "Cowslip",
    "Buttercup",
    "Windflower",
    "Pansy",
];
const OXFORD_CLASS_SIZE: usize = 80;

pub fn read(
    root: &Path,
    files: &[PathBuf],
    labels: Option<&Path>,
    names: Option<&Path>,
    found: Found,
) -> Result<Found> {
    let description = match (labels, files) {
        (None, _) => "Oxford's flowers: one folder, class after class",
        (Some(_), []) => "labels without images",
        (Some(_), _) => "one folder with a file of labels",
    };
    let labels = match labels {
        Some(path) => read_labels(path, files.len())?,
        None => {
            let names = names.map_or_else(|| Ok(OXFORD_FLOWERS.map(String::from).to_vec()), read_lines)?;
            if files.len() != names.len() * OXFORD_CLASS_SIZE {
                let problem = format!(
                    "has datasplits.mat and {} images, where Oxford's layout has {OXFORD_CLASS_SIZE} for each of {} \
                     classes; add the missing images, or a labels.txt with one label on each line",
                    files.len(),
                    names.len()
                );
                return Err(Error::file(root, problem));
            }
            names.iter().flat_map(|name| std::iter::repeat_n(name.clone(), OXFORD_CLASS_SIZE)).collect()
        }
    };
    let mut seen = BTreeSet::new();
    let classes = labels.iter().filter(|label| seen.insert(*label)).cloned().collect();
    let mut files = files.iter().cloned();
    let entries = labels.into_iter().map(|class| Entry { file: files.next(), class, ..Entry::default() }).collect();
    Ok(Found { description: description.to_owned(), entries, classes, ..found })
}

fn read_labels(path: &Path, images: usize) -> Result<Vec<String>> {
    let labels = if extension(path) == "txt" {
        read_lines(path)?
    } else {
        let array = read_array(path, None)?;
        // Beyond 2²⁴, different whole numbers share one single-precision value.
        let whole = array.iter().all(|value| value.fract() == 0.0 && value.abs() < 16_777_216.0);
        if !whole || !array.shape().contains(&array.len()) {
            return Err(Error::file(path, "must be a vector of whole numbers below 16 million, one for each image"));
        }
        array.iter().map(f32::to_string).collect()
    };
    if images > 0 && labels.len() != images {
        let problem =
            format!("has {} labels for {images} images; give one for each image, and no header", labels.len());
        return Err(Error::file(path, problem));
    }
    Ok(labels)
}
