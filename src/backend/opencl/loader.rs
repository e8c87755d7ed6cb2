//! OpenCL's loader and its error codes.

use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES, ClError,
};

use crate::backend::diagnosis::unusable_loader;
use crate::backend::foreign::with_sources;
use crate::error::{Error, Result};
use crate::sync::assert_no_table_is_locked;

/// The loader's entry points, for the calls where `cl3`'s wrappers would always create an event.
pub fn loader() -> Result<&'static cl3::OpenCl> {
    match cl3::load_library() {
        Ok(loader) => Ok(loader),
        Err(error) => Err(unusable_loader(
            "OpenCL",
            "libOpenCL.so",
            &with_sources(error),
            "install ocl-icd-libopencl1, or source oneAPI's setvars.sh",
        )),
    }
}

/// Turns the status of `call` into an error, for `map_err`.
pub fn failed(call: &'static str) -> impl Fn(i32) -> Error {
    move |status| {
        let cause = format!("{call} failed with {} ({status})", ClError(status));
        match status {
            CL_OUT_OF_HOST_MEMORY | CL_MEM_OBJECT_ALLOCATION_FAILURE => Error::out_of_memory(cause),
            CL_OUT_OF_RESOURCES => Error::out_of_memory(format!(
                "{cause}: the device is out of memory, or a kernel has faulted"
            )),
            _ => Error::driver(cause),
        }
    }
}

/// `None` stands for a function that the loader or the platform lacks.
#[inline]
pub fn check(call: &'static str, status: Option<i32>) -> Result<()> {
    assert_no_table_is_locked();
    match status {
        Some(0) => Ok(()),
        Some(status) => Err(failed(call)(status)),
        None => Err(Error::driver(format!("the OpenCL driver lacks {call}"))),
    }
}
