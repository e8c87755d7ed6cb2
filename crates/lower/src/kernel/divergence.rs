//! Lets some threads of a block skip a `gpu.all_reduce` that is not `uniform`.
//!
//! The reduction has barriers, which every thread must reach. So it moves out of each `scf.if`
//! whose condition differs between threads, and takes that condition as an operand.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Builder, Module, Op, Region, Value};

use crate::emit::Emit;
use crate::views::{callee, for_each_named, functions_mut, is_kernel, reached_functions, refusal};

fn is_partial_reduction(op: &Op) -> bool {
    op.name == "gpu.all_reduce" && !op.has("uniform")
}

pub fn hoist_reductions(Module { root, values, aliases, .. }: &mut Module) -> Result<()> {
    for_each_named(root, "gpu.module", &mut |scope| {
        let reduces = |function: &&Op| {
            reached_functions(scope, function).iter().any(|it| it.walk().any(is_partial_reduction))
        };
        if !scope.walk().any(is_partial_reduction) {
            return Ok(());
        }
        let reducers: HashSet<String> =
            scope.children().filter(reduces).filter_map(Op::symbol).collect();
        let reduces = |op: &Op| {
            is_partial_reduction(op) || callee(op).is_some_and(|it| reducers.contains(&it))
        };
        for function in functions_mut(scope) {
            let varying = varying_values(function);
            function.rewrite(values, |op, b| {
                if op.name == "scf.if" && varying.contains(&op.operands[0]) {
                    hoist(op, b)
                } else {
                    b.push(op)
                }
                Ok(())
            })?;
            let varying = varying_values(function);
            let diverging = function.walk().filter(|op| diverges(op, &varying));
            let mut skipped = diverging.flat_map(|op| op.children().flat_map(Op::walk));
            let after_branches = function.walk().flat_map(|op| skipped_blocks(op, &varying));
            if let Some(op) = skipped
                .find(|op| reduces(op))
                .or_else(|| after_branches.into_iter().find(|op| reduces(op)))
            {
                let reason = "some threads may skip this reduction, which works only directly inside scf.if; \
                              if all threads of a block reach it together, mark it `uniform`";
                return Err(refusal(aliases, op, reason));
            }
        }
        Ok(())
    })
}

/// Whether the threads of a block may take different ways through the op's regions.
fn diverges(op: &Op, varying: &HashSet<Value>) -> bool {
    let deciding = match &*op.name {
        "scf.for" => &op.operands[..3],
        "scf.while" => {
            op.body().and_then(|it| it.ops.last()).map_or(&[][..], |it| &it.operands[..1])
        }
        "affine.for" => &op.operands[..op.operands.len() - op.results.len()],
        _ if op.regions.is_empty() || op.name == "gpu.all_reduce" => &[],
        _ => &op.operands[..],
    };
    deciding.iter().any(|value| varying.contains(value))
}

/// The ops that some threads may miss, or run more often, after a varying `cf` branch in `parent`.
fn skipped_blocks<'a>(parent: &'a Op, varying: &HashSet<Value>) -> Vec<&'a Op> {
    let ends: HashMap<&str, &Op> =
        parent.blocks().filter_map(|it| Some((&*it.label, it.ops.last()?))).collect();
    let reached = |from: &'a Op, avoided: &str| {
        let (mut seen, mut pending) = (HashSet::new(), vec![from]);
        while let Some(end) = pending.pop() {
            let next = end
                .successors
                .iter()
                .filter(|&label| label != avoided && seen.insert(label.as_str()));
            pending.extend(next.filter_map(|label| ends.get(label.as_str())));
        }
        seen
    };
    let mut skipped = Vec::new();
    for (&label, &end) in ends
        .iter()
        .filter(|(_, end)| end.successors.len() > 1 && varying.contains(&end.operands[0]))
    {
        let all = reached(end, "");
        for block in parent.blocks().filter(|block| all.contains(&*block.label)) {
            let can_be_missed =
                reached(end, &block.label).iter().any(|it| ends[it].successors.is_empty());
            if can_be_missed || reached(ends[&*block.label], "").contains(label) {
                skipped.extend(block.ops.iter().flat_map(Op::walk));
            }
        }
    }
    skipped
}

/// The values that may differ between the threads of a block.
fn varying_values(function: &Op) -> HashSet<Value> {
    let mut varying = HashSet::new();
    if !is_kernel(function) {
        varying.extend(function.body().into_iter().flat_map(|body| &body.arguments));
    }
    loop {
        let known = varying.len();
        for op in function.walk() {
            let is_source = matches!(
                &*op.name,
                "gpu.thread_id"
                    | "gpu.global_id"
                    | "gpu.lane_id"
                    | "gpu.subgroup_id"
                    | "func.call"
                    | "memref.alloca"
            ) || op.name.contains("atomic");
            let varies = |op: &Op| op.operands.iter().any(|value| varying.contains(value));
            let passes_on = op.blocks().filter_map(|block| block.ops.last()).any(varies);
            if op.name == "gpu.all_reduce" {
                continue;
            } else if op.name == "scf.for" && !diverges(op, &varying) && (varies(op) || passes_on) {
                let index = op.body().map(|body| body.arguments[0]);
                varying.extend(op.defined_values().filter(|&value| Some(value) != index));
            } else if std::ptr::eq(op, function) {
                varying.extend(branch_arguments(op, &varying));
            } else if is_source || varies(op) || passes_on {
                varying.extend(op.defined_values());
            }
        }
        if varying.len() == known {
            return varying;
        }
    }
}

fn branch_arguments(function: &Op, varying: &HashSet<Value>) -> Vec<Value> {
    let branches =
        function.children().filter(|op| op.operands.iter().any(|it| varying.contains(it)));
    let labels: HashSet<&String> = branches.flat_map(|op| &op.successors).collect();
    function
        .blocks()
        .filter(|block| labels.contains(&block.label))
        .flat_map(|it| it.arguments.clone())
        .collect()
}

/// Cuts each arm of a branch before each of its reductions, and runs the pieces one by one.
fn hoist(mut branch: Op, b: &mut Builder) {
    let condition = branch.operands[0];
    for arm in 0..2 {
        while let Some(block) = branch.regions[arm].blocks.first_mut()
            && let Some(at) = block.ops.iter().position(is_partial_reduction)
        {
            let taken = b.apply_with("arith.xori", condition, arm);
            let mut before: Vec<Op> = block.ops.drain(..=at).collect();
            let mut reduction = before.remove(at);
            let takes = reduction.operands.get(1).copied();
            let yes = b.constant(1, "i1");
            // The pieces give what they define under new names, and the rest keeps the old ones.
            let defined: Vec<Value> = before.iter().flat_map(|op| op.results.clone()).collect();
            let mut piece = Op::new("scf.if");
            let end = b.yielding(&[], |_, _| [&defined[..], &[takes.unwrap_or(yes)]].concat());
            before.extend(end.blocks.into_iter().flat_map(|block| block.ops));
            piece.regions.push(Region::of(Vec::new(), before));
            let mut piece = piece.duplicate(b.values, &mut HashMap::new());
            let types = b.values.types_of(&defined);
            piece.regions.push(b.yielding(&[], |b, _| {
                let nothing: Vec<Value> = types.iter().map(|it| b.poison(it)).collect();
                [nothing, vec![b.constant(0, "i1")]].concat()
            }));
            let takes = b.values.add("i1");
            (piece.operands, piece.results) = (vec![taken], [defined, vec![takes]].concat());
            piece.location = branch.location.clone();
            reduction.operands = vec![reduction.operands[0], takes];
            b.ops.extend([piece, reduction]);
        }
    }
    b.push(branch);
}
