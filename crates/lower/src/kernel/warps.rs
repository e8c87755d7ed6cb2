//! `gpu.warp_execute_on_lane_0`, which stock MLIR lowers only in a test pass.
//!
//! Lane 0 collects the arguments and runs the body, and each lane fetches its share of the results.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op, Type, Value};

use crate::emit::{Emit, Is};
use crate::library::{Library, rewrite_device};

pub const NAME: &str = "gpu.warp_execute_on_lane_0";

pub fn lower(module: &mut Module) -> Result<()> {
    rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let Some(body) = op.body().filter(|_| op.name == NAME) else {
            return Ok(false);
        };
        let width = op.integer("warp_size").unwrap_or(1) as usize;
        let (end, ops) = body.ops.split_last().unwrap_or((op, &[]));
        let types = b.values.types_of(&end.operands);
        let crosses = b.values.types_of(&[&body.arguments[..], &end.operands].concat());
        if crosses.iter().any(|it| !super::lanes::can_fetch(it)) {
            return Err(library.refuse(op, "lanes can exchange only numbers and vectors of them"));
        }
        for (&whole, &share) in body.arguments.iter().zip(&op.operands[1..]) {
            let collected = collect(b, share, &b.type_of(whole), width);
            b.op("builtin.unrealized_conversion_cast", &[collected]).define(&[whole]);
        }
        let leads = b.compare_with(op.operands[0], Is::Equal, 0);
        let run = &mut |b: &mut Builder| {
            b.ops.extend_from_slice(ops);
            end.operands.clone()
        };
        let idle = &mut |b: &mut Builder| types.iter().map(|it| b.poison(it)).collect();
        for (whole, &result) in b.branch(leads, &types, run, idle).into_iter().zip(&op.results) {
            let whole = fetch(b, whole, 0, width);
            let share = take_share(b, whole, &b.type_of(result), op.operands[0], width);
            b.values.replace(result, share);
        }
        Ok(true)
    })
}

/// The `value` of `lane`, for any type that lanes can exchange.
fn fetch(b: &mut Builder, value: Value, lane: usize, width: usize) -> Value {
    let [lane, width] = [lane, width].map(|it| b.constant(it, "i32"));
    let of = b.type_of(value);
    let moved = if of.scalar() == "index" { "i64".into() } else { of.scalar() };
    b.per_lane(&[value], &of, |b, scalar| {
        let scalar = b.cast("arith.index_cast", scalar[0], &moved);
        let shuffle = b.op("gpu.shuffle", &[scalar, lane, width]);
        let results = [moved.clone(), "i1".into()];
        let theirs = shuffle.with("mode", "#gpu<shuffle_mode idx>").results(&results)[0];
        b.cast("arith.index_cast", theirs, of.scalar())
    })
}

/// Where the share of `lane` starts. Lanes count along the dimensions that are spread, last first.
fn offsets(whole: &Type, share: &Type, mut lane: usize) -> (Vec<usize>, Vec<usize>) {
    let [whole, share] = [whole, share].map(|it| it.as_vector().map_or(Vec::new(), |it| it.shape));
    let mut offsets = vec![0; whole.len()];
    for at in (0..whole.len()).rev() {
        let parts = whole[at] / share[at];
        (offsets[at], lane) = (lane % parts * share[at], lane / parts);
    }
    (offsets, share)
}

fn list(items: &[usize]) -> Attribute {
    format!("{items:?}").into()
}

fn collect(b: &mut Builder, share: Value, whole: &Type, width: usize) -> Value {
    let of = b.type_of(share);
    if &of == whole {
        return share;
    }
    (0..width).fold(b.poison(whole), |collected, lane| {
        let (theirs, (offsets, _)) = (fetch(b, share, lane, width), offsets(whole, &of, lane));
        (b.op("vector.insert_strided_slice", &[theirs, collected]))
            .with("offsets", list(&offsets))
            .with("strides", list(&vec![1; offsets.len()]))
            .result(whole)
    })
}

fn take_share(b: &mut Builder, whole: Value, share: &Type, lane: Value, width: usize) -> Value {
    let of = b.type_of(whole);
    if &of == share {
        return whole;
    }
    (0..width).fold(b.poison(share), |found, candidate| {
        let (offsets, sizes) = offsets(&of, share, candidate);
        let slice = (b.op("vector.extract_strided_slice", &[whole]))
            .with("offsets", list(&offsets))
            .with("sizes", list(&sizes))
            .with("strides", list(&vec![1; sizes.len()]))
            .result(share);
        let is_mine = b.compare_with(lane, Is::Equal, candidate);
        b.select(is_mine, slice, found)
    })
}
