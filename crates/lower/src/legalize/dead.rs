//! Removes the ops and block arguments on which no effect depends.

use std::collections::HashSet;

use anyhow::Result;
use mlir_tree::{Aliases, Op, Value, Values};

use super::branches;

fn has_effect(op: &Op) -> bool {
    op.results.is_empty()
        || !op.regions.is_empty()
        || op.has("volatile_")
        || matches!(
            &*op.name,
            "llvm.call"
                | "llvm.call_intrinsic"
                | "llvm.inline_asm"
                | "llvm.atomicrmw"
                | "llvm.cmpxchg"
        )
}

pub fn remove(function: &mut Op, _: &mut Values, _: &Aliases) -> Result<()> {
    let live = live_values(function);
    let parameters = branches::parameters(function);
    function.walk_mut(&mut |op| {
        for block in op.blocks_mut() {
            block.ops.retain(|op| has_effect(op) || op.results.iter().any(|it| live.contains(it)));
        }
        if !op.successors.is_empty() {
            let (deciding, mut passed) = branches::arguments(op);
            for (label, passed) in op.successors.iter().zip(&mut passed) {
                let mut parameters = parameters[label].iter();
                passed.retain(|_| parameters.next().is_some_and(|it| live.contains(it)));
            }
            branches::set_arguments(op, deciding, passed);
        }
    });
    function.blocks_mut().skip(1).for_each(|block| block.arguments.retain(|it| live.contains(it)));
    Ok(())
}

fn live_values(function: &Op) -> HashSet<Value> {
    let (definitions, sources) = (function.definitions(), branches::sources(function));
    let needed = |op: &Op| {
        if op.successors.is_empty() { op.operands.clone() } else { branches::arguments(op).0 }
    };
    let mut pending: Vec<Value> =
        function.walk().filter(|op| has_effect(op)).flat_map(needed).collect();
    let mut live = HashSet::new();
    while let Some(value) = pending.pop() {
        if live.insert(value) {
            pending.extend(definitions.get(&value).into_iter().flat_map(|op| &op.operands));
            pending.extend(sources.get(&value).into_iter().flatten());
        }
    }
    live
}
