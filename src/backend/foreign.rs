//! What the back ends share for dealing with C libraries.

use std::ffi::c_void;

use crate::error::{Error, ErrorKind};

/// A driver's handle.
pub struct Handle<T = c_void>(pub *mut T);

// SAFETY: both drivers let any thread use a handle. The calls that must not race are serialised by
// the runtime, as the back-end traits say.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

/// Intel's `libimf` resolves `libm` symbols as it loads, and crashes in a host that has none.
pub fn load_libm() {
    // SAFETY: loading the C maths library has no precondition. It is never closed.
    unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
}

/// The text of a C string buffer, up to its first NUL.
pub fn text(bytes: &[u8]) -> String {
    let end = bytes.iter().position(|&byte| byte == 0);
    let text = String::from_utf8_lossy(&bytes[..end.unwrap_or(bytes.len())]);
    text.trim().to_owned()
}

/// An error with its causes: `libloading` keeps the `dlerror` text in the source.
pub fn with_sources(error: &dyn std::error::Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", with_sources(source)),
        None => error.to_string(),
    }
}

pub fn build_failure(cause: Error, log: &str) -> Error {
    // The runtime answers this one by freeing memory and building again.
    if cause.is_worth_retrying() {
        return cause;
    }
    let log = if log.is_empty() { "(empty)" } else { log };
    Error::of(
        ErrorKind::BuildFailed,
        format!("the module failed to build ({cause}); the build log:\n{log}"),
        "fix what the log names; MGPU_BUILD_FLAGS passes options to the driver's compiler",
    )
}
