//! From one image to one vector.

use ndarray::{Array2, ArrayView2, ArrayView3, Axis, concatenate, s};
use sparsight_coding::{Coder, FisherCoder, Mixture};

use sparsight_math::matrix::{gather_rows, normalize_rows, rows_mut};

use sparsight_math::{Pca, require};
use sparsight_network::Dinov2;
use sparsight_pooling::{Cells, cell_of, members_by_cell};

use crate::recipe::{Coded, Encoder, Features, Fisher, ImageChannel};
use crate::{Result, stored};

enum Encoding {
    Codes(Box<dyn Coder>),
    Fisher(Pca, Fisher, Box<FisherCoder>),
    Set(Pca, usize),
}

enum Chain {
    Coded(Box<Coded>, Encoding),
    Network(Box<Dinov2>),
}

/// An image channel with its codebook.
pub struct Extractor {
    pub channel: ImageChannel,
    /// The encoder's matrices, or a network's weights.
    pub codebook: Vec<Array2<f32>>,
    chain: Chain,
}

/// The shapes of a codebook's matrices. A PCA is its mean above its axes, and a Gaussian is its weight, means and
/// variances in one row.
fn codebook_shapes(coded: &Coded) -> Vec<(usize, usize)> {
    let (atoms, length) = (coded.encoder.atoms(), coded.descriptor.dimension());
    match &coded.encoder {
        Encoder::Fisher(fisher) => vec![(1 + fisher.dimensions, length), (atoms, 1 + 2 * fisher.point_length())],
        Encoder::Set(_) => vec![(1 + atoms, length)],
        _ => vec![(atoms, length)],
    }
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
        // The order of sums follows the layout, and a codebook just learned must give the bits of one read back.
        let standard = |matrix: Array2<f32>| match matrix.is_standard_layout() {
            true => matrix,
            false => matrix.as_standard_layout().into_owned(),
        };
        let codebook: Vec<_> = codebook.into_iter().map(standard).collect();
        let Features::Coded(coded) = &channel.features else {
            return Ok(Self {
                channel: channel.clone(),
                chain: Chain::Network(Box::new(Dinov2::new(&codebook)?)),
                codebook,
            });
        };
        let (shapes, wanted) = (codebook.iter().map(Array2::dim).collect::<Vec<_>>(), codebook_shapes(coded));
        require(shapes == wanted, "the codebook", format_args!("of shapes {wanted:?}"), format_args!("{shapes:?}"))?;
        let pca = || Pca { mean: codebook[0].row(0).to_owned(), axes: codebook[0].slice(s![1.., ..]).to_owned() };
        let encoding = match &coded.encoder {
            Encoder::Set(set) => Encoding::Set(pca(), set.size),
            Encoder::Fisher(fisher) => {
                let (means, variances) = codebook[1].slice(s![.., 1..]).split_at(Axis(1), fisher.point_length());
                let mixture = Mixture {
                    weights: codebook[1].column(0).to_owned(),
                    means: means.to_owned(),
                    variances: variances.to_owned(),
                };
                Encoding::Fisher(pca(), fisher.clone(), Box::new(FisherCoder::new(&mixture)?))
            }
            encoder => Encoding::Codes(encoder.coder(codebook[0].view())?),
        };

        Ok(Self { channel: channel.clone(), codebook, chain: Chain::Coded(coded.clone(), encoding) })
    }

    /// The length of an image's vector.
    pub fn dimension(&self) -> usize {
        match &self.chain {
            Chain::Coded(coded, _) => coded.dimension(),
            Chain::Network(network) => network.dimension(),
        }
    }

    /// The image's vector before it is normalised, and the largest duality gap that missed its tolerance.
    pub fn raw_vector(&self, image: ArrayView3<f32>) -> Result<(Vec<f32>, Option<f32>)> {
        let (coded, encoding) = match &self.chain {
            Chain::Network(network) => return Ok((network.embed(image)?, None)),
            Chain::Coded(coded, encoding) => (coded, encoding),
        };
        let (descriptors, mut missed) = (coded.descriptor.extract(image)?, None);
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
            Encoding::Codes(coder) => {
                let places: Vec<usize> =
                    descriptors.positions.iter().map(|&position| cell_of(position, cells.shape())).collect();
                coder
                    .encode(descriptors.values.view())?
                    .for_each(|descriptor, atom, code| cells.add(places[descriptor], atom, code));
            }
        }
        let mut vector = coded.pooling.pyramid(&cells)?;
        if let Encoding::Fisher(..) = encoding {
            // These vectors are long, and their noise dwarfs the rounding.
            stored::round_to_half(&mut vector);
        }
        Ok((vector, missed))
    }
}

/// At most `size` descriptors, taken at even intervals, projected, scaled to unit length and padded with zeros.
fn shorten(descriptors: ArrayView2<f32>, pca: &Pca, size: usize) -> Vec<f32> {
    let kept = descriptors.nrows().min(size);
    let indices: Vec<usize> = (0..kept).map(|rank| rank * descriptors.nrows() / kept).collect();
    let mut projected = pca.project(gather_rows(descriptors, &indices).view());
    normalize_rows(projected.view_mut());
    projected.into_iter().chain(std::iter::repeat(0.0)).take(size * pca.axes.nrows()).collect()
}
