//! Streams and events.

use std::ffi::{c_int, c_uint, c_void};

use super::errors::NOT_READY;
use crate::device::state;
use crate::ffi::{Handle, Out, SUCCESS, Status, new_handle};

create! { new_handle() =>
    cudaStreamCreate cudaStreamCreateWithFlags cudaEventCreate cudaEventCreateWithFlags
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamCreateWithPriority(
    stream: Out<Handle>,
    _flags: c_uint,
    priority: c_int,
) -> Status {
    stream.answer(state().streams.create(priority))
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamGetPriority(stream: Handle, priority: Out<c_int>) -> Status {
    priority.answer(state().streams.priority(stream))
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) -> Status {
    least.set(0);
    greatest.answer(-5)
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamDestroy(stream: Handle) -> Status {
    state().streams.destroy(stream);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventDestroy(event: Handle) -> Status {
    cudaStreamDestroy(event)
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamQuery(stream: Handle) -> Status {
    if state().streams.is_busy(stream) {
        return NOT_READY;
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventQuery(event: Handle) -> Status {
    cudaStreamQuery(event)
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamSynchronize(stream: Handle) -> Status {
    state().streams.synchronize(stream);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventSynchronize(event: Handle) -> Status {
    cudaStreamSynchronize(event)
}

#[unsafe(no_mangle)]
extern "C" fn cudaDeviceSynchronize() -> Status {
    state().streams.synchronize_all();
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventRecord(event: Handle, stream: Handle) -> Status {
    state().streams.record(event, stream);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventRecordWithFlags(event: Handle, stream: Handle) -> Status {
    cudaEventRecord(event, stream)
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamWaitEvent(stream: Handle, event: Handle) -> Status {
    state().streams.wait(stream, event);
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaEventElapsedTime(milliseconds: Out<f32>) -> Status {
    // Autotuners divide a budget of about 100 ms by this to get their number of repeats.
    milliseconds.answer(10.0)
}

/// CUDA 12.8 and later give the function this name.
#[unsafe(no_mangle)]
extern "C" fn cudaEventElapsedTime_v2(milliseconds: Out<f32>) -> Status {
    cudaEventElapsedTime(milliseconds)
}

#[unsafe(no_mangle)]
extern "C" fn cudaLaunchHostFunc(
    stream: Handle,
    function: extern "C" fn(*mut c_void),
    data: *mut c_void,
) -> Status {
    let is_captured = state().streams.capture(stream).is_some();
    if !is_captured {
        function(data);
    }
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn cudaStreamAddCallback(
    stream: Handle,
    callback: extern "C" fn(Handle, Status, *mut c_void),
    data: *mut c_void,
) -> Status {
    callback(stream, SUCCESS, data);
    SUCCESS
}
