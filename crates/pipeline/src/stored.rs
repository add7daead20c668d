//! Named matrices and a JSON header in the safetensors format: the shape of cache entries and of the model file.

use std::collections::{BTreeMap, HashMap};

use ndarray::{Array2, ArrayView2};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(target_endian = "big")]
compile_error!("safetensors are little-endian, and their bytes are cast directly");

const HEADER: &str = "sparsight";

/// Matrices by name.
pub type Matrices = BTreeMap<String, Array2<f32>>;

pub fn pack<'a>(
    header: &impl Serialize,
    matrices: impl IntoIterator<Item = (String, ArrayView2<'a, f32>)>,
) -> Option<Vec<u8>> {
    let matrices: Vec<_> = matrices.into_iter().collect();
    let standard: Vec<_> = matrices.iter().map(|(name, matrix)| (name, matrix.as_standard_layout())).collect();
    let tensors = standard.iter().map(|(name, matrix)| {
        Some((
            name,
            TensorView::new(Dtype::F32, matrix.shape().to_vec(), bytemuck::cast_slice(matrix.as_slice()?)).ok()?,
        ))
    });
    let metadata = HashMap::from([(HEADER.to_owned(), serde_json::to_string(header).ok()?)]);
    safetensors::serialize(tensors.collect::<Option<Vec<_>>>()?, Some(metadata)).ok()
}

pub fn header<H: DeserializeOwned>(bytes: &[u8]) -> Option<H> {
    serde_json::from_str(SafeTensors::read_metadata(bytes).ok()?.1.metadata().as_ref()?.get(HEADER)?).ok()
}

pub fn matrices(bytes: &[u8]) -> Option<Matrices> {
    let matrix = |(name, tensor): (String, TensorView)| {
        let (&[rows, columns], Dtype::F32) = (tensor.shape(), tensor.dtype()) else { return None };
        Some((name, Array2::from_shape_vec((rows, columns), bytemuck::pod_collect_to_vec(tensor.data())).ok()?))
    };
    SafeTensors::deserialize(bytes).ok()?.tensors().into_iter().map(matrix).collect()
}
