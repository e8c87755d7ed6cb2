//! `scf.parallel` with `scf.reduce`, which `convert-parallel-loops-to-gpu` cannot do across blocks.
//!
//! An outermost loop becomes a launch, in which each thread combines its iterations and each block
//! its threads. The host combines the blocks. A loop within another runs in its thread.

use std::collections::HashMap;

use anyhow::{Ok, Result};
use mlir_tree::{Builder, MemRef, Op, Region, Type, Value, Values};

use super::loops::{Space, launch};
use crate::emit::{Emit, Is};
use crate::mlir_opt::Stages;
use crate::plan::FIRST_WITH_LLVM_ROUTE;

const MOST_THREADS: u32 = 256;
const MOST_BLOCKS: u32 = 256;

pub fn launch_reductions(stages: &mut Stages) -> Result<()> {
    // The spirv route has no reduction with a region.
    let has_all_reduce = stages.toolchain.version >= FIRST_WITH_LLVM_ROUTE;
    stages.rewrite(|module| visit(&mut module.root, &mut module.values, has_all_reduce))
}

fn visit(parent: &mut Op, values: &mut Values, has_all_reduce: bool) -> Result<()> {
    for block in parent.blocks_mut() {
        let mut b = Builder::new(values, Default::default());
        for mut op in std::mem::take(&mut block.ops) {
            if op.name != "scf.parallel" {
                visit(&mut op, b.values, has_all_reduce)?;
                b.push(op);
                continue;
            }
            let reduces = !op.results.is_empty();
            op.rewrite(b.values, |inner, b| {
                let is_serial =
                    inner.name == "scf.parallel" && (reduces || !inner.results.is_empty());
                if is_serial {
                    serialize(&inner, b)
                } else {
                    b.push(inner)
                }
                Ok(())
            })?;
            b.location = op.location.clone();
            if reduces { distribute(&op, &mut b, has_all_reduce) } else { b.push(op) }
        }
        block.ops = b.ops;
    }
    Ok(())
}

/// Applies each region of an `scf.reduce` to its pair of values.
fn combine(b: &mut Builder, reduce: &Op, left: &[Value], right: &[Value]) -> Vec<Value> {
    let apply = |(at, region): (usize, &Region)| {
        let body = &region.blocks[0];
        let mut mapping: HashMap<Value, Value> =
            body.arguments.iter().copied().zip([left[at], right[at]]).collect();
        for op in &body.ops {
            let copy = op.duplicate(b.values, &mut mapping);
            b.push(copy);
        }
        b.ops.pop().map_or(left[at], |end| end.operands[0])
    };
    reduce.regions.iter().enumerate().map(apply).collect()
}

/// Turns an `scf.parallel` into an `scf.for`.
pub fn serialize(op: &Op, b: &mut Builder) {
    let space = Space::of(b, op);
    let range = [b.index(0), space.total(b), b.index(1)];
    b.repeat(range, &op.operand_groups()[3], |b, number, totals| {
        let places = space.places(b, number);
        let reduce = space.run(b, &op.regions[0].blocks[0], &places);
        combine(b, &reduce, totals, &reduce.operands)
    });
    give_results(op, b);
}

/// Makes the op that was built last define the results of `op`.
fn give_results(op: &Op, b: &mut Builder) {
    if let Some(last) = b.ops.last_mut() {
        last.results.clone_from(&op.results);
    }
}

fn distribute(op: &Op, b: &mut Builder, has_all_reduce: bool) {
    let (body, types) = (&op.regions[0].blocks[0], b.values.types_of(&op.results));
    let reduce = &body.ops[body.ops.len() - 1];
    let is_number = |of: &Type| of.integer_bits().or(of.float_bits()).is_some();
    let is_isolated = reduce.regions.iter().all(|region| {
        let mut holder = Op::new("");
        holder.regions.push(region.clone());
        super::loops::captures(&holder).is_empty()
    });
    let shares = has_all_reduce && is_isolated && types.iter().all(is_number);

    // No thread goes without an iteration, so none needs a neutral element.
    let (space, zero, one) = (Space::of(b, op), b.index(0), b.index(1));
    let total = space.total(b);
    let threads = b.apply_with("arith.minui", total, if shares { MOST_THREADS } else { 1 });
    let threads = b.apply("arith.maxui", &[threads, one]);
    let blocks = b.apply("arith.divui", &[total, threads]);
    let blocks = b.apply_with("arith.minui", blocks, MOST_BLOCKS);
    let partials: Vec<Value> = (types.iter())
        .map(|element| {
            let buffer = MemRef {
                shape: Some(vec![Some(MOST_BLOCKS.into())]),
                element: element.clone(),
                layout: None,
                space: None,
            };
            b.op("gpu.alloc", &[])
                .groups(&[vec![], vec![], vec![]])
                .with("hostShared", "")
                .result(buffer)
        })
        .collect();

    let kernel = |b: &mut Builder| {
        let (block, thread) = (b.id("gpu.block_id", 0), b.id("gpu.thread_id", 0));
        let before = b.apply("arith.muli", &[block, threads]);
        let (first, stride) =
            (b.apply("arith.addi", &[before, thread]), b.apply("arith.muli", &[blocks, threads]));
        let nothing: Vec<Value> = types.iter().map(|it| b.poison(it)).collect();
        let mut totals = b.repeat([first, total, stride], &nothing, |b, number, totals| {
            let places = space.places(b, number);
            let terms = space.run(b, body, &places).operands;
            let is_first = b.compare(number, Is::Equal, first);
            b.branch(is_first, &types, &mut |_| terms.clone(), &mut |b| {
                combine(b, reduce, totals, &terms)
            })
        });
        if shares {
            let mut across = reduce.duplicate(b.values, &mut HashMap::new());
            across
                .children_mut()
                .filter(|it| it.name == "scf.reduce.return")
                .for_each(|it| it.name = "gpu.yield".into());
            for (total, region) in totals.iter_mut().zip(across.regions) {
                let of = b.type_of(*total);
                *total =
                    b.op("gpu.all_reduce", &[*total]).with("uniform", "").region(region).result(of);
            }
        }
        let leads = b.compare(thread, Is::Equal, zero);
        b.when(leads, |b| {
            totals
                .iter()
                .zip(&partials)
                .for_each(|(&total, &to)| b.op("memref.store", &[total, to, block]).finish())
        });
    };
    let has_work = b.compare(total, Is::Different, zero);
    b.when(has_work, |b| launch(b, [blocks, one, one], [threads, one, one], kernel));

    b.repeat([zero, blocks, one], &op.operand_groups()[3], |b, block, totals| {
        let terms: Vec<Value> = partials
            .iter()
            .zip(&types)
            .map(|(&from, of)| b.op("memref.load", &[from, block]).result(of))
            .collect();
        combine(b, reduce, totals, &terms)
    });
    give_results(op, b);
    partials.into_iter().for_each(|buffer| b.op("gpu.dealloc", &[buffer]).finish());
}
