//! What rewrites ask about ops. Names that differ between versions of MLIR are known only here.

use std::collections::HashMap;

use anyhow::{Error, Result, anyhow};
use mlir_tree::{Aliases, Attribute, Module, Op, Value, Values};

pub const TOKEN: &str = "!gpu.async.token";

/// The op that gives each value.
pub type Definitions<'a> = HashMap<Value, &'a Op>;

fn holds_device_code(op: &Op) -> bool {
    matches!(&*op.name, "gpu.module" | "gpu.launch")
}

/// The ops outside every `gpu.module` and `gpu.launch`, and those two.
pub fn host_ops(root: &Op) -> impl Iterator<Item = &Op> {
    root.walk_where(|op| !holds_device_code(op))
}

pub fn device_ops(root: &Op) -> impl Iterator<Item = &Op> {
    host_ops(root).filter(|op| holds_device_code(op)).flat_map(|op| op.walk().skip(1))
}

pub fn has_op(module: &Module, name: &str) -> bool {
    module.ops().any(|op| op.name == name)
}

pub fn has_dialect(module: &Module, dialect: &str) -> bool {
    module.ops().any(|op| op.dialect() == dialect)
}

pub fn has_tensors(module: &Module) -> bool {
    module.ops().flat_map(Op::defined_values).any(|value| module.values[value].is_tensor())
}

/// Calls `visit` for each op named `name`, and does not look inside those.
pub fn for_each_named(
    op: &mut Op,
    name: &str,
    visit: &mut impl FnMut(&mut Op) -> Result<()>,
) -> Result<()> {
    if op.name == name {
        return visit(op);
    }
    op.children_mut().try_for_each(|child| for_each_named(child, name, visit))
}

/// Calls `visit` for each `builtin.module`, inner ones first. Each is a symbol table of its own.
pub fn for_each_scope(op: &mut Op, visit: &mut impl FnMut(&mut Op) -> Result<()>) -> Result<()> {
    for inner in op.children_mut().filter(|child| child.name == "builtin.module") {
        for_each_scope(inner, visit)?;
    }
    visit(op)
}

pub fn is_function(op: &Op) -> bool {
    matches!(&*op.name, "func.func" | "gpu.func" | "llvm.func" | "async.func")
}

/// The functions directly inside a module.
pub fn functions_mut(scope: &mut Op) -> impl Iterator<Item = &mut Op> {
    scope.children_mut().filter(|op| is_function(op))
}

/// Adds a symbol to a module, unless it has one of that name.
pub fn declare(scope: &mut Op, definition: Op) {
    if definition.symbol().is_none_or(|name| scope.lookup(&name).is_none())
        && let Some(body) = scope.body_mut()
    {
        body.ops.insert(0, definition);
    }
}

pub fn is_kernel(op: &Op) -> bool {
    is_function(op)
        && (op.has("gpu.kernel")
            || op.has("kernel")
            || op.get("CConv").and_then(Attribute::as_case) == Some("spir_kernelcc"))
}

/// Whether it takes or gives a `!gpu.async.token`.
pub fn has_tokens(op: &Op, values: &Values) -> bool {
    op.operands.iter().chain(&op.results).any(|&value| values[value] == TOKEN)
}

pub fn is_shared_allocation(op: &Op) -> bool {
    op.name == "gpu.alloc" && op.has("hostShared")
}

/// Whether its result is another view of the memory of its first operand.
pub fn is_view(op: &Op) -> bool {
    matches!(
        &*op.name,
        "memref.assume_alignment"
            | "memref.cast"
            | "memref.collapse_shape"
            | "memref.expand_shape"
            | "memref.extract_strided_metadata"
            | "memref.memory_space_cast"
            | "memref.reinterpret_cast"
            | "memref.reshape"
            | "memref.subview"
            | "memref.transpose"
            | "memref.view"
    )
}

/// The buffer that `value` is a view of.
pub fn underlying(definitions: &Definitions, mut value: Value) -> Value {
    while let Some(view) = definitions.get(&value).filter(|op| is_view(op)) {
        value = view.operands[0];
    }
    value
}

/// The targets of a `gpu.module`, or the objects of a `gpu.binary`.
pub fn targets(op: &Op) -> Vec<Attribute> {
    let list = match &*op.name {
        "gpu.module" => op.get("targets"),
        "gpu.binary" => op.get("objects"),
        _ => None,
    };
    list.and_then(Attribute::as_list).unwrap_or_default()
}

/// The bytes of a `#gpu.object`, whose last parameter is `"..."` or `format = "..."`.
pub fn object_content(object: &Attribute) -> Option<Vec<u8>> {
    let last = object.parameters().pop()?;
    Attribute::from(&last.text()[last.text().find('"')?..]).as_bytes()
}

/// The positions of a `gpu.launch_func`'s operand groups.
pub mod launch {
    pub const ARGUMENTS: usize = 11;
}

/// `file:line:column` of the source that `op` came from.
pub fn position(aliases: &Aliases, op: &Op) -> String {
    aliases.source_position(&op.location).unwrap_or_else(|| "(no location)".into())
}

/// Refuses the program, naming the op and its source line.
pub fn refusal(aliases: &Aliases, op: &Op, reason: impl std::fmt::Display) -> Error {
    anyhow!("{}: {}: {reason}", position(aliases, op), op.name)
}
