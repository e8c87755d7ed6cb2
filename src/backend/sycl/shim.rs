//! Loads the C++ shim that the library carries.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::version;
use crate::backend::foreign::with_sources;
use crate::error::{Error, Result};

#[allow(clippy::all, clippy::undocumented_unsafe_blocks, dead_code, non_camel_case_types)]
mod bindings {
    include!(concat!(env!("OUT_DIR"), "/shim.rs"));
}
pub use bindings::*;

const SHARED_OBJECT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shim.so"));

pub fn load() -> Result<&'static Shim> {
    static SHIM: OnceLock<Result<Shim>> = OnceLock::new();
    SHIM.get_or_init(open).as_ref().map_err(Error::clone)
}

fn open() -> Result<Shim> {
    version::refuse_if_another_is_loaded()?;
    crate::backend::environment::offer_sycl();
    let path = write_to_memory_file().map_err(|error| {
        Error::new(
            format!("cannot unpack the SYCL shim into a memory file: {error}"),
            "allow memfd_create, or use another back end",
        )
    })?;
    // Binding every symbol now turns a SYCL runtime that is too old into an error, not a crash.
    // SAFETY: the object is our own shim, whose functions the bindings describe.
    let shim = unsafe {
        Library::open(Some(&path), RTLD_NOW | RTLD_LOCAL).and_then(|it| Shim::from_library(it))
    };
    shim.map_err(|error| {
        let message = with_sources(&error);
        version::explain(&message).unwrap_or_else(|| Error::new(
            format!("the SYCL runtime does not load: {message}"),
            "source oneAPI's setvars.sh, or put the folder of the libsycl that this library was \
             built against on LD_LIBRARY_PATH",
        ))
    })
}

fn write_to_memory_file() -> io::Result<String> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"mgpu-sycl-shim".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and ours alone.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(SHARED_OBJECT)?;
    // Never closed: the dynamic linker knows objects by path, and would take the next file with
    // this number for the shim.
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()))
}

/// Turns what a shim function returned into a result.
///
/// # Safety
/// `message` is that value, and is not used again.
#[inline]
pub unsafe fn check(action: &'static str, message: *const c_char) -> Result<()> {
    crate::sync::assert_no_table_is_locked();
    if message.is_null() {
        return Ok(());
    }
    // SAFETY: the shim hands over a C string from `strdup`.
    let text = unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        libc::free(message.cast_mut().cast());
        text
    };
    Err(failure(action, &text))
}

#[cold]
fn failure(action: &str, text: &str) -> Error {
    let cause = format!("SYCL failed to {action}: {text}");
    // SYCL exposes the driver's code only in the text.
    if text.contains("DEVICE_LOST") {
        Error::device_lost(format!("the device was lost: {cause}"))
    } else if text.contains("OUT_OF_DEVICE_MEMORY") || text.contains("OUT_OF_HOST_MEMORY") {
        Error::out_of_memory(cause)
    } else {
        Error::driver(cause)
    }
}
