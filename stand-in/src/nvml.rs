//! NVML, through which PyTorch counts devices and words its out-of-memory message, and
//! through which training loops log the memory in use.

use std::ffi::{c_char, c_int, c_uint};

use crate::device::gpu::{DRIVER_VERSION, UUID, gpu};
use crate::device::state;
use crate::ffi::{Handle, Out, SUCCESS, Status, TextOut};

const INVALID_ARGUMENT: Status = 2;
const NOT_SUPPORTED: Status = 3;
const INSUFFICIENT_SIZE: Status = 7;
const DEVICE: Handle = 0x200;

// PyTorch fills in "no fabric" before it asks about the fabric.
succeed! { nvmlInit nvmlInit_v2 nvmlInitWithFlags nvmlShutdown nvmlDeviceGetGpuFabricInfoV }

refuse! { NOT_SUPPORTED =>
    nvmlDeviceGetNvLinkRemoteDeviceType nvmlDeviceGetNvLinkRemotePciInfo_v2
    nvmlDeviceGetClockInfo nvmlDeviceGetMaxClockInfo nvmlDeviceGetPowerUsage
    nvmlDeviceGetTemperature nvmlDeviceGetPowerManagementLimit nvmlSystemGetDriverVersion
}

#[unsafe(no_mangle)]
extern "C" fn nvmlSystemGetCudaDriverVersion_v2(version: Out<c_int>) -> Status {
    version.answer(DRIVER_VERSION)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCount_v2(count: Out<c_uint>) -> Status {
    count.answer(gpu().count as c_uint)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetHandleByIndex_v2(index: c_uint, device: Out<Handle>) -> Status {
    if !gpu().has_ordinal(index as c_int) {
        return INVALID_ARGUMENT;
    }
    device.answer(DEVICE)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetHandleByPciBusId_v2(_id: usize, device: Out<Handle>) -> Status {
    device.answer(DEVICE)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetName(_device: Handle, name: TextOut, room: c_int) -> Status {
    name.answer(&gpu().name, room)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetUUID(_device: Handle, uuid: TextOut, room: c_int) -> Status {
    let mut digits = format!("{:032x}", u128::from_be_bytes(UUID));
    for dash in [8, 13, 18, 23] {
        digits.insert(dash, '-');
    }
    uuid.answer(&format!("GPU-{digits}"), room)
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCudaComputeCapability(
    _device: Handle,
    major: Out<c_int>,
    minor: Out<c_int>,
) -> Status {
    major.set(gpu().major);
    minor.answer(gpu().minor)
}

/// The share of time in which kernels ran, and in which memory was read or written. There is none.
#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetUtilizationRates(_device: Handle, rates: Out<[c_uint; 2]>) -> Status {
    rates.answer([0, 0])
}

#[unsafe(no_mangle)]
extern "C" fn nvmlErrorString() -> *const c_char {
    c"The stand-in for the GPU could not answer".as_ptr()
}

/// The bytes in use, with the context's.
fn used() -> usize {
    let available = state().memory.available(gpu().capacity);
    gpu().total.saturating_sub(available)
}

#[repr(C)]
struct MemoryInfo {
    total: usize,
    free: usize,
    used: usize,
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMemoryInfo(_device: Handle, result: Out<MemoryInfo>) -> Status {
    let (total, used) = (gpu().total, used());
    let free = total - used;
    result.answer(MemoryInfo { total, free, used })
}

#[repr(C)]
struct VersionedMemoryInfo {
    version: c_uint,
    total: usize,
    /// By the driver. The total that PyTorch reports already leaves that out.
    reserved: usize,
    free: usize,
    used: usize,
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetMemoryInfo_v2(
    _device: Handle,
    result: Option<&mut VersionedMemoryInfo>,
) -> Status {
    let Some(result) = result else {
        return INVALID_ARGUMENT;
    };
    result.total = gpu().total;
    result.reserved = 0;
    result.used = used();
    result.free = result.total - result.used;
    SUCCESS
}

/// The start of `nvmlProcessInfo_t`, which all of its versions share.
#[repr(C)]
struct ProcessInfo {
    id: c_uint,
    used: usize,
}

/// `count` comes in as the room in `first`.
#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetComputeRunningProcesses(
    _device: Handle,
    count: Option<&mut c_uint>,
    first: Out<ProcessInfo>,
) -> Status {
    let Some(count) = count else {
        return INVALID_ARGUMENT;
    };
    if std::mem::replace(count, 1) == 0 {
        return INSUFFICIENT_SIZE;
    }
    first.set(ProcessInfo {
        id: std::process::id(),
        used: used(),
    });
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetComputeRunningProcesses_v3(
    device: Handle,
    count: Option<&mut c_uint>,
    first: Out<ProcessInfo>,
) -> Status {
    nvmlDeviceGetComputeRunningProcesses(device, count, first)
}
