//! From one image to one vector.

use ndarray::{Array1, Array2, ArrayView2, ArrayView3, s};
use sparsight_coding::Coder;
use sparsight_descriptors::Descriptors;
use sparsight_math::matrix::{gather_rows, normalize_rows};
use sparsight_math::{Pca, require};
use sparsight_pooling::{Pyramid, members_by_cell};

use crate::Result;
use crate::recipe::{Encoder, ImageChannel};

/// Descriptors coded at once where the coder takes each alone; their codes stay in the second-level cache.
const CHUNK: usize = 192;

enum Encoding {
    Pooled(Box<dyn Coder>),
    Set { pca: Pca, size: usize },
}

/// An image channel with its codebook.
pub struct Extractor {
    pub channel: ImageChannel,
    pub codebook: Array2<f32>,
    encoding: Encoding,
}

impl Extractor {
    pub fn new(channel: &ImageChannel, codebook: Array2<f32>) -> Result<Self> {
        let shape = (channel.encoder.size().0, channel.descriptor.dimension());
        require(
            codebook.dim() == shape,
            "the codebook",
            format_args!("of shape {shape:?}"),
            format_args!("{:?}", codebook.dim()),
        )?;
        let encoding = match &channel.encoder {
            Encoder::Set(set) => {
                let pca = Pca { mean: codebook.row(0).to_owned(), axes: codebook.slice(s![1.., ..]).to_owned() };
                Encoding::Set { pca, size: set.size }
            }
            encoder => Encoding::Pooled(encoder.coder(codebook.view())?),
        };
        Ok(Self { channel: channel.clone(), codebook, encoding })
    }

    /// The image's vector before [`normalize`](Self::normalize), and the largest duality gap that missed its tolerance.
    pub fn raw_vector(&self, image: ArrayView3<f32>) -> Result<(Array1<f32>, Option<f32>)> {
        let descriptors = self.channel.descriptor.extract(image)?;
        match &self.encoding {
            Encoding::Pooled(coder) => self.pool(coder.as_ref(), &descriptors),
            Encoding::Set { pca, size } => Ok((shorten(descriptors.values.view(), pca, *size), None)),
        }
    }

    pub fn normalize(&self, vector: &mut [f32]) {
        if let Encoding::Pooled(_) = self.encoding {
            self.channel.pooling.normalize(vector);
        }
    }

    fn pool(&self, coder: &dyn Coder, descriptors: &Descriptors) -> Result<(Array1<f32>, Option<f32>)> {
        let grid = self.channel.grid();
        let chunk = if matches!(self.channel.encoder, Encoder::Joint { .. }) { usize::MAX } else { CHUNK };
        let (mut pyramid, mut missed) = (Pyramid::new(&self.channel.pooling, grid, self.codebook.nrows())?, None);
        for (cell, members) in members_by_cell(&descriptors.positions, grid).iter().enumerate() {
            for members in members.chunks(chunk) {
                let codes = coder.encode(gather_rows(descriptors.values.view(), members).view())?;
                if let Some(report) = codes.convergence.filter(|report| !report.converged) {
                    missed = Some(report.gap.max(missed.unwrap_or(0.0)));
                }
                pyramid.add(cell, &codes.atoms, codes.values.view())?;
            }
        }
        Ok((pyramid.into_vector().into(), missed))
    }
}

/// At most `size` descriptors, taken at even intervals, projected, scaled to unit length and padded with zeros.
fn shorten(descriptors: ArrayView2<f32>, pca: &Pca, size: usize) -> Array1<f32> {
    let kept = descriptors.nrows().min(size);
    let indices: Vec<usize> = (0..kept).map(|rank| rank * descriptors.nrows() / kept).collect();
    let mut projected = pca.project(gather_rows(descriptors, &indices).view());
    normalize_rows(projected.view_mut());
    projected.into_iter().chain(std::iter::repeat(0.0)).take(size * pca.axes.nrows()).collect()
}
