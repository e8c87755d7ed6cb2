//! The properties of the devices: an Arc A card's, with little memory and with fp64.

use level_zero_sys::*;

use super::driver::check_driver;
use super::{chain, check_type, name_field, room, unoffered};
use crate::call::{call, require_device};
use crate::schedule::{NANOSECONDS_PER_TICK, TIMESTAMP_BITS};
use crate::settings::{Feature, SETTINGS};
use crate::state::{FIRST_DEVICE, Handle, device_index};

pub const MAX_GROUP_SIZE: u32 = 1024;
pub const LOCAL_MEMORY: u32 = 64 << 10;

pub struct QueueGroup {
    pub copy_only: bool,
    pub widest_pattern: usize,
}

/// Nothing promises that the first group computes.
pub const QUEUE_GROUPS: [QueueGroup; 2] = [
    QueueGroup { copy_only: true, widest_pattern: 1 },
    QueueGroup { copy_only: false, widest_pattern: 128 },
];

/// 12.55.8, which is DG2.
/// That of no product: kernels run on a CPU, which has none of a GPU's own instructions.
const IP_VERSION: u32 = 1 << 22 | 55 << 14 | 8;

pub unsafe extern "C" fn zeDeviceGet(
    driver: Handle,
    count: &mut u32,
    devices: *mut Handle,
) -> ze_result_t {
    call("zeDeviceGet", || {
        check_driver(driver);
        // SAFETY: the caller's array holds `count` handles.
        let slots = unsafe { room(count, devices, SETTINGS.devices) };
        slots.iter_mut().zip(FIRST_DEVICE..).for_each(|(slot, device)| *slot = device);
        Ok(())
    })
}

pub unsafe extern "C" fn zeDeviceGetProperties(
    device: Handle,
    properties: &mut ze_device_properties_t,
) -> ze_result_t {
    call("zeDeviceGetProperties", || {
        let index = device_index(device);
        let timerResolution = if properties.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 {
            1_000_000_000 / NANOSECONDS_PER_TICK
        } else {
            check_type(properties.stype, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
            NANOSECONDS_PER_TICK
        };
        *properties = ze_device_properties_t {
            stype: properties.stype,
            pNext: properties.pNext,
            type_: ZE_DEVICE_TYPE_GPU,
            vendorId: 0x8086,
            deviceId: SETTINGS.device_id,
            flags: 0,
            subdeviceId: 0,
            coreClockRate: 2400,
            maxMemAllocSize: SETTINGS.largest_block() as u64,
            maxHardwareContexts: 65536,
            maxCommandQueuePriority: 0,
            numThreadsPerEU: 8,
            physicalEUSimdWidth: 8,
            numEUsPerSubslice: 16,
            numSubslicesPerSlice: 2,
            numSlices: 1,
            timerResolution,
            timestampValidBits: 36,
            kernelTimestampValidBits: TIMESTAMP_BITS,
            uuid: ze_device_uuid_t { id: [index as u8 + 1; 16] },
            name: name_field(b"Strict test GPU"),
        };
        // SAFETY: the chain is the caller's, and a structure is what its type says.
        unsafe {
            for (stype, extension) in chain(properties.pNext) {
                if stype != ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT {
                    unoffered(stype);
                } else if SETTINGS.has(Feature::IpVersion) {
                    (*extension.cast::<ze_device_ip_version_ext_t>()).ipVersion = IP_VERSION;
                }
            }
        }
        Ok(())
    })
}

pub extern "C" fn zeDeviceGetComputeProperties(
    device: Handle,
    properties: &mut ze_device_compute_properties_t,
) -> ze_result_t {
    call("zeDeviceGetComputeProperties", || {
        device_index(device);
        check_type(properties.stype, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
        *properties = ze_device_compute_properties_t {
            maxTotalGroupSize: MAX_GROUP_SIZE,
            maxGroupSizeX: MAX_GROUP_SIZE,
            maxGroupSizeY: MAX_GROUP_SIZE,
            maxGroupSizeZ: MAX_GROUP_SIZE,
            maxGroupCountX: u32::MAX,
            maxGroupCountY: u32::MAX,
            maxGroupCountZ: u32::MAX,
            maxSharedLocalMemory: LOCAL_MEMORY,
            numSubGroupSizes: 3,
            subGroupSizes: [8, 16, 32, 0, 0, 0, 0, 0],
            ..*properties
        };
        Ok(())
    })
}

pub unsafe extern "C" fn zeDeviceGetModuleProperties(
    device: Handle,
    properties: &mut ze_device_module_properties_t,
) -> ze_result_t {
    call("zeDeviceGetModuleProperties", || {
        device_index(device);
        check_type(properties.stype, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
        let with_fp64 = |flags| {
            if SETTINGS.has(Feature::Fp64) { flags } else { 0 }
        };
        let arithmetic = ZE_DEVICE_FP_FLAG_DENORM
            | ZE_DEVICE_FP_FLAG_INF_NAN
            | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
            | ZE_DEVICE_FP_FLAG_FMA;
        *properties = ze_device_module_properties_t {
            spirvVersionSupported: 1 << 16 | 5,
            flags: ZE_DEVICE_MODULE_FLAG_FP16
                | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS
                | with_fp64(ZE_DEVICE_MODULE_FLAG_FP64),
            fp16flags: arithmetic,
            fp32flags: arithmetic,
            fp64flags: with_fp64(arithmetic),
            maxArgumentsSize: 2048,
            printfBufferSize: 4 << 20,
            nativeKernelSupported: Default::default(),
            ..*properties
        };
        let atomics = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;
        // SAFETY: the chain is the caller's, and a structure is what its type says.
        unsafe {
            for (stype, extension) in chain(properties.pNext) {
                if stype != ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES {
                    unoffered(stype);
                } else if SETTINGS.has(Feature::FloatAtomics) {
                    let float = &mut *extension.cast::<ze_float_atomic_ext_properties_t>();
                    (float.fp16Flags, float.fp32Flags) = (0, atomics);
                    float.fp64Flags = with_fp64(atomics);
                }
            }
        }
        Ok(())
    })
}

pub unsafe extern "C" fn zeDeviceGetCommandQueueGroupProperties(
    device: Handle,
    count: &mut u32,
    groups: *mut ze_command_queue_group_properties_t,
) -> ze_result_t {
    call("zeDeviceGetCommandQueueGroupProperties", || {
        device_index(device);
        // SAFETY: the caller's array holds `count` structures.
        let slots = unsafe { room(count, groups, QUEUE_GROUPS.len()) };
        for (slot, group) in slots.iter_mut().zip(QUEUE_GROUPS) {
            check_type(slot.stype, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
            slot.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
            if !group.copy_only {
                slot.flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
                    | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
            }
            (slot.maxMemoryFillPatternSize, slot.numQueues) = (group.widest_pattern, 1);
        }
        Ok(())
    })
}

pub unsafe extern "C" fn zeDeviceGetMemoryProperties(
    device: Handle,
    count: &mut u32,
    memories: *mut ze_device_memory_properties_t,
) -> ze_result_t {
    call("zeDeviceGetMemoryProperties", || {
        device_index(device);
        // SAFETY: the caller's array holds `count` structures.
        for slot in unsafe { room(count, memories, 1) } {
            check_type(slot.stype, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
            (slot.flags, slot.maxClockRate, slot.maxBusWidth) = (0, 0, 64);
            (slot.totalSize, slot.name) = (SETTINGS.memory as u64, name_field(b"DDR"));
        }
        Ok(())
    })
}

pub extern "C" fn zeDeviceGetMemoryAccessProperties(
    device: Handle,
    properties: &mut ze_device_memory_access_properties_t,
) -> ze_result_t {
    call("zeDeviceGetMemoryAccessProperties", || {
        device_index(device);
        check_type(properties.stype, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES);
        let with_atomics = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
        *properties = ze_device_memory_access_properties_t {
            hostAllocCapabilities: ZE_MEMORY_ACCESS_CAP_FLAG_RW,
            deviceAllocCapabilities: with_atomics,
            sharedSingleDeviceAllocCapabilities: with_atomics,
            sharedCrossDeviceAllocCapabilities: if SETTINGS.peer_access { with_atomics } else { 0 },
            sharedSystemAllocCapabilities: if SETTINGS.system_usm { with_atomics } else { 0 },
            ..*properties
        };
        Ok(())
    })
}

pub extern "C" fn zeDeviceCanAccessPeer(
    device: Handle,
    peer: Handle,
    answer: &mut ze_bool_t,
) -> ze_result_t {
    call("zeDeviceCanAccessPeer", || {
        *answer = (device_index(device) == device_index(peer) || SETTINGS.peer_access).into();
        Ok(())
    })
}

pub extern "C" fn zeDeviceGetStatus(device: Handle) -> ze_result_t {
    call("zeDeviceGetStatus", || {
        device_index(device);
        require_device()
    })
}
