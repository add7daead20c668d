//! The layers that a transformer is made of.

use std::f32::consts::FRAC_1_SQRT_2;

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2};
use sparsight_math::int16::{Panels, Rows, add_product};
use sparsight_math::matrix::rows_mut;
use sparsight_math::vector::{decay, dispatch, dot};

const EPSILON: f32 = 1e-6;

#[derive(Debug)]
pub struct Linear {
    weights: Panels,
    bias: Array1<f32>,
}

impl Linear {
    /// From the weights and the bias at the start of `parts`, with a factor on each output folded in.
    pub fn new(parts: &[Array2<f32>], factors: Option<&Array2<f32>>) -> Self {
        match factors {
            None => Self { weights: Panels::of_rows(parts[0].view()), bias: parts[1].row(0).to_owned() },
            Some(factors) => Self::new(&[&parts[0] * &factors.t(), &parts[1] * factors], None),
        }
    }

    pub fn add_to(&self, mut out: ArrayViewMut2<f32>, inputs: ArrayView2<f32>) {
        out += &self.bias;
        add_product(out, 1.0, &Rows::new(inputs), &self.weights);
    }

    pub fn apply(&self, inputs: ArrayView2<f32>) -> Array2<f32> {
        let mut out = Array2::zeros((inputs.nrows(), self.bias.len()));
        self.add_to(out.view_mut(), inputs);
        out
    }
}

#[derive(Debug)]
pub struct Norm {
    gains: Vec<f32>,
    offsets: Vec<f32>,
}

impl Norm {
    pub fn new(parts: &[Array2<f32>]) -> Self {
        Self { gains: parts[0].row(0).to_vec(), offsets: parts[1].row(0).to_vec() }
    }

    pub fn apply(&self, tokens: ArrayView2<f32>) -> Array2<f32> {
        let mut out = tokens.to_owned();
        for (values, token) in rows_mut(&mut out).zip(tokens.outer_iter()) {
            let mean = token.mean().unwrap_or(0.0);
            values.iter_mut().for_each(|value| *value -= mean);
            let scale = (dot(values, values) / values.len() as f32 + EPSILON).sqrt().recip();
            for ((value, gain), offset) in values.iter_mut().zip(&self.gains).zip(&self.offsets) {
                *value = *value * scale * gain + offset;
            }
        }
        out
    }
}

/// `x Φ(x)`, with the error function of Abramowitz and Stegun's formula 7.1.26.
pub fn gelu(values: &mut Array2<f32>) {
    const SERIES: [f32; 5] = [1.061_405_4, -1.453_152, 1.421_413_7, -0.284_496_74, 0.254_829_6];
    let values = values.as_slice_mut().unwrap_or_default();
    dispatch(
        #[inline(always)]
        || {
            for value in values {
                let argument = value.abs() * FRAC_1_SQRT_2;
                let t = (1.0 + 0.327_591_1 * argument).recip();
                let tail = 0.5 * SERIES.iter().fold(0.0, |sum, term| (sum + term) * t) * decay(argument * argument);
                *value *= if *value > 0.0 { 1.0 - tail } else { tail };
            }
        },
    );
}
