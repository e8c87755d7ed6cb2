//! Writes `src/bindings.rs` from the Level Zero headers:
//!
//!     cargo run -p level-zero-sys --example generate -- INCLUDE_DIR
//!
//! `./dev test-gpu-sim` leaves current headers in `.deps/gpu-sim/usr/include`.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

/// What the library calls, and the few more that the tests of the strict driver do.
const FUNCTIONS: &[&str] = &[
    "zeInit(Drivers)?",
    "zeDriverGet(Properties|ExtensionProperties|ExtensionFunctionAddress)?",
    "zeDriverGetDefaultContext",
    "zeDeviceGet(Properties|CacheProperties|ComputeProperties|ModuleProperties|MemoryProperties)?",
    "zeDevice(GetMemoryAccessProperties|GetCommandQueueGroupProperties|CanAccessPeer)",
    "zeContextCreate",
    "zelLoaderTranslateHandle",
    "zeCommandList(CreateImmediate|Destroy|HostSynchronize)",
    "zeCommandListAppend(LaunchKernel|MemoryCopy|MemoryFill|Barrier|SignalEvent|WaitOnEvents)",
    "zeCommandListAppendLaunchCooperativeKernel|zeKernelSuggestMaxCooperativeGroupCount",
    "zeEventPoolCreate",
    "zeEvent(Create|Destroy|HostSynchronize|QueryStatus|HostReset|QueryKernelTimestamp)",
    "zeMem(AllocDevice|AllocShared|AllocHost|Free|GetAllocProperties|GetAddressRange)",
    "zeModule(Create|Destroy|GetNativeBinary|GetKernelNames|BuildLogGetString|BuildLogDestroy)",
    "zeKernel(Create|Destroy|GetProperties|SetArgumentValue|SetGroupSize|SetIndirectAccess)",
];

/// What no signature mentions: the structures of `pNext` chains, and the bits of flag words.
const TYPES: &[&str] = &[
    "zex_pfnKernelGetArgumentSize_t",
    "ze_base_desc_t",
    "ze_api_version_t",
    "ze_relaxed_allocation_limits_exp_(desc|flag)_t",
    "ze_external_memmap_sysmem_ext_desc_t",
    "ze_device_ip_version_ext_t",
    "ze_float_atomic_ext_properties_t",
    "ze_kernel_max_group_size_properties_ext_t",
    "ze_(init|init_driver_type|command_queue|command_queue_group_property)_flag_t",
    "ze_(device_property|device_module|device_fp|device_fp_atomic_ext|memory_access_cap)_flag_t",
    "ze_(event_pool|event_scope|device_mem_alloc|host_mem_alloc|kernel_indirect_access)_flag_t",
];

const EXTENSION_NAMES: &str = "ZE_(RELAXED_ALLOCATION_LIMITS_EXP|EXTERNAL_MEMORY_MAPPING_EXT\
    |DEVICE_IP_VERSION_EXT|FLOAT_ATOMICS_EXT|KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT)_NAME";

fn main() -> Result<(), Box<dyn Error>> {
    let include = env::args().nth(1).ok_or("name the folder that holds level_zero/ze_api.h")?;
    let api = fs::read_to_string(Path::new(&include).join("level_zero/ze_api.h"))?;
    let version = api.split("@version ").nth(1).and_then(|rest| rest.lines().next());
    let version = version.ok_or("ze_api.h names no version")?;
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));

    bindgen::builder()
        .header(root.join("wrapper.h").to_string_lossy())
        .clang_arg(format!("-I{include}"))
        .raw_line(format!(
            "// From ze_api.h {version}, Copyright (C) Intel Corporation, MIT licence."
        ))
        .allowlist_function(FUNCTIONS.join("|"))
        .allowlist_type(TYPES.join("|"))
        .allowlist_var(EXTENSION_NAMES)
        .dynamic_library_name("Loader")
        .prepend_enum_name(false)
        .derive_default(true)
        .generate_cstr(true)
        .generate_comments(false)
        .layout_tests(false)
        .wrap_unsafe_ops(true)
        .rust_target("1.88".parse()?)
        .rust_edition(bindgen::RustEdition::Edition2024)
        .generate()?
        .write_to_file(root.join("src/bindings.rs"))?;
    Ok(())
}
