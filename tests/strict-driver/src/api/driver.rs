//! Start-up, the driver's properties, and contexts.

use std::ffi::{CStr, c_char, c_void};

use level_zero_sys::*;

use super::kernel::zexKernelGetArgumentSize;
use super::{check_type, name_field, room};
use crate::call::{call, is_lost, require};
use crate::refusals;
use crate::settings::{Feature, SETTINGS};
use crate::state::{self, DEFAULT_CONTEXT, DRIVER, Handle};

const EXTENSIONS: [(&CStr, Feature); 5] = [
    (ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME, Feature::PageMapping),
    (ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME, Feature::RelaxedLimits),
    (ZE_DEVICE_IP_VERSION_EXT_NAME, Feature::IpVersion),
    (ZE_FLOAT_ATOMICS_EXT_NAME, Feature::FloatAtomics),
    (ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME, Feature::KernelGroupSize),
];

pub fn check_driver(driver: Handle) {
    if driver != DRIVER {
        violation!("{driver:#x} is not the driver");
    }
}

pub extern "C" fn zeInit(flags: ze_init_flags_t) -> ze_result_t {
    call("zeInit", || require(flags != ZE_INIT_FLAG_VPU_ONLY, ZE_RESULT_ERROR_UNINITIALIZED))
}

pub unsafe extern "C" fn zeInitDrivers(
    count: &mut u32,
    drivers: *mut Handle,
    description: &ze_init_driver_type_desc_t,
) -> ze_result_t {
    call("zeInitDrivers", || {
        check_type(description.stype, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC);
        let wanted = description.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU != 0;
        // SAFETY: the caller's array holds `count` handles.
        unsafe { room(count, drivers, wanted.into()) }.fill(DRIVER);
        Ok(())
    })
}

pub unsafe extern "C" fn zeDriverGet(count: &mut u32, drivers: *mut Handle) -> ze_result_t {
    call("zeDriverGet", || {
        // SAFETY: the caller's array holds `count` handles.
        unsafe { room(count, drivers, 1) }.fill(DRIVER);
        Ok(())
    })
}

pub extern "C" fn zeDriverGetApiVersion(driver: Handle, version: &mut u32) -> ze_result_t {
    call("zeDriverGetApiVersion", || {
        check_driver(driver);
        *version = if !SETTINGS.has(Feature::InitDrivers) {
            ZE_API_VERSION_1_9
        } else if !SETTINGS.has(Feature::DefaultContext) {
            ZE_API_VERSION_1_13
        } else {
            ZE_API_VERSION_1_14
        };
        Ok(())
    })
}

pub extern "C" fn zeDriverGetProperties(
    driver: Handle,
    properties: &mut ze_driver_properties_t,
) -> ze_result_t {
    call("zeDriverGetProperties", || {
        check_driver(driver);
        check_type(properties.stype, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
        properties.uuid.id = *b"strict-driver\0\0\0";
        properties.driverVersion = 0x0103_0001;
        Ok(())
    })
}

pub unsafe extern "C" fn zeDriverGetExtensionProperties(
    driver: Handle,
    count: &mut u32,
    extensions: *mut ze_driver_extension_properties_t,
) -> ze_result_t {
    call("zeDriverGetExtensionProperties", || {
        check_driver(driver);
        let offered: Vec<_> = EXTENSIONS.iter().filter(|entry| SETTINGS.has(entry.1)).collect();
        // SAFETY: the caller's array holds `count` structures.
        let slots = unsafe { room(count, extensions, offered.len()) };
        for (slot, (name, _)) in slots.iter_mut().zip(offered) {
            (slot.name, slot.version) = (name_field(name.to_bytes()), ZE_API_VERSION_1_0);
        }
        Ok(())
    })
}

pub unsafe extern "C" fn zeDriverGetExtensionFunctionAddress(
    driver: Handle,
    name: *const c_char,
    address: &mut *const c_void,
) -> ze_result_t {
    call("zeDriverGetExtensionFunctionAddress", || {
        check_driver(driver);
        require(SETTINGS.has(Feature::ArgumentSizes), ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        // SAFETY: the name is a C string.
        *address = match unsafe { CStr::from_ptr(name) }.to_bytes() {
            b"zexKernelGetArgumentSize" => zexKernelGetArgumentSize as _,
            _ => return Err(ZE_RESULT_ERROR_INVALID_ARGUMENT),
        };
        Ok(())
    })
}

pub extern "C" fn zeDriverGetLastErrorDescription(
    driver: Handle,
    text: &mut *const c_char,
) -> ze_result_t {
    call("zeDriverGetLastErrorDescription", || {
        check_driver(driver);
        // Intel's driver, too, has no text for most errors.
        *text = c"".as_ptr();
        Ok(())
    })
}

pub extern "C" fn zeDriverGetDefaultContext(driver: Handle) -> Handle {
    let result = call("zeDriverGetDefaultContext", || {
        check_driver(driver);
        refusals::watch();
        Ok(())
    });
    if result == ZE_RESULT_SUCCESS { DEFAULT_CONTEXT } else { 0 }
}

pub extern "C" fn zeContextCreate(
    driver: Handle,
    description: &ze_context_desc_t,
    context: &mut Handle,
) -> ze_result_t {
    call("zeContextCreate", || {
        check_driver(driver);
        check_type(description.stype, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
        refusals::watch();
        *context = state::lock().contexts.add(());
        Ok(())
    })
}

pub extern "C" fn zeContextDestroy(context: Handle) -> ze_result_t {
    call("zeContextDestroy", || {
        if context == DEFAULT_CONTEXT {
            violation!("the default context belongs to the driver");
        }
        let mut state = state::lock();
        state.contexts.remove(context);
        let mut lists = state.lists.live.values();
        if lists.any(|list| list.place.context == context && !list.pending.is_empty()) && !is_lost()
        {
            violation!("the context has unfinished work");
        }
        Ok(())
    })
}
