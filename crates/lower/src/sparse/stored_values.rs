//! Makes an in-place `sparse_tensor.reduce` start from the stored value.
//!
//! Where the reduction is the innermost loop, the sparsifier starts it from the op's identity, and
//! overwrites what was stored. So the identity is marked first, and each loop that starts from the
//! mark then starts from the place that it stores to.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Module, Op, Value};

use super::library::encoding;
use crate::emit::Emit;
use crate::views::refusal;

const MARK: &str = "mgpu_hidden.stored_value";

pub fn mark(module: &mut Module) -> Result<()> {
    let definitions = module.root.definitions();
    let is_new = |tensor: &Value| {
        definitions
            .get(tensor)
            .is_some_and(|op| matches!(&*op.name, "tensor.empty" | "bufferization.alloc_tensor"))
    };
    let updates = |op: &&Op| {
        let output = op.operands.last().filter(|it| !is_new(it));
        op.name == "linalg.generic"
            && output.is_some_and(|&it| encoding(module, &module.values[it]).is_some())
    };
    let updating: HashSet<Value> =
        module.ops().filter(updates).flat_map(|op| op.results.clone()).collect();
    module.root.rewrite(&mut module.values, |mut op, b| {
        if op.results.iter().any(|it| updating.contains(it))
            && let Some(body) = op.body_mut()
        {
            let old = body.arguments[body.arguments.len() - 1];
            let inner: HashSet<Value> = body.ops.iter().flat_map(|it| it.results.clone()).collect();
            for reduce in body.ops.iter_mut().filter(|it| it.name == "sparse_tensor.reduce") {
                if reduce.operands[..2].contains(&old) && !inner.contains(&reduce.operands[2]) {
                    reduce.operands[2] = b.apply(MARK, &reduce.operands[2..]);
                }
            }
        }
        b.push(op);
        Ok(())
    })
}

pub fn load(Module { root, values, aliases, .. }: &mut Module) -> Result<()> {
    let users = root.users();
    // The memref and the indices at which each loop result is stored.
    let mut places: HashMap<Value, Vec<Value>> = HashMap::new();
    for mark in root.walk().filter(|op| op.name == MARK) {
        for user in users.get(&mark.results[0]).into_iter().flatten() {
            let result = carried_result(user, mark.results[0]);
            let store =
                result.and_then(|it| users.get(&it)?.iter().find(|op| op.name == "memref.store"));
            let Some((result, store)) = result.zip(store) else {
                let mut at = mark.clone();
                at.name = "sparse_tensor.reduce".into();
                let reason = "MLIR would drop the values that the output holds; reduce into a new tensor, and add the two";
                return Err(refusal(aliases, &at, reason));
            };
            places.insert(result, store.operands[1..].into());
        }
    }
    root.rewrite(values, |mut op, b| {
        let first_carried = op.operands.len().saturating_sub(op.results.len());
        for (at, result) in op.results.iter().enumerate() {
            if let Some(place) = places.get(result) {
                let of = b.type_of(*result);
                op.operands[first_carried + at] = b.op("memref.load", place).result(of);
            }
        }
        if op.name != MARK {
            b.push(op);
        }
        Ok(())
    })
}

/// The result of a loop that starts as `start`.
fn carried_result(op: &Op, start: Value) -> Option<Value> {
    let carried = op.operands.get(op.operands.len().checked_sub(op.results.len())?..)?;
    let at = carried.iter().position(|&it| it == start)?;
    matches!(&*op.name, "scf.for" | "scf.while").then(|| op.results[at])
}
