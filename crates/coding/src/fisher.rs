//! Fisher vectors (Perronnin, Sánchez and Mensink, 2010) under a mixture of Gaussians with diagonal covariances.
//!
//! With the posterior `γ` of a Gaussian of weight `w`, and a point's deviation `z = (x − μ) / σ` from it, the vector
//! holds for each Gaussian
//!
//! ```text
//! Σ γ z / √w      and then      Σ γ (z² − 1) / √(2w)
//! ```
//!
//! summed over the points. The log-likelihoods are linear in `(x, x²)`, so they are one matrix product, and the few
//! posteriors that matter add that same row to their sums. Expectation maximisation needs the same sums.

use ndarray::{Array1, Array2, ArrayView2, Axis, Zip, concatenate, s};
use rayon::prelude::*;
use sparsight_math::int16::{Panels, Rows, add_product};
use sparsight_math::matrix::{row, row_mut, rows, rows_mut};
use sparsight_math::pulp::{Simd, WithSimd};
use sparsight_math::random::Generator;
use sparsight_math::vector::{arch, decay, largest_with};
use sparsight_math::{Result, kmeans, require, require_finite, spread_seeds};

use crate::check_descriptors;

/// Posteriors below `exp(−this)` of the largest, a thousandth, are dropped.
const NEGLIGIBLE: f32 = 7.0;
/// No variance falls below this share of the samples' own, or a Gaussian would collapse onto blank patches.
const VARIANCE_FLOOR: f32 = 0.01;
/// Lloyd's steps that place the first means.
const KMEANS_STEPS: usize = 5;
/// Points whose log-likelihoods are taken at once.
const BATCH: usize = 48;
/// Points in one parallel piece of a step.
const PIECE: usize = 4096;

/// A mixture of Gaussians with diagonal covariances.
#[derive(Clone, Debug)]
pub struct Mixture {
    /// The weight of each Gaussian.
    pub weights: Array1<f32>,
    /// A row for each Gaussian.
    pub means: Array2<f32>,
    /// A row for each Gaussian.
    pub variances: Array2<f32>,
}

impl Mixture {
    /// Fits `count` Gaussians by `iterations` steps of expectation maximisation. Each step passes the samples' mean
    /// negative log-likelihood, up to a constant, to `on_step`, which may end the iteration by returning false.
    pub fn fit(
        samples: ArrayView2<f32>,
        count: usize,
        iterations: usize,
        generator: &mut Generator,
        mut on_step: impl FnMut(f32) -> bool,
    ) -> Result<Self> {
        let seeds = spread_seeds(samples, count, generator)?;
        let means = kmeans(samples, seeds.view(), KMEANS_STEPS, generator, |_| true)?;
        let spread = samples.var_axis(Axis(0), 0.0);
        // A direction without variance, such as colour on grey images, must not turn rounding error into signal.
        let spread = &spread + 1e-5 * spread.fold(1e-7f32, |top, &variance| top.max(variance));
        let variances = Array2::zeros(means.dim()) + &spread / 2.0;
        let mut mixture = Self { weights: Array1::from_elem(count, 1.0 / count as f32), means, variances };
        for _ in 0..iterations {
            let coder = FisherCoder::new(&mixture)?;
            let pieces = samples.axis_chunks_iter(Axis(0), PIECE).into_par_iter().map(|piece| coder.sums(piece));
            let mut pieces: Vec<Sums> = pieces.collect();
            let mut total = pieces.swap_remove(0);
            for piece in &pieces {
                total.counts += &piece.counts;
                total.moments += &piece.moments;
                total.likelihood += piece.likelihood;
            }
            mixture.maximise(&coder, &total, &(&spread * VARIANCE_FLOOR));
            if !on_step((-total.likelihood / samples.nrows() as f64) as f32) {
                break;
            }
        }
        Ok(mixture)
    }

    fn maximise(&mut self, coder: &FisherCoder, sums: &Sums, floor: &Array1<f32>) {
        let length = self.means.ncols();
        // One imagined sample keeps the weight of a deserted Gaussian above zero.
        self.weights = (&sums.counts + 1.0) / (sums.counts.sum() + sums.counts.len() as f32);
        for (gaussian, &count) in sums.counts.indexed_iter().filter(|(_, count)| **count >= 1.0) {
            let moments = row(&sums.moments, gaussian);
            for axis in 0..length {
                let (mean, deviation) = (moments[axis] / count, coder.gains[axis].recip());
                self.means[[gaussian, axis]] = coder.centre[axis] + mean * deviation;
                let variance = (moments[length + axis] / count - mean * mean) * deviation * deviation;
                self.variances[[gaussian, axis]] = variance.max(floor[axis]);
            }
        }
    }
}

/// Computes Fisher vectors under one mixture.
#[derive(Debug)]
pub struct FisherCoder {
    /// Points are standardised by the whole mixture's mean and deviation, which keeps 16-bit products accurate.
    centre: Vec<f32>,
    gains: Vec<f32>,
    /// The mixture in those units.
    standard: Mixture,
    /// The log-likelihood of each Gaussian is `slopes · (x, x²) + constants`.
    slopes: Panels,
    constants: Array1<f32>,
}

/// For each Gaussian, `Σ γ` and `Σ γ (x, x²)`.
struct Sums {
    counts: Array1<f32>,
    moments: Array2<f32>,
    likelihood: f64,
}

impl FisherCoder {
    /// Prepares `mixture`.
    pub fn new(mixture: &Mixture) -> Result<Self> {
        let Mixture { weights, means, variances } = mixture;
        let is_whole = !means.is_empty() && means.dim() == variances.dim() && weights.len() == means.nrows();
        let is_positive = weights.iter().chain(variances).all(|value| value.is_normal() && *value > 0.0);
        require(is_whole && is_positive, "the mixture", "positive weights and variances for each mean", "others")?;
        require_finite("the means", means.view())?;
        let centre = weights.dot(means) / weights.sum();
        let moved = means - &centre;
        let gains = weights.dot(&(&moved * &moved + variances)).mapv(|variance| variance.sqrt().recip());
        let [means, variances] =
            [moved * &gains, variances * &gains * &gains].map(|values| values.as_standard_layout().into_owned());
        let slopes = concatenate![Axis(1), &means / &variances, -0.5 / &variances];
        let costs =
            Zip::from(&means).and(&variances).map_collect(|mean, variance| mean * mean / variance + variance.ln());
        let constants = weights.mapv(f32::ln) - costs.sum_axis(Axis(1)) / 2.0 + gains.mapv(f32::ln).sum();
        let standard = Mixture { weights: weights.clone(), means, variances };
        Ok(Self {
            centre: centre.to_vec(),
            gains: gains.to_vec(),
            standard,
            slopes: Panels::of_rows(slopes.view()),
            constants,
        })
    }

    /// The Fisher vector of the rows of `points`, not normalised: twice their length for each Gaussian.
    pub fn encode(&self, points: ArrayView2<f32>) -> Result<Vec<f32>> {
        check_descriptors(points, self.centre.len())?;
        let Sums { counts, mut moments, .. } = self.sums(points);
        let Mixture { weights, means, variances } = &self.standard;
        for (gaussian, moments) in rows_mut(&mut moments).enumerate().filter(|(gaussian, _)| counts[*gaussian] > 0.0) {
            let (count, scale) = (counts[gaussian], weights[gaussian].sqrt().recip());
            let (firsts, seconds) = moments.split_at_mut(self.centre.len());
            let parameters = row(means, gaussian).iter().zip(row(variances, gaussian));
            for ((first, second), (mean, variance)) in firsts.iter_mut().zip(seconds).zip(parameters) {
                let deviations = *first - mean * count;
                let squares = *second - mean * (*first + deviations);
                *first = scale * deviations / variance.sqrt();
                *second = scale * std::f32::consts::FRAC_1_SQRT_2 * (squares / variance - count);
            }
        }
        Ok(moments.into_raw_vec_and_offset().0)
    }

    fn sums(&self, points: ArrayView2<f32>) -> Sums {
        arch().dispatch(Expectation { coder: self, points: points.as_standard_layout().view() })
    }
}

struct Expectation<'a> {
    coder: &'a FisherCoder,
    points: ArrayView2<'a, f32>,
}

impl WithSimd for Expectation<'_> {
    type Output = Sums;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Sums {
        let Self { coder, points } = self;
        let (gaussians, length) = coder.standard.means.dim();
        let mut sums =
            Sums { counts: Array1::zeros(gaussians), moments: Array2::zeros((gaussians, 2 * length)), likelihood: 0.0 };
        let (mut powers, mut logits) = (Array2::zeros((BATCH, 2 * length)), Array2::zeros((BATCH, gaussians)));
        let (mut likely, mut shares) = (vec![0; gaussians + 1], vec![0.0; gaussians + 1]);
        for batch in points.axis_chunks_iter(Axis(0), BATCH) {
            for (powers, point) in rows_mut(&mut powers).zip(rows(&batch)) {
                let (firsts, seconds) = powers.split_at_mut(length);
                let inputs = point.iter().zip(&coder.centre).zip(&coder.gains);
                for ((first, second), ((value, centre), gain)) in firsts.iter_mut().zip(seconds).zip(inputs) {
                    *first = (value - centre) * gain;
                    *second = *first * *first;
                }
            }
            let used = s![..batch.nrows(), ..];
            rows_mut(&mut logits)
                .for_each(|logits| logits.copy_from_slice(coder.constants.as_slice().unwrap_or_default()));
            add_product(logits.slice_mut(used), 1.0, &Rows::new(powers.slice(used)), &coder.slopes);
            for (logits, powers) in rows(&logits).zip(rows(&powers)).take(batch.nrows()) {
                let (top, mut count) = (largest_with(simd, logits, false), 0);
                // Always writing and sometimes advancing avoids a branch that cannot be predicted.
                for (gaussian, &logit) in logits.iter().enumerate() {
                    likely[count] = gaussian;
                    count += usize::from(logit >= top - NEGLIGIBLE);
                }
                let mut total = 0.0;
                for (share, &gaussian) in shares.iter_mut().zip(&likely[..count]) {
                    *share = decay(top - logits[gaussian]);
                    total += *share;
                }
                sums.likelihood += f64::from(top + total.ln());
                for (share, &gaussian) in shares.iter().zip(&likely[..count]) {
                    sums.counts[gaussian] += share / total;
                    sparsight_math::vector::add_scaled(row_mut(&mut sums.moments, gaussian), share / total, powers);
                }
            }
        }
        sums
    }
}
