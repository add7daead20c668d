//! The presets and data-set manifests that are built into the program.

use serde::Deserialize;
use sparsight_dataset::{Dataset, Protocol, Size};

use crate::error::suggest;
use crate::{Error, Result};

macro_rules! embed {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../", $folder, "/", $name, ".toml")))),*]
    };
}

/// The name and text of each preset, the default first. The first line of a text is a comment that sums it up.
pub const PRESETS: &[(&str, &str)] = embed!(
    "configs": "default", "fast", "dinov2", "slsc", "slsc-paper", "slsc-kmeans", "scspm", "llc", "spm", "lc-mtjsr",
    "lc-mtjsr-flowers"
);

const MANIFESTS: &[(&str, &str)] = embed!("datasets": "caltech101", "caltech256", "flowers17");

/// The preset that is used when no recipe is named.
pub const DEFAULT_PRESET: &str = "default";

fn look_up(catalogue: &[(&str, &'static str)], kind: &str, name: &str) -> Result<&'static str> {
    catalogue.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, text)| *text).ok_or_else(|| {
        let names: Vec<_> = catalogue.iter().map(|(name, _)| *name).collect();
        Error::Recipe(format!("unknown {kind} '{name}'; {}", suggest(name, &names)))
    })
}

/// The text of a preset.
pub fn preset(name: &str) -> Result<&'static str> {
    look_up(PRESETS, "preset", name)
}

/// A public data set: where it is, how it is evaluated, and what others reached on it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Its makers.
    #[serde(default)]
    pub credit: String,
    /// One of its classes.
    #[serde(default)]
    pub example_class: String,
    /// The number of images in a whole copy.
    #[serde(default)]
    pub images: usize,
    /// The files to download.
    pub files: Vec<Download>,
    #[serde(default)]
    protocol: ManifestProtocol,
    /// Results from the literature.
    #[serde(default)]
    pub published: Vec<Published>,
}

/// A file to download.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Download {
    /// Its address.
    pub url: String,
    /// Its checksum.
    pub md5: String,
    /// The name of an archive within this one that holds the data.
    pub inner: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ManifestProtocol {
    train: Vec<usize>,
    val: Option<usize>,
    test_cap: Option<usize>,
    rounds: Option<usize>,
}

/// One method's published accuracies.
#[derive(Clone, Debug, serde::Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Published {
    /// The method.
    pub method: String,
    /// Training images for each class.
    pub train: Vec<usize>,
    /// The accuracy at each of those.
    pub accuracy: Vec<f64>,
}

impl Manifest {
    /// The manifest called `name`.
    pub fn find(name: &str) -> Result<Self> {
        Self::parse(look_up(MANIFESTS, "data set", name)?)
    }

    /// Reads the text of a manifest.
    pub fn parse(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(|cause| Error::Recipe(format!("the manifest is not valid: {cause}")))
    }

    /// The manifest of the public set that `dataset` is a whole copy of, going by its counts and a class's name. It
    /// only adds published figures to a report.
    pub fn recognise(dataset: &Dataset) -> Option<Self> {
        let mut known = MANIFESTS.iter().filter_map(|(_, text)| Self::parse(text).ok());
        known.find(|manifest| {
            manifest.images == dataset.samples.len() && dataset.classes.contains(&manifest.example_class)
        })
    }

    /// Fills what `asked` leaves open from the data set's usual protocol.
    pub fn complete(&self, asked: Protocol) -> Protocol {
        let usual = if asked.folds.is_none() { &self.protocol } else { &ManifestProtocol::default() };
        Protocol {
            train: if asked.train.is_empty() {
                usual.train.iter().copied().map(Size::Count).collect()
            } else {
                asked.train
            },
            val: asked.val.or(usual.val),
            test_cap: asked.test_cap.or(usual.test_cap),
            rounds: asked.rounds.or(usual.rounds),
            ..asked
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Recipe;

    #[test]
    fn every_manifest_parses() {
        for (name, text) in MANIFESTS {
            let manifest: Manifest = toml::from_str(text).unwrap();
            assert!(manifest.published.iter().all(|row| row.train.len() == row.accuracy.len()), "{name}");
        }
    }

    #[test]
    fn every_preset_survives_being_written_and_read() {
        for (name, text) in PRESETS {
            let recipe = Recipe::parse(text, &[]).unwrap();
            assert_eq!(Recipe::parse(&recipe.to_toml(), &[]).unwrap(), recipe, "{name}");
        }
    }

    #[test]
    fn slsc_kmeans_is_slsc_with_another_dictionary() {
        let changed = Recipe::parse(preset("slsc").unwrap(), &["channels.sift.encoder.dictionary=kmeans".into()]);
        assert_eq!(changed.unwrap(), Recipe::parse(preset("slsc-kmeans").unwrap(), &[]).unwrap());
    }
}
