//! CUPTI, the profiler's source of GPU activity. There is none, so a trace holds only the host's
//! events. PyTorch's allocations are among those.
//!
//! No call may reach the real CUPTI 13, which overflows its stack when it fails to start.

use std::ffi::{c_char, c_uint};

use crate::ffi::{Out, Status, new_handle};

const NOT_SUPPORTED: Status = 27;
/// The version of the interface in CUDA 12.0, so that the profiler tries nothing newer.
const VERSION: c_uint = 18;

succeed! {
    cuptiActivityDisable cuptiActivityEnable cuptiActivityEnableCudaEventDeviceTimestamps
    cuptiActivityEnableDriverApi cuptiActivityEnableRuntimeApi cuptiActivityFlushAll
    cuptiActivityPopExternalCorrelationId cuptiActivityPushExternalCorrelationId
    cuptiActivityRegisterCallbacks cuptiActivityRegisterTimestampCallback
    cuptiActivitySetAttribute cuptiEnableCallback cuptiEnableDomain cuptiFinalize
    cuptiUnsubscribe
}
create! { new_handle() => cuptiSubscribe }

// These read records, and none is ever handed over.
refuse! { NOT_SUPPORTED =>
    cuptiActivityGetNextRecord cuptiActivityGetNumDroppedRecords cuptiGetCallbackName
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetVersion(version: Out<c_uint>) -> Status {
    version.answer(VERSION)
}

#[unsafe(no_mangle)]
extern "C" fn cuptiGetResultString(_status: Status, text: Out<*const c_char>) -> Status {
    text.answer(c"CUPTI_ERROR_NOT_SUPPORTED".as_ptr())
}
