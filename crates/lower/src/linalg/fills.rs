//! Fills of whole buffers. The runtime has its own, so none of them needs a kernel.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Module, Op, Value, Values};

use super::nest::Nest;
use super::tiling::for_each_outermost;

/// The one scalar that `op` writes, if it does no more than that.
fn filler(op: &Op, values: &Values) -> Option<Value> {
    let body = op.body().filter(|_| op.name == "linalg.generic")?;
    let ([end], [_]) = (&body.ops[..], &op.operand_groups()[1][..]) else { return None };
    let written = end.operands[0];
    let value =
        body.arguments.iter().position(|&it| it == written).map_or(written, |at| op.operands[at]);
    (!values[value].is_tensor() && !values[value].is_memref()).then_some(value)
}

/// Gives each user of a filled tensor a fill of its own. They would otherwise get copies of one.
pub fn repeat_for_each_use(Module { root, values, .. }: &mut Module) -> Result<()> {
    let is_fill = |op: &&Op| op.results.len() == 1 && filler(op, values).is_some();
    let fills: HashMap<Value, Op> =
        root.walk().filter(is_fill).map(|op| (op.results[0], op.clone())).collect();
    root.rewrite(values, |mut op, b| {
        if op.name == "linalg.generic" {
            let inputs = op.operand_groups()[0].len();
            for output in &mut op.operands[inputs..] {
                if let Some(fill) = fills.get(output) {
                    let copy = fill.duplicate(b.values, &mut HashMap::new());
                    *output = copy.results[0];
                    b.push(copy);
                }
            }
        }
        b.push(op);
        Ok(())
    })?;
    // Once it writes to a buffer, no pass would see that a fill is unused.
    let used: HashSet<Value> = root.walk().flat_map(|op| op.operands.clone()).collect();
    root.rewrite(values, |op, b| {
        if op.results.first().is_none_or(|it| used.contains(it) || !fills.contains_key(it)) {
            b.push(op);
        }
        Ok(())
    })
}

pub fn call_runtime(Module { root, values, aliases, .. }: &mut Module) -> Result<()> {
    for_each_outermost(root, &mut |op| {
        if let Some(value) = filler(op, values)
            && let Some(&buffer) = op.operands.last()
            && Nest::of(op, values, aliases).is_some_and(|it| it.reductions.is_empty())
            && values[buffer]
                .as_memref()
                .is_some_and(|it| it.layout.is_none() && it.space.is_none())
            && matches!(values[value].text(), "i16" | "f16" | "bf16" | "i32" | "f32")
        {
            let location = op.location.clone();
            *op = Op::new("gpu.memset");
            (op.operands, op.location) = (vec![buffer, value], location);
        }
    });
    Ok(())
}
