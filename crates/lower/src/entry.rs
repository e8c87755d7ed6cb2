//! Makes any function of tensors, memrefs and scalars callable from outside.
//!
//! For `mlir-runner`, the program gains [`FUNCTION`], which talks to three open files. All numbers
//! in them have 64 bits, and an array is its size along each dimension, then its elements.
//!
//! - [`INPUT`]: the size of the weights, the number of calls, then each argument.
//! - [`OUTPUT`]: each call's nanoseconds of wall and of CPU time, then each result, or each
//!   memref argument if there is none.
//! - [`WEIGHTS`]: the program's large constants.

use std::fmt::Write;

use anyhow::{Context, Ok, Result};
use mlir_tree::{Attribute, MemRef, Module, Op, Type};

use crate::Entry;
use crate::emit::element_bytes;
use crate::linalg::{FREE_WEIGHTS, FREES_BUFFERS, fill, register_arguments};
use crate::views::{declare, has_op};

pub const FUNCTION: &str = "mgpu_entry";
pub const INPUT: i32 = 100;
pub const OUTPUT: i32 = 101;
pub const WEIGHTS: i32 = 102;
/// The exit status if a file cannot be read or written.
pub const FAILED: i32 = 74;

/// What a function that C enters is called in the object file. C has a `main` of its own.
pub fn symbol(function: &str) -> &str {
    if function == "main" { "mgpu_main" } else { function }
}

/// Prepares the functions that `entry` names for being called from outside.
pub(crate) fn expose(module: &mut Module, entry: Entry) {
    for function in module.root.children_mut() {
        match (entry, function.symbol()) {
            (Entry::Runner(name), Some(own)) if own == name => keep_arguments(function),
            (Entry::C(names), Some(own)) if names.contains(&&*own) => {
                keep_arguments(function);
                function.set("llvm.emit_c_interface", "");
            }
            _ => {}
        }
    }
}

/// A C caller's buffers may be plain host memory, which most GPUs cannot reach.
pub(crate) fn register_buffers_of_callers(module: &mut Module, names: &[&str]) -> Result<()> {
    if !has_op(module, "gpu.launch_func") {
        return Ok(());
    }
    let is_exported = |op: &&mut Op| {
        op.name == "func.func" && op.symbol().is_some_and(|it| names.contains(&&*it))
    };
    let mut functions = module.root.children_mut().filter(is_exported);
    functions.try_for_each(|function| register_arguments(function, &mut module.values, |_| true))
}

/// Gives `main` its [`symbol`], in a program in the LLVM dialect.
pub(crate) fn rename_main(module: &mut Module) {
    let new = symbol("main");
    module.root.walk_mut(&mut |op| match &*op.name {
        "llvm.func" if op.symbol().as_deref() == Some("main") => {
            op.set("sym_name", Attribute::string(new))
        }
        "llvm.call"
            if op.get("callee").and_then(Attribute::as_symbol).is_some_and(|it| it == ["main"]) =>
        {
            op.set("callee", Attribute::symbol(&[new]))
        }
        _ => {}
    });
}

/// Keeps the function, and keeps it from computing in the memory of its tensor arguments.
fn keep_arguments(function: &mut Op) {
    function.remove("sym_visibility");
    let Some((inputs, _)) = function.get("function_type").and_then(|it| it.as_type().as_function())
    else {
        return;
    };
    let given = function.get("arg_attrs").and_then(Attribute::as_list).unwrap_or_default();
    let attributes = inputs.iter().enumerate().map(|(at, input)| {
        let given = given.get(at).map_or("{}", Attribute::text);
        match given {
            _ if !input.is_tensor() || given.contains("bufferization.writable") => given.into(),
            "{}" => "{bufferization.writable = false}".into(),
            _ => given.replacen('{', "{bufferization.writable = false, ", 1),
        }
    });
    if inputs.iter().any(Type::is_tensor) {
        function.set("arg_attrs", format!("[{}]", attributes.collect::<Vec<String>>().join(", ")));
    }
}

/// The plain buffer that holds a value of type `of`.
fn holder(of: &Type) -> MemRef {
    let scalar =
        || MemRef { shape: Some(Vec::new()), element: of.clone(), layout: None, space: None };
    of.as_memref().map_or_else(scalar, |it| MemRef { layout: None, space: None, ..it })
}

/// Allocates `%{name}` and moves its sizes and elements. `source` is what it is a copy of, for output.
fn transfer(text: &mut String, name: &str, of: &Type, source: Option<&str>) -> Result<()> {
    let (holder, direction) = (holder(of), if source.is_some() { "%out" } else { "%in" });
    let unfit = || format!("a value of type {of} cannot be passed in or out");
    let (shape, bytes) =
        holder.shape.clone().zip(element_bytes(&holder.element)).with_context(unfit)?;
    let (holder, mut dynamic) = (Type::from(holder), Vec::new());
    writeln!(text, "%{name}.bytes0 = arith.constant {bytes} : index")?;
    for (at, size) in shape.iter().enumerate() {
        writeln!(text, "%{name}.axis{at} = arith.constant {at} : index")?;
        let mut number = "%c0".to_owned();
        if let Some(source) = source {
            number = format!("%{name}.dim{at}");
            writeln!(text, "{number} = memref.dim {source}, %{name}.axis{at} : {of}")?;
        }
        writeln!(
            text,
            "%{name}.size{at} = func.call @mgpu_number({direction}, {number}) : (i1, index) -> index"
        )?;
        writeln!(
            text,
            "%{name}.bytes{} = arith.muli %{name}.bytes{at}, %{name}.size{at} : index",
            at + 1
        )?;
        dynamic.extend(size.is_none().then(|| format!("%{name}.size{at}")));
    }
    writeln!(text, "%{name} = memref.alloc({}) {{alignment = 64}} : {holder}", dynamic.join(", "))?;
    match source {
        Some(source) if of.is_memref() => {
            writeln!(text, "memref.copy {source}, %{name} : {of} to {holder}")?
        }
        Some(source) => writeln!(text, "memref.store {source}, %{name}[] : {holder}")?,
        None => {}
    }
    writeln!(
        text,
        "%{name}.start = memref.extract_aligned_pointer_as_index %{name} : {holder} -> index"
    )?;
    let bytes = format!("%{name}.bytes{}", shape.len());
    writeln!(
        text,
        "func.call @mgpu_transfer({direction}, %{name}.start, {bytes}) : (i1, index, index) -> ()"
    )?;
    Ok(())
}

/// Adds [`FUNCTION`] to a program that has no tensors left.
pub(crate) fn add_caller(module: &mut Module, name: &str) -> Result<()> {
    let signature =
        module.root.lookup(name).and_then(|it| it.get("function_type")?.as_type().as_function());
    let (inputs, results) =
        signature.with_context(|| format!("the program has no function @{name}"))?;
    let uses_device = has_op(module, "gpu.launch_func") || has_op(module, "gpu.memset");
    let [mut read, mut write, mut free, mut finish] = [const { String::new() }; 4];

    for (at, input) in inputs.iter().enumerate() {
        transfer(&mut read, &format!("input{at}"), input, None)?;
        let (plain, holder) = (holder(input), Type::from(holder(input)));
        let Some(memref) = input.as_memref() else {
            writeln!(read, "%argument{at} = memref.load %input{at}[] : {holder}")?;
            continue;
        };
        let laid_out = Type::from(MemRef { space: None, ..memref });
        writeln!(read, "%laid_out{at} = memref.cast %input{at} : {holder} to {laid_out}")?;
        writeln!(
            read,
            "%argument{at} = memref.memory_space_cast %laid_out{at} : {laid_out} to {input}"
        )?;
        if uses_device {
            let unranked = Type::from(MemRef { shape: None, ..plain });
            writeln!(read, "%any{at} = memref.cast %input{at} : {holder} to {unranked}")?;
            writeln!(read, "gpu.host_register %any{at} : {unranked}")?;
        }
        if results.is_empty() {
            transfer(&mut write, &format!("output{at}"), input, Some(&format!("%argument{at}")))?;
        }
    }
    for (at, result) in results.iter().enumerate() {
        transfer(&mut write, &format!("output{at}"), result, Some(&format!("%result{at}")))?;
        if result.is_memref() && module.root.has(FREES_BUFFERS) {
            writeln!(free, "memref.dealloc %result{at} : {result}")?;
        }
    }
    if module.root.lookup(FREE_WEIGHTS).is_some() {
        writeln!(finish, "func.call @{FREE_WEIGHTS}() : () -> ()")?;
    }
    let list = |prefix: &str, count| {
        (0..count).map(|at| format!("%{prefix}{at}")).collect::<Vec<_>>().join(", ")
    };
    let call = format!(
        "{}{} func.call {}({}) : {}",
        list("result", results.len()),
        if results.is_empty() { "" } else { " =" },
        Attribute::symbol(&[name]),
        list("argument", inputs.len()),
        Type::function(&inputs, &results)
    );
    let text = fill(
        include_str!("../library/entry.mlir"),
        &[
            ("INPUT", &INPUT),
            ("OUTPUT", &OUTPUT),
            ("WEIGHTS", &WEIGHTS),
            ("FAILED", &FAILED),
            ("READ_ARGUMENTS", &read),
            ("CALL", &call),
            ("WRITE_RESULTS", &write),
            ("FREE_RESULTS", &free),
            ("FINISH", &finish),
        ],
    );
    declare(&mut module.root, Op::verbatim(FUNCTION, &text));
    Ok(())
}
