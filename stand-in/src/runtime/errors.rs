//! The runtime's error codes, and each thread's last error.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use crate::ffi::{SUCCESS, Status};

pub const INVALID_VALUE: Status = 1;
pub const OUT_OF_MEMORY: Status = 2;
pub const NO_DEVICE: Status = 100;
pub const INVALID_DEVICE: Status = 101;
pub const ILLEGAL_STATE: Status = 401;
pub const NOT_READY: Status = 600;
pub const NOT_SUPPORTED: Status = 801;

thread_local! {
    static LAST: Cell<Status> = const { Cell::new(SUCCESS) };
}

/// Notes `status` as the thread's last error, and returns it.
pub fn fail(status: Status) -> Status {
    LAST.set(status);
    status
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> Status {
    LAST.replace(SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> Status {
    LAST.get()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(status: Status) -> *const c_char {
    let name = match status {
        SUCCESS => c"cudaSuccess",
        INVALID_VALUE => c"cudaErrorInvalidValue",
        OUT_OF_MEMORY => c"cudaErrorMemoryAllocation",
        NO_DEVICE => c"cudaErrorNoDevice",
        INVALID_DEVICE => c"cudaErrorInvalidDevice",
        ILLEGAL_STATE => c"cudaErrorIllegalState",
        NOT_READY => c"cudaErrorNotReady",
        NOT_SUPPORTED => c"cudaErrorNotSupported",
        _ => c"cudaErrorUnknown",
    };
    name.as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(status: Status) -> *const c_char {
    describe(status).as_ptr()
}

/// The driver gives these codes the same meanings.
pub fn describe(status: Status) -> &'static CStr {
    match status {
        SUCCESS => c"no error",
        INVALID_VALUE => c"invalid argument",
        OUT_OF_MEMORY => c"out of memory",
        NO_DEVICE => c"no CUDA-capable device is detected",
        INVALID_DEVICE => c"invalid device ordinal",
        ILLEGAL_STATE => c"the operation cannot be performed in the present state",
        NOT_READY => c"device not ready",
        NOT_SUPPORTED => c"operation not supported by stormlog-peak's stand-in for the GPU",
        _ => c"unknown error",
    }
}
