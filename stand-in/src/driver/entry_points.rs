//! Finding the driver's functions by name, and catching the libraries that go around them.

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};

use crate::device::state;
use crate::ffi::{Out, Status, Text};
use crate::runtime::errors::NOT_SUPPORTED;
use crate::uncovered;

const FOUND: c_int = 0;
const NOT_FOUND: c_int = 1;

/// `Dl_info`.
#[repr(C)]
struct Location {
    library: *const c_char,
    library_start: usize,
    function: *const c_char,
    function_start: usize,
}

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> usize;
    fn dladdr(address: usize, result: *mut Location) -> c_int;
    fn backtrace(addresses: *mut usize, room: c_int) -> c_int;
}

fn locate(address: usize) -> Option<Location> {
    let mut location = std::mem::MaybeUninit::uninit();
    // SAFETY: `dladdr` accepts any address, and fills the structure unless it returns 0.
    unsafe {
        if dladdr(address, location.as_mut_ptr()) == 0 {
            return None;
        }
        Some(location.assume_init())
    }
}

fn is_ours(address: usize) -> bool {
    let library = |address| locate(address).map(|location| location.library_start);
    library(address) == library(is_ours as *const () as usize)
}

/// Callers leave out the version in a name: `cuMemGetInfo` means `cuMemGetInfo_v2`.
fn find(name: &CStr) -> Option<usize> {
    let versioned = CString::new([name.to_bytes(), b"_v2"].concat()).ok()?;
    for spelling in [versioned.as_c_str(), name] {
        // SAFETY: the name ends in a zero byte, and a null library means all that are loaded.
        let address = unsafe { dlsym(std::ptr::null_mut(), spelling.as_ptr()) };
        if is_ours(address) {
            return Some(address);
        }
    }
    None
}

/// Refuses a call to the function that was the `INDEX`th to be asked for and not found.
extern "C" fn refuse_missing<const INDEX: usize>() -> Status {
    let name = state().missing[INDEX].clone();
    uncovered::report(&name);
    NOT_SUPPORTED
}

extern "C" fn refuse_unnamed() -> Status {
    uncovered::report("cudaGetDriverEntryPoint");
    NOT_SUPPORTED
}

macro_rules! refusals {
    ($($index:literal)*) => { &[$(refuse_missing::<$index>),*] };
}

/// PyTorch asks for all of its driver functions at once, and calls some without checking for
/// null. So a missing one must exist, and be reported only when it is called.
fn refusal_for(name: &CStr) -> usize {
    const REFUSALS: &[extern "C" fn() -> Status] = refusals!(
        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
    );
    let name = name.to_string_lossy().into_owned();
    let missing = &mut state().missing;
    let known = missing.iter().position(|other| *other == name);
    let index = known.unwrap_or(missing.len());
    if known.is_none() {
        missing.push(name);
    }
    REFUSALS.get(index).copied().unwrap_or(refuse_unnamed) as usize
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetDriverEntryPoint(
    name: Text,
    function: Out<usize>,
    _flags: u64,
    outcome: Out<c_int>,
) -> Status {
    function.set(find(name.get()).unwrap_or_else(|| refusal_for(name.get())));
    outcome.answer(FOUND)
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetDriverEntryPointByVersion(
    name: Text,
    function: Out<usize>,
    _version: c_uint,
    flags: u64,
    outcome: Out<c_int>,
) -> Status {
    cudaGetDriverEntryPoint(name, function, flags, outcome)
}

/// NVIDIA's own libraries ask for hundreds of functions this way, and expect some to be null.
#[unsafe(no_mangle)]
extern "C" fn cuGetProcAddress_v2(
    name: Text,
    function: Out<usize>,
    _version: c_int,
    _flags: u64,
    outcome: Out<c_int>,
) -> Status {
    let address = find(name.get());
    function.set(address.unwrap_or(0));
    outcome.answer(if address.is_some() { FOUND } else { NOT_FOUND })
}

/// Every NVIDIA library starts by asking for the driver's private tables. So any function that
/// is not replaced, and that needs a GPU, ends here and then fails with an error of its own.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(table: Out<usize>) -> Status {
    // NVIDIA's compilers ask too, but do their whole job without a driver.
    const COMPILERS: [&str; 2] = ["nvrtc", "nvJitLink"];
    let caller = calling_function().unwrap_or_else(|| "cuGetExportTable".to_owned());
    if !COMPILERS.iter().any(|prefix| caller.starts_with(prefix)) {
        uncovered::report(&caller);
    }
    table.set(0);
    NOT_SUPPORTED
}

/// The outermost function on the stack that has one of NVIDIA's prefixes.
fn calling_function() -> Option<String> {
    const PREFIXES: [&str; 3] = ["cu", "nccl", "nv"];
    let mut stack = [0; 64];
    // SAFETY: it writes no more than the array holds.
    let depth = unsafe { backtrace(stack.as_mut_ptr(), stack.len() as c_int) };
    for &address in stack[..depth as usize].iter().rev() {
        let Some(location) = locate(address).filter(|found| !found.function.is_null()) else {
            continue;
        };
        // SAFETY: `dladdr` gives a string of a library that is on the stack, and so is loaded.
        let name = unsafe { CStr::from_ptr(location.function) }.to_string_lossy();
        if PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            return Some(name.into_owned());
        }
    }
    None
}
