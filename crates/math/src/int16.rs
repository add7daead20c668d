//! Matrix products in 16-bit arithmetic, which AVX2 does at nearly twice the rate of single precision.
//!
//! Each vector is scaled to a length of 32,000 and rounded, so no inner product can overflow 32 bits. The error of a
//! product is then about 10⁻⁵ of the two lengths, whatever the dimension. Both operands are rounded alike, so a Gram
//! matrix stays positive semidefinite. Coordinate `j` shares a word with coordinate `j + ⌈length / 2⌉`.
//!
//! Like `ndarray`'s `dot`, the products panic if shapes disagree.

use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use crate::matrix::{row, rows};
use crate::simd::{Integers, ROUNDER, WithIntegers, dispatch};
use crate::vector::dot;

const LENGTH: f32 = 32_000.0;
/// Vectors of the right operand in a panel: two registers.
const PANEL: usize = 16;
/// Vectors of the left operand that meet a panel at once. Their twelve sums fill the registers.
const TILE: usize = 6;
/// Words of the left operand that stay in the second-level cache while the panels pass.
const BAND_WORDS: usize = 48 << 10;
/// Long vectors are multiplied in pieces of this length, whose panel fits the first-level cache.
const DEPTH: usize = 640;

/// The factor that brings a vector of this squared length to [`LENGTH`].
#[inline(always)]
fn gain(square: f32) -> f32 {
    LENGTH / square.sqrt().max(1e-18)
}

#[inline(always)]
fn word(low: f32, high: f32) -> i32 {
    (((low + ROUNDER).to_bits() & 0xffff) | ((high + ROUNDER).to_bits() << 16)) as i32
}

/// The left operand.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    words: Vec<i32>,
    depth: usize,
    steps: Vec<f32>,
}

impl Rows {
    /// Rounds the rows of `matrix`.
    pub fn new(matrix: ArrayView2<f32>) -> Self {
        if matrix.ncols() > 1 && matrix.strides()[1] != 1 {
            return Self::new(matrix.as_standard_layout().view());
        }
        let depth = matrix.ncols().div_ceil(2);
        let (mut words, mut steps) = (Vec::with_capacity(depth * matrix.nrows()), Vec::with_capacity(matrix.nrows()));
        dispatch(
            #[inline(always)]
            || {
                for index in 0..matrix.nrows() {
                    let values = row(&matrix, index);
                    let ((lows, highs), gain) = (values.split_at(depth), gain(dot(values, values)));
                    words.resize((index + 1) * depth, word(lows.last().map_or(0.0, |odd| odd * gain), 0.0));
                    for ((out, low), high) in words[index * depth..].iter_mut().zip(lows).zip(highs) {
                        *out = word(low * gain, high * gain);
                    }
                    steps.push(gain.recip());
                }
            },
        );
        Self { words, depth, steps }
    }

    #[inline(always)]
    fn row(&self, index: usize) -> &[i32] {
        &self.words[index * self.depth..][..self.depth]
    }
}

/// The right operand.
#[derive(Clone, Debug, Default)]
pub struct Panels {
    /// Panel after panel, a line for each word.
    lines: Vec<[i32; PANEL]>,
    depth: usize,
    steps: Vec<f32>,
}

impl Panels {
    /// Rounds the rows of `matrix`, which become the product's columns.
    pub fn of_rows(matrix: ArrayView2<f32>) -> Self {
        let (depth, mut steps) = (matrix.ncols().div_ceil(2), Vec::with_capacity(matrix.nrows()));
        let mut lines = vec![[0; PANEL]; depth * matrix.nrows().div_ceil(PANEL)];
        for (lines, panel) in lines.chunks_mut(depth.max(1)).zip(matrix.axis_chunks_iter(Axis(0), PANEL)) {
            let rounded = Rows::new(panel);
            let sources: [&[i32]; PANEL] = std::array::from_fn(|lane| rounded.row(lane.min(panel.nrows() - 1)));
            for (index, line) in lines.iter_mut().enumerate() {
                *line = std::array::from_fn(|lane| sources[lane][index]);
            }
            steps.extend(rounded.steps);
        }
        steps.resize(matrix.nrows(), 0.0);
        Self { lines, depth, steps }
    }

    /// Rounds the columns of `matrix`, in the room that the earlier contents had.
    pub fn set_columns(&mut self, matrix: ArrayView2<f32>) {
        let (matrix, width) = (matrix.as_standard_layout(), matrix.ncols());
        self.depth = matrix.nrows().div_ceil(2);
        self.lines.resize(self.depth * width.div_ceil(PANEL), [0; PANEL]);
        let (mut gains, mut words) = (vec![0.0; width], vec![0; width.next_multiple_of(PANEL)]);
        let zeros = gains.clone();
        dispatch(
            #[inline(always)]
            || {
                for values in rows(&matrix) {
                    gains.iter_mut().zip(values).for_each(|(square, value)| *square += value * value);
                }
                gains.iter_mut().for_each(|square| *square = gain(*square));
                for (index, (lows, highs)) in
                    rows(&matrix).zip(rows(&matrix).skip(self.depth).chain([&zeros[..]])).take(self.depth).enumerate()
                {
                    for (((out, low), high), gain) in words.iter_mut().zip(lows).zip(highs).zip(&gains) {
                        *out = word(low * gain, high * gain);
                    }
                    for (panel, line) in words.as_chunks().0.iter().enumerate() {
                        self.lines[panel * self.depth + index] = *line;
                    }
                }
            },
        );
        self.steps = gains.into_iter().map(f32::recip).collect();
    }
}

/// `out += scale · left · right`, on this thread. The rows of `out` must be contiguous.
pub fn add_product(out: ArrayViewMut2<f32>, scale: f32, left: &Rows, right: &Panels) {
    add_chosen_product(out, scale, left, &(0..left.steps.len()).collect::<Vec<_>>(), right);
}

/// As [`add_product`], for the `chosen` rows of `left`.
pub fn add_chosen_product(out: ArrayViewMut2<f32>, scale: f32, left: &Rows, chosen: &[usize], right: &Panels) {
    assert_eq!((out.dim(), left.depth), ((chosen.len(), right.steps.len()), right.depth));
    assert!(out.is_empty() || out.row(0).is_standard_layout());
    Product { out: out.reborrow(), scale, left, chosen, right }.run();
}

/// Adds to `out` the inner product of each row of `left` with each row of `right`, on this thread.
pub fn add_inner_products(mut out: ArrayViewMut2<f32>, left: ArrayView2<f32>, right: ArrayView2<f32>) {
    for (left, right) in left.axis_chunks_iter(Axis(1), DEPTH).zip(right.axis_chunks_iter(Axis(1), DEPTH)) {
        add_product(out.view_mut(), 1.0, &Rows::new(left), &Panels::of_rows(right));
    }
}

struct Product<'a> {
    out: ArrayViewMut2<'a, f32>,
    scale: f32,
    left: &'a Rows,
    chosen: &'a [usize],
    right: &'a Panels,
}

impl WithIntegers for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with(self, integers: impl Integers) {
        let Self { mut out, scale, left, chosen, right } = self;
        let band = (BAND_WORDS / left.depth.max(1)).max(1).next_multiple_of(TILE);
        for (mut out, chosen) in out.axis_chunks_iter_mut(Axis(0), band).zip(chosen.chunks(band)) {
            let mut outs: Vec<&mut [f32]> = out.outer_iter_mut().filter_map(|out| out.into_slice()).collect();
            for (panel, (lines, steps)) in
                right.lines.chunks(right.depth.max(1)).zip(right.steps.chunks(PANEL)).enumerate()
            {
                for (outs, chosen) in outs.chunks_mut(TILE).zip(chosen.chunks(TILE)) {
                    let mut rows = [left.row(chosen[0]); TILE];
                    rows.iter_mut().zip(chosen).for_each(|(row, &index)| *row = left.row(index));
                    let sums = if steps.len() > 8 {
                        tile::<2>(integers, rows, lines)
                    } else {
                        tile::<1>(integers, rows, lines)
                    };
                    for ((out, sums), &index) in outs.iter_mut().zip(&sums).zip(chosen) {
                        let (out, sums) = (&mut out[panel * PANEL..], sums.as_flattened());
                        let factor = scale * left.steps[index];
                        match (out.first_chunk_mut::<PANEL>(), steps.first_chunk::<PANEL>()) {
                            (Some(out), Some(steps)) => add_sums(out, factor, sums, &{ *steps }),
                            _ => add_sums(out, factor, sums, steps),
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn add_sums(out: &mut [f32], factor: f32, sums: &[i32], steps: &[f32]) {
    for ((out, &sum), step) in out.iter_mut().zip(sums).zip(steps) {
        *out += factor * step * sum as f32;
    }
}

#[inline(always)]
fn tile<const HALVES: usize>(
    integers: impl Integers,
    rows: [&[i32]; TILE],
    lines: &[[i32; PANEL]],
) -> [[[i32; 8]; 2]; TILE] {
    let mut sums = [[[0; 8]; 2]; TILE];
    let [a, b, c, d, e, f] = rows;
    for ((((((line, &a), &b), &c), &d), &e), &f) in lines.iter().zip(a).zip(b).zip(c).zip(d).zip(e).zip(f) {
        let halves: [[i32; 8]; 2] = bytemuck::cast(*line);
        for (sums, pair) in sums.iter_mut().zip([a, b, c, d, e, f]) {
            for half in 0..HALVES {
                sums[half] = integers.add_words(sums[half], halves[half], pair);
            }
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::random::{seeded, uniform};
    use pulp::Scalar;

    #[test]
    fn agrees_with_single_precision_and_with_the_portable_loop() {
        for (count, length, width) in [(1, 1, 1), (7, 5, 9), (13, 128, 24), (40, 1301, 35)] {
            let (mut left, right) =
                (uniform(&mut seeded(0), count, length), uniform(&mut seeded(1), length, width) * 1e3);
            left.row_mut(count / 2).fill(if count > 1 { 0.0 } else { 1.0 });
            let (rows, mut columns, chosen) = (Rows::new(left.view()), Panels::default(), Vec::from_iter(0..count));
            columns.set_columns(right.view());
            let [mut packed, mut portable, mut pieces] = [0; 3].map(|_| Array2::zeros((count, width)));
            add_product(packed.view_mut(), 1.0, &rows, &columns);
            Product { out: portable.view_mut(), scale: 1.0, left: &rows, chosen: &chosen, right: &columns }
                .with(Scalar);
            add_inner_products(pieces.view_mut(), left.view(), right.t());
            assert_eq!(packed, portable);
            for found in [packed, pieces] {
                assert!((found - left.dot(&right)).iter().all(|error| error.abs() < 0.03 * length as f32));
            }
        }
    }
}
