//! Virtual memory, which expandable segments are made of, and questions about pointers.

use std::ffi::{c_int, c_uint};

use super::contexts::CONTEXT;
use crate::device::gpu::gpu;
use crate::device::memory::PAGE;
use crate::device::state;
use crate::ffi::{AnyOut, Handle, Out, SUCCESS, Status};
use crate::runtime::errors::{INVALID_VALUE, NOT_SUPPORTED, OUT_OF_MEMORY};
use crate::runtime::memory::{Place, place_of};
use crate::uncovered;

succeed! { cuMemMap cuMemUnmap cuMemSetAccess cuMemsetD32Async cuStreamWriteValue32 }

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    free.set(state().memory.available(gpu().capacity));
    total.answer(gpu().total)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetAllocationGranularity(granularity: Out<usize>) -> Status {
    granularity.answer(PAGE)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAddressReserve(result: Out<usize>, size: usize, alignment: usize) -> Status {
    match state().memory.reserve(size, alignment) {
        Some(address) => result.answer(address),
        None => OUT_OF_MEMORY,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAddressFree(address: usize) -> Status {
    if !state().memory.free(address) {
        return INVALID_VALUE;
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuMemCreate(result: Out<Handle>, size: usize) -> Status {
    match state().memory.create_physical(size, gpu().limit) {
        Some(handle) => result.answer(handle),
        None => OUT_OF_MEMORY,
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuMemRelease(handle: Handle) -> Status {
    if !state().memory.release_physical(handle) {
        return INVALID_VALUE;
    }
    SUCCESS
}

const POINTER_CONTEXT: c_int = 1;
const POINTER_MEMORY_TYPE: c_int = 2;
const POINTER_ON_DEVICE: c_int = 3;
const POINTER_IS_MANAGED: c_int = 8;
const POINTER_DEVICE_ORDINAL: c_int = 9;

#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttribute(result: AnyOut, attribute: c_int, address: usize) -> Status {
    if place_of(address) == Place::Unregistered {
        return INVALID_VALUE;
    }
    describe_pointer(&result, attribute, address)
}

/// Unlike the single form, this answers with zeros for memory that CUDA does not know.
#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttributes(
    count: c_uint,
    attributes: *const c_int,
    results: *const AnyOut,
    address: usize,
) -> Status {
    for index in 0..count as usize {
        // SAFETY: by the crate's contract, both arrays have `count` entries.
        let (result, attribute) = unsafe { (&*results.add(index), *attributes.add(index)) };
        let status = describe_pointer(result, attribute, address);
        if status != SUCCESS {
            return status;
        }
    }
    SUCCESS
}

fn describe_pointer(result: &AnyOut, attribute: c_int, address: usize) -> Status {
    let place = place_of(address);
    let if_known = |value: usize| {
        if place == Place::Unregistered {
            0
        } else {
            value
        }
    };
    // SAFETY: each arm has the type that `cuda.h` gives for its attribute.
    unsafe {
        match attribute {
            POINTER_CONTEXT => result.of::<Handle>().answer(if_known(CONTEXT)),
            POINTER_MEMORY_TYPE => result.of::<Place>().answer(place),
            POINTER_ON_DEVICE => result.of::<usize>().answer(if_known(address)),
            POINTER_IS_MANAGED => result.of::<bool>().answer(false),
            POINTER_DEVICE_ORDINAL => result
                .of::<c_int>()
                .answer(crate::device::gpu::CURRENT.get()),
            _ => {
                uncovered::report("cuPointerGetAttribute");
                NOT_SUPPORTED
            }
        }
    }
}
