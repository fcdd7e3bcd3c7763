//! The device and its one context, which is always current.

use std::ffi::{c_char, c_int, c_uint};

use crate::device::gpu::{CURRENT, DRIVER_VERSION, UUID, gpu};
use crate::device::{attributes, state};
use crate::ffi::{Handle, Out, SUCCESS, Status, TextOut};
use crate::runtime::errors::{INVALID_DEVICE, NO_DEVICE, describe};
use crate::runtime::graphs::cudaStreamIsCapturing;

pub const CONTEXT: Handle = 0x100;

succeed! {
    cuCtxSetCurrent cuCtxPushCurrent_v2 cuCtxSetLimit cuDevicePrimaryCtxRelease_v2
    cuLogsRegisterCallback cuLogsUnregisterCallback
}
create! { CONTEXT => cuCtxGetCurrent cuCtxPopCurrent_v2 cuDevicePrimaryCtxRetain }

#[unsafe(no_mangle)]
extern "C" fn cuInit() -> Status {
    if gpu().exists() { SUCCESS } else { NO_DEVICE }
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<c_int>) -> Status {
    version.answer(DRIVER_VERSION)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(status: Status, text: Out<*const c_char>) -> Status {
    text.answer(describe(status).as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: Status, text: Out<*const c_char>) -> Status {
    cuGetErrorString(status, text)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<c_int>) -> Status {
    count.answer(gpu().count)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<c_int>, ordinal: c_int) -> Status {
    if !gpu().has_ordinal(ordinal) {
        return INVALID_DEVICE;
    }
    device.answer(ordinal)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: TextOut, room: c_int) -> Status {
    name.answer(&gpu().name, room)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>) -> Status {
    uuid.answer(UUID)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(total: Out<usize>) -> Status {
    total.answer(gpu().total)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<c_int>, attribute: c_int) -> Status {
    value.answer(attributes::value(attribute))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(
    _device: c_int,
    flags: Out<c_uint>,
    is_active: Out<c_int>,
) -> Status {
    flags.set(0);
    is_active.answer(1)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<c_int>) -> Status {
    device.answer(CURRENT.get())
}

/// Triton reads the size of the buffer for `printf`, only to raise it.
#[unsafe(no_mangle)]
extern "C" fn cuCtxGetLimit(limit: Out<usize>) -> Status {
    limit.answer(0)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Status {
    state().streams.synchronize_all();
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    state().streams.synchronize(stream);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<c_int>) -> Status {
    cudaStreamIsCapturing(stream, status)
}
