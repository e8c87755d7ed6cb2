//! Unranked memrefs as kernel arguments.
//!
//! Such a value points to a descriptor on the host's stack, which no kernel can read. So the ops
//! that look into it move to the host, and the kernel gets their results.

use std::collections::HashMap;

use anyhow::{Ok, Result};
use mlir_tree::{Module, Op, Type, Value, Values};

use crate::views::{self, for_each_named, is_kernel, launch, refusal};

/// What a launch does in place of passing its arguments as they are.
#[derive(Default)]
struct Change {
    parameters: Vec<Value>,
    moved: Vec<Op>,
    passed: Vec<Value>,
}

fn is_unranked(values: &Values, value: Value) -> bool {
    values[value].as_memref().is_some_and(|memref| memref.shape.is_none())
}

pub fn rank_arguments(Module { root, values, aliases, .. }: &mut Module) -> Result<()> {
    views::for_each_scope(root, &mut |scope| {
        let mut changes: HashMap<Vec<String>, Change> = HashMap::new();
        for_each_named(scope, "gpu.module", &mut |kernels| {
            let module = kernels.symbol().unwrap_or_default();
            for kernel in kernels.children_mut().filter(|op| is_kernel(op)) {
                let change = move_out(kernel, values).map_err(|op| {
                    refusal(
                        aliases,
                        &op,
                        "an unranked argument of a kernel must first be cast to a ranked memref",
                    )
                })?;
                let path = vec![module.clone(), kernel.symbol().unwrap_or_default()];
                changes.extend(change.map(|change| (path, change)));
            }
            Ok(())
        })?;
        views::functions_mut(scope).try_for_each(|function| {
            function.rewrite(values, |mut op, b| {
                if let Some(change) = views::launched(&op).and_then(|path| changes.get(&path)) {
                    let mut groups = op.operand_groups();
                    let arguments = groups[launch::ARGUMENTS].iter().copied();
                    let mut mapping = change.parameters.iter().copied().zip(arguments).collect();
                    for moved in &change.moved {
                        let copy = moved.duplicate(b.values, &mut mapping);
                        b.push(copy);
                    }
                    groups[launch::ARGUMENTS] =
                        change.passed.iter().map(|it| mapping[it]).collect();
                    op.set_operand_groups(&groups);
                }
                b.push(op);
                Ok(())
            })
        })
    })
}

/// The error is an op that cannot move.
fn move_out(kernel: &mut Op, values: &Values) -> Result<Option<Change>, Box<Op>> {
    let parameters = kernel.body().map(|body| body.arguments.clone()).unwrap_or_default();
    let (unranked, mut passed): (Vec<Value>, Vec<Value>) =
        parameters.iter().partition(|&&it| is_unranked(values, it));
    if unranked.is_empty() {
        return Result::Ok(None);
    }
    let uses = |op: &Op| op.operands.iter().any(|value| unranked.contains(value));
    let mut moved: Vec<Op> = Vec::new();
    let definitions = kernel.definitions();
    for op in kernel.walk().filter(|op| uses(op)) {
        let dimension = op
            .operands
            .get(1)
            .and_then(|it| definitions.get(it))
            .filter(|it| it.name == "arith.constant");
        match (&*op.name, dimension) {
            ("memref.cast" | "memref.rank", _) if !is_unranked(values, op.results[0]) => {}
            ("memref.dim", Some(&constant)) => moved.push(constant.clone()),
            _ => return Err(Box::new(op.clone())),
        }
        moved.push(op.clone());
        passed.push(op.results[0]);
    }
    kernel.walk_mut(&mut |op| op.blocks_mut().for_each(|block| block.ops.retain(|op| !uses(op))));
    kernel.set("function_type", &Type::function(&values.types_of(&passed), &[]));
    kernel.remove("arg_attrs");
    kernel.regions[0].blocks[0].arguments.clone_from(&passed);
    Result::Ok(Some(Change { parameters, moved, passed }))
}
