//! Level Zero's loader and its error codes.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

use level_zero_sys as ze;

use crate::backend::diagnosis::unusable_loader;
use crate::backend::foreign::with_sources;
use crate::error::{Error, Result};
use crate::sync::assert_no_table_is_locked;

pub fn loader() -> Result<&'static ze::Loader> {
    static LOADER: OnceLock<Result<ze::Loader>> = OnceLock::new();
    let loader = LOADER.get_or_init(|| {
        // SAFETY: the loader's initialisers have no precondition, and it is never closed.
        unsafe { ze::Loader::new(ze::LOADER_FILE) }.map_err(|error| {
            let (message, install) =
                (with_sources(&error), "for an Intel GPU, install libze1 and libze-intel-gpu1");
            unusable_loader("Level Zero", ze::LOADER_FILE, &message, install)
        })
    });
    loader.as_ref().map_err(Error::clone)
}

/// Calls a loader function for its status. One that the loader lacks is an unsupported feature.
/// Needs an `unsafe` block.
macro_rules! status {
    ($loader:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match &$loader.$function {
            Ok(function) => function($($argument),*),
            Err(_) => level_zero_sys::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
        }
    };
}

/// As [`status`], with a failure turned into an error that names the function.
macro_rules! call {
    ($loader:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::backend::level_zero::loader::check(
            stringify!($function),
            $crate::backend::level_zero::loader::status!($loader, $function($($argument),*)),
        )
    };
}

pub(crate) use {call, status};

#[inline]
pub fn check(call: &'static str, status: ze::ze_result_t) -> Result<()> {
    assert_no_table_is_locked();
    match status {
        ze::ZE_RESULT_SUCCESS => Ok(()),
        _ => Err(failure(call, status)),
    }
}

/// Reads the answer of a call that may say "not ready".
pub fn readiness(call: &'static str, status: ze::ze_result_t) -> Result<bool> {
    match status {
        ze::ZE_RESULT_NOT_READY => Ok(false),
        _ => check(call, status).map(|()| true),
    }
}

/// The driver's own handle behind one that the loader gave out. The loader wraps handles when it
/// has several drivers and one is old, and a function that bypasses it needs them unwrapped.
pub fn unwrapped(
    loader: &ze::Loader,
    kind: ze::zel_handle_type_t,
    handle: *mut c_void,
) -> *mut c_void {
    let mut inner = handle;
    // SAFETY: the handle is of this kind. A loader that wraps nothing gives it back as it is.
    let status = unsafe { status!(loader, zelLoaderTranslateHandle(kind, handle, &mut inner)) };
    if status == ze::ZE_RESULT_SUCCESS { inner } else { handle }
}

/// Runs a call of the "count, then items" kind. `blank` is what each item starts as.
pub fn enumerate<T: Clone>(
    blank: T,
    mut get: impl FnMut(*mut u32, *mut T) -> Result<()>,
) -> Result<Vec<T>> {
    let mut count = 0;
    get(&mut count, null_mut())?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        get(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

#[cold]
fn failure(call: &str, status: ze::ze_result_t) -> Error {
    let cause = format!("{call} failed: {} ({status:#x})", meaning(status));
    match status {
        ze::ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
        | ze::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
        | ze::ZE_RESULT_ERROR_UNSUPPORTED_SIZE => Error::out_of_memory(cause),
        ze::ZE_RESULT_ERROR_DEVICE_LOST | ze::ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => {
            Error::device_lost(cause)
        }
        _ => Error::driver(cause),
    }
}

fn meaning(status: ze::ze_result_t) -> &'static str {
    match status {
        ze::ZE_RESULT_ERROR_DEVICE_LOST => "the device was lost",
        ze::ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => "the device was lost, and needs a reset",
        ze::ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE => "the device is in a low-power state",
        ze::ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => "out of host memory",
        ze::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => "out of device memory",
        ze::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE => "the compiler refused the module",
        ze::ZE_RESULT_ERROR_MODULE_LINK_FAILURE | ze::ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => {
            "the module imports something that nothing provides"
        }
        ze::ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS => "no permission",
        ze::ZE_RESULT_ERROR_NOT_AVAILABLE => "the resource is in use",
        ze::ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE => "a library that the driver needs is missing",
        ze::ZE_RESULT_ERROR_UNINITIALIZED => "no driver has started",
        ze::ZE_RESULT_ERROR_UNSUPPORTED_VERSION => "the driver is too old",
        ze::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE => "the driver or the loader lacks this feature",
        ze::ZE_RESULT_ERROR_INVALID_ARGUMENT => "invalid argument",
        ze::ZE_RESULT_ERROR_INVALID_NULL_HANDLE => "null handle",
        ze::ZE_RESULT_ERROR_INVALID_NULL_POINTER => "null pointer",
        ze::ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE => "the object is still in use",
        ze::ZE_RESULT_ERROR_INVALID_SIZE => "invalid size",
        ze::ZE_RESULT_ERROR_UNSUPPORTED_SIZE => "the size is beyond the device's limit",
        ze::ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT => "unsupported alignment",
        ze::ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT => "invalid event",
        ze::ZE_RESULT_ERROR_INVALID_ENUMERATION | ze::ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION => {
            "the driver does not know one of the flags"
        }
        ze::ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => {
            "the native binary is damaged, or is for another device or driver version"
        }
        ze::ZE_RESULT_ERROR_INVALID_KERNEL_NAME => "no such kernel",
        ze::ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION => "invalid block size",
        ze::ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION => "invalid grid size",
        ze::ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX => "no such kernel argument",
        ze::ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE => "wrong size of a kernel argument",
        ze::ZE_RESULT_ERROR_OVERLAPPING_REGIONS => "the ranges overlap",
        _ => "an error that the driver does not explain",
    }
}
