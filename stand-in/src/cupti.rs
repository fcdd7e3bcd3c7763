//! CUPTI, the profiler's source of GPU activity. There is none, so a trace holds only the host's
//! events. PyTorch's allocations are among those.

succeed! {
    cuptiActivityDisable cuptiActivityEnable cuptiActivityEnableCudaEventDeviceTimestamps
    cuptiActivityEnableDriverApi cuptiActivityEnableRuntimeApi cuptiActivityFlushAll
    cuptiActivityPopExternalCorrelationId cuptiActivityPushExternalCorrelationId
    cuptiActivityRegisterCallbacks cuptiActivityRegisterTimestampCallback
    cuptiActivitySetAttribute cuptiEnableCallback cuptiEnableDomain cuptiFinalize
    cuptiUnsubscribe
}
create! { crate::ffi::new_handle() => cuptiSubscribe }
