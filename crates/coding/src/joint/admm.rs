//! Over-relaxed ADMM (Boyd, Parikh, Chu, Peleato and Eckstein, 2011), in Douglas–Rachford form.
//!
//! With one state `Y`, the penalty ρ and the relaxation α, an iteration is
//!
//! ```text
//! W = clip(Y, λ/ρ)
//! R = (BᵀB + ρ/2)⁻¹ (Xᵀ − 2 BᵀW + BᵀY)
//! Y ← (1 − α) Y + α W + α B R
//! ```
//!
//! `BᵀY` follows the same recurrence in the descriptors' dimension, so it needs no product, and `BᵀW` needs only the
//! rows of `W` that are not zero. That leaves `B R`, and it too can skip rows: a row that has long been zero in `W`
//! equals that row of `B Q`, where `Q ← (1 − α) Q + α R`. So rows far from waking are dropped, and a review rebuilds
//! them from `Q` in case one should return. `B R` is taken in 16-bit arithmetic, whose error the next
//! iteration corrects.

use ndarray::{Array2, s};
use sparsight_math::int16::{Panels, add_chosen_product};
use sparsight_math::matrix::{row, row_mut, rows, rows_mut};
use sparsight_math::pulp::{Simd, WithSimd};
use sparsight_math::set_product;
use sparsight_math::vector::{arch, dispatch, dot};

use super::clip::Clip;
use super::{Cell, Solution};

/// ρ over λ. This and the constants below measured fastest to 0.3% of the optimum on cells of SIFT.
const PENALTY: f32 = 2.0;
/// α
const RELAXATION: f32 = 1.85;
/// An unused row is dropped if its ℓ1 norm is below the threshold by this share of it.
const MARGIN: f32 = 0.03;
/// Iterations between reviews. After the first iteration too few rows have woken to drop any.
const REVIEW_INTERVAL: usize = 4;
/// By default the solver stops once the objective has moved by less than this share in [`PATIENCE`] iterations.
const SETTLED: f32 = 0.004;
const PATIENCE: usize = 4;

pub fn solve(cell: &Cell) -> Solution {
    let settings = &cell.coder.settings;
    let clip = Clip { threshold: PENALTY.recip(), nonnegative: settings.nonnegative };
    let mut state = State::new(cell);
    let (mut convergence, mut objectives) = (None, Vec::new());
    for iteration in 1..=settings.iteration_limit() {
        objectives.push(state.rebuild(cell));
        if settings.iterations == 0 && settings.tolerance == 0.0 && has_settled(&objectives) {
            break;
        }
        state.advance(cell);
        if iteration.is_multiple_of(REVIEW_INTERVAL) {
            state.review(cell);
        }
        let drop_below = if iteration == 1 { f32::NEG_INFINITY } else { -MARGIN * clip.threshold };
        arch().dispatch(Shrink { atoms: &cell.coder.atoms, state: &mut state, clip, drop_below });
        let codes = state.codes.slice(s![..state.active.len(), ..]);
        if settings.tests_after(iteration)
            && convergence.insert(cell.certify(&state.active, codes, iteration)).converged
        {
            break;
        }
    }
    Solution { values: state.codes.slice_move(s![..state.active.len(), ..]), atoms: state.active, convergence }
}

/// The first iterations wake the rows, and may leave the objective where it was.
fn has_settled(objectives: &[f32]) -> bool {
    let Some(recent @ [.., now]) = objectives.last_chunk::<{ PATIENCE + 1 }>() else { return false };
    objectives.len() > 2 * PATIENCE + 1 && recent.iter().all(|earlier| (earlier - now).abs() <= SETTLED * now)
}

struct State {
    /// The atoms not dropped, with their rows of `Y` and their clipping levels, packed at the top.
    live: Vec<usize>,

    state: Array2<f32>,
    levels: Vec<f32>,
    /// The atoms in use, with their rows of `B` and `W`, packed at the top.
    active: Vec<usize>,
    active_atoms: Array2<f32>,
    codes: Array2<f32>,
    /// `BᵀY`, `Q`, and room for `BᵀW` and then `R`.
    image: Array2<f32>,
    history: Array2<f32>,
    correction: Array2<f32>,
    /// `R` or `Q`, rounded.
    rounded: Panels,
}

impl State {
    fn new(cell: &Cell) -> Self {
        let atoms = &cell.coder.atoms;
        let (tall, small) = ((atoms.nrows(), cell.targets.ncols()), cell.targets.dim());
        Self {
            live: (0..atoms.nrows()).collect(),

            state: Array2::zeros(tall),
            levels: vec![0.0; atoms.nrows()],
            active: Vec::new(),
            active_atoms: Array2::zeros(atoms.dim()),
            codes: Array2::zeros(tall),
            image: Array2::zeros(small),
            history: Array2::zeros(small),
            correction: Array2::zeros(small),
            rounded: Panels::default(),
        }
    }

    /// Puts `BᵀW` into `correction`, and returns the objective of `W`, whose row maxima are the clipping levels.
    fn rebuild(&mut self, cell: &Cell) -> f32 {
        let active = s![..self.active.len(), ..];
        set_product(self.correction.view_mut(), self.active_atoms.slice(active).t(), self.codes.slice(active));
        let [rebuilt, targets] = [&self.correction, &cell.targets].map(|matrix| matrix.as_slice().unwrap_or_default());
        let pooled: f32 = self.levels[..self.live.len()].iter().map(|level| level.max(0.0)).sum();
        dot(rebuilt, rebuilt) - 2.0 * dot(rebuilt, targets) + dot(targets, targets) + cell.lambda * pooled
    }

    /// The linear step. [`Shrink`] has already put `(1 − α) Y + α W` into `state`.
    fn advance(&mut self, cell: &Cell) {
        let live = s![..self.live.len(), ..];
        let inputs = rows(&cell.targets).zip(&cell.coder.spectrum);
        let outputs = rows_mut(&mut self.correction).zip(rows_mut(&mut self.image)).zip(rows_mut(&mut self.history));
        dispatch(
            #[inline(always)]
            || {
                for (((corrections, images), histories), (targets, &eigenvalue)) in outputs.zip(inputs) {
                    let gain = (eigenvalue + PENALTY * cell.lambda / 2.0).recip();
                    for (((correction, image), history), target) in
                        corrections.iter_mut().zip(images).zip(histories).zip(targets)
                    {
                        let rebuilt = *correction;
                        *correction = gain * (target - 2.0 * rebuilt + *image);
                        *image += RELAXATION * (rebuilt + eigenvalue * *correction - *image);
                        *history += RELAXATION * (*correction - *history);
                    }
                }
            },
        );
        self.rounded.set_columns(self.correction.view());
        add_chosen_product(self.state.slice_mut(live), RELAXATION, &cell.coder.rounded, &self.live, &self.rounded);
    }

    /// Brings back every dropped row.
    fn review(&mut self, cell: &Cell) {
        let atoms = &cell.coder.atoms;
        let first = self.live.len();
        let mut is_live = vec![false; atoms.nrows()];
        self.live.iter().for_each(|&atom| is_live[atom] = true);
        self.live.extend((0..atoms.nrows()).filter(|&atom| !is_live[atom]));
        self.levels[first..].fill(0.0);
        let mut returning = self.state.slice_mut(s![first.., ..]);
        returning.fill(0.0);
        self.rounded.set_columns(self.history.view());
        add_chosen_product(returning, 1.0, &cell.coder.rounded, &self.live[first..], &self.rounded);
    }
}

/// The proximal step, fused with the relaxation and with packing the live and the active rows.
struct Shrink<'a> {
    atoms: &'a Array2<f32>,
    state: &'a mut State,
    clip: Clip,
    drop_below: f32,
}

impl WithSimd for Shrink<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { atoms, state, clip, drop_below } = self;
        let (relaxation, remainder) = (simd.splat_f32s(RELAXATION), simd.splat_f32s(1.0 - RELAXATION));
        state.active.clear();
        let mut slot = 0;
        while slot < state.live.len() {
            let values = S::as_mut_simd_f32s(row_mut(&mut state.state, slot)).0;
            let was_active = state.levels[slot] > 0.0;
            let level = clip.level(simd, values, state.levels[slot]);
            state.levels[slot] = level;
            if level > 0.0 {
                let (low, high) = clip.bounds(simd, level);
                let codes = S::as_mut_simd_f32s(row_mut(&mut state.codes, state.active.len())).0;
                for (value, code) in values.iter_mut().zip(codes) {
                    *code = simd.min_f32s(simd.max_f32s(*value, low), high);
                    *value = simd.mul_add_e_f32s(relaxation, *code, simd.mul_f32s(remainder, *value));
                }
                row_mut(&mut state.active_atoms, state.active.len()).copy_from_slice(row(atoms, state.live[slot]));
                state.active.push(state.live[slot]);
            } else if was_active || level > drop_below {
                for value in values {
                    *value = simd.mul_f32s(remainder, *value);
                }
            } else {
                state.live.swap_remove(slot);
                let last = state.live.len();
                state.levels[slot] = state.levels[last];
                copy_row(&mut state.state, last, slot);

                continue;
            }
            slot += 1;
        }
    }
}

fn copy_row(matrix: &mut Array2<f32>, from: usize, to: usize) {
    let width = matrix.ncols();
    if let Some(values) = matrix.as_slice_mut() {
        values.copy_within(from * width..(from + 1) * width, to * width);
    }
}
