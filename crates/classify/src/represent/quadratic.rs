//! Solvers of `(G + λ diag d) w = h`, the fixed point of Eq. 5 of Guo (2013). Each query has a `d` of its own.

use ndarray::{Array2, Axis, s};
use sparsight_math::matrix::{row, row_mut};
use sparsight_math::random::{self, SliceRandom};
use sparsight_math::vector::{add_scaled, dot};
use sparsight_math::{product, set_product};

use super::{Batch, Sparse};

/// Conjugate gradients, preconditioned by `M = G + shift · I`. Returns the coefficients, and whether all converged.
///
/// The system is `M + Δ` with `Δ` diagonal, and `M p` follows from the recurrence for the direction `p`. So an
/// iteration is one product with `M⁻¹`, and none with `G`.
pub fn conjugate_gradients(batch: &Batch, local: bool, settings: &Sparse) -> (Array2<f32>, bool) {
    let (task, shape) = (batch.task, batch.cross.dim());
    let excess = batch.weights(local) * settings.lambda as f32 - task.shift;
    // Starting from M⁻¹h takes out the kernel's one huge eigenvalue, so that the tolerance measures what is left.
    let mut solution = product(batch.cross, task.inverse.view());
    let mut residual = -(&excess * &solution);
    if excess.iter().all(|&value| value == 0.0) {
        return (solution, true);
    }
    let [mut smoothed, mut direction, mut image] = [0; 3].map(|_| Array2::zeros(shape));
    // For each query still at work, rᵀM⁻¹r of the step before.
    let mut energies = vec![Some(f32::INFINITY); shape.0];
    let mut applied = vec![0.0; shape.1];
    for _ in 0..settings.iterations {
        set_product(smoothed.view_mut(), residual.view(), task.inverse.view());
        for (query, energy) in energies.iter_mut().enumerate() {
            let Some(previous) = *energy else { continue };
            let (residual, smoothed) = (row_mut(&mut residual, query), row(&smoothed, query));
            let (direction, image) = (row_mut(&mut direction, query), row_mut(&mut image, query));
            let current = dot(residual, smoothed);
            let momentum = current / previous;
            direction
                .iter_mut()
                .zip(smoothed)
                .for_each(|(direction, smoothed)| *direction = smoothed + momentum * *direction);
            image.iter_mut().zip(&*residual).for_each(|(image, residual)| *image = residual + momentum * *image);
            let parts = image.iter().zip(row(&excess, query)).zip(&*direction);
            applied
                .iter_mut()
                .zip(parts)
                .for_each(|(out, ((image, excess), direction))| *out = image + excess * direction);
            let step = current / dot(direction, &applied);
            // Nothing is left to gain once rounding has eaten the residual or the curvature.
            if !(step > 0.0 && step.is_finite()) {
                *energy = None;
                continue;
            }
            let solution = row_mut(&mut solution, query);
            add_scaled(solution, step, direction);
            add_scaled(residual, -step, &applied);
            let change = step * (dot(direction, direction) / dot(solution, solution)).sqrt();
            *energy = (change > settings.tolerance as f32).then_some(current);
        }
        if energies.iter().all(Option::is_none) {
            return (solution, true);
        }
    }
    (solution, false)
}

/// Table 1 of the paper: from the ridge solution, passes over the coefficients in random order with the step
/// `1 / (1 + 100 t)`, until a pass changes little. A step is cut to the coordinate's own minimum where it would
/// overshoot, so the objective falls for every λ.
pub fn stochastic(batch: &Batch, settings: &Sparse, seed: u64) -> Array2<f32> {
    let kernel = &batch.task.kernel;
    // One training image in each row, so that a step runs along the queries.
    let penalties = (batch.weights(true) * settings.lambda as f32).t().as_standard_layout().into_owned();
    let mut solution = product(batch.task.inverse.view(), batch.cross.t());
    let (mut order, mut generator): (Vec<usize>, _) = ((0..kernel.nrows()).collect(), random::seeded(seed));
    for pass in 0..settings.iterations {
        let (rate, before) = (1.0 / (1.0 + 100.0 * pass as f32), solution.clone());
        order.shuffle(&mut generator);
        for &image in &order {
            let rebuilt = product(kernel.slice(s![image..=image, ..]), solution.view());
            let inputs = rebuilt.iter().zip(batch.cross.column(image)).zip(row(&penalties, image));
            for (value, ((rebuilt, cross), penalty)) in row_mut(&mut solution, image).iter_mut().zip(inputs) {
                *value -= rate.min((kernel[[image, image]] + penalty).recip()) * (rebuilt - cross + penalty * *value);
            }
        }
        let squares = |values: &Array2<f32>| values.map_axis(Axis(0), |query| query.dot(&query));
        let (changes, lengths) = (squares(&(&solution - &before)), squares(&solution));
        if changes
            .iter()
            .zip(&lengths)
            .all(|(change, length)| change.sqrt() <= settings.tolerance as f32 * length.sqrt())
        {
            break;
        }
    }
    solution.t().as_standard_layout().into_owned()
}
