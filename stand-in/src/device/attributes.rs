//! The device's limits. Launch code divides by them and sizes its scratch tensors from them.

use super::gpu::gpu;

const KIB: i32 = 1 << 10;
const MIB: i32 = 1 << 20;
pub const CLOCK_KILOHERTZ: i32 = 1_500_000;
pub const THREADS_PER_BLOCK: i32 = 1024;
pub const SHARED_MEMORY_PER_BLOCK: i32 = 48 * KIB;
/// What every kernel is said to use: few enough never to limit the occupancy.
pub const REGISTERS_PER_THREAD: i32 = 32;

/// What one multiprocessor holds, from the CUDA programming guide's table of capabilities.
struct Multiprocessor {
    threads: i32,
    blocks: i32,
    shared_memory: i32,
}

fn multiprocessor() -> Multiprocessor {
    let (threads, blocks, shared_kib) = match gpu().architecture() {
        ..70 => (2048, 32, 64),
        70..75 => (2048, 32, 96),
        75..80 => (1024, 16, 64),
        80 => (2048, 32, 164),
        81..89 => (1536, 16, 100),
        89 | 120.. => (1536, 24, 100),
        90..120 => (2048, 32, 228),
    };
    Multiprocessor {
        threads,
        blocks,
        shared_memory: shared_kib * KIB,
    }
}

/// The L2 cache of the best-known GPU of each capability.
fn l2_cache() -> i32 {
    match gpu().architecture() {
        80 => 40 * MIB,
        89 => 72 * MIB,
        90..100 => 50 * MIB,
        100..120 => 126 * MIB,
        120.. => 96 * MIB,
        _ => 6 * MIB,
    }
}

/// The shared memory that the system keeps from each block.
fn reserved_shared_memory() -> i32 {
    if gpu().major >= 8 { KIB } else { 0 }
}

/// How many blocks of a kernel run at once on one multiprocessor.
pub fn occupancy(threads: i32, shared_memory: usize) -> i32 {
    let limits = multiprocessor();
    let by_threads = limits.threads / threads.max(1);
    let by_memory = limits.shared_memory as usize / shared_memory.max(1);
    limits.blocks.min(by_threads).min(by_memory as i32).max(1)
}

/// Declares the attributes by their numbers, which the runtime and the driver share.
macro_rules! attributes {
    ($($name:ident = $number:literal => $value:expr,)*) => {
        $(#[allow(dead_code)] pub const $name: i32 = $number;)*

        /// An attribute that is not listed is 0, which says that the device lacks the feature.
        pub fn value(attribute: i32) -> i32 {
            match attribute {
                $($name => $value,)*
                _ => 0,
            }
        }
    };
}

attributes! {
    MAX_THREADS_PER_BLOCK = 1 => THREADS_PER_BLOCK,
    MAX_BLOCK_X = 2 => THREADS_PER_BLOCK,
    MAX_BLOCK_Y = 3 => THREADS_PER_BLOCK,
    MAX_BLOCK_Z = 4 => 64,
    MAX_GRID_X = 5 => i32::MAX,
    MAX_GRID_Y = 6 => 65535,
    MAX_GRID_Z = 7 => 65535,
    BLOCK_SHARED_MEMORY = 8 => SHARED_MEMORY_PER_BLOCK,
    CONSTANT_MEMORY = 9 => 64 * KIB,
    WARP_SIZE = 10 => 32,
    MAX_PITCH = 11 => i32::MAX,
    BLOCK_REGISTERS = 12 => 64 * KIB,
    CLOCK_RATE = 13 => CLOCK_KILOHERTZ,
    TEXTURE_ALIGNMENT = 14 => 512,
    MULTIPROCESSORS = 16 => gpu().multiprocessors,
    CAN_MAP_HOST_MEMORY = 19 => 1,
    CONCURRENT_KERNELS = 31 => 1,
    PCI_BUS = 33 => 1,
    MEMORY_CLOCK_RATE = 36 => CLOCK_KILOHERTZ,
    MEMORY_BUS_WIDTH = 37 => 4096,
    L2_CACHE = 38 => l2_cache(),
    MULTIPROCESSOR_THREADS = 39 => multiprocessor().threads,
    COPY_ENGINES = 40 => 2,
    UNIFIED_ADDRESSING = 41 => 1,
    MAJOR = 75 => gpu().major,
    MINOR = 76 => gpu().minor,
    STREAM_PRIORITIES = 78 => 1,
    MULTIPROCESSOR_SHARED_MEMORY = 81 => multiprocessor().shared_memory,
    MULTIPROCESSOR_REGISTERS = 82 => 64 * KIB,
    COOPERATIVE_LAUNCH = 95 => 1,
    OPT_IN_SHARED_MEMORY = 97 => multiprocessor().shared_memory - reserved_shared_memory(),
    HOST_REGISTER = 99 => 1,
    VIRTUAL_MEMORY = 102 => 1,
    FILE_DESCRIPTOR_HANDLES = 103 => 1,
    MULTIPROCESSOR_BLOCKS = 106 => multiprocessor().blocks,
    RESERVED_SHARED_MEMORY = 111 => reserved_shared_memory(),
    CLUSTER_LAUNCH = 120 => i32::from(gpu().major >= 9),
    TENSOR_MAPS = 127 => i32::from(gpu().major >= 9),
}
