//! The presets and data-set manifests that are built into the program.

use serde::Deserialize;
use sparsight_dataset::Protocol;

use crate::{Error, Result};

macro_rules! embed {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../", $folder, "/", $name, ".toml")))),*]
    };
}

/// The name and text of each preset. The first line of a text is a comment that sums it up.
pub const PRESETS: &[(&str, &str)] =
    embed!("configs": "slsc", "slsc-paper", "slsc-kmeans", "scspm", "llc", "spm", "lc-mtjsr", "lc-mtjsr-flowers");

const MANIFESTS: &[(&str, &str)] = embed!("datasets": "caltech101", "caltech256", "flowers17");

/// The preset that `default` stands for.
pub const DEFAULT_PRESET: &str = "slsc";

/// The text of a preset.
pub fn preset(name: &str) -> Result<&'static str> {
    let wanted = if name.eq_ignore_ascii_case("default") { DEFAULT_PRESET } else { name };
    PRESETS.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, text)| *text).ok_or_else(|| {
        let names: Vec<_> = PRESETS.iter().map(|(name, _)| *name).collect();
        Error::Recipe(format!(
            "unknown preset '{name}'; choose one of {}, or give a file with --config",
            names.join(", ")
        ))
    })
}

/// A public data set: where it is, how it is evaluated, and what others reached on it.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    /// Its makers.
    pub credit: String,
    /// What the data folder must hold.
    pub layout: String,
    /// The number of images in a whole copy.
    pub images: usize,
    /// The files to download.
    pub files: Vec<Download>,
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
#[derive(Clone, Debug, Deserialize)]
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
    pub fn find(name: &str) -> Option<Self> {
        toml::from_str(MANIFESTS.iter().find(|(known, _)| *known == name)?.1).ok()
    }

    /// Fills what `asked` leaves open from the data set's usual protocol.
    pub fn complete(&self, asked: Protocol) -> Protocol {
        let usual = &self.protocol;
        Protocol {
            train: if asked.train.is_empty() { usual.train.clone() } else { asked.train },
            val: asked.val.or(usual.val),
            test_cap: asked.test_cap.or(usual.test_cap),
            rounds: asked.rounds.or(usual.rounds),
            seed: asked.seed,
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
