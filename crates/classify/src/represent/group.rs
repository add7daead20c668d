//! ADMM (Boyd and others, 2011) for the penalties that are norms, in Douglas–Rachford form with one state `y`:
//!
//! ```text
//! z = prox(y, λ/ρ)      w = (G + ρI)⁻¹ (h + ρ (2z − y))      y ← y + α (w − z)
//! ```
//!
//! It starts from the ridge solution, as the original MTJSR program does, and needs no step size.

use std::ops::Range;

use ndarray::{Array2, Zip};
use sparsight_math::matrix::{row, row_mut, rows};
use sparsight_math::vector::{add_scaled, dot};
use sparsight_math::{product, set_product};

use super::{Batch, Sparse};

const RELAXATION: f32 = 1.5;

/// Minimises with `λ Σ_j ‖d_j ⊙ w_j‖` over `groups` of images across all tasks, or with `λ ‖w‖₁` if there are none.
/// Returns the coefficients for each task, and whether all converged.
pub fn admm(
    batches: &[Batch],
    groups: Option<&[Range<usize>]>,
    local: bool,
    settings: &Sparse,
) -> (Vec<Array2<f32>>, bool) {
    let shape = batches[0].cross.dim();
    let weights: Vec<_> = batches.iter().map(|batch| batch.weights(local)).collect();
    let mut states: Vec<_> = batches.iter().map(|batch| product(batch.cross, batch.task.inverse.view())).collect();
    let mut sparse = states.clone();
    let (mut right, mut smooth) = (Array2::zeros(shape), Array2::zeros(shape));
    let (lambda, mut members) = (settings.lambda as f32, Vec::new());
    for _ in 0..settings.iterations {
        match groups {
            None => batches.iter().zip(&mut sparse).zip(&states).for_each(|((batch, sparse), state)| {
                let level = lambda / batch.task.shift;
                sparse.zip_mut_with(state, |sparse, &state| *sparse = state - state.max(-level).min(level));
            }),
            Some(groups) => (0..shape.0).flat_map(|query| groups.iter().map(move |group| (query, group))).for_each(
                |(query, group)| {
                    members.clear();
                    for ((batch, state), weights) in batches.iter().zip(&states).zip(&weights) {
                        let pairs = row(state, query)[group.clone()].iter().zip(&row(weights, query)[group.clone()]);
                        let level = lambda / batch.task.shift;
                        members.extend(pairs.map(|(&value, &weight)| Member {
                            value,
                            weighted: weight * value,
                            offset: level * weight * weight,
                        }));
                    }
                    let norm = shrunken_norm(&members);
                    for (sparse, members) in sparse.iter_mut().zip(members.chunks(group.len().max(1))) {
                        let out = row_mut(sparse, query)[group.clone()].iter_mut();
                        out.zip(members).for_each(|(out, member)| *out = member.value * norm / (norm + member.offset));
                    }
                },
            ),
        }
        let (mut changes, mut lengths) = (vec![0.0; shape.0], vec![0.0; shape.0]);
        for ((batch, state), sparse) in batches.iter().zip(&mut states).zip(&sparse) {
            let shift = batch.task.shift;
            Zip::from(&mut right)
                .and(batch.cross)
                .and(sparse)
                .and(&*state)
                .for_each(|out, h, z, y| *out = h + shift * (2.0 * z - y));
            set_product(smooth.view_mut(), right.view(), batch.task.inverse.view());
            smooth -= sparse;
            for (query, change) in rows(&smooth).enumerate() {
                let state = row_mut(state, query);
                add_scaled(state, RELAXATION, change);
                changes[query] += dot(change, change);
                lengths[query] += dot(state, state);
            }
        }
        if changes
            .iter()
            .zip(&lengths)
            .all(|(change, length)| change.sqrt() <= settings.tolerance as f32 * length.sqrt())
        {
            return (sparse, true);
        }
    }
    (sparse, false)
}

/// One coefficient `v` of a group, with the weight `d` and the threshold `τ`.
struct Member {
    value: f32,
    /// `d v`
    weighted: f32,
    /// `τ d²`
    offset: f32,
}

/// The proximal step is `z = v s / (s + τ d²)`, where `s = ‖d ⊙ z‖` solves `φ(s) = Σ (d v / (s + τ d²))² = 1`, or is 0
/// if `φ(0) ≤ 1`. Since `1/√φ` is concave and nearly linear, Newton's method on it rises from 0 to `s` in a few steps.
fn shrunken_norm(members: &[Member]) -> f32 {
    let mut norm = 0.0f64;
    for _ in 0..30 {
        let (mut sum, mut slope) = (0.0, 0.0);
        for member in members {
            let inverse = (norm + f64::from(member.offset)).recip();
            let term = (f64::from(member.weighted) * inverse).powi(2);
            (sum, slope) = (sum + term, slope + term * inverse);
        }
        if sum <= 1.0 {
            break;
        }
        norm += sum * (sum.sqrt() - 1.0) / slope;
        if sum < 1.001 {
            break;
        }
    }
    norm as f32
}
