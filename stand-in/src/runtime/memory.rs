//! Allocating and copying. Host memory is real. Device memory reads back as zeros, or as the count
//! that the recorder has worked out.

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use super::errors::{INVALID_VALUE, OUT_OF_MEMORY, fail};
use crate::device::gpu::gpu;
use crate::device::memory::{VARIABLES, is_on_device};
use crate::device::state;
use crate::ffi::{Handle, Out, SUCCESS, Status};
use crate::left_out::LeftOut;

succeed! { cudaMemcpyPeer cudaMemcpyPeerAsync cudaMemcpyToSymbol cudaMemcpyToSymbolAsync }
create! { VARIABLES => cudaGetSymbolAddress }

#[unsafe(no_mangle)]
extern "C" fn cudaMalloc(result: Out<usize>, size: usize) -> Status {
    if size == 0 {
        return result.answer(0);
    }
    match state().memory.allocate(size, gpu().limit) {
        Some(address) => result.answer(address),
        None => fail(OUT_OF_MEMORY),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaFree(address: usize) -> Status {
    if !is_on_device(address) {
        // It is null, or managed memory.
        return cudaFreeHost(address);
    }
    if !state().memory.free(address) {
        return fail(INVALID_VALUE);
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaMemGetInfo(free: Out<usize>, total: Out<usize>) -> Status {
    free.set(state().memory.available(gpu().capacity));
    total.answer(gpu().total)
}

unsafe extern "C" {
    fn posix_memalign(result: &mut usize, alignment: usize, size: usize) -> c_int;
    fn free(address: *mut c_void);
}

#[unsafe(no_mangle)]
extern "C" fn cudaHostAlloc(result: Out<usize>, size: usize) -> Status {
    const HOST_PAGE: usize = 4096;
    let mut address = 0;
    // SAFETY: the alignment is a power of two, and `address` has the size of a pointer.
    if unsafe { posix_memalign(&mut address, HOST_PAGE, size.max(1)) } != 0 {
        return fail(OUT_OF_MEMORY);
    }
    state().pinned.insert(address, size);
    result.answer(address)
}

#[unsafe(no_mangle)]
extern "C" fn cudaMallocHost(result: Out<usize>, size: usize) -> Status {
    cudaHostAlloc(result, size)
}

succeed! { cudaMemAdvise cudaMemPrefetchAsync }

/// Paged optimizers keep their state in managed memory. The driver moves it to the host when the
/// GPU fills up, so it takes none of the capacity.
#[unsafe(no_mangle)]
extern "C" fn cudaMallocManaged(result: Out<usize>, size: usize) -> Status {
    LeftOut::ManagedMemory.note();
    cudaHostAlloc(result, size)
}

#[unsafe(no_mangle)]
extern "C" fn cudaFreeHost(address: usize) -> Status {
    if address == 0 {
        return SUCCESS;
    }
    let status = cudaHostUnregister(address);
    if status == SUCCESS {
        // SAFETY: by the crate's contract, `cudaHostAlloc` gave it, and it was still pinned.
        unsafe { free(address as *mut c_void) };
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn cudaHostRegister(address: usize, size: usize) -> Status {
    state().pinned.insert(address, size);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaHostUnregister(address: usize) -> Status {
    match state().pinned.remove(&address) {
        Some(_) => SUCCESS,
        None => fail(INVALID_VALUE),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaHostGetDevicePointer(result: Out<usize>, address: usize) -> Status {
    result.answer(address)
}

/// `cudaMemoryType`. The driver numbers host and device memory in the same way.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Place {
    Unregistered,
    Pinned,
    Device,
}

pub fn place_of(address: usize) -> Place {
    if is_on_device(address) {
        return Place::Device;
    }
    match state().pinned.range(..=address).next_back() {
        Some((start, &size)) if address - start < size => Place::Pinned,
        _ => Place::Unregistered,
    }
}

/// The start of `cudaPointerAttributes`, which CUDA 12 and 13 share.
#[repr(C)]
struct PointerAttributes {
    place: Place,
    device: c_int,
    on_device: usize,
    on_host: usize,
}

#[unsafe(no_mangle)]
extern "C" fn cudaPointerGetAttributes(result: Out<PointerAttributes>, address: usize) -> Status {
    let place = place_of(address);
    let unless = |excluded: Place| if place == excluded { 0 } else { address };
    result.answer(PointerAttributes {
        place,
        device: crate::device::gpu::CURRENT.get(),
        on_device: unless(Place::Unregistered),
        on_host: unless(Place::Device),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaMemset(target: usize, byte: c_int, size: usize) -> Status {
    if size > 0 && !is_on_device(target) {
        // SAFETY: by the crate's contract, `target` is host memory of that size.
        unsafe { (target as *mut u8).write_bytes(byte as u8, size) };
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaMemsetAsync(target: usize, byte: c_int, size: usize) -> Status {
    cudaMemset(target, byte, size)
}

thread_local! {
    static COUNT: Cell<u64> = const { Cell::new(0) };
}

/// Sets what this thread reads back from the device as a number of 4 or 8 bytes.
///
/// An operator such as `nonzero` reads the size of its result back before it allocates that. The
/// recorder gives the size here beforehand, and 0 afterwards.
#[unsafe(no_mangle)]
extern "C" fn stormlog_peak_set_count(count: u64) {
    COUNT.set(count);
}

/// The addresses tell the direction, so the caller's word for it is not read.
#[unsafe(no_mangle)]
extern "C" fn cudaMemcpy(target: usize, source: usize, size: usize) -> Status {
    if is_on_device(source) && matches!(size, 4 | 8) {
        let count = COUNT.get().to_le_bytes();
        return cudaMemcpy(target, count.as_ptr() as usize, size);
    }
    if is_on_device(source) {
        return cudaMemset(target, 0, size);
    }
    if size > 0 && !is_on_device(target) {
        // SAFETY: by the crate's contract, both are host memory of that size.
        unsafe { (target as *mut u8).copy_from(source as *const u8, size) };
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaMemcpyAsync(
    target: usize,
    source: usize,
    size: usize,
    _direction: c_int,
    stream: Handle,
) -> Status {
    if state().streams.capture(stream).is_some() {
        return SUCCESS;
    }
    cudaMemcpy(target, source, size)
}

#[unsafe(no_mangle)]
extern "C" fn cudaMemcpy2DAsync(
    target: usize,
    target_pitch: usize,
    source: usize,
    source_pitch: usize,
    width: usize,
    height: usize,
) -> Status {
    if !is_on_device(target) {
        for row in 0..height {
            cudaMemcpy(
                target + row * target_pitch,
                source + row * source_pitch,
                width,
            );
        }
    }
    SUCCESS
}
