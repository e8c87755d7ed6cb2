//! Atomics that devices lack become a loop around a compare-exchange of 32 or 64 bits.

use std::collections::HashMap;

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op, Type, Value};

use super::memory;
use crate::emit::{Emit, Is, Layout};
use crate::library::{Library, rewrite_device};
use crate::mlir_opt::Stages;
use crate::views::atomic_kind;

/// LLVM's numbers for the orderings.
const RELAXED: &str = "2";
const ACQUIRE_RELEASE: &str = "6";

/// The last MLIR whose `mlir-opt` can be told to use SPIR-V's float atomics.
const LAST_WITH_FLOAT_ATOMICS: u32 = 22;

pub fn lower(stages: &mut Stages) -> Result<()> {
    let target = stages.toolchain.target();
    stages.rewrite(|module: &mut Module| {
        rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
            let old = match &*op.name {
                "memref.atomic_rmw" => {
                    let (kind, of) = (atomic_kind(op, target), b.type_of(op.results[0]));
                    let is_native = match of.text() {
                        "i32" | "i64" => kind != "muli",
                        "f32" => kind == "addf" && target.mlir <= LAST_WITH_FLOAT_ATOMICS,
                        _ => false,
                    };
                    if is_native {
                        return Ok(false);
                    }
                    update(b, &op.operands[1..], |b, old| match kind {
                        "assign" => op.operands[0],
                        _ => b.apply(&format!("arith.{kind}"), &[old, op.operands[0]]),
                    })
                }
                "memref.generic_atomic_rmw" => {
                    update(b, &op.operands, |b, old| inline_update(op, b, old))
                }
                _ => return Ok(false),
            };
            let old = old.ok_or_else(|| library.refuse(op, "an atomic has at most 64 bits"))?;
            Ok(b.answer(op, old))
        })
    })
}

/// Runs the region of a `memref.generic_atomic_rmw` on `old`.
pub fn inline_update(op: &Op, b: &mut Builder, old: Value) -> Value {
    let body = &op.regions[0].blocks[0];
    let mut mapping = HashMap::from([(body.arguments[0], old)]);
    for inner in &body.ops {
        let copy = inner.duplicate(b.values, &mut mapping);
        if copy.name == "memref.atomic_yield" {
            return copy.operands[0];
        }
        b.push(copy);
    }
    old
}

/// Replaces the element at `place`, a memref and its indices, and gives what it was. A narrow
/// element is changed within the aligned word that holds it.
fn update(
    b: &mut Builder,
    place: &[Value],
    change: impl FnOnce(&mut Builder, Value) -> Value,
) -> Option<Value> {
    let element = b.values[place[0]].as_memref()?.element;
    let bits = element.bits().filter(|&bits| bits <= 64)?;
    let (integer, word) = (Type::integer(bits), Type::integer(bits.next_multiple_of(32)));
    let (address, shift) = word_address(b, place, bits.div_ceil(8).next_power_of_two(), &word)?;
    let reinterpret = if element == "index" { "arith.index_cast" } else { "arith.bitcast" };
    let first = b.op("llvm.load", &[address]).result(&word);
    let attempt = b.region(std::slice::from_ref(&word), |b, expected| {
        let old_bits = b.apply("arith.shrui", &[expected[0], shift]);
        let old_bits = b.resize(old_bits, &integer);
        let old = b.cast(reinterpret, old_bits, &element);
        let new = change(b, old);
        let new_bits = b.cast(reinterpret, new, &integer);
        let flipped = b.apply("arith.xori", &[old_bits, new_bits]);
        let flipped = b.resize(flipped, &word);
        let flipped = b.apply("arith.shli", &[flipped, shift]);
        let wanted = b.apply("arith.xori", &[expected[0], flipped]);
        let outcome = (b.op("llvm.cmpxchg", &[address, expected[0], wanted]))
            .with("success_ordering", ACQUIRE_RELEASE)
            .with("failure_ordering", RELAXED)
            .result(format!("!llvm.struct<({word}, i1)>"));
        let seen =
            b.op("llvm.extractvalue", &[outcome]).with("position", "array<i64: 0>").result(&word);
        let lost = b.compare(seen, Is::Different, expected[0]);
        b.op("scf.condition", &[lost, seen, old]).finish();
    });
    let types = [word, element];
    let again = b.yielding(&types, |_, seen| vec![seen[0]]);
    Some(b.op("scf.while", &[first]).region(attempt).region(again).results(&types)[1])
}

/// The word that holds an element of `bytes` bytes, and the bit at which the element starts.
fn word_address(
    b: &mut Builder,
    place: &[Value],
    bytes: u32,
    word: &Type,
) -> Option<(Value, Value)> {
    let pointer = Type::pointer(memory::space(b, place[0]));
    let layout = Layout::of(b, place[0])?;
    let descriptor = format!("!llvm.struct<({pointer}, {pointer}, i64)>");
    let descriptor = b.cast("builtin.unrealized_conversion_cast", layout.base, descriptor);
    let start =
        b.op("llvm.extractvalue", &[descriptor]).with("position", "array<i64: 1>").result(&pointer);
    let advance = |b: &mut Builder, from: Value, distance: Value| {
        let step = b.op("llvm.getelementptr", &[from, distance]).with("elem_type", "i8");
        step.with("rawConstantIndices", Attribute::array("i32", [i32::MIN])).result(&pointer)
    };
    let position = layout.position(b, &place[1..]);
    let position = b.resize(position, "i64");
    let distance = b.apply_with("arith.muli", position, bytes);
    let address = advance(b, start, distance);
    if bytes >= 4 {
        return Some((address, b.constant(0, word)));
    }
    let number = b.cast("llvm.ptrtoint", address, "i64");
    let inside = b.apply_with("arith.andi", number, 3);
    let back = b.apply_with("arith.muli", inside, -1);
    let shift = b.apply_with("arith.muli", inside, 8);
    Some((advance(b, address, back), b.resize(shift, word)))
}
