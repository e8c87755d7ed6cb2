//! Turns each `gpu.dealloc` without a token into `mgpuMemFree(pointer, NULL)`, as MLIR 23 does.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Module, Op};

use crate::emit::Emit;
use crate::views::{declare, for_each_scope, functions_mut, has_tokens};

const FREE: &str = "mgpuMemFree";

pub fn lower(Module { root, values, .. }: &mut Module) -> Result<()> {
    for_each_scope(root, &mut |scope| {
        let is_builtin = scope.lookup(FREE).is_some_and(|op| op.name == "func.func");
        let mut is_used = false;
        for function in functions_mut(scope) {
            function.rewrite(values, |op, b| {
                if op.name != "gpu.dealloc" || has_tokens(&op, b.values) {
                    b.push(op);
                    return Ok(());
                }
                is_used = true;
                // The aligned pointer of a gpu.alloc is also its base.
                let address =
                    b.cast("memref.extract_aligned_pointer_as_index", op.operands[0], "index");
                let address = b.cast("arith.index_cast", address, "i64");
                let pointer = b.cast("llvm.inttoptr", address, "!llvm.ptr");
                let arguments = [pointer, b.op("llvm.mlir.zero", &[]).result("!llvm.ptr")];
                if is_builtin {
                    b.call(FREE, &arguments, &[]);
                } else {
                    b.llvm_call(FREE, &arguments).finish();
                }
                Ok(())
            })?;
        }
        if is_used {
            let name = Attribute::symbol(&[FREE]);
            declare(scope, Op::verbatim(FREE, &format!("llvm.func {name}(!llvm.ptr, !llvm.ptr)")));
        }
        Ok(())
    })
}
