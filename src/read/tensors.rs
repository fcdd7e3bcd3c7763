//! Stormlog's tensor index, `cuda_tensor_attribution.json`.

use std::io::Read;

use serde::Deserialize;

use super::container::decode_text;
use super::error::{ReadError, Result};
use crate::model::{Tensor, TensorIndex, Text};

/// The name under which Stormlog writes the index, beside the snapshot.
pub const TENSOR_INDEX_NAME: &str = "cuda_tensor_attribution.json";

#[derive(Deserialize)]
struct Index {
    device_index: Option<u32>,
    attributed_storage_pointers: Vec<Storage>,
}

#[derive(Deserialize)]
struct Storage {
    storage_ptr_int: Option<u64>,
    storage_ptr: Option<String>,
    /// Longest first.
    #[serde(default)]
    names: Vec<String>,
    #[serde(default)]
    tensors: Vec<View>,
}

impl Storage {
    fn address(&self) -> Option<u64> {
        if let Some(address) = self.storage_ptr_int {
            return Some(address);
        }
        let digits = self.storage_ptr.as_ref()?.trim_start_matches("0x");
        u64::from_str_radix(digits, 16).ok()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct View {
    shape: Vec<i64>,
    dtype: String,
    size_bytes: u64,
    requires_grad: bool,
    is_leaf: bool,
}

pub fn read(bytes: impl Read) -> Result<TensorIndex> {
    let mut text = Vec::new();
    decode_text(bytes)
        .read_to_end(&mut text)
        .map_err(ReadError::Io)?;
    let index: Index = serde_json::from_str(&String::from_utf8_lossy(&text))
        .map_err(|error| ReadError::TensorIndex(error.to_string()))?;
    let by_address = index
        .attributed_storage_pointers
        .into_iter()
        .filter_map(entry)
        .collect();
    Ok(TensorIndex {
        device: index.device_index,
        by_address,
    })
}

fn entry(storage: Storage) -> Option<(u64, Tensor)> {
    let address = storage.address()?;
    let trainable = storage
        .tensors
        .iter()
        .any(|view| view.requires_grad && view.is_leaf);
    // Reversed, so that the first of several equal views wins.
    let view = storage
        .tensors
        .into_iter()
        .rev()
        .max_by_key(|view| view.size_bytes)
        .unwrap_or_default();
    Some((
        address,
        Tensor {
            name: storage.names.first().map(|name| Text::redacted(name)),
            shape: view.shape,
            dtype: Text::redacted(&view.dtype),
            trainable,
            is_from_recorder: false,
        },
    ))
}
