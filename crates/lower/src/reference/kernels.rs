//! Makes each device function a host function that takes its thread's ids as parameters, and each
//! launch a nest of loops.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, MemRef, Module, Op, Type, Value, Values};

use crate::Target;
use crate::emit::Emit;
use crate::kernel::collectives::combining_op;
use crate::kernel::memory::is_workgroup;
use crate::library::{Library, rewrite_host};
use crate::views::{self, callee, launch, launched, refusal};

/// The ids that follow a function's own parameters, three of each.
const IDS: [&str; 4] = ["gpu.grid_dim", "gpu.block_dim", "gpu.block_id", "gpu.thread_id"];

pub fn move_to_host(module: &mut Module, target: Target) -> Result<()> {
    let Module { root, values, aliases, .. } = module;
    let shares_memory =
        |op: &Op| op.results.iter().any(|&it| is_workgroup(&values[it])) && !views::is_view(op);
    let communicates = |op: &Op| {
        op.name.starts_with("gpu.subgroup_")
            || matches!(op.dialect(), "xegpu" | "xevm" | "spirv")
            || matches!(
                &*op.name,
                "gpu.all_reduce"
                    | "gpu.ballot"
                    | "gpu.barrier"
                    | "gpu.lane_id"
                    | "gpu.num_subgroups"
                    | "gpu.rotate"
                    | "gpu.shuffle"
                    | crate::kernel::warps::NAME
            )
            || op.name == "gpu.dynamic_shared_memory"
            || (shares_memory(op) && op.name != "memref.get_global")
    };
    if let Some(op) = views::device_ops(root).find(|op| communicates(op)) {
        return Err(refusal(
            aliases,
            op,
            "the threads of this kernel work together, and loops run one at a time",
        ));
    }
    if let Some(op) = root.walk().find(|op| op.name == "gpu.binary") {
        return Err(refusal(aliases, op, "its kernels are compiled already"));
    }
    views::for_each_scope(root, &mut |scope| {
        let mut moved = Vec::new();
        for block in scope.blocks_mut() {
            for kernels in block.ops.extract_if(.., |op| op.name == "gpu.module") {
                moved.extend(members(kernels, values, target)?);
            }
        }
        moved.into_iter().for_each(|op| views::declare(scope, op));
        Ok(())
    })?;
    let no_space = |memref| MemRef { space: None, ..memref };
    views::retype(root, values, &|old| old.map_memrefs(&no_space));
    rewrite_host(module, |op: &Op, b: &mut Builder, _: &mut Library| {
        if op.name == "memref.memory_space_cast" {
            return Ok(b.answer(op, op.operands[0]));
        }
        Ok(launched(op).map(|path| loop_over_threads(op, b, &path.join("."))).is_some())
    })
}

fn loop_over_threads(op: &Op, b: &mut Builder, function: &str) {
    let groups = op.operand_groups();
    let sizes = [&groups[launch::GRID], &groups[launch::BLOCK]].concat().concat();
    let sizes: Vec<Value> = sizes.into_iter().map(|it| b.resize(it, "index")).collect();
    // x runs fastest.
    let order = [2, 1, 0, 5, 4, 3];
    b.for_each_index(&order.map(|at| sizes[at]), &mut |b, ids| {
        b.call(
            function,
            &[&groups[launch::ARGUMENTS][..], &sizes, &order.map(|at| ids[at])].concat(),
            &[],
        );
    });
    b.op("gpu.wait", &[]).define(&op.results);
}

/// The symbols of a `gpu.module`, with its name before those that it defines.
fn members(mut kernels: Op, values: &mut Values, target: Target) -> Result<Vec<Op>> {
    let prefix = kernels.symbol().unwrap_or_default();
    let is_import = |op: &Op| views::is_function(op) && op.body().is_none();
    let own: HashSet<String> =
        kernels.children().filter(|op| !is_import(op)).filter_map(Op::symbol).collect();
    let takes_ids = |op: &&Op| matches!(&*op.name, "func.func" | "gpu.func") && !is_import(op);
    let with_ids: HashSet<String> =
        kernels.children().filter(takes_ids).filter_map(Op::symbol).collect();
    let mut members: Vec<Op> = kernels
        .blocks_mut()
        .flat_map(|block| block.ops.drain(..))
        .filter(|op| op.symbol().is_some())
        .collect();
    for member in &mut members {
        if member.symbol().is_some_and(|it| with_ids.contains(&it)) {
            take_ids(member, values, &with_ids, target)?;
        }
        member.walk_mut(&mut |op| {
            if let Some(name) = op.symbol().filter(|it| own.contains(it)) {
                op.set("sym_name", Attribute::string(format!("{prefix}.{name}")));
            }
            for key in ["callee", "name", "global_name"] {
                if let Some(name) =
                    op.get(key).and_then(|it| it.as_symbol()?.pop()).filter(|it| own.contains(it))
                {
                    op.set(key, Attribute::symbol(&[&format!("{prefix}.{name}")]));
                }
            }
        });
    }
    Ok(members)
}

fn take_ids(
    function: &mut Op,
    values: &mut Values,
    with_ids: &HashSet<String>,
    target: Target,
) -> Result<()> {
    let ids: Vec<Value> = (0..3 * IDS.len()).map(|_| values.add("index")).collect();
    let named: HashMap<&str, &[Value]> = IDS.into_iter().zip(ids.chunks(3)).collect();
    function.rewrite(values, |mut op, b| {
        let id = |name: &str| named[name][views::dimension(&op).unwrap_or_default()];
        let value = match &*op.name {
            name if named.contains_key(name) => id(name),
            "gpu.global_id" => {
                let before = b.apply("arith.muli", &[id("gpu.block_id"), id("gpu.block_dim")]);
                b.apply("arith.addi", &[before, id("gpu.thread_id")])
            }
            // One thread runs at a time, and the host's conversion lacks these.
            "memref.atomic_rmw" if views::atomic_kind(&op, target).starts_with("mul") => {
                let (place, of) = (&op.operands[1..], b.type_of(op.results[0]));
                let old = b.op("memref.load", place).result(&of);
                let new = b.apply(&combining_op("mul", &of), &[old, op.operands[0]]);
                b.op("memref.store", &[&[new], place].concat()).finish();
                old
            }
            "gpu.cluster_id" => id("gpu.block_id"),
            "gpu.cluster_dim" => id("gpu.grid_dim"),
            _ => {
                if op.name == "gpu.return" {
                    op.name = "func.return".into();
                } else if callee(&op).is_some_and(|it| with_ids.contains(&it)) {
                    op.operands.extend(&ids);
                    op.remove("arg_attrs");
                }
                b.push(op);
                return Ok(());
            }
        };
        b.answer(&op, value);
        Ok(())
    })?;

    let signature = function.get("function_type").and_then(|it| it.as_type().as_function());
    let (inputs, results): (Vec<Type>, Vec<Type>) = signature.unwrap_or_default();
    let mut b = Builder::new(values, function.location.clone());
    let mut body = function.regions.remove(0);
    let entry = &mut body.blocks[0];
    // With no barrier, no thread can rely on what another leaves in workgroup memory.
    for attribution in entry.arguments.split_off(inputs.len()) {
        b.op("memref.alloca", &[]).groups(&[vec![], vec![]]).define(&[attribution]);
    }
    entry.ops.splice(0..0, b.ops.drain(..));
    entry.arguments.extend(ids.iter());
    *function = b.function(&function.symbol().unwrap_or_default(), &results, body);
    Ok(())
}
