//! Which of a library's compiled architectures the GPU would run.
//!
//! CUB, which sorts and scans for PyTorch, asks this of an empty kernel, and picks its tuning and the size of its
//! scratch memory by the answer. Recent versions fail unless the answer is an architecture that they were compiled
//! for. PyTorch's wheels have 8.6 and 9.0 but not 8.9, so an RTX 4090 must answer 8.6.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::ffi::Handle;

const WRAPPER_MAGIC: u32 = 0x4662_43b1;
const HEADER_MAGIC: u32 = 0xba55_ed50;

/// What the compiler passes to `__cudaRegisterFatBinary`.
#[repr(C)]
pub struct Wrapper {
    magic: u32,
    _version: u32,
    header: *const Header,
}

/// It is followed by one entry for each architecture.
#[repr(C)]
struct Header {
    magic: u32,
    _version: u16,
    own_bytes: u16,
    entries_bytes: u64,
}

/// The start of an entry. Its code follows after `own_bytes`.
#[repr(C)]
struct Entry {
    _kind: u32,
    own_bytes: u32,
    code_bytes: u64,
    _unused: [u32; 3],
    architecture: i32,
}

thread_local! {
    /// A binary's kernels are registered right after it, on the same thread.
    static REGISTERING: Cell<*const Wrapper> = const { Cell::new(std::ptr::null()) };
}

/// The architectures of each of CUB's empty kernels. No other kernel is asked, and PyTorch has tens of thousands.
static COMPILED_FOR: Mutex<BTreeMap<Handle, Vec<i32>>> = Mutex::new(BTreeMap::new());

pub fn register_binary(wrapper: *const Wrapper) {
    REGISTERING.set(wrapper);
}

/// `name` is as C++ spells it for the linker.
pub fn register_kernel(kernel: Handle, name: &[u8]) {
    if name.ends_with(b"11EmptyKernelIvEEvv") {
        let mut compiled_for = COMPILED_FOR.lock().unwrap();
        // SAFETY: the pointer is the compiler's, and its library is being loaded.
        let read = || unsafe { architectures(REGISTERING.get()) };
        compiled_for.entry(kernel).or_insert_with(read);
    }
}

/// The newest architecture up to the `device`'s that `kernel` was compiled for, or the device's own if none is known.
///
/// A build that has dropped the device, as CUDA 13 has the V100, answers with its oldest. The program then runs on,
/// and the report says that this PyTorch has no kernels for that GPU.
pub fn architecture_of(kernel: Handle, device: i32) -> i32 {
    let compiled_for = COMPILED_FOR.lock().unwrap();
    let known = compiled_for.get(&kernel).into_iter().flatten().copied();
    let runnable = known.clone().filter(|&architecture| architecture <= device);
    runnable.max().or(known.min()).unwrap_or(device)
}

/// Empty for a binary of another layout.
///
/// # Safety
/// `wrapper` must be null, or point to a whole binary as NVIDIA's compiler writes it.
unsafe fn architectures(wrapper: *const Wrapper) -> Vec<i32> {
    let mut found = Vec::new();
    // SAFETY: each part is read only after its magic number, and within the size that the header gives.
    unsafe {
        let Some(wrapper) = wrapper.as_ref().filter(|it| it.magic == WRAPPER_MAGIC) else {
            return found;
        };
        let Some(header) = wrapper
            .header
            .as_ref()
            .filter(|it| it.magic == HEADER_MAGIC)
        else {
            return found;
        };
        let entries = wrapper.header.byte_add(header.own_bytes.into());
        let mut offset = 0;
        while offset + size_of::<Entry>() <= header.entries_bytes as usize {
            let entry = entries.byte_add(offset).cast::<Entry>().read_unaligned();
            if (entry.own_bytes as usize) < size_of::<Entry>() {
                return Vec::new();
            }
            found.push(entry.architecture);
            offset += entry.own_bytes as usize + entry.code_bytes as usize;
        }
    }
    found
}
