//! The model file: safetensors with a JSON header. `docs/formats.md` describes it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::{Deserialize, Serialize};
use sparsight_cache::{Key, replace_file};
use sparsight_classify::{Calibration, Expansion, Fitted, Hyperplanes, Labels, Task};
use sparsight_dataset::fits_in_memory;
use sparsight_kernels::Scale;

use super::Model;
use crate::channel::Extractor;
use crate::head::Head;
use crate::recipe::Channel;
use crate::{Error, Recipe, Result, stored};

const FORMAT: &str = "sparsight-model";
const VERSION: u32 = 2;
/// The values that one thread reads at a time.
const PIECE: usize = 1 << 20;

type Matrices = BTreeMap<String, Array2<f32>>;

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
    /// Version 1 has neither of these two.
    #[serde(default)]
    shifts: Vec<f32>,
    #[serde(default)]
    calibration: Option<Calibration>,
    checksum: String,
}

impl Header {
    fn checksum<'a>(&self, matrices: impl Iterator<Item = (&'a String, ArrayView2<'a, f32>)>) -> String {
        let mut matrices: Vec<_> = matrices.collect();
        matrices.sort_by_key(|(name, _)| *name);
        let mut start =
            Key::new(FORMAT, self.identity.version).with(&(&self.recipe, &self.classes, &self.labels, self.seed));
        if self.identity.version > 1 {
            let shapes: Vec<_> = matrices.iter().map(|(_, matrix)| matrix.dim()).collect();
            start = start.with(&(&self.scales, &self.kernel_weights, &self.shifts, &self.calibration, shapes));
        }
        let start = self.scales.iter().fold(start, |key, scale| key.with_bytes(&scale.mean().to_le_bytes()));
        let add = |key: Key, (name, matrix): (&String, ArrayView2<f32>)| {
            key.with(name).with_bytes(bytemuck::cast_slice(matrix.as_standard_layout().as_slice().unwrap_or_default()))
        };
        matrices.into_iter().fold(start, add).to_string()
    }
}

fn codebook_name(channel: &str, part: usize) -> String {
    if part == 0 { format!("codebook/{channel}") } else { format!("codebook/{channel}/{part}") }
}

/// Reads a matrix straight into its place, a piece on each thread: a large model's time is all in touching memory.
fn read_matrix<R: Read + Seek>(
    open: &(impl Fn() -> Option<R> + Sync),
    start: u64,
    info: &TensorInfo,
) -> Option<Array2<f32>> {
    let shape = <[usize; 2]>::try_from(&info.shape[..]).ok().filter(|_| info.dtype == Dtype::F32)?;
    let mut values = vec![0f32; (info.data_offsets.1 - info.data_offsets.0) / 4];
    values.par_chunks_mut(PIECE).enumerate().try_for_each(|(index, piece)| {
        let mut source = open()?;
        source.seek(SeekFrom::Start(start + (info.data_offsets.0 + 4 * PIECE * index) as u64)).ok()?;
        source.read_exact(bytemuck::cast_slice_mut(piece)).ok()
    })?;
    Array2::from_shape_vec(shape, values).ok()
}

/// The table of contents, and where the data begins, if they account for exactly `length` bytes.
fn read_metadata(mut source: impl Read, length: u64) -> Option<(Metadata, u64)> {
    let (mut size, mut text) = ([0; 8], Vec::new());
    source.read_exact(&mut size).ok()?;
    source.take(u64::from_le_bytes(size)).read_to_end(&mut text).ok()?;
    let (metadata, start): (Metadata, _) =
        (serde_json::from_slice(&text).ok()?, u64::from_le_bytes(size).checked_add(8)?);
    (start.checked_add(metadata.data_len() as u64)? == length).then_some((metadata, start))
}

impl Model {
    /// The contents of its file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let (mut matrices, names) = (Vec::new(), self.recipe.channels.keys());
        for (name, extractor) in names.clone().zip(&self.extractors) {
            matrices.extend(
                extractor.codebook.iter().enumerate().map(|(part, matrix)| (codebook_name(name, part), matrix.view())),
            );
        }
        matrices
            .extend(names.zip(&self.references).map(|(name, vectors)| (format!("references/{name}"), vectors.view())));
        let (mut scales, mut kernel_weights, mut shifts) = (Vec::new(), Vec::new(), Vec::new());
        match &self.head {
            Head::Linear(planes) => matrices.extend([
                ("weights".to_owned(), planes.weights.view()),
                ("bias".to_owned(), planes.bias.view().insert_axis(Axis(0))),
            ]),
            Head::Kernel { scales: own, fitted: Fitted::Representer(representer) } => {
                scales.clone_from(own);
                for (index, task) in representer.tasks().iter().enumerate() {
                    matrices.extend([
                        (format!("kernel/{index}"), task.kernel.view()),
                        (format!("inverse/{index}"), task.inverse.view()),
                    ]);
                    shifts.push(task.shift);
                }
            }
            Head::Kernel { scales: own, fitted: Fitted::Expansion(expansion) } => {
                (scales, kernel_weights) = (own.clone(), expansion.weights.clone());
                matrices.push(("bias".to_owned(), expansion.bias.view().insert_axis(Axis(0))));
                matrices.extend(
                    expansion
                        .coefficients
                        .iter()
                        .enumerate()
                        .map(|(index, matrix)| (format!("coefficients/{index}"), matrix.view())),
                );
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
            shifts,
            calibration: self.calibration.clone(),
            checksum: String::new(),
        };
        header.checksum = header.checksum(matrices.iter().map(|(name, matrix)| (name, matrix.view())));
        stored::pack(&header, matrices, false).ok_or_else(|| Error::Job("the model is too large to store".to_owned()))
    }

    /// Writes the model. A failure leaves any earlier file whole.
    pub fn save(&self, path: &Path) -> Result<()> {
        let bytes = self.to_bytes()?;
        replace_file(path, |file| file.write_all(&bytes).and_then(|()| file.sync_all()))
            .map_err(|cause| Error::file(path, format_args!("{cause}; free some space, or choose another place")))
    }

    /// Whether the file at `path` begins as a model does.
    pub fn is_model_file(path: &Path) -> bool {
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
        read.is_ok()
            && start.get(8..).is_some_and(|json| {
                json.starts_with(b"{") && json.windows(FORMAT.len()).any(|window| window == FORMAT.as_bytes())
            })
    }

    /// Reads a model.
    pub fn load(path: &Path) -> Result<Self> {
        if !Self::is_model_file(path) {
            let problem = if path.exists() { "is not a Sparsight model, or is damaged" } else { "no such file" };
            return Err(Error::file(path, format_args!("{problem}; give a file that `sparsight train` wrote")));
        }
        Self::read(path, path.metadata().map_err(|cause| Error::file(path, cause))?.len(), || File::open(path).ok())
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::read(Path::new("the model's bytes"), bytes.len() as u64, || Some(Cursor::new(bytes)))
    }

    fn read<R: Read + Seek>(path: &Path, length: u64, open: impl Fn() -> Option<R> + Sync) -> Result<Self> {
        let damaged = || Error::file(path, "the model is damaged; copy it again, or train it again");
        if !fits_in_memory(length as usize) {
            return Err(Error::file(path, "the model does not fit in memory; train one with fewer images or channels"));
        }
        let (metadata, start) = open().and_then(|source| read_metadata(source, length)).ok_or_else(damaged)?;
        let identity =
            stored::header(&metadata).filter(|identity: &Identity| identity.format == FORMAT).ok_or_else(damaged)?;
        if identity.version > VERSION {
            return Err(Error::file(
                path,
                format_args!("is a model of the newer format {}; upgrade Sparsight to read it", identity.version),
            ));
        }
        let matrices =
            metadata.tensors().into_par_iter().map(|(name, info)| Some((name, read_matrix(&open, start, info)?)));
        let (header, matrices): (Header, Matrices) =
            stored::header(&metadata).zip(matrices.collect()).ok_or_else(damaged)?;
        if header.checksum != header.checksum(matrices.iter().map(|(name, matrix)| (name, matrix.view()))) {
            return Err(damaged());
        }
        let recipe = Recipe::parse(&header.recipe, &[])
            .map_err(|cause| Error::file(path, format_args!("{cause}; upgrade Sparsight to read it")))?;
        Self::assemble(recipe, header, matrices).ok_or_else(damaged)
    }

    fn assemble(recipe: Recipe, header: Header, mut matrices: Matrices) -> Option<Self> {
        let Header { classes, labels, seed, scales, kernel_weights, shifts, calibration, .. } = header;
        let (mut extractors, mut references) = (Vec::new(), Vec::new());
        for (name, channel) in &recipe.channels {
            let Channel::Image(channel) = channel else { return None };
            let extractor =
                Extractor::new(channel, (0..).map_while(|part| matrices.remove(&codebook_name(name, part))).collect())
                    .ok()?;
            references.extend(
                matrices
                    .remove(&format!("references/{name}"))
                    .filter(|vectors| vectors.ncols() == extractor.dimension()),
            );
            extractors.push(extractor);
        }
        let bias = matrices.remove("bias").map(|bias| bias.into_flat()).filter(|bias| bias.len() == classes.len());
        let weights = matrices.remove("weights");
        let mut numbered = |prefix| {
            (0..scales.len()).map(|index| matrices.remove(&format!("{prefix}/{index}"))).collect::<Option<Vec<_>>>()
        };
        let head = match (weights, bias) {
            (Some(weights), bias) => Head::Linear(Hyperplanes { weights, bias: bias? }),
            (None, Some(bias)) => Head::Kernel {
                fitted: Fitted::Expansion(Expansion {
                    coefficients: numbered("coefficients")?,
                    bias,
                    weights: kernel_weights,
                }),
                scales,
            },
            (None, None) => {
                let (classifier, kernels) = (&recipe.classifier.candidates()[0], numbered("kernel")?);
                let labels = Labels::new(labels.clone(), classes.len()).ok()?;
                let fitted = match numbered("inverse") {
                    Some(inverses) => {
                        let tasks = kernels
                            .into_iter()
                            .zip(inverses)
                            .zip(shifts)
                            .map(|((kernel, inverse), shift)| Task { kernel, inverse, shift });
                        classifier.restore(tasks.collect(), &labels, seed)
                    }
                    None => classifier.fit(kernels, &labels, seed).map(|outcome| outcome.value),
                };
                Head::Kernel { fitted: fitted.ok()?, scales }
            }
        };
        Some(Self { recipe, classes, labels, seed, extractors, references, head, calibration })
    }
}
