//! The types that cross the C boundary, and macros for functions that have nothing to do.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering};

/// A library's result code. All of the libraries use 0 for success.
pub type Status = c_int;
pub const SUCCESS: Status = 0;

/// Stands for a stream, an event, a module and so on. Callers only compare it and pass it back.
pub type Handle = usize;

/// Where the caller wants a result. It may be null, and the result is then dropped.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn set(&self, value: T) {
        if !self.is_null() {
            // SAFETY: by the crate's contract, it points to room for a `T`.
            unsafe { self.0.write_unaligned(value) }
        }
    }

    /// Sets the only result of a call that cannot fail.
    pub fn answer(&self, value: T) -> Status {
        self.set(value);
        SUCCESS
    }
}

/// A result whose type depends on another argument.
#[repr(transparent)]
pub struct AnyOut(*mut c_void);

impl AnyOut {
    /// # Safety
    /// NVIDIA's header must give `T` as the type of the result that was asked for.
    pub unsafe fn of<T>(&self) -> Out<T> {
        Out(self.0.cast())
    }
}

/// A string from the caller.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> &CStr {
        if self.0.is_null() {
            return c"";
        }
        // SAFETY: by the crate's contract, it ends in a zero byte.
        unsafe { CStr::from_ptr(self.0) }
    }
}

/// The caller's buffer for a string.
#[repr(transparent)]
pub struct TextOut(*mut u8);

impl TextOut {
    /// Writes as much of `text` as fits in the `room` that the caller gave.
    pub fn answer(&self, text: &str, room: c_int) -> Status {
        if !self.0.is_null() && room > 0 {
            let length = text.len().min(room as usize - 1);
            // SAFETY: the buffer holds `room` bytes, and `length` is less than that.
            unsafe {
                self.0.copy_from(text.as_ptr(), length);
                self.0.add(length).write(0);
            }
        }
        SUCCESS
    }
}

/// A handle that differs from all others.
pub fn new_handle() -> Handle {
    // CUDA keeps the lowest values for its default streams.
    static NEXT: AtomicUsize = AtomicUsize::new(0x1000_0000);
    NEXT.fetch_add(0x10, Ordering::Relaxed)
}

/// A handle of cuBLAS or cuDNN, which differs from the 4,095 before it.
///
/// It points into zeroed memory. A function that is not replaced here goes to the real library,
/// which then finds a handle that was never set up rather than a wild pointer.
pub fn new_library_handle() -> Handle {
    const HANDLES: usize = 4096;
    const SPACING: usize = 64;
    // Twice the span of the handles, so that the last has as much room behind it as that.
    static mut BLANK: [u128; 2 * HANDLES * SPACING / 16] = [0; _];
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let index = COUNT.fetch_add(1, Ordering::Relaxed) % HANDLES;
    (&raw mut BLANK) as usize + index * SPACING
}

/// A descriptor of cuBLAS or cuDNN. None has any state, so all are the same zeroed memory.
pub fn blank_descriptor() -> Handle {
    static mut BLANK: [u128; 1024] = [0; _];
    (&raw mut BLANK) as usize
}

/// Exports functions that only return success.
macro_rules! succeed {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> $crate::ffi::Status {
            $crate::ffi::SUCCESS
        }
    )*};
}

/// Exports functions that give the handle `$value` through their first parameter.
macro_rules! create {
    ($value:expr => $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(result: $crate::ffi::Out<usize>) -> $crate::ffi::Status {
            result.answer($value)
        }
    )*};
}

/// Exports a function that ignores its first `$count` parameters. Those must be integers or pointers,
/// each of which takes one register or one slot of the stack, whatever its width.
macro_rules! after_parameters {
    ([$($skipped:tt)*], $name:ident($($parameters:tt)*) $body:block) => {
        #[unsafe(no_mangle)]
        extern "C" fn $name($($skipped: usize,)* $($parameters)*) -> $crate::ffi::Status $body
    };
    (3, $($rest:tt)*) => { after_parameters! { [_ _ _], $($rest)* } };
    (4, $($rest:tt)*) => { after_parameters! { [_ _ _ _], $($rest)* } };
    (5, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _], $($rest)* } };
    (6, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _ _], $($rest)* } };
    (7, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _ _ _], $($rest)* } };
    (8, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _ _ _ _], $($rest)* } };
    (9, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _ _ _ _ _], $($rest)* } };
    (10, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _ _ _ _ _ _], $($rest)* } };
    (11, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _ _ _ _ _ _ _], $($rest)* } };
    (12, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _ _ _ _ _ _ _ _], $($rest)* } };
    (17, $($rest:tt)*) => { after_parameters! { [_ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _ _], $($rest)* } };
}
