//! FISTA (Beck and Teboulle, 2009), the paper's solver, with the step `1 / (2‖B‖²)`.

use ndarray::Array2;
use sparsight_math::add_product;
use sparsight_math::matrix::{gather_rows, rows_mut};
use sparsight_math::pulp::{Simd, WithSimd};
use sparsight_math::vector::arch;

use super::clip::Clip;
use super::{Cell, Solution};

pub fn solve(cell: &Cell) -> Solution {
    let (atoms, settings) = (cell.coder.atoms.view(), &cell.coder.settings);
    let lipschitz = 2.0 * cell.coder.spectrum[0].max(f32::MIN_POSITIVE);
    let clip = Clip { threshold: cell.lambda / lipschitz, nonnegative: settings.nonnegative };
    let mut codes = Array2::zeros((atoms.nrows(), cell.targets.ncols()));
    let (mut point, mut levels, mut pace) = (codes.clone(), vec![0.0; atoms.nrows()], 1.0f32);
    let every_atom: Vec<usize> = (0..atoms.nrows()).collect();
    let mut convergence = None;
    for iteration in 1..=settings.iteration_limit() {
        let mut residual = cell.targets.clone();
        add_product(residual.view_mut(), -1.0, atoms.t(), point.view());
        add_product(point.view_mut(), 2.0 / lipschitz, atoms, residual.view());
        let next_pace = (1.0 + (1.0 + 4.0 * pace * pace).sqrt()) / 2.0;
        let momentum = (pace - 1.0) / next_pace;
        pace = next_pace;
        arch().dispatch(Step { clip, momentum, point: &mut point, codes: &mut codes, levels: &mut levels });
        if settings.tests_after(iteration)
            && convergence.insert(cell.certify(&every_atom, codes.view(), iteration)).converged
        {
            break;
        }
    }
    let used: Vec<usize> = every_atom.into_iter().filter(|&atom| levels[atom] > 0.0).collect();
    Solution { values: gather_rows(codes.view(), &used), atoms: used, convergence }
}

/// Clips `point` into `codes`, and extrapolates the next `point`.
struct Step<'a> {
    clip: Clip,
    momentum: f32,
    point: &'a mut Array2<f32>,
    codes: &'a mut Array2<f32>,
    levels: &'a mut [f32],
}

impl WithSimd for Step<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let momentum = simd.splat_f32s(self.momentum);
        for ((point, codes), level) in rows_mut(self.point).zip(rows_mut(self.codes)).zip(self.levels) {
            let (point, codes) = (S::as_mut_simd_f32s(point).0, S::as_mut_simd_f32s(codes).0);
            *level = self.clip.level(simd, point, *level);
            let (low, high) = self.clip.bounds(simd, level.max(0.0));
            for (point, code) in point.iter_mut().zip(codes) {
                let clipped = simd.min_f32s(simd.max_f32s(*point, low), high);
                *point = simd.mul_add_e_f32s(momentum, simd.sub_f32s(clipped, *code), clipped);
                *code = clipped;
            }
        }
    }
}
