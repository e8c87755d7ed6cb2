//! Registers the host buffers that generated kernels use.
//!
//! Bufferization hands kernels plain `malloc` memory and constants, which most GPUs cannot
//! reach, and no stock pass inserts copies.

use std::collections::HashSet;

use anyhow::{Ok, Result};
use mlir_tree::{Builder, MemRef, Module, Op, Value};

use crate::emit::Emit;
use crate::views::{host_ops, underlying};

pub fn register(module: &mut Module) -> Result<()> {
    let launches = module.ops().filter(|op| op.name == "gpu.launch_func");
    let used: Vec<Value> = launches.flat_map(|op| op.operands.clone()).collect();
    register_buffers(module, &used)
}

/// Registers the host buffers behind the memrefs among `used`, unless the program does so.
pub fn register_buffers(module: &mut Module, used: &[Value]) -> Result<()> {
    let buffers = unregistered_origins(module, used);
    module.root.rewrite(&mut module.values, |op, b| {
        let buffer = op.results.first().copied().filter(|it| buffers.contains(it));
        b.push(op);
        if let Some(buffer) = buffer {
            register_buffer(b, buffer);
        }
        Ok(())
    })
}

fn unregistered_origins(module: &Module, used: &[Value]) -> HashSet<Value> {
    let definitions = module.root.definitions();
    let registrations = module.ops().filter(|op| op.name == "gpu.host_register");
    let registered: HashSet<Value> =
        registrations.map(|op| underlying(&definitions, op.operands[0])).collect();
    let host_buffers: HashSet<Value> =
        host_ops(&module.root).filter(|op| is_host_buffer(op)).map(|op| op.results[0]).collect();
    let arguments = used.iter().filter(|&&it| module.values[it].is_memref());
    let origins: HashSet<Value> = arguments.map(|&it| underlying(&definitions, it)).collect();
    let is_in_sight = |origin: &Value| {
        host_buffers.contains(origin)
            || definitions.get(origin).is_some_and(|op| op.name == "gpu.alloc")
    };
    // A buffer that came through a call or a branch may be any of them.
    let needed =
        if origins.iter().all(is_in_sight) { &origins & &host_buffers } else { host_buffers };
    &needed - &registered
}

fn is_host_buffer(op: &Op) -> bool {
    matches!(&*op.name, "memref.alloc" | "memref.alloca" | "memref.get_global" | "memref.realloc")
}

/// A range may be freed without being unregistered, so this one op is enough.
fn register_buffer(b: &mut Builder, buffer: Value) {
    let Some(memref) = b.values[buffer].as_memref().filter(|it| it.layout.is_none()) else {
        return;
    };
    // The runtime's function is declared once, for one type of descriptor.
    let plain = MemRef { space: None, ..memref };
    let buffer = b.cast("memref.memory_space_cast", buffer, plain.clone());
    let unranked = b.cast("memref.cast", buffer, MemRef { shape: None, ..plain });
    b.op("gpu.host_register", &[unranked]).finish();
}
