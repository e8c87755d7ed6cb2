//! Reserves each thread's own memory at the start of its kernel, as SPIR-V asks.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Aliases, Attribute, Builder, Op, Type, Value, Values};

use super::branches;
use super::low::{Low, members};
use crate::views::{Definitions, callee, refusal};

/// More would overflow the stack of the CPU driver's threads, or a GPU's scratch space.
const MOST_BYTES: u128 = 256 << 10;
/// The largest block under CUDA, and on Intel's GPUs.
const MOST_THREADS: u128 = 1024;
const MOST_STEPS: u32 = 12;

pub fn reserve(function: &mut Op, values: &mut Values, aliases: &Aliases) -> Result<()> {
    let mut counts: HashMap<Value, u128> = HashMap::new();
    let bounds = Bounds {
        definitions: function.definitions(),
        sources: branches::sources(function),
        kernel: function,
    };
    let mut total = 0u128;
    for block in function.blocks() {
        for op in block.ops.iter().filter(|op| op.name == "llvm.alloca") {
            let count = bounds.of(op.operands[0], MOST_STEPS).ok_or_else(|| {
                refusal(aliases, op, "a kernel has no heap, and this allocation's size has no bound in sight; limit it with arith.minui")
            })?;
            let element = op.get("elem_type").map_or(1, |it| rough_bytes(&it.as_type()));
            total = total.saturating_add(count.saturating_mul(element));
            if total > MOST_BYTES {
                return Err(refusal(
                    aliases,
                    op,
                    format!(
                        "a thread may allocate {MOST_BYTES} bytes, and this brings it to {total}"
                    ),
                ));
            }
            if outlives_its_round(function, &block.label, op.results[0]) {
                let reason = "a kernel has no heap, and this allocation is still in use when its loop makes the next; \
                              allocate two buffers before the loop, and swap them";
                return Err(refusal(aliases, op, reason));
            }
            counts.insert(op.results[0], count.max(1));
        }
    }
    let mut b = Builder::new(values, function.location.clone());
    for block in function.blocks_mut() {
        for mut op in block.ops.extract_if(.., |op| op.name == "llvm.alloca") {
            let element = op.get("elem_type").cloned().unwrap_or_default();
            let array = format!("!llvm.array<{} x {element}>", counts[&op.results[0]]);
            op.set("elem_type", array);
            op.operands = vec![b.integer(1, "i32")];
            b.push(op);
        }
    }
    function.regions[0].blocks[0].ops.splice(0..0, b.ops);
    Ok(())
}

fn rough_bytes(of: &Type) -> u128 {
    match members(of) {
        Some(members) => members.iter().map(rough_bytes).sum(),
        None => crate::emit::element_bytes(of).unwrap_or(8).into(),
    }
}

/// Whether a pointer into the allocation can be at hand when the block `home` allocates again.
fn outlives_its_round(function: &Op, home: &str, allocation: Value) -> bool {
    let (users, sources) = (function.users(), branches::sources(function));
    let (mut derived, mut pending) = (HashSet::new(), vec![allocation]);
    while let Some(pointer) = pending.pop() {
        if derived.insert(pointer) {
            let passes_on = |op: &&&Op| {
                matches!(&*op.name, "llvm.getelementptr" | "llvm.select" | "llvm.addrspacecast")
            };
            pending.extend(
                users.get(&pointer).into_iter().flatten().filter(passes_on).map(|op| op.results[0]),
            );
            pending.extend(
                sources.iter().filter(|(_, from)| from.contains(&pointer)).map(|(&to, _)| to),
            );
        }
    }
    let mut receivers =
        function.blocks().filter(|block| block.arguments.iter().any(|it| derived.contains(it)));
    receivers.any(|block| branches::dominates(function, &block.label, home))
}

/// Upper bounds of sizes, which are taken not to be negative.
struct Bounds<'a> {
    kernel: &'a Op,
    definitions: Definitions<'a>,
    sources: HashMap<Value, Vec<Value>>,
}

impl Bounds<'_> {
    fn of(&self, value: Value, steps: u32) -> Option<u128> {
        let steps = steps.checked_sub(1)?;
        let Some(op) = self.definitions.get(&value) else {
            let mut sources = self.sources.get(&value)?.iter();
            return sources.try_fold(0, |most, &source| Some(most.max(self.of(source, steps)?)));
        };
        let operand = |at: usize| self.of(op.operands[at], steps);
        let least =
            |first: Option<u128>, second: Option<u128>| first.into_iter().chain(second).min();
        match op.name.strip_prefix("llvm.")? {
            "mlir.constant" => op.integer("value")?.try_into().ok(),
            "zext" | "sext" | "trunc" | "udiv" | "sdiv" | "lshr" | "ashr" => operand(0),
            "sub" if operand(1).is_some() => operand(0),
            "add" | "or" => operand(0)?.checked_add(operand(1)?),
            "mul" => operand(0)?.checked_mul(operand(1)?),
            "shl" => operand(0)?.checked_mul(2u128.checked_pow(operand(1)?.try_into().ok()?)?),
            "and" | "urem" | "srem" => least(operand(0), operand(1)),
            "select" if self.is_minimum(op) => least(operand(1), operand(2)),
            "select" => Some(operand(1)?.max(operand(2)?)),
            "call" if matches!(&*callee(op)?, "_Z12get_local_idj" | "_Z14get_local_sizej") => {
                let known =
                    self.kernel.get("reqd_work_group_size").and_then(Attribute::as_integers);
                Some(
                    known
                        .and_then(|sizes| sizes.into_iter().max())
                        .map_or(MOST_THREADS, |it| it as u128),
                )
            }
            _ => None,
        }
    }

    fn is_minimum(&self, select: &Op) -> bool {
        let Some(test) =
            self.definitions.get(&select.operands[0]).filter(|op| op.name == "llvm.icmp")
        else {
            return false;
        };
        let (yes, no) = (select.operands[1], select.operands[2]);
        match test.integer("predicate") {
            Some(2 | 3 | 6 | 7) => test.operands == [yes, no],
            Some(4 | 5 | 8 | 9) => test.operands == [no, yes],
            _ => false,
        }
    }
}
