//! Best matches between two sets of unit vectors, in 8-bit arithmetic.
//!
//! Coordinates are rounded to multiples of 1/100. A whole inner product then fits in 16 bits, so AVX2 does 32
//! multiplications in one instruction and sums without widening: four times the rate of single precision.
//! The portable loop gives exactly the same integers.

use ndarray::ArrayView2;

use crate::simd::{Integers, WithIntegers};

/// At this scale no pair of products can saturate: (128·√2 + 101) · 101 < 2¹⁵.
const SCALE: f32 = 100.0;
/// Makes one operand unsigned, as the instruction demands.
pub(crate) const OFFSET: i16 = 128;
/// Vectors in one register of 16-bit sums.
const LANES: usize = 16;
/// Vectors of the other set that meet one register at a time.
const ROWS: usize = 8;

/// A set of unit vectors, packed as either operand. The last group is filled with copies of the last vector.
#[derive(Clone, Debug)]
pub struct UnitSet {
    count: usize,
    pairs: usize,
    /// For each group of `LANES` vectors and pair of coordinates, the offset bytes.
    lanes: Vec<[u8; 2 * LANES]>,
    /// For each group of `ROWS` vectors and pair of coordinates, the signed bytes twice over, ready to broadcast.
    rows: Vec<[i32; ROWS]>,
    /// For each vector, what cancels the other operand's offset.
    corrections: Vec<[i16; ROWS]>,
}

impl UnitSet {
    /// Packs the directions of the rows of `vectors`, leaving out those that are zero.
    pub fn new(vectors: ArrayView2<f32>) -> Self {
        let pairs = vectors.ncols().div_ceil(2);
        let rounded: Vec<Vec<i8>> = vectors
            .outer_iter()
            .map(|vector| (vector, vector.dot(&vector).sqrt()))
            .filter(|&(_, length)| length > 0.0)
            .map(|(vector, length)| {
                vector.iter().map(|value| (value / length * SCALE).round() as i8).chain([0]).collect()
            })
            .collect();
        let count = rounded.len();
        let at = |index: usize| &rounded[index.min(count - 1)];
        let groups =
            |size: usize| (0..count).step_by(size).flat_map(move |first| (0..pairs).map(move |pair| (first, 2 * pair)));
        let offset = |value: i8| (i16::from(value) + OFFSET) as u8;
        let twice = |pair: &[i8]| repeated(pair[0].into(), pair[1].into());
        let correction = |vector: &[i8]| correction(vector.iter().map(|&value| i32::from(value)).sum());
        Self {
            count,
            pairs,
            lanes: groups(LANES)
                .map(|(first, axis)| std::array::from_fn(|i| offset(at(first + i / 2)[axis + i % 2])))
                .collect(),
            rows: groups(ROWS).map(|(first, axis)| std::array::from_fn(|i| twice(&at(first + i)[axis..]))).collect(),
            corrections: (0..count)
                .step_by(ROWS)
                .map(|first| std::array::from_fn(|i| correction(at(first + i))))
                .collect(),
        }
    }

    /// Whether the set holds no vector.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The cosine between a vector and its best match in the other set, averaged over each set and then over the two.
    /// It is 0 if either set is empty, or if they differ in dimension.
    pub fn mean_best_cosine(&self, other: &Self) -> f32 {
        if self.is_empty() || other.is_empty() || self.pairs != other.pairs {
            return 0.0;
        }
        Matching(self, other).run()
    }

    #[inline(always)]
    fn match_with(&self, other: &Self, integers: impl Integers) -> f32 {
        let mut own_total = 0i64;
        let mut other_best = vec![[i16::MIN; LANES]; other.count.div_ceil(LANES)];
        for (group, (rows, corrections)) in self.rows.chunks_exact(self.pairs).zip(&self.corrections).enumerate() {
            let mut own_best = [[i16::MIN; LANES]; ROWS];
            for (lanes, other_best) in other.lanes.chunks_exact(self.pairs).zip(&mut other_best) {
                let mut sums = corrections.map(|correction| [correction; LANES]);
                for (lanes, rows) in lanes.iter().zip(rows) {
                    for row in 0..ROWS {
                        sums[row] = integers.add_bytes(sums[row], *lanes, rows[row]);
                    }
                }
                for row in 0..ROWS {
                    own_best[row] = std::array::from_fn(|lane| own_best[row][lane].max(sums[row][lane]));
                    *other_best = std::array::from_fn(|lane| other_best[lane].max(sums[row][lane]));
                }
            }
            for best in own_best.iter().take(self.count - group * ROWS) {
                own_total += i64::from(best.iter().fold(i16::MIN, |top, &value| top.max(value)));
            }
        }
        let other_total: i64 = other_best.as_flattened()[..other.count].iter().map(|&best| i64::from(best)).sum();
        (own_total as f32 / self.count as f32 + other_total as f32 / other.count as f32) / (2.0 * SCALE * SCALE)
    }
}

struct Matching<'a>(&'a UnitSet, &'a UnitSet);

impl WithIntegers for Matching<'_> {
    type Output = f32;

    #[inline(always)]
    fn with(self, integers: impl Integers) -> f32 {
        self.0.match_with(self.1, integers)
    }
}

/// Two signed bytes twice over, ready to broadcast.
#[inline(always)]
pub(crate) fn repeated(first: i32, second: i32) -> i32 {
    let pair = (first & 0xff) | (second & 0xff) << 8;
    pair | pair << 16
}

/// What cancels the other operand's offset, for signed bytes with this sum.
#[inline(always)]
pub(crate) fn correction(sum: i32) -> i16 {
    (sum as i16).wrapping_mul(-OFFSET)
}

#[cfg(test)]
mod tests {
    use ndarray::{Axis, array};

    use super::*;
    use crate::matrix::normalize_rows;
    use crate::random::{seeded, uniform};

    #[test]
    fn agrees_with_single_precision_and_with_the_portable_loop() {
        for (left, right, dimensions) in [(1, 1, 1), (5, 37, 7), (40, 17, 32), (9, 16, 204)] {
            let mut generator = seeded(left as u64);
            let (mut a, mut b) =
                (uniform(&mut generator, left, dimensions), uniform(&mut generator, right, dimensions));
            normalize_rows(a.view_mut());
            normalize_rows(b.view_mut());
            let cosines = a.dot(&b.t());
            let best = |axis| cosines.fold_axis(Axis(axis), -1.0f32, |top, &value| top.max(value)).mean().unwrap();
            let (a, b) = (UnitSet::new(a.view()), UnitSet::new(b.view()));
            assert!((a.mean_best_cosine(&b) - (best(0) + best(1)) / 2.0).abs() < 0.01);
            assert_eq!(a.mean_best_cosine(&b), a.match_with(&b, pulp::Scalar));
            assert_eq!(a.mean_best_cosine(&b), b.mean_best_cosine(&a));
        }
    }

    #[test]
    fn the_largest_pair_of_products_does_not_saturate() {
        let set = UnitSet::new(array![[1.0, 1.0]].view());
        assert!((set.mean_best_cosine(&set) - 1.0).abs() < 0.01);
    }
}
