//! The values that a terminator hands to its successors.

use std::collections::{HashMap, HashSet};

use mlir_tree::{Attribute, Op, Value};

/// The operands that decide, and the arguments for each successor.
pub fn arguments(op: &Op) -> (Vec<Value>, Vec<Vec<Value>>) {
    let mut groups = op.operand_groups();
    if op.name == "llvm.br" {
        return (Vec::new(), groups);
    }
    if let Some(sizes) = op.get("case_operand_segments").and_then(Attribute::as_integers) {
        let mut cases = groups.pop().unwrap_or_default().into_iter();
        groups.extend(sizes.into_iter().map(|size| cases.by_ref().take(size as usize).collect()));
    }
    (groups.remove(0), groups)
}

pub fn set_arguments(op: &mut Op, deciding: Vec<Value>, mut passed: Vec<Vec<Value>>) {
    if op.name == "llvm.br" {
        op.operands = passed.concat();
        return;
    }
    if op.name == "llvm.switch" {
        let cases = passed.split_off(1);
        op.set("case_operand_segments", Attribute::array("i32", cases.iter().map(Vec::len)));
        passed.push(cases.concat());
    }
    passed.insert(0, deciding);
    op.set_operand_groups(&passed);
}

/// The arguments of each block, by label.
pub fn parameters(function: &Op) -> HashMap<String, Vec<Value>> {
    function.blocks().map(|block| (block.label.clone(), block.arguments.clone())).collect()
}

/// The values that each block argument may take.
pub fn sources(function: &Op) -> HashMap<Value, Vec<Value>> {
    let parameters = parameters(function);
    let mut sources: HashMap<Value, Vec<Value>> = HashMap::new();
    for op in function.children().filter(|op| !op.successors.is_empty()) {
        for (label, passed) in op.successors.iter().zip(arguments(op).1) {
            for (&parameter, value) in parameters[label].iter().zip(passed) {
                sources.entry(parameter).or_default().push(value);
            }
        }
    }
    sources
}

/// Whether every way from the function's start to the block `to` leads through `through`.
pub fn dominates(function: &Op, through: &str, to: &str) -> bool {
    let ends: HashMap<&str, &Op> =
        function.blocks().filter_map(|it| Some((&*it.label, it.ops.last()?))).collect();
    let mut pending = Vec::from_iter(function.body().map(|entry| entry.label.as_str()));
    let mut seen = HashSet::new();
    while let Some(label) = pending.pop() {
        if label != through && seen.insert(label) {
            pending.extend(ends[label].successors.iter().map(String::as_str));
        }
    }
    !seen.contains(to)
}
