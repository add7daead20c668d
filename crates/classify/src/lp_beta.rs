//! LP-β (Gehler and Nowozin, 2009): one SVM for each kernel, mixed by weights `β ≥ 0` that sum to 1 and
//!
//! ```text
//! maximise ρ − Σ ξ_i / (ν N)   subject to   margin_i(β) + ξ_i ≥ ρ,  ξ ≥ 0
//! ```
//!
//! where a margin is the mixed held-out score of an image's class less that of its best rival. The optimum over ρ and ξ
//! is the mean of the `ν N` smallest margins. That is concave in the few β, so Kelley's cutting planes solve it with
//! linear programmes of a few variables, where the direct one has a constraint for each image and class.

use microlp::{ComparisonOp, OptimizationDirection, Problem};
use ndarray::{Array1, Array2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sparsight_math::matrix::{gather, rows_mut};
use sparsight_math::vector::argmax;
use sparsight_math::{Error, Result, require_range};

use crate::{Expansion, Labels, Outcome, Svm, mix};

/// The cutting planes stop within this of the best soft margin.
const PRECISION: f64 = 1e-5;
const MOST_CUTS: usize = 1000;

/// The settings of LP-β.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LpBeta {
    /// The SVM for each kernel.
    #[serde(flatten)]
    pub svm: Svm,
    /// The share of images, those with the smallest margins, that the weights are chosen on.
    pub nu: f64,
    /// The folds that give held-out scores.
    pub folds: usize,
}

impl Default for LpBeta {
    fn default() -> Self {
        Self { svm: Svm::default(), nu: 0.8, folds: 5 }
    }
}

impl LpBeta {
    pub(crate) fn check(&self) -> Result<()> {
        self.svm.check()?;
        require_range("nu", self.nu, 0.01..=1.0)?;
        require_range("folds", self.folds, 2..=100)
    }

    pub(crate) fn fit(&self, kernels: &[Array2<f32>], labels: &Labels, seed: u64) -> Result<Outcome<Expansion>> {
        let mut warnings = Vec::new();
        let folds = if kernels.len() > 1 { labels.folds(self.folds, None) } else { Vec::new() };
        let (mut scores, mut truth) = (vec![Array2::zeros((0, labels.classes())); kernels.len()], Vec::new());
        for fold in &folds {
            let kept = labels.select(&fold.kept)?;
            let train = |kernel: &Array2<f32>| {
                self.svm.solve(gather(kernel.view(), &fold.kept, &fold.kept).view(), &kept, seed)
            };
            for ((scores, kernel), planes) in
                scores.iter_mut().zip(kernels).zip(kernels.par_iter().map(train).collect::<Vec<_>>())
            {
                let held_out =
                    planes.report_to(&mut warnings).scores(gather(kernel.view(), &fold.held_out, &fold.kept).view())?;
                *scores = ndarray::concatenate![ndarray::Axis(0), *scores, held_out];
            }
            truth.extend(fold.held_out.iter().map(|&image| labels.as_slice()[image]));
        }
        let weights = if folds.is_empty() {
            vec![1.0 / kernels.len() as f32; kernels.len()]
        } else {
            best_mixture(&scores, &truth, self.nu)?.report_to(&mut warnings)
        };
        let (mut coefficients, mut bias) = (Vec::new(), Array1::zeros(labels.classes()));
        for (kernel, &weight) in kernels.iter().zip(&weights) {
            let planes = self.svm.solve(kernel.view(), labels, seed).report_to(&mut warnings);
            bias.scaled_add(weight, &planes.bias);
            coefficients.push(planes.weights * weight);
        }
        Ok(Outcome { value: Expansion { coefficients, bias, weights }, warnings })
    }
}

fn best_mixture(scores: &[Array2<f32>], truth: &[usize], nu: f64) -> Result<Outcome<Vec<f32>>> {
    let mut problem = Problem::new(OptimizationDirection::Maximize);
    let variables: Vec<_> = scores.iter().map(|_| problem.add_var(0.0, (0.0, 1.0))).collect();
    // No margin exceeds twice the largest score.
    let reach = 2.0 * f64::from(scores.iter().flatten().fold(1.0f32, |top, score| top.max(score.abs())));
    let bound = problem.add_var(1.0, (-reach, reach));
    problem.add_constraint(variables.iter().map(|&variable| (variable, 1.0)), ComparisonOp::Eq, 1.0);
    let failed = |cause| Error::new("the held-out scores", "such that LP-β can mix them", cause);
    let mut solution = problem.solve().map_err(failed)?;
    let mut weights = vec![1.0 / scores.len() as f32; scores.len()];
    let mut best = (f64::NEG_INFINITY, weights.clone());
    for _ in 0..MOST_CUTS {
        let slopes = soft_margin_slopes(scores, truth, &weights, nu);
        let value: f64 = slopes.iter().zip(&weights).map(|(slope, &weight)| slope * f64::from(weight)).sum();
        if value > best.0 {
            best = (value, weights);
        }
        let cut = variables.iter().copied().zip(slopes).chain([(bound, -1.0)]);
        solution = solution.add_constraint(cut, ComparisonOp::Ge, 0.0).map_err(failed)?;
        if solution.objective() - best.0 <= PRECISION {
            return Ok(Outcome { value: best.1, warnings: Vec::new() });
        }
        weights = variables.iter().map(|&variable| solution[variable].max(0.0) as f32).collect();
    }
    Ok(Outcome { value: best.1, warnings: vec!["the weights of LP-β did not converge; use fewer kernels"] })
}

/// The linear function of the weights that equals the soft margin at `weights`, and is nowhere below it.
fn soft_margin_slopes(scores: &[Array2<f32>], truth: &[usize], weights: &[f32], nu: f64) -> Vec<f64> {
    let mut mixed = mix(scores, weights);
    let margin = |(image, scores): (usize, &mut [f32])| {
        let own = std::mem::replace(&mut scores[truth[image]], f32::NEG_INFINITY);
        let rival = argmax(scores);
        (own - scores[rival], image, rival)
    };
    let mut margins: Vec<_> = rows_mut(&mut mixed).enumerate().map(margin).collect();
    margins.sort_by(|a, b| a.0.total_cmp(&b.0));
    let counted = nu * truth.len() as f64;
    let slope = |scores: &Array2<f32>| {
        let term = |(rank, &(_, image, rival)): (usize, &(f32, usize, usize))| {
            (counted - rank as f64).clamp(0.0, 1.0) * f64::from(scores[[image, truth[image]]] - scores[[image, rival]])
        };
        margins.iter().enumerate().map(term).sum::<f64>() / counted
    };
    scores.iter().map(slope).collect()
}

#[cfg(test)]
mod tests {
    use sparsight_math::random::{seeded, uniform};

    use super::*;

    #[test]
    fn cutting_planes_reach_the_optimum_of_the_direct_programme() {
        for seed in 0..5 {
            let (truth, nu): (Vec<usize>, f64) = ((0..30).map(|image| image % 3).collect(), 0.45);
            let signal = Array2::from_shape_fn((30, 3), |(image, class)| f32::from(truth[image] == class));
            let mut generator = seeded(seed);
            let scores: Vec<_> =
                [0.2, 0.6, 0.8].iter().map(|&strength| uniform(&mut generator, 30, 3) + &signal * strength).collect();

            let mut direct = Problem::new(OptimizationDirection::Maximize);
            let betas: Vec<_> = (0..3).map(|_| direct.add_var(0.0, (0.0, 1.0))).collect();
            let rho = direct.add_var(1.0, (-10.0, 10.0));
            direct.add_constraint(betas.iter().map(|&beta| (beta, 1.0)), ComparisonOp::Eq, 1.0);
            for (image, &class) in truth.iter().enumerate() {
                let slack = direct.add_var(-1.0 / (nu * 30.0), (0.0, f64::INFINITY));
                for rival in (0..3).filter(|&rival| rival != class) {
                    let margin = betas
                        .iter()
                        .zip(&scores)
                        .map(|(&beta, s)| (beta, f64::from(s[[image, class]] - s[[image, rival]])));
                    direct.add_constraint(margin.chain([(rho, -1.0), (slack, 1.0)]), ComparisonOp::Ge, 0.0);
                }
            }

            let weights = best_mixture(&scores, &truth, nu).unwrap().value;
            let reached: f64 = soft_margin_slopes(&scores, &truth, &weights, nu)
                .iter()
                .zip(&weights)
                .map(|(s, &w)| s * f64::from(w))
                .sum();
            assert!((reached - direct.solve().unwrap().objective()).abs() < 1e-4);
        }
    }
}
