//! The copies and fills that `gpu-to-llvm` leaves: those of views, and fills of other than 16 or
//! 32 bits. They become calls of `mgpuMemcpy`, one for each run of adjacent elements.

use anyhow::{Ok, Result};
use mlir_tree::{Builder, MemRef, Module, Op, Value};

use crate::emit::{Emit, Is, Layout, element_bytes};
use crate::library::{Library, rewrite_host};

/// A fill copies from a host buffer of at most this many elements.
const PATTERN_LENGTH: u64 = 1 << 18;

pub fn lower(module: &mut Module) -> Result<()> {
    rewrite_host(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let ("gpu.memcpy" | "gpu.memset", &[token, to, from]) = (&*op.name, &op.operands[..])
        else {
            return Ok(false);
        };
        let Some(memref) = b.values[to].as_memref() else {
            return Ok(false);
        };
        let is_fill = op.name == "gpu.memset";
        let is_whole = |it: Value| b.values[it].as_memref().is_none_or(|it| it.layout.is_none());
        let is_stock =
            !is_fill || matches!(memref.element.text(), "i16" | "f16" | "bf16" | "i32" | "f32");
        if is_stock && is_whole(to) && is_whole(from) {
            return Ok(false);
        }
        let unfit =
            |library: &Library| library.refuse(op, "it needs a ranked, strided memref of numbers");
        let bytes = element_bytes(&memref.element).ok_or_else(|| unfit(library))?;
        let stream = b.cast("builtin.unrealized_conversion_cast", token, "!llvm.ptr");
        let copier = Copier { stream, bytes };
        let done = if is_fill {
            copier.fill(b, library, to, from)
        } else {
            copier.copy(b, library, to, from)
        };
        done.ok_or_else(|| unfit(library))?;
        Ok(b.answer(op, token))
    })
}

struct Copier {
    stream: Value,
    bytes: u64,
}

/// A buffer's address, and where its elements lie.
struct Side(Value, Layout);

impl Side {
    fn of(b: &mut Builder, buffer: Value) -> Option<Side> {
        let layout = Layout::of(b, buffer)?;
        Some(Side(b.cast("memref.extract_aligned_pointer_as_index", layout.base, "index"), layout))
    }
}

/// The length of the runs that are adjacent on every side, and how many there are along each
/// dimension.
fn runs(b: &mut Builder, sides: &[&Side]) -> (Value, Vec<Value>) {
    let mut counts = sides[0].1.sizes.clone();
    let (one, mut is_adjacent) = (b.index(1), b.constant(1, "i1"));
    let mut length = one;
    for (dimension, count) in counts.iter_mut().enumerate().rev() {
        let is_single = b.compare(*count, Is::Equal, one);
        for side in sides {
            let follows = b.compare(side.1.strides[dimension], Is::Equal, length);
            let follows = b.apply("arith.ori", &[follows, is_single]);
            is_adjacent = b.apply("arith.andi", &[is_adjacent, follows]);
        }
        let longer = b.apply("arith.muli", &[length, *count]);
        length = b.select(is_adjacent, longer, length);
        *count = b.select(is_adjacent, one, *count);
    }
    (length, counts)
}

impl Copier {
    fn copy(&self, b: &mut Builder, library: &mut Library, to: Value, from: Value) -> Option<()> {
        let (to, from) = (Side::of(b, to)?, Side::of(b, from)?);
        let (length, counts) = runs(b, &[&to, &from]);
        b.for_each_index(&counts, &mut |b, indices| {
            let ends = [&to, &from].map(|side| (side.0, side.1.position(b, indices)));
            self.call(b, library, ends, length);
        });
        Some(())
    }

    fn fill(&self, b: &mut Builder, library: &mut Library, to: Value, value: Value) -> Option<()> {
        let to = Side::of(b, to)?;
        let (length, counts) = runs(b, &[&to]);
        let (zero, piece) = (b.index(0), b.apply_with("arith.minui", length, PATTERN_LENGTH));
        let piece = b.apply_with("arith.maxui", piece, 1);
        let line = MemRef {
            shape: Some(vec![None]),
            element: b.type_of(value),
            layout: None,
            space: None,
        };
        let pattern = b.op("memref.alloc", &[]).groups(&[vec![piece], vec![]]).result(line);
        b.for_each_index(&[piece], &mut |b, at| {
            b.op("memref.store", &[value, pattern, at[0]]).finish()
        });
        let source = b.cast("memref.extract_aligned_pointer_as_index", pattern, "index");
        b.for_each_index(&counts, &mut |b, indices| {
            let start = to.1.position(b, indices);
            b.repeat([zero, length, piece], &[], |b, done, _| {
                let (at, left) =
                    (b.apply("arith.addi", &[start, done]), b.apply("arith.subi", &[length, done]));
                let count = b.apply("arith.minui", &[left, piece]);
                self.call(b, library, [(to.0, at), (source, zero)], count);
                Vec::new()
            });
        });
        library.call_c(b, "mgpuStreamSynchronize", &[self.stream]);
        b.op("memref.dealloc", &[pattern]).finish();
        Some(())
    }

    /// Each end is an address, and a number of elements after it.
    fn call(
        &self,
        b: &mut Builder,
        library: &mut Library,
        ends: [(Value, Value); 2],
        count: Value,
    ) {
        let [to, from] = ends.map(|(address, position)| {
            let distance = b.apply_with("arith.muli", position, self.bytes);
            let address = b.apply("arith.addi", &[address, distance]);
            let address = b.resize(address, "i64");
            b.cast("llvm.inttoptr", address, "!llvm.ptr")
        });
        let bytes = b.apply_with("arith.muli", count, self.bytes);
        let bytes = b.resize(bytes, "i64");
        library.call_c(b, "mgpuMemcpy", &[to, from, bytes, self.stream]);
    }
}
