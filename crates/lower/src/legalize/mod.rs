//! Reduces kernels in the LLVM dialect to what LLVM's SPIR-V back end and the drivers get right.
//!
//! Every call has been inlined, and LLVM's optimizer will not run, so the ops that leave here are
//! the ops that the back end sees. That leaves scalars of 1, 8, 16, 32 and 64 bits, vectors of 2,
//! 4, 8 or 16 of the wider ones, and pointers that know their address space.
//!
//! A constant of another type is taken apart with ordinary ops, which
//! are folded when the module is translated.

mod branches;
mod dead;
pub mod interface;
mod intrinsics;
mod low;
mod memory;
mod narrow;
mod parts;
mod pointers;
mod private;
mod split;
mod vectors;
mod wide;

use std::collections::HashSet;

use anyhow::{Ok, Result};
use mlir_tree::{Aliases, Module, Op, Value, Values};

use crate::views::{for_each_named, functions_mut, refusal};

type Pass = fn(&mut Op, &mut Values, &Aliases) -> Result<()>;

fn run(Module { root, values, aliases, .. }: &mut Module, passes: &[Pass]) -> Result<()> {
    for_each_named(root, "gpu.module", &mut |scope| {
        for function in functions_mut(scope).filter(|op| op.body().is_some()) {
            passes.iter().try_for_each(|pass| pass(function, values, aliases))?;
        }
        Ok(())
    })
}

pub fn split_values(module: &mut Module) -> Result<()> {
    run(module, &[split::split, dead::remove, intrinsics::expand])
}

pub fn place_memory(module: &mut Module) -> Result<()> {
    run(module, &[private::reserve, dead::remove, pointers::infer_spaces])
}

pub fn size_scalars(module: &mut Module) -> Result<()> {
    run(module, &[wide::split, narrow::widen, dead::remove, refuse_other_types])?;
    for_each_named(&mut module.root, "gpu.module", &mut |scope| {
        scope.walk_mut(&mut |op| low::use_storage_types(op, &mut module.values));
        Ok(())
    })
}

fn refuse_other_types(function: &mut Op, values: &mut Values, aliases: &Aliases) -> Result<()> {
    let mut folded: HashSet<Value> = HashSet::new();
    for op in function.walk() {
        let takes_constants =
            !op.operands.is_empty() && op.operands.iter().all(|it| folded.contains(it));
        if op.name == "llvm.mlir.constant" || (takes_constants && low::takes_apart(op)) {
            folded.extend(&op.results);
        } else if op.name != "llvm.cmpxchg" && op.name != "llvm.extractvalue" {
            let mut types =
                op.operands.iter().copied().chain(op.defined_values()).map(|it| &values[it]);
            if let Some(other) = types.find(|it| !low::is_legal(it)) {
                return Err(refusal(
                    aliases,
                    op,
                    format!("a kernel cannot do this with a value of type {other}"),
                ));
            }
        }
    }
    Ok(())
}
