//! Comparisons that are a sum over bins, and in which a bin adds nothing if either side is zero there.
//!
//! χ² is such a sum after a rewrite: `Σ (x − y)² / (x + y) = Σ x + Σ y − 4 Σ 1 / (1/x + 1/y)`. With the reciprocals
//! taken beforehand, two bins share one division, as `1/a + 1/b = (a + b) / (a b)`. The price is an absolute error near
//! 10⁻⁶ of the vectors' sums.
//!
//! Columns are transposed into panels with an image in each lane. A row then visits only its own occupied bins, which
//! halves the work on pyramid histograms.

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};
use pulp::{Simd, WithSimd};
use sparsight_math::vector::arch;

/// Images in a panel.
const WIDTH: usize = 32;
/// Bins in a panel, which then fills most of a 32 KiB first-level cache.
const DEPTH: usize = 192;

trait Term: Copy {
    /// The form in which a bin's value is held.
    fn prepare(value: f32) -> f32;
    /// The sum of the terms of two bins.
    fn of_two<S: Simd>(simd: S, row: [S::f32s; 2], columns: [S::f32s; 2]) -> S::f32s;
}

#[derive(Clone, Copy)]
struct Minimum;

impl Term for Minimum {
    #[inline(always)]
    fn prepare(value: f32) -> f32 {
        value
    }

    #[inline(always)]
    fn of_two<S: Simd>(simd: S, row: [S::f32s; 2], columns: [S::f32s; 2]) -> S::f32s {
        simd.add_f32s(simd.min_f32s(row[0], columns[0]), simd.min_f32s(row[1], columns[1]))
    }
}

#[derive(Clone, Copy)]
struct Harmonic;

impl Term for Harmonic {
    #[inline(always)]
    fn prepare(value: f32) -> f32 {
        // The offset keeps the product of two reciprocals finite.
        (value + 1e-18).recip()
    }

    #[inline(always)]
    fn of_two<S: Simd>(simd: S, row: [S::f32s; 2], columns: [S::f32s; 2]) -> S::f32s {
        let (a, b) = (simd.add_f32s(row[0], columns[0]), simd.add_f32s(row[1], columns[1]));
        simd.div_f32s(simd.add_f32s(a, b), simd.mul_f32s(a, b))
    }
}

/// Adds the intersections to `out`.
pub fn intersection(out: ArrayViewMut2<f32>, rows: ArrayView2<f32>, columns: ArrayView2<f32>) {
    arch().dispatch(Sums { out: out.reborrow(), rows: rows.reborrow(), columns: columns.reborrow(), _term: Minimum });
}

/// Writes the χ² distances to `out`, which must be zero.
pub fn chi2(mut out: ArrayViewMut2<f32>, rows: ArrayView2<f32>, columns: ArrayView2<f32>) {
    arch().dispatch(Sums { out: out.view_mut(), rows: rows.reborrow(), columns: columns.reborrow(), _term: Harmonic });
    // `sum_axis` would sum a lone vector in another order than one among several.
    let [row_sums, column_sums] =
        [rows.view(), columns.view()].map(|side| side.map_axis(Axis(1), |vector| vector.sum()));
    for (mut out, row_sum) in out.outer_iter_mut().zip(row_sums) {
        out.zip_mut_with(&column_sums, |out, column_sum| *out = (row_sum + column_sum - 4.0 * *out).max(0.0));
    }
}

struct Sums<'a, T> {
    out: ArrayViewMut2<'a, f32>,
    rows: ArrayView2<'a, f32>,
    columns: ArrayView2<'a, f32>,
    _term: T,
}

impl<T: Term> WithSimd for Sums<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        // 256 lines, so that a byte indexes them without a bounds check.
        let mut panel = vec![[0.0; WIDTH]; 256];
        let Some(panel) = panel.first_chunk_mut::<256>() else { return };
        let mut occupied = Occupied::default();
        for first in (0..self.rows.ncols()).step_by(DEPTH) {
            let bins = s![.., first..self.rows.ncols().min(first + DEPTH)];
            occupied.fill::<T>(self.rows.slice(bins));
            let columns = self.columns.slice(bins);
            for (mut out, columns) in
                self.out.axis_chunks_iter_mut(Axis(1), WIDTH).zip(columns.axis_chunks_iter(Axis(0), WIDTH))
            {
                for (lane, column) in columns.outer_iter().enumerate() {
                    panel.iter_mut().zip(column).for_each(|(line, &value)| line[lane] = value);
                }
                panel[..columns.ncols()].as_flattened_mut().iter_mut().for_each(|value| *value = T::prepare(*value));
                for (mut out, span) in out.outer_iter_mut().zip(occupied.ends.windows(2)) {
                    let mut sums = [0.0; WIDTH];
                    let bins = occupied.bins[span[0]..span[1]].as_chunks::<2>().0;
                    for (bins, values) in bins.iter().zip(occupied.values[span[0]..span[1]].as_chunks::<2>().0) {
                        let row = [simd.splat_f32s(values[0]), simd.splat_f32s(values[1])];
                        let lines = S::as_simd_f32s(&panel[usize::from(bins[0])])
                            .0
                            .iter()
                            .zip(S::as_simd_f32s(&panel[usize::from(bins[1])]).0);
                        for (sum, (&a, &b)) in S::as_mut_simd_f32s(&mut sums).0.iter_mut().zip(lines) {
                            *sum = simd.add_f32s(*sum, T::of_two(simd, row, [a, b]));
                        }
                    }
                    match out.as_slice_mut() {
                        Some(out) => sparsight_math::vector::add_scaled(out, 1.0, &sums),
                        None => out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum),
                    }
                }
            }
        }
    }
}

/// The occupied bins of each row within one panel's depth, padded to pairs.
#[derive(Default)]
struct Occupied {
    bins: Vec<u8>,
    values: Vec<f32>,
    ends: Vec<usize>,
}

impl Occupied {
    #[inline(always)]
    fn fill<T: Term>(&mut self, rows: ArrayView2<f32>) {
        self.bins.resize(rows.nrows() * (DEPTH + 1), 0);
        self.values.resize(self.bins.len(), 0.0);
        self.ends.clear();
        self.ends.push(0);
        let mut end = 0;
        for row in rows.outer_iter() {
            // Always writing and sometimes advancing avoids a branch that cannot be predicted.
            for (bin, &value) in row.iter().enumerate() {
                (self.bins[end], self.values[end]) = (bin as u8, value);
                end += usize::from(value > 0.0);
            }
            (self.bins[end], self.values[end]) = (0, 0.0);
            end = end.next_multiple_of(2);
            self.ends.push(end);
        }
        self.values[..end].iter_mut().for_each(|value| *value = T::prepare(*value));
    }
}
