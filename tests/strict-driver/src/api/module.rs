//! Modules and their build logs.

use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;

use level_zero_sys::*;

use super::{check_type, give_bytes, items, room};
use crate::call::{call, require_device};
use crate::native::Binary;
use crate::settings::{Feature, SETTINGS};
use crate::spirv;
use crate::state::{self, Handle, Module, Place, device_index, new_handle};
use crate::worker::{self, Compiled};

/// The error is the build log.
fn compile(spirv: &[u8], flags: &str) -> Result<Binary, String> {
    let facts = spirv::read(spirv).ok_or("error: the input is not a SPIR-V module")?;
    if facts.uses_fp64 && !SETTINGS.has(Feature::Fp64) {
        return Err("error: Double type is not supported on this platform.".into());
    }
    // The CPU's compiler refuses the flags of the GPU's.
    let for_gpu = |flag: &&str| flag.starts_with("-ze-") || flag.starts_with("-cl-intel-");
    let for_cpu: Vec<_> = flags.split_whitespace().filter(|flag| !for_gpu(flag)).collect();
    let Compiled { program, local_memory } = worker::compile(spirv, for_cpu.join(" "))?;
    let (device_id, flags, spirv) = (SETTINGS.device_id, flags.into(), spirv.into());
    Ok(Binary { device_id, flags, spirv, program, local_memory })
}

pub unsafe extern "C" fn zeModuleCreate(
    context: Handle,
    device: Handle,
    description: &ze_module_desc_t,
    module: &mut Handle,
    log: Option<&mut Handle>,
) -> ze_result_t {
    call("zeModuleCreate", || {
        check_type(description.stype, ZE_STRUCTURE_TYPE_MODULE_DESC);
        require_device()?;
        state::lock().check_context(context);
        let place = Place { context, device: device_index(device) };
        // SAFETY: the input has that size, and the other two pointers are null or valid.
        let (input, flags, constants) = unsafe {
            let flags = description.pBuildFlags.as_ref().map(|flags| CStr::from_ptr(flags));
            let input = items(description.pInputModule, description.inputSize);
            (input, flags.unwrap_or_default(), description.pConstants.as_ref())
        };
        if constants.is_some_and(|constants| constants.numConstants != 0) {
            violation!("specialisation constants are not modelled");
        }
        let (built, error) = if description.format == ZE_MODULE_FORMAT_NATIVE {
            (Binary::from_bytes(input).map_err(String::from), ZE_RESULT_ERROR_INVALID_NATIVE_BINARY)
        } else {
            (compile(input, &flags.to_string_lossy()), ZE_RESULT_ERROR_MODULE_BUILD_FAILURE)
        };

        let mut state = state::lock();
        if let Some(log) = log {
            let text = built.as_ref().err().map_or("", String::as_str);
            *log = state.logs.add(CString::new(text.replace('\0', "")).unwrap());
        }
        let binary = built.map_err(|_| error)?;
        let spirv::Facts { kernels, has_global_variables, .. } =
            spirv::read(&binary.spirv).unwrap();
        let id = new_handle();
        let built = Module { id, place, binary, kernels, has_global_variables };
        state.modules.live.insert(id, Arc::new(built));
        *module = id;
        Ok(())
    })
}

pub extern "C" fn zeModuleDestroy(module: Handle) -> ze_result_t {
    call("zeModuleDestroy", || {
        let mut state = state::lock();
        state.modules.remove(module);
        if let Some(kernel) = state.kernels.live.values().find(|kernel| kernel.module.id == module)
        {
            violation!("the module is destroyed before its kernel {:?}", kernel.signature.name);
        }
        Ok(())
    })
}

pub unsafe extern "C" fn zeModuleGetNativeBinary(
    module: Handle,
    size: &mut usize,
    buffer: *mut u8,
) -> ze_result_t {
    call("zeModuleGetNativeBinary", || {
        let bytes = state::lock().modules.get(module).binary.to_bytes();
        // SAFETY: the caller's buffer has that size.
        unsafe { give_bytes(&bytes, size, buffer) };
        Ok(())
    })
}

pub unsafe extern "C" fn zeModuleGetKernelNames(
    module: Handle,
    count: &mut u32,
    names: *mut *const c_char,
) -> ze_result_t {
    call("zeModuleGetKernelNames", || {
        let mut state = state::lock();
        let kernels = &state.modules.get(module).kernels;
        // SAFETY: the caller's array holds `count` pointers.
        let slots = unsafe { room(count, names, kernels.len()) };
        slots.iter_mut().zip(kernels).for_each(|(slot, kernel)| *slot = kernel.name.as_ptr());
        Ok(())
    })
}

pub unsafe extern "C" fn zeModuleBuildLogGetString(
    log: Handle,
    size: &mut usize,
    buffer: *mut u8,
) -> ze_result_t {
    call("zeModuleBuildLogGetString", || {
        // SAFETY: the caller's buffer has that size.
        unsafe { give_bytes(state::lock().logs.get(log).as_bytes_with_nul(), size, buffer) };
        Ok(())
    })
}

pub extern "C" fn zeModuleBuildLogDestroy(log: Handle) -> ze_result_t {
    call("zeModuleBuildLogDestroy", || {
        state::lock().logs.remove(log);
        Ok(())
    })
}
