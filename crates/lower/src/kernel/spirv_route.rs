//! Gives kernels what the `spirv` dialect needs and no stock pass adds, and keeps them from its faults.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op, Type};

use crate::emit::{Emit, Is};
use crate::library::{Library, rewrite_device};
use crate::mlir_opt::Stages;
use crate::numeric::formats::Format;
use crate::passes;
use crate::views::{self, for_each_named, is_kernel};

const FIRST_TO_READ_ATTACHED_TARGETS: u32 = 22;

const FIRST_TO_WRITE_BF16: u32 = 22;

pub fn avoid_faults(stages: &mut Stages) -> Result<()> {
    const ADVICE: &str = "the general pipeline, from MLIR 22 on, has no such fault";
    let has_bf16 = stages.toolchain.version >= FIRST_TO_WRITE_BF16;
    let is_mistaken = |of: &Type| match of.integer_bits() {
        Some(bits) => ![1, 8, 16, 32, 64].contains(&bits),
        None => Format::of(of).is_some() && !(has_bf16 && of == "bf16"),
    };
    stages.rewrite(|module| {
        let constants = views::constants(&module.root);
        rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
            let mut types = op.results.iter().map(|&it| b.values[it].scalar());
            if let Some(of) = types.find(is_mistaken) {
                let reason = format!("the spirv pipeline takes {of} for another type; {ADVICE}");
                return Err(library.refuse(op, reason));
            }
            let kind = op.get("op").and_then(Attribute::as_case);
            if op.dialect() == "gpu" && matches!(kind, Some("maximumf" | "minimumf")) {
                let reason = format!("the spirv pipeline would drop a NaN; {ADVICE}");
                return Err(library.refuse(op, reason));
            }
            let has_trips = || {
                let [start, end] = [0, 1].map(|at| constants.get(&op.operands[at]));
                start.zip(end).is_some_and(|(start, end)| start < end)
            };
            let needs_guard = op.name == "scf.for" && !op.results.is_empty() && !has_trips();
            Ok(needs_guard.then(|| guard_loop(op, b)).is_some())
        })
    })
}

/// The conversion leaves the results of a loop with no trips undefined.
fn guard_loop(op: &Op, b: &mut Builder) {
    let is = if op.has("unsignedCmp") { Is::Below } else { Is::Less };
    let (has_trips, types) =
        (b.compare(op.operands[0], is, op.operands[1]), b.values.types_of(&op.results));
    let run = &mut |b: &mut Builder| {
        let results = Vec::from_iter(types.iter().map(|it| b.values.add(it)));
        let mut inner = op.clone();
        inner.results.clone_from(&results);
        b.push(inner);
        results
    };
    let results = b.branch(has_trips, &types, run, &mut |_| op.operands[3..].into());
    op.results.iter().zip(results).for_each(|(&old, new)| b.values.replace(old, new));
}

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
