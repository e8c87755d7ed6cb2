//! Makes gpu ops without tokens lowerable.
//!
//! Most of them need `gpu-async-region`, which gives a token to every op. But a `host_shared`
//! allocation lowers only without one, and an op that has a token already would get a second.
//! Those and the deallocations are hidden from the pass, which then takes them for host code and
//! waits before them.

use anyhow::Result;

use super::program::{Edits, Op, Program};

const HIDDEN_PREFIX: &str = "\"mgpu_hidden.";

/// Whether some op lowers only once it has a token.
pub fn are_missing(program: &Program) -> bool {
    program.ops().iter().any(|op| {
        let name = op.name.strip_prefix("gpu.").unwrap_or_default();
        let is_sparse =
            ["create_", "destroy_", "sp", "sddmm", "set_csr"].iter().any(|it| name.starts_with(it));
        (matches!(name, "alloc" | "memcpy" | "memset") || is_sparse)
            && !op.has_tokens()
            && !is_shared_allocation(op)
    })
}

fn is_shared_allocation(op: &Op) -> bool {
    op.name == "gpu.alloc" && op.attribute("hostShared").is_some()
}

pub fn hide(program: &Program) -> Result<Edits> {
    let must_hide = |op: &Op| {
        op.dialect() == "gpu"
            && (op.has_tokens() || is_shared_allocation(op) || op.name == "gpu.dealloc")
    };
    let hidden = |op: Op| (op.number, op.line.replacen("\"gpu.", HIDDEN_PREFIX, 1));
    Ok(program.ops().into_iter().filter(must_hide).map(hidden).collect())
}

pub fn reveal(program: &Program) -> Result<Edits> {
    let revealed = |op: Op| (op.number, op.line.replacen(HIDDEN_PREFIX, "\"gpu.", 1));
    Ok(program.ops().into_iter().filter(|op| op.dialect() == "mgpu_hidden").map(revealed).collect())
}

/// Turns each `gpu.dealloc` without a token into `mgpuMemFree(pointer, NULL)`, as MLIR 23 does.
pub fn lower_deallocations(program: &Program) -> Result<Edits> {
    let ops = program.ops();
    let declared = ops.iter().find(|op| op.symbol().as_deref() == Some("mgpuMemFree"));
    let call =
        if declared.is_some_and(|op| op.name == "func.func") { "func.call" } else { "llvm.call" };
    let mut edits = Edits::new();
    for op in ops.iter().filter(|op| op.name == "gpu.dealloc" && !op.has_tokens()) {
        let ([memref], [memref_type]) = (&op.operands()[..], &op.operand_types()[..]) else {
            continue;
        };
        // The aligned pointer of a gpu.alloc is also its base.
        let (name, location) = (format!("%free{}", op.number), op.location());
        let lines = format!(
            "{name}_index = memref.extract_aligned_pointer_as_index {memref} : {memref_type} -> index {location}
             {name}_address = arith.index_cast {name}_index : index to i64 {location}
             {name}_pointer = llvm.inttoptr {name}_address : i64 to !llvm.ptr {location}
             {name}_stream = llvm.mlir.zero : !llvm.ptr {location}
             {call} @mgpuMemFree({name}_pointer, {name}_stream) : (!llvm.ptr, !llvm.ptr) -> () {location}"
        );
        edits.insert(op.number, lines);
    }
    if let (false, None, Some(module)) = (edits.is_empty(), declared, ops.first()) {
        let declaration = "llvm.func @mgpuMemFree(!llvm.ptr, !llvm.ptr)";
        edits.insert(module.number, format!("{}\n{declaration}", module.line));
    }
    Ok(edits)
}
