//! Registering and launching kernels. Only the kernel of `torch.cuda._sleep` has an effect.

use std::cell::Cell;
use std::ffi::{c_int, c_uint};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::binaries::{self, Wrapper};
use crate::device::attributes::{
    CLOCK_KILOHERTZ, REGISTERS_PER_THREAD, SHARED_MEMORY_PER_BLOCK, THREADS_PER_BLOCK, occupancy,
};
use crate::device::gpu::gpu;
use crate::device::state;
use crate::ffi::{Handle, Out, SUCCESS, Status, Text, blank_descriptor, new_handle};

succeed! {
    __cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary __cudaRegisterVar __cudaInitModule
    __cudaRegisterManagedVar cudaFuncSetAttribute cudaFuncSetCacheConfig
    cudaKernelSetAttributeForDevice cudaLaunchKernelExC cudaLaunchCooperativeKernel
    cudaLibraryUnload
}
create! { new_handle() => cudaLibraryLoadData cudaLibraryLoadFromFile cudaLibraryGetKernel }

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary(wrapper: *const Wrapper) -> Handle {
    binaries::register_binary(wrapper);
    blank_descriptor()
}

static SLEEP_KERNEL: AtomicUsize = AtomicUsize::new(0);

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFunction(_binary: Handle, kernel: Handle, name: Text) {
    let name = name.get().to_bytes();
    binaries::register_kernel(kernel, name);
    // `at::cuda::(anonymous namespace)::spin_kernel(long)`, as C++ spells it for the linker.
    if name.starts_with(b"_ZN2at4cuda") && name.ends_with(b"11spin_kernelEl") {
        SLEEP_KERNEL.store(kernel, Ordering::Relaxed);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __cudaGetKernel(result: Out<Handle>, kernel: Handle) -> Status {
    result.answer(kernel)
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Dimensions([c_uint; 3]);

thread_local! {
    /// The stream of the launch that is under way. The rest of its configuration has no effect.
    static STREAM: Cell<Handle> = const { Cell::new(0) };
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPushCallConfiguration(
    _grid: Dimensions,
    _block: Dimensions,
    _shared_memory: usize,
    stream: Handle,
) -> Status {
    STREAM.set(stream);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn __cudaPopCallConfiguration(
    grid: Out<Dimensions>,
    block: Out<Dimensions>,
    shared_memory: Out<usize>,
    stream: Out<Handle>,
) -> Status {
    grid.set(Dimensions([1; 3]));
    block.set(Dimensions([1; 3]));
    shared_memory.set(0);
    stream.answer(STREAM.get())
}

#[unsafe(no_mangle)]
extern "C" fn cudaLaunchKernel(
    kernel: Handle,
    _grid: Dimensions,
    _block: Dimensions,
    arguments: *const *const i64,
    _shared_memory: usize,
    stream: Handle,
) -> Status {
    if kernel != 0 && kernel == SLEEP_KERNEL.load(Ordering::Relaxed) {
        // SAFETY: the kernel's name says that its one argument is a `long`.
        let cycles = unsafe { **arguments };
        let milliseconds = cycles.max(0) as u64 / CLOCK_KILOHERTZ as u64;
        state()
            .streams
            .sleep(stream, Duration::from_millis(milliseconds));
    }
    SUCCESS
}

/// What CUDA 13's compiler calls in place of `cudaLaunchKernel`.
#[unsafe(no_mangle)]
extern "C" fn __cudaLaunchKernel(
    kernel: Handle,
    grid: Dimensions,
    block: Dimensions,
    arguments: *const *const i64,
    shared_memory: usize,
    stream: Handle,
) -> Status {
    cudaLaunchKernel(kernel, grid, block, arguments, shared_memory, stream)
}

/// The start of `cudaFuncAttributes`, which CUDA 12 and 13 share.
#[derive(Default)]
#[repr(C)]
struct KernelAttributes {
    shared_memory: usize,
    constant_memory: usize,
    local_memory: usize,
    max_threads_per_block: c_int,
    registers: c_int,
    ptx_version: c_int,
    binary_version: c_int,
    cache_mode: c_int,
    max_dynamic_shared_memory: c_int,
}

#[unsafe(no_mangle)]
extern "C" fn cudaFuncGetAttributes(result: Out<KernelAttributes>, kernel: Handle) -> Status {
    let architecture = binaries::architecture_of(kernel, gpu().architecture());
    result.answer(KernelAttributes {
        max_threads_per_block: THREADS_PER_BLOCK,
        registers: REGISTERS_PER_THREAD,
        ptx_version: architecture,
        binary_version: architecture,
        max_dynamic_shared_memory: SHARED_MEMORY_PER_BLOCK,
        ..KernelAttributes::default()
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<c_int>,
    _kernel: Handle,
    threads: c_int,
    shared_memory: usize,
) -> Status {
    blocks.answer(occupancy(threads, shared_memory))
}

#[unsafe(no_mangle)]
extern "C" fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<c_int>,
    _kernel: Handle,
    threads: c_int,
    shared_memory: usize,
) -> Status {
    blocks.answer(occupancy(threads, shared_memory))
}
