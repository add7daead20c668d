//! The checkpoint of `transformers`, as a list of matrices in a fixed order.

use ndarray::Array2;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use sparsight_math::{Error, Result, require};

use crate::{HEAD, PATCH};

pub const STEM_PARTS: [&str; 6] = [
    "embeddings.cls_token",
    "embeddings.position_embeddings",
    "embeddings.patch_embeddings.projection.weight",
    "embeddings.patch_embeddings.projection.bias",
    "layernorm.weight",
    "layernorm.bias",
];

pub const BLOCK_PARTS: [&str; 18] = [
    "norm1.weight",
    "norm1.bias",
    "attention.attention.query.weight",
    "attention.attention.query.bias",
    "attention.attention.key.weight",
    "attention.attention.key.bias",
    "attention.attention.value.weight",
    "attention.attention.value.bias",
    "attention.output.dense.weight",
    "attention.output.dense.bias",
    "layer_scale1.lambda1",
    "norm2.weight",
    "norm2.bias",
    "mlp.fc1.weight",
    "mlp.fc1.bias",
    "mlp.fc2.weight",
    "mlp.fc2.bias",
    "layer_scale2.lambda1",
];

/// The weights in the contents of a `config.json` and a `model.safetensors`.
pub fn read_checkpoint(config: &[u8], weights: &[u8]) -> Result<Vec<Array2<f32>>> {
    let config: Value = serde_json::from_slice(config).map_err(|cause| Error::new("config.json", "JSON", cause))?;
    let heads = config["hidden_size"].as_u64().map(|width| width / HEAD as u64);
    let supported = json!({
        "model_type": "dinov2", "hidden_act": "gelu", "layer_norm_eps": 1e-6, "patch_size": PATCH,
        "use_swiglu_ffn": false, "num_attention_heads": heads,
    });
    for (key, value) in supported.as_object().into_iter().flatten() {
        require(config[key] == *value, &format!("{key} in config.json"), value, &config[key])?;
    }
    let tensors = SafeTensors::deserialize(weights).map_err(|cause| Error::new("model.safetensors", "whole", cause))?;
    let matrix = |name: String| {
        let tensor = tensors.tensor(&name).ok().filter(|tensor| tensor.dtype() == Dtype::F32);
        let tensor = tensor.ok_or_else(|| Error::new(&name, "in model.safetensors as 32-bit floats", "none"))?;
        let columns = if let [_, _, _, _] = tensor.shape() {
            3 * PATCH * PATCH
        } else {
            tensor.shape().last().map_or(1, |&last| last.max(1))
        };
        let values: Vec<f32> = bytemuck::pod_collect_to_vec(tensor.data());
        Array2::from_shape_vec((values.len() / columns, columns), values)
            .map_err(|cause| Error::new(&name, "a matrix", cause))
    };
    let layers = 0..config["num_hidden_layers"].as_u64().unwrap_or(0);
    let blocks = layers.flat_map(|layer| BLOCK_PARTS.map(|part| format!("encoder.layer.{layer}.{part}")));
    let matrices = STEM_PARTS.map(String::from).into_iter().chain(blocks).map(matrix).collect::<Result<Vec<_>>>()?;
    check(&matrices)?;
    Ok(matrices)
}

/// Fails unless every matrix has the shape that its place demands.
pub fn check(matrices: &[Array2<f32>]) -> Result<()> {
    let wrong = || Error::new("the weights", "those of a DINOv2 network", "matrices of other shapes");
    let (stem, blocks) = matrices.split_at_checked(STEM_PARTS.len()).ok_or_else(wrong)?;
    let (width, side) = (stem[0].ncols(), stem[1].nrows().isqrt());
    let (vector, square, wide) = ((1, width), (width, width), 4 * width);
    let stem_shapes = [vector, (side * side + 1, width), (width, 3 * PATCH * PATCH), vector, vector, vector];
    let attention = [vector, vector, square, vector, square, vector, square, vector, square, vector, vector];
    let perceptron = [vector, vector, (wide, width), (1, wide), (width, wide), vector, vector];
    let block_shapes = attention.into_iter().chain(perceptron);
    let fits = stem.iter().map(Array2::dim).eq(stem_shapes)
        && blocks.chunks(BLOCK_PARTS.len()).all(|block| block.iter().map(Array2::dim).eq(block_shapes.clone()));
    if fits && side > 0 && width > 0 && width.is_multiple_of(HEAD) { Ok(()) } else { Err(wrong()) }
}
