use std::ffi::{CStr, c_char};

use super::boundary::{call, guarded};
use crate::error::Error;
use crate::runtime::handle::{KernelHandle, ModuleHandle};
use crate::runtime::lifecycle::started;
use crate::runtime::programs::{measure, modules};
use crate::spirv::MAX_MODULE_BYTES;

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleLoad(data: *const u8, size: usize) -> ModuleHandle {
    guarded!(Fail, mgpuModuleLoad(data, size), || {
        if data.is_null() {
            return Err(Error::new("the module's address is NULL", "pass the module's data"));
        }
        if size > MAX_MODULE_BYTES {
            let cause = format!("the module has {size} bytes, and the limit is {MAX_MODULE_BYTES}");
            return Err(Error::new(cause, "check the size, or split the module"));
        }
        // SAFETY: the caller passes `size` bytes.
        modules().load(unsafe { std::slice::from_raw_parts(data, size) })
    })
}

/// MLIR 23 passes a size as well. Earlier versions leave garbage there, so it is never read.
#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleLoadJIT(data: *const u8, opt_level: i32) -> ModuleHandle {
    guarded!(Fail, mgpuModuleLoadJIT(data, opt_level), || {
        // SAFETY: the caller does not change the module during the call.
        modules().load(unsafe { measure(data) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuModuleUnload(module: ModuleHandle) {
    guarded!(DoNothing, mgpuModuleUnload(module), || {
        let evicted = modules().unload(module)?;
        // Before the start, nothing has been built.
        started().map_or(Ok(()), |runtime| runtime.programs.retire(evicted))
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleGetFunction(
    module: ModuleHandle,
    name: *const c_char,
) -> KernelHandle {
    let name = if name.is_null() {
        c"(NULL)"
    } else {
        // SAFETY: the caller passes a C string.
        unsafe { CStr::from_ptr(name) }
    };
    call!(mgpuModuleGetFunction(module, name), |runtime| {
        runtime.programs.get_function(module, name, runtime.devices.current())
    })
}
