//! Describes a module's kernels, with no driver involved.

use mgpu_xe::{Feature, Features};

use crate::backend::DeviceInfo;
use crate::config;
use crate::error::{Error, Result};
use crate::runtime::programs::{Adapted, Image, support};
use crate::spirv::{self, ParameterKind};

/// What a module holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModuleInfo {
    /// It is a binary for one kind of GPU. Only a driver can list its kernels.
    pub is_native: bool,
    /// The SPIR-V capabilities that it declares, by name.
    pub capabilities: Vec<String>,
    /// The Xe built-ins that it uses and the device has, such as `2-D block I/O`.
    pub in_hardware: Vec<&'static str>,
    /// Those that the device lacks, and that are emulated.
    pub emulated: Vec<&'static str>,
    pub kernels: Vec<KernelInfo>,
}

/// A kernel's signature, and what it needs from a device.
#[derive(Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    pub name: String,
    pub parameters: Vec<ParameterInfo>,
    pub required_block: Option<[u32; 3]>,
    pub required_subgroup: Option<u32>,
    /// Workgroup memory whose size the module states.
    pub static_local_bytes: u64,
    /// It has workgroup memory whose size comes from the launch or from `MGPU_LOCAL_MEMORY`.
    pub has_unsized_local_memory: bool,
    pub prints: bool,
    /// What it imports and no driver provides.
    pub imports: Vec<String>,
    /// Why the device would refuse it; empty if no reason is known, or no device was given.
    pub obstacles: Vec<Error>,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct ParameterInfo {
    /// Such as `f32`, `vector<3xf32>` or `global pointer`.
    pub type_name: String,
    /// False if its value cannot affect the kernel.
    pub used: bool,
}

/// Reads a module as `mgpuModuleLoad` does, and holds its kernels against `device`.
pub fn inspect(content: &[u8], device: Option<&DeviceInfo>) -> Result<ModuleInfo> {
    let Image::Spirv(module) = Image::read(content)? else {
        return Ok(ModuleInfo {
            is_native: true,
            capabilities: Vec::new(),
            in_hardware: Vec::new(),
            emulated: Vec::new(),
            kernels: Vec::new(),
        });
    };
    let settings = config::settings()?;
    let adapted = device.map(|device| (device, Adapted::new(&module, device, settings)));
    let obstacles = |index: usize| match &adapted {
        None => Vec::new(),
        Some((_, Err(error))) => vec![error.clone()],
        Some((device, Ok(adapted))) => {
            let module = adapted.module_or(&module);
            support::obstacles(module, &module.kernels()[index], device)
        }
    };
    let names = |choose: fn(&Adapted) -> Features| match &adapted {
        Some((_, Ok(adapted))) => choose(adapted).iter().map(Feature::name).collect(),
        _ => Vec::new(),
    };
    let describe_parameter = |parameter: &spirv::Parameter| ParameterInfo {
        type_name: parameter.type_name.clone(),
        used: parameter.used,
    };
    let describe = |(index, kernel): (usize, &spirv::Kernel)| KernelInfo {
        name: kernel.name.clone(),
        parameters: kernel.parameters.iter().map(describe_parameter).collect(),
        required_block: kernel.required_block,
        required_subgroup: kernel.required_subgroup,
        static_local_bytes: kernel.static_local_bytes,
        has_unsized_local_memory: kernel.uses_dynamic_local_memory
            || kernel.parameters.iter().any(|it| it.kind == ParameterKind::LocalPointer),
        prints: kernel.prints,
        imports: kernel.imports.clone(),
        obstacles: obstacles(index),
    };
    Ok(ModuleInfo {
        is_native: false,
        capabilities: module.capabilities().iter().map(ToString::to_string).collect(),
        in_hardware: names(|it| it.native),
        emulated: names(|it| it.emulated),
        kernels: module.kernels().iter().enumerate().map(describe).collect(),
    })
}
