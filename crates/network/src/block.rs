//! One transformer block: attention and then a perceptron, each added to its input.

use ndarray::{Array2, Axis, s};
use sparsight_math::matrix::rows_mut;
use sparsight_math::set_product;
use sparsight_math::vector::softmax;

use crate::HEAD;
use crate::layers::{Linear, Norm, gelu};

#[derive(Debug)]
pub struct Block {
    norms: [Norm; 2],
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    widen: Linear,
    narrow: Linear,
}

impl Block {
    /// From matrices in the order of [`BLOCK_PARTS`](crate::checkpoint::BLOCK_PARTS).
    pub fn new(parts: &[Array2<f32>]) -> Self {
        let [query, key, value, widen] = [2, 4, 6, 13].map(|first| Linear::new(&parts[first..], None));
        let [output, narrow] = [8, 15].map(|first| Linear::new(&parts[first..], Some(&parts[first + 2])));
        Self { norms: [0, 11].map(|first| Norm::new(&parts[first..])), query, key, value, output, widen, narrow }
    }

    /// Updates the first `wanted` tokens.
    pub fn apply(&self, tokens: &mut Array2<f32>, wanted: usize) {
        let normal = self.norms[0].apply(tokens.view());
        let mut mixed = self.query.apply(normal.slice(s![..wanted, ..]));
        let [keys, values] = [&self.key, &self.value].map(|layer| layer.apply(normal.view()));
        let mut attention = Array2::zeros((wanted, tokens.nrows()));
        let heads = keys.axis_chunks_iter(Axis(1), HEAD).zip(values.axis_chunks_iter(Axis(1), HEAD));
        for (queries, (keys, values)) in mixed.axis_chunks_iter_mut(Axis(1), HEAD).zip(heads) {
            set_product(attention.view_mut(), queries.view(), keys.t());
            rows_mut(&mut attention).for_each(|scores| _ = softmax(scores, (HEAD as f32).sqrt().recip()));
            set_product(queries, attention.view(), values);
        }
        let mut tokens = tokens.slice_mut(s![..wanted, ..]);
        self.output.add_to(tokens.view_mut(), mixed.view());
        let mut hidden = self.widen.apply(self.norms[1].apply(tokens.view()).view());
        gelu(&mut hidden);
        self.narrow.add_to(tokens, hidden.view());
    }
}
