//! Registers the host buffers of a linalg program.
//!
//! Bufferization hands kernels plain `malloc` memory and constants, which most GPUs cannot
//! reach, and no stock pass inserts copies.

use anyhow::Result;

use super::program::{Edits, Op, Program, definition};

pub fn register(program: &Program) -> Result<Edits> {
    let ops = program.ops();
    let mut origins = Vec::new();
    for (position, launch) in ops.iter().enumerate().filter(|(_, op)| op.name == "gpu.launch_func")
    {
        for (value, value_type) in launch.operands().into_iter().zip(launch.operand_types()) {
            if value_type.starts_with("memref<") {
                origins.push(origin(&ops[..position], value));
            }
        }
    }
    // A buffer that came through a call or a branch may be any of them.
    let buffers: Vec<Op> = origins.into_iter().collect::<Option<_>>().unwrap_or(ops);
    Ok(buffers.iter().filter(|op| is_host_buffer(op)).filter_map(with_registration).collect())
}

fn is_host_buffer(op: &Op) -> bool {
    !op.on_device && matches!(op.name, "memref.alloc" | "memref.alloca" | "memref.get_global")
}

/// The allocation that `value` is a view of, if it is in sight.
fn origin<'a>(before: &[Op<'a>], value: &str) -> Option<Op<'a>> {
    let mut op = definition(before, value)?;
    while matches!(
        op.name,
        "memref.cast"
            | "memref.collapse_shape"
            | "memref.expand_shape"
            | "memref.reinterpret_cast"
            | "memref.subview"
            | "memref.view"
    ) {
        op = definition(before, op.operands().first()?)?;
    }
    (op.name == "gpu.alloc" || is_host_buffer(&op)).then_some(op)
}

/// A range may be freed without being unregistered, so this one op is enough.
fn with_registration(buffer: &Op) -> Option<(usize, String)> {
    let ranked = buffer.result_types();
    let mut element = ranked.strip_prefix("memref<")?.strip_suffix('>')?;
    while element.starts_with(|first: char| first == '?' || first.is_ascii_digit()) {
        element = element.split_once('x')?.1;
    }
    // With a layout or a memory space, the buffer is not bufferization's.
    if element.contains(", ") {
        return None;
    }
    let (line, value, location) = (buffer.line, buffer.results, buffer.location());
    let unranked = format!("%unranked{}", buffer.number);
    let lines = format!(
        "{line}
         {unranked} = \"memref.cast\"({value}) : ({ranked}) -> memref<*x{element}> {location}
         \"gpu.host_register\"({unranked}) : (memref<*x{element}>) -> () {location}"
    );
    Some((buffer.number, lines))
}
