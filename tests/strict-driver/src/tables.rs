//! The tables through which the loader finds the entry points.

use std::ffi::c_void;

use level_zero_sys::*;

use crate::api::{device::*, driver::*, event::*, kernel::*, list::*, memory::*, module::*};
use crate::settings::{Feature, SETTINGS};

/// The loader's table has only the slots of its API version.
fn is_offered(function: &str, version: ze_api_version_t) -> bool {
    match function {
        "zeInitDrivers" => version >= ZE_API_VERSION_1_10 && SETTINGS.has(Feature::InitDrivers),
        "zeDriverGetDefaultContext" => {
            version >= ZE_API_VERSION_1_14 && SETTINGS.has(Feature::DefaultContext)
        }
        _ => true,
    }
}

macro_rules! tables {
    ($($table:ident { $($slot:literal $function:ident)* })*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $table(
                version: ze_api_version_t,
                table: *mut *const c_void,
            ) -> ze_result_t {
                if version < ZE_API_VERSION_1_6 {
                    return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
                }
                $(if is_offered(stringify!($function), version) {
                    // SAFETY: this version of the table has the slot.
                    unsafe { table.add($slot).write($function as *const c_void) };
                })*
                ZE_RESULT_SUCCESS
            }
        )*

        /// The entry points that are always there and return a `ze_result_t`.
        pub fn functions() -> impl Iterator<Item = &'static &'static str> {
            static ALL: &[&str] = &[$($(stringify!($function),)*)*];
            ALL.iter().filter(|name| is_offered(name, ZE_API_VERSION_1_6))
        }
    };
}

// Slots are positions in the structures of ze_ddi.h, which only ever grow at the end.
tables! {
    zeGetGlobalProcAddrTable { 0 zeInit  1 zeInitDrivers }
    zeGetDriverProcAddrTable {
        0 zeDriverGet
        1 zeDriverGetApiVersion
        2 zeDriverGetProperties
        4 zeDriverGetExtensionProperties
        5 zeDriverGetExtensionFunctionAddress
        6 zeDriverGetLastErrorDescription
        8 zeDriverGetDefaultContext
    }
    zeGetDeviceProcAddrTable {
        0 zeDeviceGet
        2 zeDeviceGetProperties
        3 zeDeviceGetComputeProperties
        4 zeDeviceGetModuleProperties
        5 zeDeviceGetCommandQueueGroupProperties
        6 zeDeviceGetMemoryProperties
        7 zeDeviceGetMemoryAccessProperties
        12 zeDeviceCanAccessPeer
        13 zeDeviceGetStatus
    }
    zeGetContextProcAddrTable { 0 zeContextCreate  1 zeContextDestroy }
    zeGetCommandListProcAddrTable {
        1 zeCommandListCreateImmediate
        2 zeCommandListDestroy
        6 zeCommandListAppendBarrier
        8 zeCommandListAppendMemoryCopy
        9 zeCommandListAppendMemoryFill
        18 zeCommandListAppendSignalEvent
        19 zeCommandListAppendWaitOnEvents
        22 zeCommandListAppendLaunchKernel
        23 zeCommandListAppendLaunchCooperativeKernel
        28 zeCommandListHostSynchronize
    }
    zeGetMemProcAddrTable {
        0 zeMemAllocShared
        1 zeMemAllocDevice
        2 zeMemAllocHost
        3 zeMemFree
        4 zeMemGetAllocProperties
        5 zeMemGetAddressRange
    }
    zeGetEventPoolProcAddrTable { 0 zeEventPoolCreate  1 zeEventPoolDestroy }
    zeGetEventProcAddrTable {
        0 zeEventCreate
        1 zeEventDestroy
        3 zeEventHostSynchronize
        4 zeEventQueryStatus
        5 zeEventHostReset
        6 zeEventQueryKernelTimestamp
    }
    zeGetModuleProcAddrTable {
        0 zeModuleCreate
        1 zeModuleDestroy
        3 zeModuleGetNativeBinary
        5 zeModuleGetKernelNames
    }
    zeGetModuleBuildLogProcAddrTable { 0 zeModuleBuildLogDestroy  1 zeModuleBuildLogGetString }
    zeGetKernelProcAddrTable {
        0 zeKernelCreate
        1 zeKernelDestroy
        3 zeKernelSetGroupSize
        5 zeKernelSuggestMaxCooperativeGroupCount
        6 zeKernelSetArgumentValue
        7 zeKernelSetIndirectAccess
        10 zeKernelGetProperties
    }
}
