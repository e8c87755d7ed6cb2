//! Keeps a loop of launches from overflowing the stack.
//!
//! MLIR puts the arguments of a launch, the descriptor of an unranked memref and those of a
//! strided copy on the stack where the op stands, and releases them only when the function
//! returns. Tens of thousands of rounds then crash.

use std::collections::HashSet;

use anyhow::{Ok, Result};
use mlir_tree::{Builder, Module, Op, Value, Values};

use crate::emit::Emit;
use crate::views::{for_each_scope, functions_mut};

pub fn release(Module { root, values, .. }: &mut Module) -> Result<()> {
    for_each_scope(root, &mut |scope| {
        for function in functions_mut(scope) {
            let casts = passing_casts(function, values);
            release_in(function, values, &casts, false);
        }
        Ok(())
    })
}

/// The ranked memref behind each unranked one that only registrations use.
type Casts = std::collections::HashMap<Value, Value>;

fn passing_casts(function: &Op, values: &Values) -> Casts {
    let other_uses = function.walk().filter(|op| !is_registration(op));
    let used_otherwise: HashSet<Value> = other_uses.flat_map(|op| op.operands.clone()).collect();
    let is_unranked = |value| values[value].as_memref().is_some_and(|it| it.shape.is_none());
    (function.walk().filter(|op| op.name == "memref.cast"))
        .map(|op| (op.results[0], op.operands[0]))
        .filter(|&(result, _)| is_unranked(result) && !used_otherwise.contains(&result))
        .collect()
}

fn is_registration(op: &Op) -> bool {
    matches!(&*op.name, "gpu.host_register" | "gpu.host_unregister")
}

/// Only a function's first block is sure to run once, whatever kind of loop there may be.
fn release_in(parent: &mut Op, values: &mut Values, casts: &Casts, is_nested: bool) {
    for (position, block) in parent.blocks_mut().enumerate() {
        let may_repeat = is_nested || position > 0;
        let mut b = Builder::new(values, Default::default());
        for mut op in std::mem::take(&mut block.ops) {
            release_in(&mut op, b.values, casts, true);
            let takes_stack = is_registration(&op)
                || matches!(
                    &*op.name,
                    "gpu.launch_func"
                        | "memref.copy"
                        | "gpu.spmat_get_size"
                        | "gpu.spmm_buffer_size"
                );
            if !may_repeat || !takes_stack {
                b.push(op);
                continue;
            }
            b.location = op.location.clone();
            let stack = b.op("llvm.intr.stacksave", &[]).result("!llvm.ptr");
            if is_registration(&op)
                && let Some(&ranked) = casts.get(&op.operands[0])
            {
                op.operands[0] = b.cast("memref.cast", ranked, b.type_of(op.operands[0]));
            }
            b.push(op);
            b.op("llvm.intr.stackrestore", &[stack]).finish();
        }
        block.ops = b.ops;
    }
    if !is_nested {
        remove_unused_casts(parent, casts);
    }
}

fn remove_unused_casts(function: &mut Op, casts: &Casts) {
    let used: HashSet<Value> = function.walk().flat_map(|op| op.operands.clone()).collect();
    let is_dead =
        |op: &Op| op.results.iter().any(|it| casts.contains_key(it) && !used.contains(it));
    function
        .walk_mut(&mut |op| op.blocks_mut().for_each(|block| block.ops.retain(|op| !is_dead(op))));
}
