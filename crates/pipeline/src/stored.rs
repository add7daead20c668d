//! Named matrices and a JSON header in the safetensors format: the shape of cache entries and of the model file.

use std::borrow::Cow;
use std::collections::HashMap;

use ndarray::{Array2, ArrayView2};
use safetensors::tensor::{Metadata, TensorView};
use safetensors::{Dtype, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(target_endian = "big")]
compile_error!("safetensors are little-endian, and their bytes are cast directly");

const HEADER: &str = "sparsight";

/// Rounds to the upper 16 bits, which [`pack`] can store in half the room.
pub fn round_to_half(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value = f32::from_bits(value.to_bits().wrapping_add(0x8000) & 0xffff_0000));
}

/// With `may_narrow`, a matrix that loses nothing by it is stored as bfloat16.
pub fn pack<'a>(
    header: &impl Serialize,
    matrices: impl IntoIterator<Item = (String, ArrayView2<'a, f32>)>,
    may_narrow: bool,
) -> Option<Vec<u8>> {
    let encode = |(name, matrix): (String, ArrayView2<'a, f32>)| {
        let values: Cow<[f32]> = matrix.to_slice().map_or_else(|| matrix.iter().copied().collect(), Cow::from);
        let is_narrow = may_narrow && values.iter().fold(0, |bits, value| bits | value.to_bits() << 16) == 0;
        let halves: Option<Vec<u16>> =
            is_narrow.then(|| values.iter().map(|value| (value.to_bits() >> 16) as u16).collect());
        (name, matrix.shape().to_vec(), values, halves)
    };
    let encoded: Vec<_> = matrices.into_iter().map(encode).collect();
    let tensors = encoded.iter().map(|(name, shape, values, halves)| {
        let (kind, bytes) = halves
            .as_ref()
            .map_or((Dtype::F32, bytemuck::cast_slice(values)), |halves| (Dtype::BF16, bytemuck::cast_slice(halves)));
        Some((name, TensorView::new(kind, shape.clone(), bytes).ok()?))
    });
    let metadata = HashMap::from([(HEADER.to_owned(), serde_json::to_string(header).ok()?)]);
    safetensors::serialize(tensors.collect::<Option<Vec<_>>>()?, Some(metadata)).ok()
}

pub fn header<H: DeserializeOwned>(metadata: &Metadata) -> Option<H> {
    serde_json::from_str(metadata.metadata().as_ref()?.get(HEADER)?).ok()
}

/// The header, and the matrices that are named by the numbers from 0.
pub fn unpack<H: DeserializeOwned>(bytes: &[u8]) -> Option<(H, Vec<Array2<f32>>)> {
    let tensors = SafeTensors::deserialize(bytes).ok()?;
    let matrix = |index: usize| {
        let tensor = tensors.tensor(&index.to_string()).ok()?;
        let widen = |half: &[u8; 2]| f32::from_bits(u32::from(u16::from_le_bytes(*half)) << 16);
        let values = match tensor.dtype() {
            Dtype::F32 => bytemuck::pod_collect_to_vec(tensor.data()),
            Dtype::BF16 => tensor.data().as_chunks().0.iter().map(widen).collect(),
            _ => return None,
        };
        Array2::from_shape_vec(<[usize; 2]>::try_from(tensor.shape()).ok()?, values).ok()
    };
    Some((header(&SafeTensors::read_metadata(bytes).ok()?.1)?, (0..tensors.len()).map(matrix).collect::<Option<_>>()?))
}
