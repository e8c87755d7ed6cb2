//! Makes gpu ops without tokens lowerable.
//!
//! Most of them need `gpu-async-region`, which gives a token to every op. But a `host_shared`
//! allocation lowers only without one, and an op that has a token already would get a second.
//! Those and the deallocations are hidden from the pass, which then takes them for host code and
//! waits before them.

use anyhow::Result;
use mlir_tree::{Module, Op};

use crate::mlir_opt::Stages;
use crate::passes;
use crate::views::{has_tokens, is_shared_allocation};

const HIDDEN: &str = "mgpu_hidden.";

pub fn add_where_missing(stages: &mut Stages) -> Result<()> {
    let module = &stages.module;
    let lacks_token = |op: &Op| {
        let name = op.name.strip_prefix("gpu.").unwrap_or_default();
        let is_sparse =
            ["create_", "destroy_", "sp", "sddmm", "set_csr"].iter().any(|it| name.starts_with(it));
        (matches!(name, "alloc" | "memcpy" | "memset") || is_sparse)
            && !has_tokens(op, &module.values)
            && !is_shared_allocation(op)
    };
    if module.ops().any(lacks_token) { add(stages) } else { Ok(()) }
}

pub fn add(stages: &mut Stages) -> Result<()> {
    stages.rewrite(hide)?;
    stages.run(&passes::of(&["async-region"]))?;
    stages.rewrite(reveal)
}

fn hide(Module { root, values, .. }: &mut Module) -> Result<()> {
    root.walk_mut(&mut |op| {
        if op.dialect() == "gpu"
            && (has_tokens(op, values) || is_shared_allocation(op) || op.name == "gpu.dealloc")
        {
            op.name.insert_str(0, HIDDEN);
        }
    });
    Ok(())
}

fn reveal(module: &mut Module) -> Result<()> {
    module.root.walk_mut(&mut |op| {
        if let Some(name) = op.name.strip_prefix(HIDDEN) {
            op.name = name.into();
        }
    });
    Ok(())
}
