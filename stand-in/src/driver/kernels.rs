//! Kernels that are compiled while the program runs, by Triton or NVRTC.

use std::ffi::c_int;

use crate::device::attributes::{REGISTERS_PER_THREAD, THREADS_PER_BLOCK, occupancy};
use crate::device::gpu::gpu;
use crate::ffi::{Handle, Out, Status, new_handle};

succeed! {
    cuModuleUnload cuLibraryUnload cuFuncSetAttribute cuFuncSetCacheConfig cuKernelSetAttribute
    cuLaunchKernel cuLaunchKernelEx cuLaunchCooperativeKernel
    cuTensorMapEncodeTiled cuTensorMapEncodeIm2col
}
create! { new_handle() =>
    cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleGetFunction
    cuLibraryLoadData cuLibraryGetKernel cuKernelGetFunction
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncGetAttribute(value: Out<c_int>, attribute: c_int) -> Status {
    const MAX_THREADS_PER_BLOCK: c_int = 0;
    const REGISTERS: c_int = 4;
    const PTX_VERSION: c_int = 5;
    const BINARY_VERSION: c_int = 6;
    value.answer(match attribute {
        MAX_THREADS_PER_BLOCK => THREADS_PER_BLOCK,
        REGISTERS => REGISTERS_PER_THREAD,
        PTX_VERSION | BINARY_VERSION => gpu().architecture(),
        _ => 0,
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<c_int>,
    _kernel: Handle,
    threads: c_int,
    shared_memory: usize,
) -> Status {
    blocks.answer(occupancy(threads, shared_memory))
}

#[unsafe(no_mangle)]
extern "C" fn cuOccupancyMaxActiveClusters(clusters: Out<c_int>) -> Status {
    clusters.answer(gpu().multiprocessors)
}
