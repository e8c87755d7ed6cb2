//! What rewrites ask about ops. Names that differ between versions of MLIR are known only here.

use std::collections::{HashMap, HashSet};

use anyhow::{Error, Result, anyhow};
use mlir_tree::{Aliases, Attribute, Module, Op, Type, Value, Values};

use crate::Target;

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

/// The name of the function that a direct call calls.
pub fn callee(op: &Op) -> Option<String> {
    op.get("callee")?.as_symbol()?.pop()
}

/// The module and the kernel that a `gpu.launch_func` names.
pub fn launched(op: &Op) -> Option<Vec<String>> {
    op.get("kernel").filter(|_| op.name == "gpu.launch_func")?.as_symbol()
}

/// `function`, and the functions of `scope` that it calls, directly or not.
pub fn reached_functions<'a>(scope: &'a Op, function: &'a Op) -> Vec<&'a Op> {
    let (mut reached, mut seen) = (vec![function], HashSet::new());
    let mut next = 0;
    while let Some(&caller) = reached.get(next) {
        let called = caller.walk().filter_map(callee).filter(|name| seen.insert(name.clone()));
        reached.extend(called.filter_map(|name| scope.lookup(&name)));
        next += 1;
    }
    reached
}

/// The number of a `gpu.func`'s parameters, and of the workgroup attributions that follow them.
/// The rest of its arguments are private attributions.
pub fn attribution_counts(function: &Op) -> (usize, usize) {
    let signature = function.get("function_type").and_then(|it| it.as_type().as_function());
    let shared = function.integer("workgroup_attributions").unwrap_or_default();
    (signature.map_or(0, |(inputs, _)| inputs.len()), shared as usize)
}

pub fn forget_attributions(function: &mut Op) {
    for name in ["workgroup_attributions", "workgroup_attrib_attrs", "private_attrib_attrs"] {
        function.remove(name);
    }
}

/// 0, 1 or 2, for `gpu.thread_id` and its like.
pub fn dimension(op: &Op) -> Option<usize> {
    let name = op.get("dimension")?.as_case()?;
    ["x", "y", "z"].iter().position(|&it| it == name)
}

/// What a `memref.atomic_rmw` does, as the name of an `arith` op or `assign`.
pub fn atomic_kind(op: &Op, target: Target) -> &'static str {
    let kinds = if target.mlir >= 22 {
        "addf addi andi assign maximumf maxnumf maxsi maxui minimumf minnumf minsi minui mulf muli ori xori"
    } else {
        "addf addi assign maximumf maxsi maxui minimumf minsi minui mulf muli ori andi maxnumf minnumf"
    };
    op.integer("kind").and_then(|number| kinds.split(' ').nth(number as usize)).unwrap_or_default()
}

/// The value of each integer constant.
pub type Constants = HashMap<Value, i128>;

pub fn constants(root: &Op) -> Constants {
    let constants = root.walk().filter(|op| {
        matches!(&*op.name, "arith.constant" | "index.constant" | "llvm.mlir.constant")
    });
    constants.filter_map(|op| Some((op.results[0], op.integer("value")?))).collect()
}

/// Changes the type of each value, function and global.
pub fn retype(root: &mut Op, values: &mut Values, change: &impl Fn(&Type) -> Type) {
    root.walk_mut(&mut |op| {
        op.defined_values().for_each(|value| values[value] = change(&values[value]));
        for name in ["function_type", "type"] {
            if let Some(old) = op.get(name).map(Attribute::as_type) {
                op.set(name, &change(&old));
            }
        }
    });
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

pub fn with_object_content(object: &Attribute, bytes: &[u8]) -> Attribute {
    let mut parameters: Vec<String> =
        object.parameters().iter().map(Attribute::to_string).collect();
    if let Some(last) = parameters.last_mut() {
        last.replace_range(last.find('"').unwrap_or_default().., Attribute::string(bytes).text());
    }
    format!("#gpu.object<{}>", parameters.join(", ")).into()
}

/// The positions of a `gpu.launch_func`'s operand groups.
pub mod launch {
    pub const GRID: std::ops::Range<usize> = 1..4;
    pub const BLOCK: std::ops::Range<usize> = 4..7;
    pub const ARGUMENTS: usize = 11;
    pub const STREAM: usize = 12;
}

/// `file:line:column` of the source that `op` came from.
pub fn position(aliases: &Aliases, op: &Op) -> String {
    aliases.source_position(&op.location).unwrap_or_else(|| "(no location)".into())
}

/// Refuses the program, naming the op and its source line.
pub fn refusal(aliases: &Aliases, op: &Op, reason: impl std::fmt::Display) -> Error {
    anyhow!("{}: {}: {reason}", position(aliases, op), op.name)
}
