//! Reads an OpenCL device's properties.

use mgpu_xe::Features;
use opencl_sys as cl;
use opencl3::device::Device;
use opencl3::error_codes::ClError;
use opencl3::platform::Platform;

use super::loader::failed;
use crate::backend::{DeviceInfo, DeviceKind, Quirks, capability};
use crate::error::{Error, Result};

/// The SPIR-V capabilities that come with each extension.
const EXTENSIONS: &[(&str, &[u32])] = &[
    ("cl_khr_fp16", &[capability::FLOAT16]),
    ("cl_khr_fp64", &[capability::FLOAT64]),
    ("cl_khr_int64_base_atomics", &[capability::INT64_ATOMICS]),
    ("cl_ext_float_atomics", capability::FLOAT_ATOMICS),
    ("cl_intel_subgroup_2d_block_io", capability::BLOCK_IO_2D),
    ("cl_intel_subgroup_matrix_multiply_accumulate", &[capability::MATRIX_MULTIPLY]),
];

/// Fails for a device that cannot run our programs, and says what it lacks.
pub fn describe(id: cl::cl_device_id) -> Result<DeviceInfo> {
    let device = Device::new(id);
    let query = |error: ClError| failed("clGetDeviceInfo")(error.0);
    let name = device.name().map_err(query)?.trim().to_owned();
    let unusable = |why: &str| {
        Error::new(
            format!("{name} {why}"),
            "install Intel's GPU driver (intel-opencl-icd) or its CPU runtime",
        )
    };

    let kind = match device.dev_type().map_err(query)? {
        bits if bits & cl::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & cl::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => return Err(unusable("is neither a GPU nor a CPU")),
    };
    if !device.il_version().is_ok_and(|it| it.contains("SPIR-V")) {
        return Err(unusable("does not take SPIR-V"));
    }
    let extensions = device.extensions().map_err(query)?;
    let has = |extension| extensions.split_whitespace().any(|it| it == extension);
    if !has("cl_intel_unified_shared_memory") {
        return Err(unusable("lacks cl_intel_unified_shared_memory"));
    }

    let lacking = EXTENSIONS.iter().filter(|(extension, _)| !has(extension));
    let mut missing_capabilities: Vec<u32> = lacking.flat_map(|it| it.1).copied().collect();
    if kind == DeviceKind::Cpu {
        missing_capabilities.extend(capability::BFLOAT16);
        missing_capabilities.push(capability::VECTOR_COMPUTE);
    }
    let numbers = |property| -> Vec<u64> {
        let bytes = device.get_data(property).unwrap_or_default();
        let (words, _) = bytes.as_chunks();
        words.iter().copied().map(u64::from_ne_bytes).collect()
    };
    let system_access = numbers(cl::CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL);
    let max_block = numbers(cl::CL_DEVICE_MAX_WORK_ITEM_SIZES);
    let mut subgroup_sizes = numbers(cl::CL_DEVICE_SUB_GROUP_SIZES_INTEL);
    // PoCL lists every number up to its largest block.
    subgroup_sizes.retain(|size| size.is_power_of_two());
    // Another driver may run on an Intel processor, so it is the platform's vendor that counts.
    let vendor = Platform::new(device.platform().map_err(query)?).vendor().map_err(query)?;
    let quirks = match (kind, vendor.contains("Intel")) {
        (DeviceKind::Gpu, true) => Quirks::intel_gpu("-cl-intel-greater-than-4GB-buffer-required"),
        (DeviceKind::Gpu, false) => Quirks::default(),
        (DeviceKind::Cpu, true) => Quirks::intel_cpu(),
        (DeviceKind::Cpu, false) => Quirks::any_cpu(),
    };
    let xe_features = match kind {
        DeviceKind::Gpu => Features::of_intel_gpu(device.device_ip_version_intel().unwrap_or(0))
            .with_extensions(&extensions, subgroup_sizes.contains(&8)),
        // Intel's announces block reads, and cannot link them for the pointers that LLVM infers.
        DeviceKind::Cpu => Features::NONE,
    };

    Ok(DeviceInfo {
        selector: String::new(),
        kind,
        driver: format!("OpenCL {}", device.driver_version().map_err(query)?),
        memory_bytes: device.global_mem_size().map_err(query)?,
        local_memory_bytes: device.local_mem_size().map_err(query)?,
        compute_units: device.max_compute_units().map_err(query)?,
        max_block_threads: device.max_work_group_size().map_err(query)? as u64,
        max_block: std::array::from_fn(|axis| max_block.get(axis).copied().unwrap_or(1)),
        // OpenCL states no limit; Intel's GPUs count work-groups in 32 bits.
        max_grid: [u32::MAX.into(); 3],
        subgroup_sizes: subgroup_sizes.iter().map(|&size| size as u32).collect(),
        system_memory: system_access.first().is_some_and(|&bits| bits != 0),
        maps_host_pages: false,
        native_binaries: false,
        missing_capabilities,
        xe_features,
        cache_bytes: device.global_mem_cache_size().unwrap_or(0),
        // The UUID of Intel's CPU device holds the processor's model and features.
        model: format!("{:02x?}", numbers(cl::CL_DEVICE_UUID_KHR)),
        quirks,
        name,
    })
}
