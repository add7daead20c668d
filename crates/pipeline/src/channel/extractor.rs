//! From one image to one vector.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis, concatenate, s};
use sparsight_coding::{Coder, FisherCoder, Mixture};
use sparsight_descriptors::Descriptors;
use sparsight_math::matrix::{gather_rows, normalize_rows, rows_mut};
use sparsight_math::vector::dot;
use sparsight_math::{Error, Pca, require};
use sparsight_network::Dinov2;
use sparsight_pooling::{Cells, Combine, cell_of, members_by_cell};

use crate::recipe::{Coded, Encoder, Features, Fisher, ImageChannel, Layer};
use crate::{Result, stored};

/// The squared length below which a window of pooled codes stays short, as a faint patch does.
const FAINT_WINDOW: f32 = 0.1;

enum Encoding {
    Codes(Box<dyn Coder>),
    Fisher(Pca, Fisher, Box<FisherCoder>),
    Set(Pca, usize),
}

enum Chain {
    Coded { describer: Describer, encoding: Encoding },
    Network(Box<Dinov2>),
}

/// An image channel with its codebook.
pub struct Extractor {
    pub channel: ImageChannel,
    /// The encoder's matrices and then a layer's dictionary, or a network's weights.
    pub codebook: Vec<Array2<f32>>,
    chain: Chain,
}

/// What a channel's encoder is given: descriptors, or windows of their pooled codes.
pub struct Describer {
    coded: Coded,
    layer: Option<(Layer, Box<dyn Coder>)>,
}

impl Describer {
    /// Without a `dictionary` it gives the descriptors, whether or not the channel has a layer.
    pub fn new(coded: &Coded, dictionary: Option<ArrayView2<f32>>) -> Result<Self> {
        let layer = coded.layer.as_ref().zip(dictionary).map(|(layer, dictionary)| layer.encoder.coder(dictionary).map(|coder| (layer.clone(), coder)));
        Ok(Self { coded: coded.clone(), layer: layer.transpose()? })
    }

    pub fn describe(&self, image: ArrayView3<f32>) -> Result<Descriptors> {
        let descriptors = self.coded.descriptor.extract(image)?;
        let Some((layer, coder)) = &self.layer else { return Ok(descriptors) };
        let shape = [image.dim().2, image.dim().1].map(|side| side / layer.cell);
        let mut cells = Cells::new(Combine::Max, shape, layer.encoder.atoms());
        pool_each(coder.as_ref(), &descriptors, &mut cells)?;
        let (mut values, positions) = cells.windows(layer.bins);
        for window in rows_mut(&mut values) {
            window.iter_mut().for_each(|value| *value = value.sqrt());
            let scale = (dot(window, window) + FAINT_WINDOW).sqrt().recip();
            window.iter_mut().for_each(|value| *value *= scale);
        }
        Ok(Descriptors { values, positions })
    }
}

/// The shapes of a codebook's matrices. A PCA is its mean above its axes, and a Gaussian is its weight, means and
/// variances in one row.
fn codebook_shapes(coded: &Coded) -> Vec<(usize, usize)> {
    let (atoms, length) = (coded.encoder.atoms(), coded.input_length());
    let own = match &coded.encoder {
        Encoder::Fisher(fisher) => vec![(1 + fisher.dimensions, length), (atoms, 1 + 2 * fisher.point_length())],
        Encoder::Set(_) => vec![(1 + atoms, length)],
        _ => vec![(atoms, length)],
    };
    own.into_iter().chain(coded.layer.iter().map(|layer| (layer.encoder.atoms(), coded.descriptor.dimension()))).collect()
}

pub fn pca_to_matrix(pca: &Pca) -> Array2<f32> {
    concatenate![Axis(0), pca.mean.view().insert_axis(Axis(0)), pca.axes]
}

pub fn mixture_to_matrix(mixture: &Mixture) -> Array2<f32> {
    concatenate![Axis(1), mixture.weights.view().insert_axis(Axis(1)), mixture.means, mixture.variances]
}

/// The principal components of each descriptor, followed by its position if `fisher` wants that.
pub fn fisher_points(fisher: &Fisher, pca: &Pca, descriptors: ArrayView2<f32>, positions: &[[f32; 2]]) -> Array2<f32> {
    let mut points = Array2::zeros((descriptors.nrows(), fisher.point_length()));
    pca.project_into(points.slice_mut(s![.., ..fisher.dimensions]), descriptors);
    for (point, position) in rows_mut(&mut points).zip(positions) {
        point[fisher.dimensions..].iter_mut().zip(position).for_each(|(out, fraction)| *out = fraction - 0.5);
    }
    points
}

impl Extractor {
    pub fn new(channel: &ImageChannel, codebook: Vec<Array2<f32>>) -> Result<Self> {
        let Features::Coded(coded) = &channel.features else {
            return Ok(Self { channel: channel.clone(), chain: Chain::Network(Box::new(Dinov2::new(&codebook)?)), codebook });
        };
        let (shapes, wanted) = (codebook.iter().map(Array2::dim).collect::<Vec<_>>(), codebook_shapes(coded));
        require(shapes == wanted, "the codebook", format_args!("of shapes {wanted:?}"), format_args!("{shapes:?}"))?;
        let pca = || Pca { mean: codebook[0].row(0).to_owned(), axes: codebook[0].slice(s![1.., ..]).to_owned() };
        let encoding = match &coded.encoder {
            Encoder::Set(set) => Encoding::Set(pca(), set.size),
            Encoder::Fisher(fisher) => {
                let (means, variances) = codebook[1].slice(s![.., 1..]).split_at(Axis(1), fisher.point_length());
                let mixture = Mixture { weights: codebook[1].column(0).to_owned(), means: means.to_owned(), variances: variances.to_owned() };
                Encoding::Fisher(pca(), fisher.clone(), Box::new(FisherCoder::new(&mixture)?))
            }
            encoder => Encoding::Codes(encoder.coder(codebook[0].view())?),
        };
        let describer = Describer::new(coded, codebook.last().map(|matrix| matrix.view()))?;
        Ok(Self { channel: channel.clone(), codebook, chain: Chain::Coded { describer, encoding } })
    }

    /// The length of an image's vector.
    pub fn dimension(&self) -> usize {
        match &self.chain {
            Chain::Coded { describer, .. } => describer.coded.dimension(),
            Chain::Network(network) => network.dimension(),
        }
    }

    /// The image's vector before it is normalised, and the largest duality gap that missed its tolerance.
    pub fn raw_vector(&self, image: ArrayView3<f32>) -> Result<(Vec<f32>, Option<f32>)> {
        let (describer, encoding) = match &self.chain {
            Chain::Network(network) => return Ok((network.embed(image)?, None)),
            Chain::Coded { describer, encoding } => (describer, encoding),
        };
        let (coded, descriptors, mut missed) = (&describer.coded, describer.describe(image)?, None);
        let mut cells = Cells::new(coded.pooling.kind, [coded.grid(); 2], coded.encoder.code_length());
        let by_cell = || members_by_cell(&descriptors.positions, coded.grid()).into_iter().enumerate();
        match encoding {
            Encoding::Set(pca, size) => return Ok((shorten(descriptors.values.view(), pca, *size), None)),
            Encoding::Fisher(pca, fisher, coder) => {
                let points = fisher_points(fisher, pca, descriptors.values.view(), &descriptors.positions);
                for (cell, members) in by_cell() {
                    cells.add_vector(cell, &coder.encode(gather_rows(points.view(), &members).view())?);
                }
            }
            Encoding::Codes(coder) if matches!(coded.encoder, Encoder::Joint { .. }) => {
                for (cell, members) in by_cell() {
                    let codes = coder.encode(gather_rows(descriptors.values.view(), &members).view())?;
                    if let Some(report) = codes.convergence.filter(|report| !report.converged) {
                        missed = Some(report.gap.max(missed.unwrap_or(0.0)));
                    }
                    codes.for_each(|_, atom, code| cells.add(cell, atom, code));
                }
            }
            Encoding::Codes(coder) => pool_each(coder.as_ref(), &descriptors, &mut cells)?,
        }
        let mut vector = coded.pooling.pyramid(&cells)?;
        if let Encoding::Fisher(..) = encoding {
            // These vectors are long, and their noise dwarfs the rounding.
            stored::round_to_half(&mut vector);
        }
        Ok((vector, missed))
    }
}

/// Pools the codes of a coder that takes each descriptor alone.
fn pool_each(coder: &dyn Coder, descriptors: &Descriptors, cells: &mut Cells) -> std::result::Result<(), Error> {
    let places: Vec<usize> = descriptors.positions.iter().map(|&position| cell_of(position, cells.shape())).collect();
    coder.encode(descriptors.values.view())?.for_each(|descriptor, atom, code| cells.add(places[descriptor], atom, code));
    Ok(())
}

/// At most `size` descriptors, taken at even intervals, projected, scaled to unit length and padded with zeros.
fn shorten(descriptors: ArrayView2<f32>, pca: &Pca, size: usize) -> Vec<f32> {
    let kept = descriptors.nrows().min(size);
    let indices: Vec<usize> = (0..kept).map(|rank| rank * descriptors.nrows() / kept).collect();
    let mut projected = pca.project(gather_rows(descriptors, &indices).view());
    normalize_rows(projected.view_mut());
    projected.into_iter().chain(std::iter::repeat(0.0)).take(size * pca.axes.nrows()).collect()
}
