//! Makes gpu ops without tokens lowerable.
//!
//! Most of them need `gpu-async-region`, which gives a token to every op. But a `host_shared`
//! allocation lowers only without one, and an op that has a token already would get a second.
//! Those and the deallocations are hidden from the pass, which then takes them for host code and
//! waits before them.

use anyhow::Result;
use mlir_tree::{Module, Op, Value};

use crate::mlir_opt::Stages;
use crate::passes;
use crate::views::{TOKEN, has_tokens, is_shared_allocation};

const HIDDEN: &str = "mgpu_hidden.";

pub fn add_where_missing(stages: &mut Stages) -> Result<()> {
    stages.rewrite(join_dependencies)?;
    let module = &stages.module;
    let lacks_token = |op: &Op| {
        let name = op.name.strip_prefix("gpu.").unwrap_or_default();
        let is_sparse =
            ["create_", "destroy_", "sp", "sddmm", "set_csr"].iter().any(|it| name.starts_with(it));
        (matches!(name, "alloc" | "memcpy" | "memset") || is_sparse)
            && !has_tokens(op, &module.values)
            && !is_shared_allocation(op)
    };
    if module.ops().any(lacks_token) { add_to_all(stages) } else { Ok(()) }
}

pub fn add(stages: &mut Stages) -> Result<()> {
    stages.rewrite(join_dependencies)?;
    add_to_all(stages)
}

/// An async op lowers only with exactly one dependency, and a `host_shared` allocation with none.
fn join_dependencies(module: &mut Module) -> Result<()> {
    module.root.rewrite(&mut module.values, |mut op, b| {
        let waited = op.operands.iter().take_while(|&&it| b.values[it] == TOKEN).count();
        let token = op.results.last().copied().filter(|&it| b.values[it] == TOKEN);
        let is_stock = waited == usize::from(token.is_some()) && !is_shared_allocation(&op);
        if op.dialect() == "gpu" && op.name != "gpu.wait" && !is_stock && has_tokens(&op, b.values)
        {
            let mut groups = op.operand_groups();
            let dependencies: Vec<Value> = groups[0].drain(..waited).collect();
            let wait = b.op("gpu.wait", &dependencies);
            match token {
                None => wait.finish(),
                Some(token) if is_shared_allocation(&op) => {
                    wait.define(&[token]);
                    op.results.pop();
                }
                Some(_) => groups[0].insert(0, wait.result(TOKEN)),
            }
            if op.has("operandSegmentSizes") {
                op.set_operand_groups(&groups)
            } else {
                op.operands = groups.concat()
            }
        }
        b.push(op);
        Ok(())
    })
}

fn add_to_all(stages: &mut Stages) -> Result<()> {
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
