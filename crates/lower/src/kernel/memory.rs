//! Gives each kind of kernel memory a form that keeps its size and its address space.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, MemRef, Module, Op, Type, Value, Values};

use crate::emit::{Emit, Layout};
use crate::library::{Library, rewrite_device};
use crate::views::{self, declare, for_each_named, functions_mut, retype};

pub const GLOBAL: u32 = 1;
pub const WORKGROUP: u32 = 3;

/// The runtime knows the variable behind `gpu.dynamic_shared_memory` by this name.
const DYNAMIC_VARIABLE: &str = "__dynamic_shmem__0";

pub fn place(module: &mut Module) -> Result<()> {
    let Module { root, values, .. } = module;
    retype(root, values, &|old| old.map_memrefs(&number_space));
    for_each_named(root, "gpu.module", &mut |scope| {
        let mut globals = Vec::new();
        for function in functions_mut(scope).filter(|op| op.name == "gpu.func") {
            replace_attributions(function, values, &mut globals);
        }
        globals.into_iter().for_each(|global| declare(scope, global));
        Ok(())
    })?;
    let is_ranked = |it: Value| values[it].as_memref().is_some_and(|it| it.shape.is_some());
    let casts =
        views::device_ops(root).filter(|op| op.name == "memref.cast" && !is_ranked(op.results[0]));
    let ranked: HashMap<Value, Value> = casts.map(|op| (op.results[0], op.operands[0])).collect();
    let mut count = 0;
    rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        match &*op.name {
            // An unranked memref's descriptor could not say which memory its pointers are to.
            "memref.cast" | "memref.dim" | "memref.rank"
                if ranked.contains_key(&op.operands[0]) =>
            {
                let mut direct = op.clone();
                direct.operands[0] = ranked[&op.operands[0]];
                b.push(direct);
            }
            "gpu.dynamic_shared_memory" => {
                let variable = workgroup_variable(b, DYNAMIC_VARIABLE, &"memref<0xi8, 3>".into());
                library.add(variable.0);
                b.op("memref.cast", &[variable.1]).define(&op.results);
            }
            "memref.alloc" | "memref.alloca" if space(b, op.results[0]) == WORKGROUP => {
                if !op.operands.is_empty() {
                    return Err(library.refuse(
                        op,
                        "workgroup memory needs a static size; use gpu.dynamic_shared_memory",
                    ));
                }
                count += 1;
                let variable = workgroup_variable(
                    b,
                    &format!("mgpu_workgroup_{count}"),
                    &b.type_of(op.results[0]),
                );
                library.add(variable.0);
                b.answer(op, variable.1);
            }
            // There is no heap. The `private-memory` step checks that a stack can stand in for it.
            "memref.alloc" => {
                let mut on_stack = op.clone();
                on_stack.name = "memref.alloca".into();
                b.push(on_stack);
            }
            "memref.dealloc" => {}
            "memref.copy" => return Ok(copy(b, op.operands[0], op.operands[1]).is_some()),
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    let used: HashSet<Value> = module.ops().flat_map(|op| op.operands.clone()).collect();
    let is_dead =
        |op: &Op| op.results.iter().any(|it| ranked.contains_key(it) && !used.contains(it));
    module.root.walk_mut(&mut |op| op.blocks_mut().for_each(|it| it.ops.retain(|op| !is_dead(op))));
    Ok(())
}

/// The address space that a memref in a kernel has once it is converted.
pub fn space(b: &Builder, buffer: Value) -> u32 {
    let space = b.values[buffer].as_memref().and_then(|memref| memref.space);
    space.and_then(|it| Attribute::from(it).as_integer()).map_or(GLOBAL, |it| it as u32)
}

pub fn is_workgroup(buffer: &Type) -> bool {
    buffer.as_memref().and_then(|memref| number_space(memref).space) == Some(WORKGROUP.to_string())
}

/// Private memory loses its mark: the `pointers` step tells it by where it comes from.
fn number_space(memref: MemRef) -> MemRef {
    let space = match memref.space.as_deref() {
        Some("#gpu.address_space<workgroup>" | "#spirv.storage_class<Workgroup>") => {
            Some(WORKGROUP.to_string())
        }
        Some("#gpu.address_space<global>" | "#spirv.storage_class<CrossWorkgroup>") => {
            Some(GLOBAL.to_string())
        }
        Some("#gpu.address_space<constant>" | "4") => Some(GLOBAL.to_string()),
        Some("#gpu.address_space<private>" | "#spirv.storage_class<Function>" | "5") => None,
        _ => memref.space,
    };
    MemRef { space, ..memref }
}

/// As a parameter, a workgroup attribution would reach the runtime with no size.
fn replace_attributions(function: &mut Op, values: &mut Values, globals: &mut Vec<Op>) {
    let (parameters, shared) = views::attribution_counts(function);
    let name = function.symbol().unwrap_or_default();
    let mut b = Builder::new(values, function.location.clone());
    let Some(body) = function.body_mut().filter(|body| body.arguments.len() > parameters) else {
        return;
    };
    for (at, attribution) in body.arguments.split_off(parameters).into_iter().enumerate() {
        if at < shared {
            let of = b.type_of(attribution);
            globals.push(workgroup_variable(&mut b, &format!("{name}_workgroup_{at}"), &of).0);
            if let Some(address) = b.ops.last_mut() {
                address.results = vec![attribution];
            }
        } else {
            b.op("memref.alloca", &[]).groups(&[vec![], vec![]]).define(&[attribution]);
        }
    }
    body.ops.splice(0..0, b.ops);
    views::forget_attributions(function);
}

/// The definition of a variable, and its address.
fn workgroup_variable(b: &mut Builder, name: &str, of: &Type) -> (Op, Value) {
    let mut global = Op::new("memref.global");
    global.set("sym_name", Attribute::string(name));
    global.set("sym_visibility", Attribute::string("private"));
    global.set("type", of);
    global.set("initial_value", Attribute::unit());
    global.set("alignment", "16 : i64");
    global.location = b.location.clone();
    (global, b.op("memref.get_global", &[]).with("name", Attribute::symbol(&[name])).result(of))
}

/// MLIR would call a function of the host.
pub fn copy(b: &mut Builder, from: Value, to: Value) -> Option<()> {
    let element = b.values[from].as_memref()?.element;
    let sizes = Layout::of(b, from)?.sizes;
    b.for_each_index(&sizes, &mut |b, indices| {
        let value = b.op("memref.load", &[&[from], indices].concat()).result(&element);
        b.op("memref.store", &[&[value, to], indices].concat()).finish();
    });
    Some(())
}
