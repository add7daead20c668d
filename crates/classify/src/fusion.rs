//! Ridge regression on the kernel `K = Σ β_k K_k`, with `β` and the penalty `λ` chosen by leave-one-out.
//!
//! With `A = (K + λI)⁻¹` and `α = A Y`, leaving image `i` out gives it the scores `y_i − α_i / A_ii` (Allen, 1974). Their
//! calibrated cross-entropy has, in `K`, the gradient
//!
//! ```text
//! A H αᵀ − A diag(u) A      where H_i = (∂loss / ∂scores_i) / A_ii and u_i = H_i · α_i / A_ii
//! ```
//!
//! so one inverse and one product give the slope of every weight. Resilient steps (Riedmiller and Braun, 1993) on the
//! logarithms need no line search. Kernels are scaled to one variance; centring them would leak each image's label,
//! since a centred image is minus the sum of the others, so a constant carries the intercept.

use ndarray::{Array1, Array2, Axis, Zip};
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::{gather, rows};
use sparsight_math::vector::dot;
use sparsight_math::{Error, Result, add_product, par_product, require, require_range, shifted_inverse, shifted_solve};

use crate::calibration::Evidence;
use crate::definite::variance;
use crate::labels::signs;
use crate::{Expansion, Hyperplanes, Labels, Loss, Svm, check_matrix, mix};

/// The intercept's constant, beside a variance of 1: large enough to leave it all but free.
const CONSTANT: f32 = 4.0;
/// The penalty's start and bounds, beside a variance of 1. Below the floor, single precision would not hold `A`.
const PENALTIES: [f64; 3] = [0.1, 3e-3, 30.0];
/// A pull towards equal weights, as a share of one image's loss. It decides where images are too few to.
const PRIOR: f64 = 0.1;

/// The settings of fusion.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fusion {
    /// About the most training images that the weights and the penalty are chosen on.
    pub sample: usize,
    /// The steps of that search.
    pub iterations: usize,
}

impl Default for Fusion {
    fn default() -> Self {
        Self { sample: 1600, iterations: 10 }
    }
}

/// What fusion chose.
#[derive(Clone, Debug)]
pub struct Blend {
    /// Each kernel's share of the mixture's variance. They sum to 1.
    pub shares: Vec<f32>,
    /// The factor on each kernel that gives it this share.
    pub factors: Vec<f32>,
    /// `λ`
    pub penalty: f64,
}

impl Blend {
    /// The linear solver for `count` vectors of `length` entries, where those are too many for a kernel.
    pub fn svm(&self, (count, length): (usize, usize)) -> Svm {
        // Long vectors can meet every target. Short ones cannot, and a hinge lets them spend nothing on the easy ones.
        let (loss, tolerance) = if length > count { (Loss::Squared, 0.03) } else { (Loss::SquaredHinge, 0.1) };
        // A smaller penalty costs epochs in proportion, and with many images gains nothing.
        Svm { c: 0.5 / self.penalty.max(0.2), loss, tolerance, ..Svm::default() }
    }
}

impl Fusion {
    pub(crate) fn check(&self) -> Result<()> {
        require_range("sample", self.sample, 2..=Svm::GRAM_LIMIT)?;
        require_range("iterations", self.iterations, 0..=1000)
    }

    pub(crate) fn fit(&self, kernels: &[Array2<f32>], labels: &Labels) -> Result<Expansion> {
        let sample = labels.sample(self.sample);
        let sampled = kernels.iter().map(|kernel| gather(kernel.view(), &sample, &sample)).collect();
        let blend = self.choose(sampled, &labels.select(&sample)?)?;
        let system = system(mix(kernels, &blend.factors), blend.penalty, labels);
        let weights = shifted_solve(system.view(), 0.0, signs(labels).view()).ok_or_else(indefinite)?;
        let planes = Hyperplanes { bias: weights.sum_axis(Axis(0)) * CONSTANT, weights };
        Ok(Expansion { weights: blend.shares, ..Expansion::of_mixture(planes, blend.factors) })
    }

    /// Chooses the weights of positive semidefinite `kernels`, and the penalty.
    pub fn choose(&self, mut kernels: Vec<Array2<f32>>, labels: &Labels) -> Result<Blend> {
        self.check()?;
        require(!kernels.is_empty(), "the kernels", "at least one", "none")?;
        kernels.iter().try_for_each(|kernel| check_matrix("a kernel", kernel.view(), (labels.len(), labels.len())))?;
        // The floor keeps a kernel that is the same for all images from magnifying its rounding error.
        let floor = |kernel: &Array2<f32>| 1e-3 * f64::from(kernel.diag().mean().unwrap_or(0.0)).max(1e-9);
        let variances: Vec<f32> =
            kernels.iter().map(|kernel| variance(kernel.view()).max(floor(kernel)) as f32).collect();
        kernels.iter_mut().zip(&variances).for_each(|(kernel, &variance)| *kernel /= variance);
        let mut search = Search { kernels: &kernels, labels, calibration: [1.0, 0.0] };
        let mut point = [vec![0.0; kernels.len()], vec![PENALTIES[0].ln()]].concat();
        let (mut steps, mut previous) = (vec![0.6; point.len()], vec![0.0; point.len()]);
        let mut best = (f64::INFINITY, point.clone());
        // With one image in a class, leaving it out says nothing.
        for _ in 0..if labels.sizes().iter().any(|&size| size > 1) { self.iterations } else { 0 } {
            let (loss, slopes) = search.measure(&point)?;
            if loss < best.0 {
                best = (loss, point.clone());
            }
            for (((value, step), previous), slope) in point.iter_mut().zip(&mut steps).zip(&mut previous).zip(slopes) {
                *step *= if slope * *previous < 0.0 { 0.5 } else { 1.1 };
                *value -= f64::copysign(*step, slope);
                *previous = slope;
            }
            point[kernels.len()] = point[kernels.len()].clamp(PENALTIES[1].ln(), PENALTIES[2].ln());
        }
        let (shares, penalty) = unpack(&best.1);
        let factors = shares.iter().zip(variances).map(|(share, variance)| share / variance).collect();
        Ok(Blend { shares, factors, penalty })
    }
}

/// The shares and the penalty from their logarithms.
fn unpack(point: &[f64]) -> (Vec<f32>, f64) {
    let (logarithms, penalty) = point.split_at(point.len() - 1);
    let total: f64 = logarithms.iter().map(|logarithm| logarithm.exp()).sum();
    (logarithms.iter().map(|logarithm| (logarithm.exp() / total) as f32).collect(), penalty[0].exp())
}

/// `K + λI` with the intercept, and with a smaller penalty for the images of smaller classes.
fn system(kernel: Array2<f32>, penalty: f64, labels: &Labels) -> Array2<f32> {
    let mut system = kernel + CONSTANT;
    system
        .diag_mut()
        .iter_mut()
        .zip(labels.balancing_weights())
        .for_each(|(own, weight)| *own += penalty as f32 / weight);
    system
}

fn indefinite() -> Error {
    Error::new("a kernel", "positive semidefinite", "an indefinite one")
}

struct Search<'a> {
    kernels: &'a [Array2<f32>],
    labels: &'a Labels,
    calibration: [f32; 2],
}

impl Search<'_> {
    /// The leave-one-out loss at `point`, and its slopes.
    fn measure(&mut self, point: &[f64]) -> Result<(f64, Vec<f64>)> {
        let ((shares, penalty), targets) = (unpack(point), signs(self.labels));
        let system = system(mix(self.kernels, &shares), penalty, self.labels);
        let inverse = shifted_inverse(system.view(), 0.0).ok_or_else(indefinite)?;
        let (duals, own) =
            (par_product(inverse.view(), targets.view()), inverse.diag().to_owned().insert_axis(Axis(1)));
        let misses = &duals / &own;
        let scores = targets - &misses;
        let evidence = Evidence::new(scores.view(), self.labels, &self.labels.sizes());
        self.calibration = evidence.minimise(self.calibration);
        let (loss, slopes, _) = evidence.loss(self.calibration);
        let pulls = slopes * self.calibration[0] / &own;
        let spreads: Array1<f32> =
            Zip::from(pulls.rows()).and(misses.rows()).map_collect(|pull, miss| -pull.dot(&miss));
        let mut gradient = par_product((&inverse * &spreads).view(), inverse.view());
        add_product(gradient.view_mut(), 1.0, par_product(inverse.view(), pulls.view()).view(), duals.t());
        let along =
            |kernel: &Array2<f32>| rows(kernel).zip(rows(&gradient)).map(|(a, b)| f64::from(dot(a, b))).sum::<f64>();
        let raw: Vec<f64> = self.kernels.iter().map(along).collect();
        let common: f64 = raw.iter().zip(&shares).map(|(slope, &share)| slope * f64::from(share)).sum();
        let (prior, logarithms) = (PRIOR / self.labels.len() as f64, &point[..shares.len()]);
        let mut slopes: Vec<f64> = (raw.iter().zip(&shares).zip(logarithms))
            .map(|((slope, &share), logarithm)| f64::from(share) * (slope - common) + prior * logarithm)
            .collect();
        let diagonal = gradient.diag().into_iter().zip(self.labels.balancing_weights());
        slopes.push(penalty * diagonal.map(|(slope, weight)| f64::from(slope / weight)).sum::<f64>());
        Ok((loss + prior * logarithms.iter().map(|logarithm| logarithm * logarithm / 2.0).sum::<f64>(), slopes))
    }
}

#[cfg(test)]
mod tests {
    use sparsight_math::gram;
    use sparsight_math::random::{seeded, uniform};

    use super::*;

    #[test]
    fn the_slopes_match_differences_of_the_loss() {
        let labels = Labels::new((0..30).map(|image| (image / 8).min(2)).collect(), 3).unwrap();
        let kernel = |seed, signal: f32| gram((uniform(&mut seeded(seed), 30, 3) + signs(&labels) * signal).view());
        let kernels = [kernel(0, 0.3), kernel(1, 0.1)];
        let mut search = Search { kernels: &kernels, labels: &labels, calibration: [1.0, 0.0] };
        let point = [0.3, -0.2, 0.5];
        for (axis, slope) in search.measure(&point).unwrap().1.into_iter().enumerate() {
            let [before, after] = [-0.05, 0.05].map(|shift| {
                let mut moved = point;
                moved[axis] += shift;
                search.measure(&moved).unwrap().0
            });
            assert!(((after - before) / 0.1 - slope).abs() < 0.05 * slope.abs() + 2e-4, "{axis}: {slope}");
        }
    }
}
