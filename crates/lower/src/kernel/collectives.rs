//! Reductions, shuffles, rotations and broadcasts.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op, Type, Value};

use super::{lanes, subgroups};
use crate::emit::{Emit, Is};
use crate::library::{Library, rewrite_scope, suffix};
use crate::views::{for_each_named, is_kernel};

const SUBGROUP_REDUCE: &str = include_str!("../../library/subgroup-reduce.mlir");
const ALL_REDUCE: &str = include_str!("../../library/all-reduce.mlir");

/// The most threads that a block has on any device; this is the CPU's limit.
const LARGEST_BLOCK: i64 = 8192;

pub fn lower(Module { root, values, aliases, .. }: &mut Module) -> Result<()> {
    for_each_named(root, "gpu.module", &mut |scope| {
        let kernels = scope.children().filter(|op| is_kernel(op));
        let subgroups = kernels.filter_map(most_subgroups).max().unwrap_or(1);
        let mut regions = 0;
        rewrite_scope(
            scope,
            values,
            aliases,
            &mut |op: &Op, b: &mut Builder, library: &mut Library| {
                let lower = match &*op.name {
                    "gpu.shuffle" => shuffle,
                    "gpu.rotate" => rotate,
                    "gpu.subgroup_broadcast" => broadcast,
                    "gpu.subgroup_reduce" => subgroup_reduce,
                    "gpu.ballot" => ballot,
                    "gpu.all_reduce" => {
                        regions += 1;
                        all_reduce(op, b, library, regions, subgroups);
                        return Ok(true);
                    }
                    _ => return Ok(false),
                };
                if !lanes::can_fetch(&b.values[op.operands[0]]) {
                    return Err(
                        library.refuse(op, "lanes can exchange only numbers and vectors of them")
                    );
                }
                let results = lower(op, b, library);
                op.results.iter().zip(results).for_each(|(&old, new)| b.values.replace(old, new));
                Ok(true)
            },
        )
    })
}

fn most_subgroups(kernel: &Op) -> Option<i64> {
    let known = kernel.get("known_block_size").and_then(Attribute::as_integers);
    let threads = known.map_or(LARGEST_BLOCK, |sizes| sizes.iter().product());
    Some((threads - 1) / kernel.integer(subgroups::SIZE)? as i64 + 1)
}

fn case<'a>(op: &'a Op, name: &str) -> &'a str {
    op.get(name).and_then(Attribute::as_case).unwrap_or_default()
}

/// Lanes exchange within runs of `width`. `pick` maps a place in the run to that of the source.
/// A lane with no source keeps its value, as under CUDA.
fn exchange(
    b: &mut Builder,
    library: &mut Library,
    [value, width]: [Value; 2],
    pick: impl FnOnce(&mut Builder, Value) -> Value,
) -> Vec<Value> {
    let lane = lanes::lane(b, library);
    let width = b.apply_with("arith.maxsi", width, 1);
    let place = b.apply("arith.remui", &[lane, width]);
    let run = b.apply("arith.subi", &[lane, place]);
    let picked = pick(b, place);
    let source = b.apply("arith.addi", &[run, picked]);
    let present = lanes::present(b, library);
    let inside = [b.compare(picked, Is::Below, width), b.compare(source, Is::Below, present)];
    let valid = b.apply("arith.andi", &inside);
    let source = b.select(valid, source, lane);
    vec![lanes::fetch(b, library, value, source), valid]
}

fn shuffle(op: &Op, b: &mut Builder, library: &mut Library) -> Vec<Value> {
    let offset = op.operands[1];
    exchange(b, library, [op.operands[0], op.operands[2]], |b, place| match case(op, "mode") {
        "xor" => b.apply("arith.xori", &[place, offset]),
        "up" => b.apply("arith.subi", &[place, offset]),
        "down" => b.apply("arith.addi", &[place, offset]),
        _ => offset,
    })
}

fn rotate(op: &Op, b: &mut Builder, library: &mut Library) -> Vec<Value> {
    let [offset, width] =
        ["offset", "width"].map(|it| b.constant(op.integer(it).unwrap_or(1), "i32"));
    let mut results = exchange(b, library, [op.operands[0], width], |b, place| {
        let ahead = b.apply("arith.addi", &[place, offset]);
        b.apply("arith.remui", &[ahead, width])
    });
    let lane = lanes::lane(b, library);
    results[1] = b.compare(lane, Is::Below, width);
    results
}

fn broadcast(op: &Op, b: &mut Builder, library: &mut Library) -> Vec<Value> {
    let source = op.operands.get(1).copied().unwrap_or_else(|| {
        let running = lanes::running(b, library);
        b.apply("math.cttz", &[running])
    });
    vec![lanes::fetch(b, library, op.operands[0], source)]
}

fn ballot(op: &Op, b: &mut Builder, library: &mut Library) -> Vec<Value> {
    let function = lanes::ballot_function(b, library);
    let mask = b.call(function, &op.operands, &["i32".into()])[0];
    vec![b.resize(mask, b.type_of(op.results[0]))]
}

/// The `arith` op of a reduction's kind.
pub fn combining_op(kind: &str, of: &Type) -> String {
    let letter = if of.scalar().float_bits().is_some() { "f" } else { "i" };
    match kind {
        "add" | "mul" | "and" | "or" | "xor" => format!("arith.{kind}{letter}"),
        _ => format!("arith.{kind}"),
    }
}

/// Names the function `(T, T) -> T` of a reduction. `number` tells regions apart.
fn combiner(op: &Op, b: &mut Builder, library: &mut Library, number: usize) -> String {
    let of = b.type_of(op.results[0]);
    let (name, body) = match op.regions.first().filter(|region| !region.blocks.is_empty()) {
        Some(region) => {
            let mut body = region.clone();
            let ends = body.blocks.iter_mut().filter_map(|block| block.ops.last_mut());
            ends.filter(|end| end.name == "gpu.yield")
                .for_each(|end| end.name = "func.return".into());
            (format!("mgpu_region_{number}"), body)
        }
        None => {
            let kind = case(op, "op");
            let body = b.region(&[of.clone(), of.clone()], |b, pair| {
                let combined = b.apply(&combining_op(kind, &of), pair);
                b.op("func.return", &[combined]).finish();
            });
            (format!("mgpu_{kind}_{}", suffix(&of)), body)
        }
    };
    library.add(b.function(&name, &[of], body));
    name
}

fn reducer(b: &mut Builder, library: &mut Library, combine: &str, of: &Type) -> String {
    let (name, fetch) = (format!("{combine}_over_lanes"), lanes::fetch_function(b, library, of));
    library.declare(lanes::LANE, &[], &["i32".into()]);
    library.instantiate(
        SUBGROUP_REDUCE,
        &name,
        &[("T", of), ("LANE", &lanes::LANE), ("FETCH", &fetch), ("COMBINE", &combine)],
    );
    name
}

fn subgroup_reduce(op: &Op, b: &mut Builder, library: &mut Library) -> Vec<Value> {
    let of = b.type_of(op.results[0]);
    let combine = combiner(op, b, library, 0);
    let reduce = reducer(b, library, &combine, &of);
    let stride = op.integer("cluster_stride").unwrap_or(1);
    let span = match op.integer("cluster_size") {
        Some(size) => b.constant(size * stride, "i32"),
        None => lanes::size(b, library),
    };
    let arguments = [op.operands[0], lanes::running(b, library), b.constant(stride, "i32"), span];
    b.call(&reduce, &arguments, &[of])
}

/// The `divergence` step may have added a second operand: whether the thread takes part.
fn all_reduce(op: &Op, b: &mut Builder, library: &mut Library, number: usize, subgroups: i64) {
    let of = b.type_of(op.results[0]);
    let combine = combiner(op, b, library, number);
    let (reduce, ballot) = (reducer(b, library, &combine, &of), lanes::ballot_function(b, library));
    let name = format!("{combine}_over_block");
    library.declare(lanes::SIZE, &[], &["i32".into()]);
    library.instantiate(
        ALL_REDUCE,
        &name,
        &[
            ("T", &of),
            ("SLOTS", &(subgroups + 1)),
            ("LANE", &lanes::LANE),
            ("SIZE", &lanes::SIZE),
            ("BALLOT", &ballot),
            ("REDUCE", &reduce),
            ("COMBINE", &combine),
        ],
    );
    let takes = op.operands.get(1).copied().unwrap_or_else(|| b.constant(1, "i1"));
    let total = b.call(&name, &[op.operands[0], takes], &[of])[0];
    b.answer(op, total);
}
