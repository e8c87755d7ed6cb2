//! Copies back what a generated sparse kernel writes.
//!
//! Before MLIR 23, `sparse-gpu-codegen` copies back the first buffer that a kernel touches. For
//! a matmul that is an input, and the result is lost.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Module, Op, Value, Values};

use crate::views::{TOKEN, launch, refusal};

const GENERATED_MODULE: &str = "sparse_kernels";

pub fn copy_back(Module { root, values, aliases, .. }: &mut Module) -> Result<()> {
    let Some(kernels) = root.lookup(GENERATED_MODULE) else {
        return Ok(());
    };
    let writes: HashMap<String, Vec<bool>> = (kernels.children())
        .filter_map(|kernel| Some((kernel.symbol()?, written_parameters(kernel, values)?)))
        .collect();
    // The host buffer that each device buffer was filled from.
    let mut sources: HashMap<Value, Value> = HashMap::new();
    let mut copied_back: HashSet<(Value, Value)> = HashSet::new();
    for copy in root.walk().filter(|op| op.name == "gpu.memcpy") {
        if let [_, to, from] = copy.operands[..] {
            sources.entry(to).or_insert(from);
            copied_back.insert((to, from));
        }
    }
    root.rewrite(values, |mut op, b| {
        let kernel = op.get("kernel").and_then(|it| it.as_symbol()).unwrap_or_default();
        let (Some(writes), Some(&last_token)) = (
            kernel.last().filter(|_| kernel[0] == GENERATED_MODULE).and_then(|it| writes.get(it)),
            op.results.first(),
        ) else {
            b.push(op);
            return Ok(());
        };
        let arguments = op.operand_groups().swap_remove(launch::ARGUMENTS);
        let mut copies = Vec::new();
        for (&buffer, _) in arguments.iter().zip(writes).filter(|it| *it.1) {
            let &host = sources.get(&buffer).ok_or_else(|| {
                refusal(
                    aliases,
                    &op,
                    "its result has no host buffer; try --pipeline sparse-library",
                )
            })?;
            copies.extend(Some((host, buffer)).filter(|copy| !copied_back.contains(copy)));
        }
        if copies.is_empty() {
            b.push(op);
            return Ok(());
        }
        let mut token = b.values.add(TOKEN);
        op.results[0] = token;
        b.push(op);
        for (host, buffer) in copies {
            token = b.op("gpu.memcpy", &[token, host, buffer]).result(TOKEN);
        }
        b.values.replace(last_token, token);
        Ok(())
    })
}

/// For each parameter of `kernel`, whether it is a buffer that is more than read.
fn written_parameters(kernel: &Op, values: &Values) -> Option<Vec<bool>> {
    let only_reads = |op: &&Op| matches!(&*op.name, "memref.load" | "memref.dim" | "vector.load");
    let touched: HashSet<&Value> =
        kernel.walk().filter(|op| !only_reads(op)).flat_map(|op| &op.operands).collect();
    let is_written =
        |parameter: &Value| values[*parameter].is_memref() && touched.contains(parameter);
    Some(kernel.body()?.arguments.iter().map(is_written).collect())
}
