//! The model file: safetensors with a JSON header. `docs/formats.md` describes it.

use std::io::{Read, Write};
use std::path::Path;

use ndarray::{ArrayView2, Axis};
use serde::{Deserialize, Serialize};
use sparsight_cache::{Key, replace_file};
use sparsight_classify::{Expansion, Fitted, Hyperplanes, Labels};
use sparsight_kernels::Scale;

use super::Model;
use crate::channel::Extractor;
use crate::head::Head;
use crate::recipe::Channel;
use crate::stored::{self, Matrices};
use crate::{Error, Recipe, Result};

const FORMAT: &str = "sparsight-model";
const VERSION: u32 = 1;

/// What every version of the header has.
#[derive(Serialize, Deserialize)]
struct Identity {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    identity: Identity,
    recipe: String,
    classes: Vec<String>,
    labels: Vec<usize>,
    seed: u64,
    scales: Vec<Scale>,
    kernel_weights: Vec<f32>,
    checksum: String,
}

impl Header {
    fn checksum<'a>(&self, matrices: impl Iterator<Item = (&'a String, ArrayView2<'a, f32>)>) -> String {
        let mut matrices: Vec<_> = matrices.collect();
        matrices.sort_by_key(|(name, _)| *name);
        let start = Key::new(FORMAT, 1).with(&(&self.recipe, &self.classes, &self.labels, self.seed));
        let start = self.scales.iter().fold(start, |key, scale| key.with_bytes(&scale.mean().to_le_bytes()));
        let add = |key: Key, (name, matrix): (&String, ArrayView2<f32>)| {
            key.with(name).with_bytes(bytemuck::cast_slice(matrix.as_standard_layout().as_slice().unwrap_or_default()))
        };
        matrices.into_iter().fold(start, add).to_string()
    }
}

impl Model {
    /// Writes the model. A failure leaves any earlier file whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        let names = self.recipe.channels.keys();
        let mut matrices: Vec<_> = names.clone().map(|name| format!("codebook/{name}")).zip(self.codebooks()).collect();
        matrices.extend(
            names.map(|name| format!("references/{name}")).zip(self.references.iter().map(|matrix| matrix.view())),
        );
        let numbered = |prefix: &'static str| (0..).map(move |index: usize| format!("{prefix}/{index}"));
        let (mut scales, mut kernel_weights) = (Vec::new(), Vec::new());
        match &self.head {
            Head::Linear(planes) => {
                matrices.extend([
                    ("weights".to_owned(), planes.weights.view()),
                    ("bias".to_owned(), planes.bias.view().insert_axis(Axis(0))),
                ]);
            }
            Head::Kernel { scales: fitted_scales, fitted } => {
                scales.clone_from(fitted_scales);
                match fitted {
                    Fitted::Representer(representer) => matrices.extend(numbered("kernel").zip(representer.kernels())),
                    Fitted::Expansion(expansion) => {
                        kernel_weights.clone_from(&expansion.weights);
                        matrices.push(("bias".to_owned(), expansion.bias.view().insert_axis(Axis(0))));
                        matrices.extend(
                            numbered("coefficients").zip(expansion.coefficients.iter().map(|matrix| matrix.view())),
                        );
                    }
                }
            }
        }
        let mut header = Header {
            identity: Identity { format: FORMAT.to_owned(), version: VERSION },
            recipe: self.recipe.to_toml(),
            classes: self.classes.clone(),
            labels: self.labels.clone(),
            seed: self.seed,
            scales,
            kernel_weights,
            checksum: String::new(),
        };
        header.checksum = header.checksum(matrices.iter().map(|(name, matrix)| (name, matrix.view())));
        let bytes =
            stored::pack(&header, matrices).ok_or_else(|| Error::file(path, "the model is too large to store"))?;
        replace_file(path, |file| file.write_all(&bytes).and_then(|()| file.sync_all()))
            .map_err(|cause| Error::file(path, cause))
    }

    /// Whether the file at `path` begins as a model does.
    pub fn is_model_file(path: &Path) -> bool {
        let mut start = Vec::new();
        let read = std::fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
        read.is_ok() && start.windows(FORMAT.len()).any(|window| window == FORMAT.as_bytes())
    }

    /// Reads a model.
    pub fn load(path: &Path) -> Result<Self> {
        if !Self::is_model_file(path) {
            let problem = if path.exists() { "is not a Sparsight model" } else { "no such file" };
            return Err(Error::file(path, format_args!("{problem}; give a file that `sparsight train` wrote")));
        }
        let bytes = std::fs::read(path).map_err(|cause| Error::file(path, cause))?;
        let damaged = || Error::file(path, "the model is damaged; copy it again, or train it again");
        let identity: Identity = stored::header(&bytes).ok_or_else(damaged)?;
        if identity.version != VERSION {
            return Err(Error::file(
                path,
                format_args!("is a model of format {}; upgrade Sparsight to read it", identity.version),
            ));
        }
        let (header, matrices): (Header, _) =
            stored::header(&bytes).zip(stored::matrices(&bytes)).ok_or_else(damaged)?;
        drop(bytes);
        if header.checksum != header.checksum(matrices.iter().map(|(name, matrix)| (name, matrix.view()))) {
            return Err(damaged());
        }
        let recipe = Recipe::parse(&header.recipe, &[])
            .map_err(|cause| Error::file(path, format_args!("{cause}; upgrade Sparsight to read it")))?;
        Self::assemble(recipe, header, matrices).ok_or_else(damaged)
    }

    fn assemble(recipe: Recipe, header: Header, mut matrices: Matrices) -> Option<Self> {
        let Header { classes, labels, seed, scales, kernel_weights, .. } = header;
        let (mut extractors, mut references) = (Vec::new(), Vec::new());
        for (name, channel) in &recipe.channels {
            let Channel::Image(channel) = channel else { return None };
            extractors.push(Extractor::new(channel, matrices.remove(&format!("codebook/{name}"))?).ok()?);
            references.extend(
                matrices.remove(&format!("references/{name}")).filter(|vectors| vectors.ncols() == channel.dimension()),
            );
        }
        let bias = matrices.remove("bias").map(|bias| bias.into_flat()).filter(|bias| bias.len() == classes.len());
        let weights = matrices.remove("weights");
        let mut numbered = |prefix| {
            (0..scales.len()).map(|index| matrices.remove(&format!("{prefix}/{index}"))).collect::<Option<Vec<_>>>()
        };
        let head = match (weights, bias) {
            (Some(weights), bias) => Head::Linear(Hyperplanes { weights, bias: bias? }),
            (None, Some(bias)) => {
                let fitted = Fitted::Expansion(Expansion {
                    coefficients: numbered("coefficients")?,
                    bias,
                    weights: kernel_weights,
                });
                Head::Kernel { scales, fitted }
            }
            // The inverses are the solver's business, so they are made anew and the format stays free of them.
            (None, None) => {
                let labels = Labels::new(labels.clone(), classes.len()).ok()?;
                Head::Kernel {
                    fitted: recipe.classifier.candidates()[0].fit(numbered("kernel")?, &labels, seed).ok()?.value,
                    scales,
                }
            }
        };
        Some(Self { recipe, classes, labels, seed, extractors, references, head })
    }
}
