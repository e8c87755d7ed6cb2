//! Turns each `gpu.dealloc` without a token into `mgpuMemFree(pointer, NULL)`, as MLIR 23 does.

use anyhow::{Ok, Result};
use mlir_tree::{Builder, Module, Op};

use crate::emit::Emit;
use crate::library::{Library, rewrite_host};
use crate::views::has_tokens;

pub fn lower(module: &mut Module) -> Result<()> {
    rewrite_host(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        if op.name != "gpu.dealloc" || has_tokens(op, b.values) {
            return Ok(false);
        }
        // The aligned pointer of a gpu.alloc is also its base.
        let address = b.cast("memref.extract_aligned_pointer_as_index", op.operands[0], "index");
        let address = b.resize(address, "i64");
        let pointer = b.cast("llvm.inttoptr", address, "!llvm.ptr");
        let stream = b.op("llvm.mlir.zero", &[]).result("!llvm.ptr");
        library.call_c(b, "mgpuMemFree", &[pointer, stream]);
        Ok(true)
    })
}
