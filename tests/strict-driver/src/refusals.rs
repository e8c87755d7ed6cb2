//! Makes the validation layer's refusals loud.
//!
//! That layer only returns an error, which a caller may ignore. The tracing layer lies above it, and
//! so sees a call fail that never reached the driver.

use std::ffi::c_void;
use std::ptr;
use std::sync::Once;

use level_zero_sys::*;
use libloading::os::unix::Library;

use crate::call::REACHED;

type Tracer = *mut c_void;
type Callback = extern "C" fn(*mut c_void, ze_result_t, &&str, *mut *mut c_void);

/// `zel_tracer_desc_t`. Each function has a tracer of its own, which carries the name.
#[repr(C)]
struct TracerDescription {
    stype: u32,
    next: *const c_void,
    user_data: &'static &'static str,
}

const TRACER_DESCRIPTION: u32 = 1;
const PROLOGUE: u32 = 0;
const EPILOGUE: u32 = 1;

extern "C" fn before(_: *mut c_void, _: ze_result_t, _: &&str, _: *mut *mut c_void) {
    REACHED.set(false);
}

extern "C" fn after(_: *mut c_void, result: ze_result_t, function: &&str, _: *mut *mut c_void) {
    if !REACHED.get() {
        violation!("{function}: the validation layer refused the call with {result:#x}");
    }
}

/// Must not be called while the loader is starting.
pub fn watch() {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| {
        // SAFETY: this is the loader that has loaded us, and the types are zel_tracing_api.h's.
        let outcome = unsafe { Library::new(LOADER_FILE).and_then(|loader| trace_all(&loader)) };
        outcome.unwrap_or_else(|error| violation!("the loader cannot trace: {error}"));
    });
}

unsafe fn trace_all(loader: &Library) -> Result<(), libloading::Error> {
    type Create = extern "C" fn(&TracerDescription, &mut Tracer) -> ze_result_t;
    type Register = extern "C" fn(Tracer, u32, Callback) -> ze_result_t;
    type Enable = extern "C" fn(Tracer, ze_bool_t) -> ze_result_t;

    for function in crate::tables::functions() {
        let name = format!("zelTracer{}RegisterCallback", &function[2..]);
        // SAFETY: the caller vouches for the library, and these are the functions' types.
        let (create, register, enable) = unsafe {
            (
                loader.get::<Create>("zelTracerCreate")?,
                loader.get::<Register>(name.as_str())?,
                loader.get::<Enable>("zelTracerSetEnabled")?,
            )
        };
        let description =
            TracerDescription { stype: TRACER_DESCRIPTION, next: ptr::null(), user_data: function };
        let mut tracer = ptr::null_mut();
        if create(&description, &mut tracer) != ZE_RESULT_SUCCESS
            || register(tracer, PROLOGUE, before) != ZE_RESULT_SUCCESS
            || register(tracer, EPILOGUE, after) != ZE_RESULT_SUCCESS
            || enable(tracer, 1) != ZE_RESULT_SUCCESS
        {
            violation!("the tracing layer does not work; use tests/strict-driver/environment");
        }
    }
    Ok(())
}
