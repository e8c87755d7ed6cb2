//! Reads the properties of a Level Zero driver and its devices.

use std::ffi::{CStr, c_char, c_void};

use level_zero_sys as ze;

use super::loader::{call, enumerate, loader};
use crate::backend::foreign::{Handle, text};
use crate::backend::{DeviceInfo, DeviceKind, Quirks, capability};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Driver {
    pub loader: &'static ze::Loader,
    pub handle: Handle<ze::_ze_driver_handle_t>,
    version: u32,
    extensions: Vec<String>,
}

impl Driver {
    pub fn new(handle: ze::ze_driver_handle_t) -> Result<Self> {
        let loader = loader()?;
        let mut properties = ze::ze_driver_properties_t {
            stype: ze::ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES,
            ..Default::default()
        };
        // SAFETY: the handle is the loader's, and the structure is ours.
        unsafe { call!(loader, zeDriverGetProperties(handle, &mut properties)) }?;
        // SAFETY: `enumerate` passes room for `count` items.
        let extensions = enumerate(Default::default(), |count, items| unsafe {
            call!(loader, zeDriverGetExtensionProperties(handle, count, items))
        })?;
        Ok(Self {
            loader,
            handle: Handle(handle),
            version: properties.driverVersion,
            extensions: extensions.iter().map(|it| name(&it.name)).collect(),
        })
    }

    pub fn devices(&self) -> Result<Vec<ze::ze_device_handle_t>> {
        // SAFETY: `enumerate` passes room for `count` items.
        enumerate(std::ptr::null_mut(), |count, devices| unsafe {
            call!(self.loader, zeDeviceGet(self.handle.0, count, devices))
        })
    }

    pub fn has(&self, extension: &CStr) -> bool {
        let wanted = extension.to_bytes();
        self.extensions.iter().any(|it| it.as_bytes() == wanted)
    }

    /// What lifts the limit on one allocation's size, if the driver allows that.
    pub fn relaxed_limits(
        &self,
        next: *const c_void,
    ) -> Option<ze::ze_relaxed_allocation_limits_exp_desc_t> {
        let limits = ze::ze_relaxed_allocation_limits_exp_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
            pNext: next,
            flags: ze::ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE,
        };
        self.has(ze::ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME).then_some(limits)
    }
}

fn name(characters: &[c_char]) -> String {
    text(bytemuck::cast_slice(characters))
}

/// The core properties, and the hardware's IP version (0 if the driver does not say).
pub fn properties(
    driver: &Driver,
    device: ze::ze_device_handle_t,
) -> Result<(ze::ze_device_properties_t, u32)> {
    let mut ip = ze::ze_device_ip_version_ext_t {
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT,
        ..Default::default()
    };
    let mut core = ze::ze_device_properties_t {
        // With this type the timer's resolution comes in ticks per second, not rounded.
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2,
        ..Default::default()
    };
    if driver.has(ze::ZE_DEVICE_IP_VERSION_EXT_NAME) {
        core.pNext = (&raw mut ip).cast();
    }
    // SAFETY: the device is the driver's, and both structures outlive the call.
    unsafe { call!(driver.loader, zeDeviceGetProperties(device, &mut core)) }?;
    core.pNext = std::ptr::null_mut();
    Ok((core, ip.ipVersion))
}

/// 0 if the driver does not say.
fn largest_cache(driver: &Driver, device: ze::ze_device_handle_t) -> u64 {
    let blank = ze::ze_device_cache_properties_t {
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES,
        ..Default::default()
    };
    // SAFETY: the device is the driver's, and each structure has its type set.
    let caches = unsafe {
        enumerate(blank, |count, items| {
            call!(driver.loader, zeDeviceGetCacheProperties(device, count, items))
        })
    };
    caches.unwrap_or_default().iter().map(|cache| cache.cacheSize as u64).max().unwrap_or(0)
}

/// Fails for a device that cannot run our programs, and says what it lacks.
pub fn describe(driver: &Driver, device: ze::ze_device_handle_t) -> Result<DeviceInfo> {
    let loader = driver.loader;
    let (core, ip_version) = properties(driver, device)?;
    let name = name(&core.name);
    let kind = match core.type_ {
        ze::ZE_DEVICE_TYPE_GPU => DeviceKind::Gpu,
        ze::ZE_DEVICE_TYPE_CPU => DeviceKind::Cpu,
        _ => {
            let cause = format!("{name} is neither a GPU nor a CPU");
            return Err(Error::new(cause, "install libze-intel-gpu1"));
        }
    };

    let mut compute = ze::ze_device_compute_properties_t {
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES,
        ..Default::default()
    };
    let mut module = ze::ze_device_module_properties_t {
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES,
        ..Default::default()
    };
    let mut access = ze::ze_device_memory_access_properties_t {
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES,
        ..Default::default()
    };
    let blank_memory = ze::ze_device_memory_properties_t {
        stype: ze::ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES,
        ..Default::default()
    };
    // SAFETY: the device is the driver's, and each structure has its type set.
    let memories = unsafe {
        call!(loader, zeDeviceGetComputeProperties(device, &mut compute))?;
        call!(loader, zeDeviceGetModuleProperties(device, &mut module))?;
        call!(loader, zeDeviceGetMemoryAccessProperties(device, &mut access))?;
        enumerate(blank_memory, |count, items| {
            call!(loader, zeDeviceGetMemoryProperties(device, count, items))
        })?
    };

    let features = [
        (ze::ZE_DEVICE_MODULE_FLAG_FP16, capability::FLOAT16),
        (ze::ZE_DEVICE_MODULE_FLAG_FP64, capability::FLOAT64),
        (ze::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS, capability::INT64_ATOMICS),
    ];
    let missing = features.iter().filter(|(flag, _)| module.flags & flag == 0);
    let subgroup_sizes = compute.subGroupSizes.into_iter();
    let [major, minor, ..] = driver.version.to_be_bytes();
    let max_block = [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ];
    let max_grid = [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ];
    Ok(DeviceInfo {
        selector: String::new(),
        name,
        kind,
        driver: format!("Level Zero {major}.{minor}.{}", driver.version & 0xffff),
        memory_bytes: memories.iter().map(|memory| memory.totalSize).sum(),
        local_memory_bytes: compute.maxSharedLocalMemory.into(),
        compute_units: core.numSlices * core.numSubslicesPerSlice * core.numEUsPerSubslice,
        max_block_threads: compute.maxTotalGroupSize.into(),
        max_block: max_block.map(u64::from),
        max_grid: max_grid.map(u64::from),
        subgroup_sizes: subgroup_sizes.take(compute.numSubGroupSizes as usize).collect(),
        system_memory: access.sharedSystemAllocCapabilities & ze::ZE_MEMORY_ACCESS_CAP_FLAG_RW != 0,
        // Intel's driver maps pages for its first device alone, whichever a selector shows.
        maps_host_pages: driver.has(ze::ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME)
            && driver.devices()?.first() == Some(&device),
        native_binaries: true,
        missing_capabilities: missing.map(|feature| feature.1).collect(),
        xe_features: mgpu_xe::Features::of_intel_gpu(ip_version),
        cache_bytes: largest_cache(driver, device),
        model: format!("{:x}:{:x}:{ip_version:x}", core.vendorId, core.deviceId),
        quirks: Quirks::intel_gpu("-ze-opt-greater-than-4GB-buffer-required"),
    })
}
