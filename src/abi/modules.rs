use std::ffi::{CStr, c_char};

use super::boundary::{call, guarded};
use crate::error::Error;
use crate::runtime::handle::Handle;
use crate::runtime::modules;
use crate::spirv::MAX_MODULE_BYTES;

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleLoad(data: *const u8, size: usize) -> Handle {
    guarded!(Fail, mgpuModuleLoad(data, size), || {
        if data.is_null() {
            return Err(Error::new("the module's address is NULL", "pass the module's data"));
        }
        if size > MAX_MODULE_BYTES {
            let cause = format!("the module has {size} bytes, and the limit is {MAX_MODULE_BYTES}");
            return Err(Error::new(cause, "check the size, or split the module"));
        }
        // SAFETY: the caller passes `size` bytes.
        modules::load(unsafe { std::slice::from_raw_parts(data, size) })
    })
}

/// MLIR 23 passes a size as well. Earlier versions leave garbage there, so it is never read.
#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleLoadJIT(data: *const u8, opt_level: i32) -> Handle {
    guarded!(Fail, mgpuModuleLoadJIT(data, opt_level), || {
        // SAFETY: the caller does not change the module during the call.
        modules::load(unsafe { modules::measure(data) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuModuleUnload(module: Handle) {
    guarded!(DoNothing, mgpuModuleUnload(module), || modules::unload(module));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuModuleGetFunction(module: Handle, name: *const c_char) -> Handle {
    let name = if name.is_null() {
        c"(NULL)"
    } else {
        // SAFETY: the caller passes a C string.
        unsafe { CStr::from_ptr(name) }
    };
    call!(mgpuModuleGetFunction(module, name), |runtime| {
        runtime.get_function(module, name, runtime.current_device())
    })
}
