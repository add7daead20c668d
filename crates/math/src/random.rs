//! Seeded sampling. Every caller owns its generator.

use ndarray::Array2;
use rand::SeedableRng;
pub use rand::prelude::{Rng, SliceRandom};

/// A generator whose stream is fixed by its seed on every platform.
pub type Generator = rand_pcg::Pcg64Mcg;

/// The generator for `seed`.
pub fn seeded(seed: u64) -> Generator {
    Generator::seed_from_u64(seed)
}

/// `count` different indices below `length`, or all of them if there are fewer, in random order.
pub fn choose(generator: &mut Generator, length: usize, count: usize) -> Vec<usize> {
    rand::seq::index::sample(generator, length, count.min(length)).into_vec()
}

/// A matrix of values drawn evenly from −1 to 1.
pub fn uniform(generator: &mut Generator, rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_simple_fn((rows, columns), || generator.random_range(-1.0..1.0))
}
