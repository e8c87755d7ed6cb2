//! Gives kernels what the `spirv` dialect needs and no stock pass adds.

use anyhow::{Ok, Result};
use mlir_tree::Module;

use crate::mlir_opt::Stages;
use crate::passes;
use crate::views::{for_each_named, is_kernel};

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
