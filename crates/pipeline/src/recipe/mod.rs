//! Recipes: which parts make up the chain, and their settings.

mod channel;
mod choice;
mod coded;
mod encoder;
mod parse;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sparsight_classify::Classifier;
use sparsight_dataset::ImageSize;
use sparsight_math::{require, require_range};

pub use self::channel::{Channel, DistanceFile, Features, ImageChannel, Kernel, Network};
pub use self::choice::Choice;
pub use self::coded::Coded;
pub use self::encoder::{Codebook, Dictionary, Encoder, Fisher, Learning, Set};

/// The version of the recipe format that this program writes.
const VERSION: u32 = 1;

/// A whole chain. Make one with [`Recipe::parse`], which checks it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Recipe {
    version: u32,
    /// The size that images are brought to.
    pub image: ImageSize,
    /// The ways of comparing images, by name.
    pub channels: BTreeMap<String, Channel>,
    /// The main classifier.
    pub classifier: Choice,
    /// How lists of settings are settled.
    pub selection: Selection,
    /// What is measured beside the main classifier.
    pub ablations: Ablations,
}

impl Default for Recipe {
    fn default() -> Self {
        Self {
            version: VERSION,
            image: ImageSize::default(),
            channels: BTreeMap::new(),
            classifier: Choice::default(),
            selection: Selection::default(),
            ablations: Ablations::default(),
        }
    }
}

/// How lists of settings are settled when there are no validation images.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// The folds of the cross-validation inside the training images.
    pub folds: usize,
}

impl Default for Selection {
    fn default() -> Self {
        Self { folds: 3 }
    }
}

/// What is measured beside the main classifier on all channels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ablations {
    /// Also run every classifier on each channel alone.
    pub channels: bool,
    /// Further classifiers, by name.
    pub classifiers: BTreeMap<String, Choice>,
}

impl Recipe {
    fn check(&self) -> sparsight_math::Result<()> {
        require_range("image.max_side", self.image.max_side, 8..=4096)?;
        require_range("image.max_zoom", self.image.max_zoom, 1.0..=4096.0)?;
        let crop @ [left, top, right, bottom] = self.image.crop;
        let is_region = 0.0 <= left && left < right && right <= 1.0 && 0.0 <= top && top < bottom && bottom <= 1.0;
        require(
            is_region,
            "image.crop",
            "[left, top, right, bottom] as fractions from 0 to 1",
            format_args!("{crop:?}"),
        )?;
        require_range("selection.folds", self.selection.folds, 2..=100)?;
        require(!self.channels.is_empty(), "channels", "at least one table, such as [channels.sift]", "none")?;
        for (name, channel) in &self.channels {
            // A channel's name becomes a file's, also where letter case is ignored.
            let is_plain = name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
            let namesakes = self.channels.keys().filter(|other| other.eq_ignore_ascii_case(name)).count();
            let allowed = "unique, and made of letters, digits, - and _";
            require(
                is_plain && !name.is_empty() && namesakes == 1,
                "a channel's name",
                allowed,
                format_args!("'{name}'"),
            )?;
            channel.check(&self.image).map_err(|error| error.within(&format!("channels.{name}")))?;
        }
        for (name, choice) in &self.ablations.classifiers {
            choice.check().map_err(|error| error.within(&format!("ablations.classifiers.{name}")))?;
        }
        self.classifier.check().map_err(|error| error.within("classifier"))
    }

    /// The recipe as TOML, with every default written out.
    pub fn to_toml(&self) -> String {
        // Serialising fails only on types that a recipe does not hold.
        toml::to_string(self).unwrap_or_default()
    }

    /// The main classifier's name in tables: its kind, unless another classifier has taken that.
    pub fn classifier_name(&self) -> String {
        let kind = self.classifier.kind();
        let is_taken = self.ablations.classifiers.get(&kind).is_some_and(|other| *other != self.classifier);
        if is_taken { format!("{kind} (main)") } else { kind }
    }

    /// Whether every kernel is linear and every classifier can work on vectors, so that no kernel matrix is needed.
    pub(crate) fn is_linear(&self) -> bool {
        let takes_vectors =
            |choice: &Choice| matches!(choice.candidates()[0], Classifier::Svm(_) | Classifier::Fusion(_));
        let is_linear =
            |channel: &Channel| matches!(channel, Channel::Image(channel) if channel.kernel == Kernel::Linear);
        self.channels.values().all(is_linear)
            && takes_vectors(&self.classifier)
            && self.ablations.classifiers.values().all(takes_vectors)
    }

    /// Every setting by its dotted name, with its value as TOML.
    pub fn settings(&self) -> BTreeMap<String, String> {
        let table = toml::Table::try_from(self).unwrap_or_default();
        parse::leaves(&table).into_iter().map(|(path, value)| (path.join("."), value.to_string())).collect()
    }
}
