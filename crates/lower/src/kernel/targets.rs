//! Aims each `gpu.module` at Intel's devices, and refuses what none of them can run.

use std::collections::HashSet;

use anyhow::{Ok, Result};
use mlir_tree::{Aliases, Attribute, Module, Op};

use crate::mlir_opt::Stages;
use crate::passes;
use crate::views::{self, callee, for_each_named, is_kernel, reached_functions, refusal, targets};

const OTHER_VENDORS: [&str; 4] = ["nvgpu", "nvvm", "amdgpu", "rocdl"];

pub fn retarget(Module { root, aliases, .. }: &mut Module) -> Result<()> {
    if let Some(op) = root.walk().find(|op| OTHER_VENDORS.contains(&op.dialect())) {
        return Err(refusal(aliases, op, "it belongs to another vendor's GPUs"));
    }
    if let Some(op) = views::device_ops(root).find(|op| op.name.starts_with("memref.dma_")) {
        return Err(refusal(aliases, op, "a kernel has no DMA engine; use memref.copy"));
    }
    for_each_named(root, "gpu.module", &mut |scope| {
        refuse_recursion(scope, aliases)?;
        let own = targets(scope).into_iter().find(|it| it.mnemonic() == "#xevm.target");
        // It chooses among the objects of the targets that are dropped here.
        scope.remove("offloadingHandler");
        match own {
            Some(target) => scope.set("targets", format!("[{target}]")),
            None => _ = scope.remove("targets"),
        }
        // Later steps need each kernel whole.
        views::functions_mut(scope).for_each(|function| _ = function.remove("no_inline"));
        Ok(())
    })
}

/// The optimizer makes types and ops that the SPIR-V back end gets wrong. Drivers have their own.
pub fn turn_off_optimizer(stages: &mut Stages) -> Result<()> {
    let change = |module: &mut Module| {
        for_each_named(&mut module.root, "gpu.module", &mut |scope| {
            let parameters = targets(scope).first().map(Attribute::parameters).unwrap_or_default();
            let others = parameters.iter().filter(|it| !it.text().starts_with("O ="));
            let others: String = others.map(|it| format!(", {it}")).collect();
            scope.set("targets", format!("[#xevm.target<O = 0{others}>]"));
            Ok(())
        })
    };
    if stages.module.ops().any(|op| !targets(op).is_empty()) {
        return stages.rewrite(change);
    }
    // The pass does the same, and would take a process.
    stages.note_passes(&passes::of(&["attach-xevm-unoptimized"]));
    change(&mut stages.module)
}

fn refuse_recursion(scope: &Op, aliases: &Aliases) -> Result<()> {
    let mut checked = HashSet::new();
    let kernels = scope.children().filter(|op| is_kernel(op));
    for function in kernels.flat_map(|kernel| reached_functions(scope, kernel)) {
        let name = function.symbol();
        if !checked.insert(name.clone()) {
            continue;
        }
        let mut reached = reached_functions(scope, function).into_iter().flat_map(Op::walk);
        if let Some(call) = reached.find(|op| callee(op) == name) {
            let reason = format!(
                "@{} is recursive, and a kernel has no call stack",
                name.unwrap_or_default()
            );
            return Err(refusal(aliases, call, reason));
        }
    }
    Ok(())
}
