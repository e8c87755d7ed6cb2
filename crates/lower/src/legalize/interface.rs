//! What a kernel and its launches must agree on: the parameters, the shape of a block, and the
//! flag that a failed assertion sets.

use std::collections::{HashMap, HashSet};

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Block, Builder, Module, Op, Type, Value, Values};

use super::low::{Low, is_legal, members};
use crate::emit::Emit;
use crate::kernel::{lanes, printing, subgroups};
use crate::library::{Library, rewrite_scope};
use crate::views::{self, Constants, callee, is_kernel, launch, launched};

const ASSERTION_FLAG: &str = include_str!("../../library/assertion-flag.mlir");
const ASSERTION_MESSAGE: &str = "mgpu: an assertion failed in a kernel";
const REQUIRED_BLOCK: &str = "reqd_work_group_size";
const THREAD_ID: &str = "_Z12get_local_idj";
const BLOCK_SIZE: &str = "_Z14get_local_sizej";

/// Marks a kernel that only this program can launch, so that its parameters may change freely.
pub const GENERATED: &str = "mgpu.generated";

/// How a kernel's parameters have changed.
#[derive(Default)]
struct Extras {
    /// The positions of those that it has lost, since it never used them.
    dropped: HashSet<usize>,
    /// The three sizes of its block, which is launched as one row.
    block_shape: bool,
    assertion_flag: bool,
}

pub fn kernel_type(values: &Values, parameters: &[Value]) -> Type {
    let types: Vec<&str> = parameters.iter().map(|&it| values[it].text()).collect();
    format!("!llvm.func<void ({})>", types.join(", ")).into()
}

pub fn agree(Module { root, values, aliases, .. }: &mut Module) -> Result<()> {
    let constants = views::constants(root);
    views::for_each_scope(root, &mut |scope| {
        // Whether some launch of each kernel may have a block of several rows.
        let mut has_rows: HashMap<Vec<String>, bool> = HashMap::new();
        for (path, op) in scope.walk().filter_map(|op| Some((launched(op)?, op))) {
            let sizes = &op.operand_groups()[launch::BLOCK][1..];
            *has_rows.entry(path).or_default() |=
                sizes.iter().any(|it| constants.get(&it[0]) != Some(&1));
        }
        let mut extras = HashMap::new();
        for kernels in scope.children_mut().filter(|op| op.name == "gpu.module") {
            remove_helpers(kernels);
            let module = kernels.symbol().unwrap_or_default();
            let sizes: HashMap<String, i128> = subgroups::chosen(kernels).into_iter().collect();
            for kernel in kernels.children_mut().filter(|op| is_kernel(op) && op.body().is_some()) {
                let path = vec![module.clone(), kernel.symbol().unwrap_or_default()];
                let size = sizes.get(&path[1]).copied().unwrap_or(subgroups::XE_SIZE);
                let taken =
                    adapt_kernel(kernel, values, &constants, has_rows.get(&path).copied(), size)?;
                extras.insert(path, taken);
            }
        }
        rewrite_scope(
            scope,
            values,
            aliases,
            &mut |op: &Op, b: &mut Builder, library: &mut Library| {
                let extras = launched(op).and_then(|path| extras.get(&path));
                Ok(extras.map(|extras| adapt_launch(op.clone(), b, library, extras)).is_some())
            },
        )
    })
}

/// Their calls have been inlined.
fn remove_helpers(kernels: &mut Op) {
    let roots = kernels.children().filter(|op| is_kernel(op));
    let used: HashSet<String> =
        roots.flat_map(|it| views::reached_functions(kernels, it)).filter_map(Op::symbol).collect();
    let is_unused = |op: &Op| {
        op.name == "llvm.func"
            && op.body().is_some()
            && op.symbol().is_some_and(|it| !used.contains(&it))
    };
    kernels.blocks_mut().for_each(|block| block.ops.retain(|op| !is_unused(op)));
}

/// The pieces in which a value is passed, if not whole. The CPU driver crashes on a struct.
fn pieces(of: &Type) -> Option<Vec<Type>> {
    match (of.as_vector(), of.integer_bits()) {
        (Some(vector), _) if !is_legal(of) => Some(vec![vector.element.clone(); vector.lanes()]),
        (_, Some(bits @ 65..)) => Some(vec![Type::integer(64), Type::integer(bits - 64)]),
        _ => members(of),
    }
}

fn send(b: &mut Builder, value: Value) -> Vec<Value> {
    let of = b.type_of(value);
    let Some(pieces) = pieces(&of) else {
        return vec![value];
    };
    let piece = |(at, piece): (usize, &Type)| {
        let piece = if of.integer_bits().is_some() {
            let shifted = b.with("lshr", value, 64 * at);
            b.fit(shifted, piece)
        } else if of.as_vector().is_some() {
            b.lane(value, at)
        } else {
            b.member(value, at, piece)
        };
        send(b, piece)
    };
    pieces.iter().enumerate().flat_map(piece).collect()
}

fn receive(b: &mut Builder, of: &Type, parameters: &mut Vec<Value>) -> Value {
    let Some(pieces) = pieces(of) else {
        parameters.push(b.values.add(of));
        return parameters[parameters.len() - 1];
    };
    let pieces: Vec<Value> = pieces.iter().map(|piece| receive(b, piece, parameters)).collect();
    if of.integer_bits().is_none() {
        return b.assemble(of, &pieces);
    }
    let [low, high] = [0, 1].map(|at| b.fit(pieces[at], of));
    let high = b.with("shl", high, 64);
    b.two("or", low, high)
}

/// `has_rows` is `None` for a kernel that the program never launches. Another program may, so it
/// gets no extras.
fn adapt_kernel(
    kernel: &mut Op,
    values: &mut Values,
    constants: &Constants,
    has_rows: Option<bool>,
    subgroup_size: i128,
) -> Result<Extras> {
    let calls =
        |kernel: &Op, name: &str| kernel.walk().any(|op| callee(op).as_deref() == Some(name));
    let (old, mut parameters) = (kernel.regions[0].blocks[0].arguments.clone(), Vec::new());
    let (is_generated, users) = (kernel.remove(GENERATED).is_some(), kernel.users());
    let extras = Extras {
        dropped: (0..old.len())
            .filter(|&at| is_generated && !users.contains_key(&old[at]))
            .collect(),
        block_shape: kernel.remove(subgroups::CONSECUTIVE).is_some() && has_rows == Some(true),
        assertion_flag: calls(kernel, printing::FAILED) && has_rows.is_some(),
    };
    let mut b = Builder::new(values, kernel.location.clone());
    for (_, &parameter) in old.iter().enumerate().filter(|it| !extras.dropped.contains(&it.0)) {
        let of = b.type_of(parameter);
        if pieces(&of).is_none() {
            parameters.push(parameter);
        } else {
            let whole = receive(&mut b, &of, &mut parameters);
            b.values.replace(parameter, whole);
        }
    }
    let shape = extras
        .block_shape
        .then(|| [(); 3].map(|()| receive(&mut b, &"i64".into(), &mut parameters)));
    let flag = extras.assertion_flag.then(|| receive(&mut b, &Type::pointer(1), &mut parameters));
    kernel.regions[0].blocks[0].ops.splice(0..0, b.ops);
    if parameters != old {
        kernel.set("function_type", &kernel_type(values, &parameters));
        kernel.remove("arg_attrs");
        kernel.regions[0].blocks[0].arguments = parameters;
    }
    if let Some(sizes) =
        kernel.get(REQUIRED_BLOCK).and_then(Attribute::as_integers).filter(|_| extras.block_shape)
    {
        kernel.set(REQUIRED_BLOCK, Attribute::array("i32", [sizes.iter().product(), 1, 1]));
    }
    // A thread that leaves would keep the others waiting at a barrier.
    if !calls(kernel, "_Z7barrierj") {
        stop_after_failures(kernel);
    }
    kernel.rewrite(values, |op, b| {
        let dimension = op.operands.first().and_then(|it| constants.get(it)).map(|&it| it as usize);
        let value = match (callee(&op).as_deref(), shape.zip(dimension)) {
            (Some(lanes::SIZE), _) => b.integer(subgroup_size, "i32"),
            (Some(BLOCK_SIZE), Some((shape, dimension))) => shape[dimension],
            (Some(THREAD_ID), Some((shape, dimension))) => {
                let along_row = b.integer(0, "i32");
                let number = b.again(&op, &[along_row], "i64");
                let rest =
                    shape[..dimension].iter().fold(number, |rest, &size| b.two("udiv", rest, size));
                b.two("urem", rest, shape[dimension])
            }
            (Some(printing::FAILED), _) => {
                let set = b.integer(1, "i32");
                flag.into_iter().for_each(|flag| b.op("llvm.store", &[set, flag]).finish());
                return Ok(());
            }
            _ => {
                b.push(op);
                return Ok(());
            }
        };
        b.answer(&op, value);
        Ok(())
    })?;
    Ok(extras)
}

/// What follows a failed assertion may be just the access that it guards.
fn stop_after_failures(kernel: &mut Op) {
    let blocks = &mut kernel.regions[0].blocks;
    let mut at = 0;
    while let Some(block) = blocks.get_mut(at) {
        at += 1;
        if let Some(failure) =
            block.ops.iter().position(|op| callee(op).as_deref() == Some(printing::FAILED))
        {
            let ops = block.ops.split_off(failure + 1);
            block.ops.push(Op::new("llvm.return"));
            blocks.push(Block { label: format!("unreached{at}"), arguments: Vec::new(), ops });
        }
    }
}

fn adapt_launch(mut op: Op, b: &mut Builder, library: &mut Library, extras: &Extras) {
    const FLAG: &str = "mgpu_assertion_flag";
    let mut groups = op.operand_groups();
    let given = groups[launch::ARGUMENTS].iter().enumerate();
    let kept = given.filter(|it| !extras.dropped.contains(&it.0));
    let mut arguments: Vec<Value> = kept.flat_map(|it| send(b, *it.1)).collect();
    // Devices form subgroups row by row, or in tiles.
    if extras.block_shape {
        let sizes = groups[launch::BLOCK].concat();
        arguments.extend(sizes.iter().map(|&size| b.fit(size, "i64")));
        let one = b.integer(1, b.type_of(sizes[0]));
        let row = sizes.iter().fold(one, |product, &size| b.two("mul", product, size));
        groups[launch::BLOCK].clone_from_slice(&[vec![row], vec![one], vec![one]]);
    }
    let flag = extras.assertion_flag.then(|| b.llvm_call(FLAG, &[]).result("!llvm.ptr"));
    arguments.extend(flag);
    groups[launch::ARGUMENTS] = arguments;
    op.set_operand_groups(&groups);
    b.push(op);
    let Some(flag) = flag else {
        return;
    };
    library.instantiate(
        ASSERTION_FLAG,
        FLAG,
        &[("MESSAGE", &ASSERTION_MESSAGE), ("LENGTH", &(ASSERTION_MESSAGE.len() + 1))],
    );
    for name in ["mgpuMemAlloc", "mgpuMemFree", "mgpuStreamSynchronize", "write", "exit"] {
        library.declare_c(name);
    }
    for stream in &groups[launch::STREAM] {
        b.llvm_call("mgpuStreamSynchronize", &[*stream]).finish();
    }
    b.llvm_call(&format!("{FLAG}_check"), &[flag]).finish();
}
