//! Copies back what a generated sparse kernel writes.
//!
//! `sparse-gpu-codegen` copies back the first buffer that a kernel touches. For a matmul that is
//! an input, and the result is lost.

use anyhow::{Context, Result};

use super::program::{Edits, Op, Program, list};

const MODULE_PREFIX: &str = "@sparse_kernels::@";

pub fn copy_back(program: &Program) -> Result<Edits> {
    let ops = program.ops();
    let mut edits = Edits::new();
    for (position, launch) in ops.iter().enumerate().filter(|(_, op)| op.name == "gpu.launch_func")
    {
        let Some(kernel) = launch.attribute("kernel").and_then(|it| it.strip_prefix(MODULE_PREFIX))
        else {
            continue;
        };
        let edit = mend(program, &ops, position, kernel).with_context(|| {
            format!(
                "{}: MLIR's sparse code generator copies back only a kernel's first buffer, and \
                 this kernel's result cannot be told; try --pipeline sparse-library",
                program.source_position(launch).unwrap_or_else(|| kernel.into())
            )
        })?;
        edits.extend(edit);
    }
    Ok(edits)
}

/// Replaces the copy after the launch at `position` with a copy for each written buffer.
fn mend(program: &Program, ops: &[Op], position: usize, kernel: &str) -> Option<Edits> {
    let launch = &ops[position];
    let stock_copy = ops.get(position + 1).filter(|op| op.name == "gpu.memcpy")?;
    let writes = written_parameters(program, ops, kernel)?;
    let operands = launch.operands();
    let arguments = &operands[operands.len().checked_sub(writes.len())?..];
    let written: Vec<&str> =
        arguments.iter().zip(writes).filter(|it| it.1).map(|it| *it.0).collect();
    if written.is_empty() || written == stock_copy.operands()[2..] {
        return Some(Edits::new());
    }

    let mut lines = Vec::new();
    let mut token = launch.results.to_owned();
    for (count, &buffer) in written.iter().enumerate() {
        let mut earlier = ops[..position].iter().rev();
        let copy_in =
            earlier.find(|op| op.name == "gpu.memcpy" && op.operands().get(1) == Some(&buffer))?;
        let ([_, _, host], [_, buffer_type, host_type]) =
            (&copy_in.operands()[..], &copy_in.operand_types()[..])
        else {
            return None;
        };
        let next = if count + 1 == written.len() {
            stock_copy.results.to_owned()
        } else {
            format!("%copied{}_{count}", launch.number)
        };
        lines.push(format!(
            "{next} = \"gpu.memcpy\"({token}, {host}, {buffer}) : (!gpu.async.token, {host_type}, {buffer_type}) -> !gpu.async.token {}",
            stock_copy.location()
        ));
        token = next;
    }
    Some(Edits::from([(stock_copy.number, lines.join("\n"))]))
}

/// For each parameter of `kernel`, whether it is a buffer that is more than read.
fn written_parameters(program: &Program, ops: &[Op], kernel: &str) -> Option<Vec<bool>> {
    let start = ops
        .iter()
        .position(|op| op.name == "gpu.func" && op.symbol().as_deref() == Some(kernel))?;
    let body = ops[start + 1..].iter().take_while(|op| op.number < ops[start].last_number);
    let only_reads = |op: &&Op| matches!(op.name, "memref.load" | "memref.dim" | "vector.load");
    let touched: Vec<&str> = body.filter(|op| !only_reads(op)).flat_map(Op::operands).collect();

    let block = program.text().lines().nth(ops[start].number + 1)?;
    let is_written = |parameter: &str| {
        let (name, parameter_type) = parameter.split_once(": ")?;
        Some(parameter_type.starts_with("memref<") && touched.contains(&name))
    };
    list(block.trim_start().strip_prefix("^bb0")?).into_iter().map(is_written).collect()
}
