//! The structure `cudaDeviceProp`, whose layout differs between CUDA 12 and 13.
//!
//! The offsets are those of `driver_types.h`. A field that is not listed is 0.

use crate::device::attributes::*;
use crate::device::gpu::{UUID, gpu};

/// The name comes first, with its closing zero byte, and ends where the UUID starts.
const UUID_OFFSET: usize = 256;
const TOTAL_MEMORY_OFFSET: usize = 288;

/// A field that repeats an attribute. Some are 8 bytes wide, but CUDA runs only on little-endian
/// machines, where writing the first 4 is enough.
pub struct Field {
    attribute: i32,
    offset: usize,
}

const fn field(attribute: i32, offset: usize) -> Field {
    Field { attribute, offset }
}

const COMMON: &[Field] = &[
    field(BLOCK_SHARED_MEMORY, 296),
    field(BLOCK_REGISTERS, 304),
    field(WARP_SIZE, 308),
    field(MAX_PITCH, 312),
    field(MAX_THREADS_PER_BLOCK, 320),
    field(MAX_BLOCK_X, 324),
    field(MAX_BLOCK_Y, 328),
    field(MAX_BLOCK_Z, 332),
    field(MAX_GRID_X, 336),
    field(MAX_GRID_Y, 340),
    field(MAX_GRID_Z, 344),
    field(CONSTANT_MEMORY, 352),
    field(MAJOR, 360),
    field(MINOR, 364),
    field(TEXTURE_ALIGNMENT, 368),
];

pub const CUDA_12: &[Field] = &[
    field(CLOCK_RATE, 348),
    field(MULTIPROCESSORS, 388),
    field(CAN_MAP_HOST_MEMORY, 400),
    field(CONCURRENT_KERNELS, 576),
    field(PCI_BUS, 584),
    field(COPY_ENGINES, 600),
    field(UNIFIED_ADDRESSING, 604),
    field(MEMORY_CLOCK_RATE, 608),
    field(MEMORY_BUS_WIDTH, 612),
    field(L2_CACHE, 616),
    field(MULTIPROCESSOR_THREADS, 624),
    field(STREAM_PRIORITIES, 628),
    field(MULTIPROCESSOR_SHARED_MEMORY, 640),
    field(MULTIPROCESSOR_REGISTERS, 648),
    field(COOPERATIVE_LAUNCH, 688),
    field(OPT_IN_SHARED_MEMORY, 696),
    field(MULTIPROCESSOR_BLOCKS, 712),
    field(RESERVED_SHARED_MEMORY, 720),
    field(HOST_REGISTER, 728),
    field(CLUSTER_LAUNCH, 772),
];

pub const CUDA_13: &[Field] = &[
    field(MULTIPROCESSORS, 384),
    field(CAN_MAP_HOST_MEMORY, 392),
    field(CONCURRENT_KERNELS, 560),
    field(PCI_BUS, 568),
    field(COPY_ENGINES, 584),
    field(UNIFIED_ADDRESSING, 588),
    field(MEMORY_BUS_WIDTH, 592),
    field(L2_CACHE, 596),
    field(MULTIPROCESSOR_THREADS, 604),
    field(STREAM_PRIORITIES, 608),
    field(MULTIPROCESSOR_SHARED_MEMORY, 624),
    field(MULTIPROCESSOR_REGISTERS, 632),
    field(COOPERATIVE_LAUNCH, 668),
    field(OPT_IN_SHARED_MEMORY, 672),
    field(MULTIPROCESSOR_BLOCKS, 688),
    field(RESERVED_SHARED_MEMORY, 696),
    field(HOST_REGISTER, 704),
    field(CLUSTER_LAUNCH, 748),
];

pub fn properties<const SIZE: usize>(layout: &[Field]) -> [u8; SIZE] {
    let mut bytes = [0; SIZE];
    let mut put = |offset: usize, value: &[u8]| {
        bytes[offset..offset + value.len()].copy_from_slice(value);
    };
    let name = gpu().name.as_bytes();
    put(0, &name[..name.len().min(UUID_OFFSET - 1)]);
    put(UUID_OFFSET, &UUID);
    put(TOTAL_MEMORY_OFFSET, &gpu().total.to_le_bytes());
    for field in COMMON.iter().chain(layout) {
        put(field.offset, &value(field.attribute).to_le_bytes());
    }
    bytes
}
