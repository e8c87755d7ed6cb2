//! Gives kernels what their route to SPIR-V needs and no stock pass adds.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, MemRef, Module, Op, Type};

use crate::mlir_opt::Stages;
use crate::passes;
use crate::views::{declare, device_ops, for_each_named, functions_mut, is_kernel, refusal};

const FIRST_TO_READ_ATTACHED_TARGETS: u32 = 22;

pub fn prepare_for_spirv(stages: &mut Stages) -> Result<()> {
    stages.rewrite(add_entry_point_abi)?;
    if stages.toolchain.version < FIRST_TO_READ_ATTACHED_TARGETS {
        stages.rewrite(add_target_environment)?;
    }
    Ok(())
}

/// `convert-gpu-to-spirv` takes only kernels with this attribute, and outlining does not set it.
fn add_entry_point_abi(module: &mut Module) -> Result<()> {
    module.root.walk_mut(&mut |op| {
        if is_kernel(op) && !op.has("spirv.entry_point_abi") {
            op.set("spirv.entry_point_abi", "#spirv.entry_point_abi<>");
        }
    });
    Ok(())
}

/// Before MLIR 22, `convert-gpu-to-spirv` ignores attached targets and assumes Vulkan.
fn add_target_environment(module: &mut Module) -> Result<()> {
    const NAME: &str = "spirv.target_env";
    if module.root.has(NAME) {
        return Ok(());
    }
    let attach = passes::of(&["attach-spirv"]).concat();
    let capabilities = attach.split("caps=").nth(1).unwrap_or_default().trim_end_matches('}');
    let environment =
        format!("#{NAME}<#spirv.vce<v1.0, [{capabilities}], []>, #spirv.resource_limits<>>");
    for_each_named(&mut module.root, "gpu.module", &mut |op| {
        if !op.has(NAME) {
            op.set(NAME, environment.as_str());
        }
        Ok(())
    })
}

/// A `gpu.shuffle` lowers only if its width is the `intel_reqd_sub_group_size` of its function.
/// But the XeVM target runs every kernel in subgroups of 16, so another width gives garbage.
pub fn set_subgroup_size(Module { root, aliases, .. }: &mut Module) -> Result<()> {
    const NAME: &str = "intel_reqd_sub_group_size";
    for_each_named(root, "gpu.module", &mut |scope| {
        for function in functions_mut(scope) {
            let Some(shuffle) = function.walk().find(|op| op.name == "gpu.shuffle") else {
                continue;
            };
            if function.integer(NAME).is_some_and(|size| size != 16) {
                let reason = "it would give wrong results, as MLIR's XeVM target forces 16 lanes";
                return Err(refusal(aliases, shuffle, reason));
            }
            function.set(NAME, "16 : i32");
        }
        Ok(())
    })
}

/// Does the work that is otherwise borrowed from `convert-gpu-to-nvvm`, which refuses kernels
/// that use math functions: numbers the address spaces, and declares dynamic shared memory.
pub fn number_address_spaces(Module { root, values, .. }: &mut Module) -> Result<()> {
    let uses_math = |op: &Op| matches!(op.dialect(), "math" | "complex") || op.name == "arith.remf";
    if !device_ops(root).any(uses_math) {
        return Ok(());
    }
    let number = |memref: MemRef| {
        let space = match memref.space.as_deref() {
            Some("#gpu.address_space<global>") => Some("1".into()),
            Some("#gpu.address_space<workgroup>") => Some("3".into()),
            Some("#gpu.address_space<private>") => None,
            _ => memref.space,
        };
        MemRef { space, ..memref }
    };
    root.walk_mut(&mut |op| {
        op.defined_values().for_each(|value| values[value] = values[value].map_memrefs(&number));
        for name in ["function_type", "type"] {
            if let Some(old) = op.get(name).map(Attribute::as_type) {
                op.set(name, &old.map_memrefs(&number));
            }
        }
    });
    // The runtime knows the variable by this name.
    const VARIABLE: &str = "__dynamic_shmem__0";
    let variable_type = Type::from("memref<0xi8, 3>");
    for_each_named(root, "gpu.module", &mut |scope| {
        let mut is_used = false;
        scope.rewrite(values, |op, b| {
            if op.name == "gpu.dynamic_shared_memory" {
                is_used = true;
                let global =
                    b.op("memref.get_global", &[]).with("name", Attribute::symbol(&[VARIABLE]));
                let global = global.result(&variable_type);
                b.op("memref.cast", &[global]).define(&op.results);
            } else {
                b.push(op);
            }
            Ok(())
        })?;
        if is_used {
            let source = format!(
                "memref.global \"private\" @{VARIABLE} : {variable_type} = uninitialized {{alignment = 16}}"
            );
            declare(scope, Op::verbatim(VARIABLE, &source));
        }
        Ok(())
    })
}
