//! Refuses kernels that a device cannot run, before its driver can crash or misbehave on them.

use crate::backend::DeviceInfo;
use crate::error::{Error, ErrorKind};
use crate::spirv::{Kernel, Module, ParameterKind};

/// Why `kernel` of `module` cannot run on `device`; empty if we know of no reason.
pub fn obstacles(module: &Module, kernel: &Kernel, device: &DeviceInfo) -> Vec<Error> {
    let mut found = Vec::new();
    let mut refuse = |cause: String, advice: &str| {
        let cause = format!("kernel `{}` {cause}", kernel.name);
        found.push(Error::of(ErrorKind::Unsupported, cause, advice).on(device));
    };

    if !kernel.imports.is_empty() {
        refuse(
            format!("imports `{}`, which nothing provides", kernel.imports.join("`, `")),
            "kernels cannot allocate, assert or call host or CUDA libraries; `mgpu run` lowers \
             memref.alloc, cf.assert and the __nv_ math functions without them",
        );
    }
    for capability in module.capabilities() {
        if device.missing_capabilities.contains(&capability.0) {
            refuse(
                format!(
                    "is in a module that needs the capability {capability}, which the device lacks"
                ),
                "avoid that type or operation in the whole gpu.module, or use another device",
            );
        }
    }
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        if let ParameterKind::Unsupported(what) = &parameter.kind {
            refuse(
                format!("has a type that the device cannot take as parameter {index}: {what}"),
                "pass scalars, vectors and memrefs",
            );
        }
    }
    // The driver builds all kernels at once, so one such parameter brings down any of them.
    if device.quirks.crashes_on_aggregate_parameters
        && let Some((owner, index)) = aggregate_parameter(module, kernel)
    {
        let place = match owner.name == kernel.name {
            true => String::new(),
            false => format!("shares its module with `{}`, which ", owner.name),
        };
        let type_name = &owner.parameters[index].type_name;
        refuse(
            format!(
                "{place}has a type that the device cannot take as parameter {index}: {type_name}"
            ),
            "pass the parts of a struct or a complex number one by one, or in a memref",
        );
    }
    if let Some(size) = kernel.required_subgroup
        && !device.subgroup_sizes.is_empty()
        && !device.subgroup_sizes.contains(&size)
    {
        refuse(
            format!("needs subgroups of {size}, and the device has {:?}", device.subgroup_sizes),
            "change intel_reqd_sub_group_size, or the subgroup size of spirv.entry_point_abi",
        );
    }
    if let Some(block) = kernel.required_block
        && !fits_device(block.map(u64::from), device)
    {
        refuse(
            format!(
                "requires a block of {block:?}, which is too large: the device allows {} threads",
                device.max_block_threads
            ),
            "use smaller blocks, and more of them",
        );
    }
    if kernel.static_local_bytes > device.local_memory_bytes {
        found.push(too_much_local_memory(&kernel.name, kernel.static_local_bytes, device));
    }
    found
}

/// A kernel that takes a struct or an array by value, `first` if it does, and the parameter.
fn aggregate_parameter<'a>(module: &'a Module, first: &'a Kernel) -> Option<(&'a Kernel, usize)> {
    [first].into_iter().chain(module.kernels()).find_map(|kernel| {
        let mut kinds = kernel.parameters.iter().map(|parameter| &parameter.kind);
        let index = kinds.position(|kind| matches!(kind, ParameterKind::Aggregate { .. }))?;
        Some((kernel, index))
    })
}

fn fits_device(block: [u64; 3], device: &DeviceInfo) -> bool {
    let threads = block.into_iter().fold(1, u64::saturating_mul);
    threads <= device.max_block_threads && (0..3).all(|axis| block[axis] <= device.max_block[axis])
}

#[cold]
pub fn too_much_local_memory(kernel: &str, bytes: u64, device: &DeviceInfo) -> Error {
    let available = device.local_memory_bytes;
    Error::of(
        ErrorKind::Unsupported,
        format!(
            "kernel `{kernel}` needs {bytes} bytes of local memory, and the device has {available}"
        ),
        "use less workgroup memory, or a smaller dynamic_shared_memory_size",
    )
    .on(device)
}
