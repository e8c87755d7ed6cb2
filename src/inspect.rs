//! Describes a module's kernels, with no driver involved.

use crate::backend::DeviceInfo;
use crate::error::{Error, Result};
use crate::runtime::programs::{Image, support};
use crate::spirv::{self, ParameterKind};

/// What a module holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModuleInfo {
    /// It is a binary for one kind of GPU. Only a driver can list its kernels.
    pub is_native: bool,
    /// The SPIR-V capabilities that it declares, by name.
    pub capabilities: Vec<String>,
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
        return Ok(ModuleInfo { is_native: true, capabilities: Vec::new(), kernels: Vec::new() });
    };
    let describe_parameter = |parameter: &spirv::Parameter| ParameterInfo {
        type_name: parameter.type_name.clone(),
        used: parameter.used,
    };
    let describe = |kernel: &spirv::Kernel| KernelInfo {
        name: kernel.name.clone(),
        parameters: kernel.parameters.iter().map(describe_parameter).collect(),
        required_block: kernel.required_block,
        required_subgroup: kernel.required_subgroup,
        static_local_bytes: kernel.static_local_bytes,
        has_unsized_local_memory: kernel.uses_dynamic_local_memory
            || kernel.parameters.iter().any(|it| it.kind == ParameterKind::LocalPointer),
        prints: kernel.prints,
        imports: kernel.imports.clone(),
        obstacles: device
            .map_or_else(Vec::new, |device| support::obstacles(&module, kernel, device)),
    };
    Ok(ModuleInfo {
        is_native: false,
        capabilities: module.capabilities().iter().map(ToString::to_string).collect(),
        kernels: module.kernels().iter().map(describe).collect(),
    })
}
