//! The JSON that the recorder adds to a snapshot, under its key `stormlog_peak_names`.
//!
//! Users have stored this. A change to it needs a new [`VERSION`], here and in the recorder, and every version ever
//! written must stay readable. A position counts the allocations of a device's trace, and a number that refers to a
//! module or a tensor is a place in that list.

use serde::Deserialize;

pub const VERSION: u64 = 1;

#[derive(Deserialize)]
pub struct Names {
    pub classes: Vec<FrameClass>,
    pub modules: Vec<Module>,
    pub tensors: Vec<Tensor>,
    pub devices: Vec<Device>,
}

/// A frame of the snapshot, and the class that defines its function.
#[derive(Deserialize)]
pub struct FrameClass {
    pub filename: String,
    pub name: String,
    pub line: u32,
    pub class: String,
}

#[derive(Deserialize)]
pub struct Module {
    pub class: String,
    /// The class is one of PyTorch's own.
    pub torch: bool,
    pub path: String,
    pub parent: Option<usize>,
}

#[derive(Deserialize)]
pub struct Tensor {
    pub name: String,
    pub category: Category,
    pub shape: Vec<i64>,
    pub dtype: String,
    pub module: Option<usize>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Parameter,
    Gradient,
    Optimizer,
}

#[derive(Deserialize)]
pub struct Device {
    pub device: u32,
    /// A position, and the module whose allocations start there.
    pub calls: Vec<(usize, Option<usize>)>,
    /// A position, a tensor, and its address then.
    pub sightings: Vec<(usize, usize, u64)>,
}
