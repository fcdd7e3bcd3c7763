//! Finding and describing the device.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::errors::{INVALID_DEVICE, NO_DEVICE, NOT_SUPPORTED, fail};
use super::properties::{CUDA_12, CUDA_13, properties};
use crate::device::attributes;
use crate::device::gpu::{CURRENT, DRIVER_VERSION, PCI_BUS_ID, gpu};
use crate::ffi::{Out, SUCCESS, Status, TextOut};
use crate::uncovered;

succeed! { cudaSetDeviceFlags cudaDeviceSetLimit cudaProfilerStart cudaProfilerStop }

#[unsafe(no_mangle)]
extern "C" fn cudaGetDeviceCount(count: Out<c_int>) -> Status {
    if !gpu().exists() {
        count.set(0);
        return fail(NO_DEVICE);
    }
    count.answer(gpu().count)
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetDevice(device: Out<c_int>) -> Status {
    device.answer(CURRENT.get())
}

#[unsafe(no_mangle)]
extern "C" fn cudaSetDevice(device: c_int) -> Status {
    if !gpu().has_ordinal(device) {
        return fail(INVALID_DEVICE);
    }
    CURRENT.set(device);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceCanAccessPeer(can: Out<c_int>) -> Status {
    can.answer(0)
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceGetAttribute(value: Out<c_int>, attribute: c_int) -> Status {
    value.answer(attributes::value(attribute))
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceGetPCIBusId(id: TextOut, room: c_int) -> Status {
    id.answer(PCI_BUS_ID, room)
}

/// CUDA 12's name for the function.
#[unsafe(no_mangle)]
extern "C" fn cudaGetDeviceProperties_v2(result: Out<[u8; 1032]>, device: c_int) -> Status {
    if !gpu().has_ordinal(device) {
        return fail(INVALID_DEVICE);
    }
    result.answer(properties(CUDA_12))
}

/// CUDA 13's name for the function. CUDA 11 has the same name, and a smaller structure.
#[unsafe(no_mangle)]
extern "C" fn cudaGetDeviceProperties(result: Out<[u8; 1008]>, device: c_int) -> Status {
    if !is_loaded(c"libcudart.so.13") {
        uncovered::report("cudaGetDeviceProperties");
        return fail(NOT_SUPPORTED);
    }
    if !gpu().has_ordinal(device) {
        return fail(INVALID_DEVICE);
    }
    result.answer(properties(CUDA_13))
}

#[unsafe(no_mangle)]
extern "C" fn cudaDriverGetVersion(version: Out<c_int>) -> Status {
    version.answer(DRIVER_VERSION)
}

#[unsafe(no_mangle)]
extern "C" fn cudaRuntimeGetVersion(version: Out<c_int>) -> Status {
    if is_loaded(c"libcudart.so.13") {
        return version.answer(13000);
    }
    version.answer(12000)
}

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
}

fn is_loaded(library: &CStr) -> bool {
    const RTLD_LAZY: c_int = 1;
    const RTLD_NOLOAD: c_int = 4;
    // SAFETY: the name ends in a zero byte, and with RTLD_NOLOAD no library's code runs.
    !unsafe { dlopen(library.as_ptr(), RTLD_LAZY | RTLD_NOLOAD) }.is_null()
}
