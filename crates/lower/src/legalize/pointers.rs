//! Gives each pointer the address space of the memory that it comes from.
//!
//! MLIR marks a thread's own memory as global, and leaves a plain `!llvm.ptr` unmarked, which
//! SPIR-V reads as private. Under CUDA both are generic. Here a pointer is generic only if it can
//! come from two kinds of memory.

use std::collections::HashMap;

use anyhow::{Ok, Result};
use mlir_tree::{Aliases, Builder, Op, Type, Value, Values};

use super::{branches, interface, low};
use crate::emit::Emit;
use crate::kernel::memory::GLOBAL;
use crate::views::refusal;

const PRIVATE: u32 = 0;
const GENERIC: u32 = 4;

type Spaces = HashMap<Value, u32>;

fn join(first: u32, second: u32) -> u32 {
    if first == second { first } else { GENERIC }
}

/// A pointer that comes from outside is in the space that its type names, or else global.
fn from_outside(declared: u32) -> u32 {
    if declared == PRIVATE { GLOBAL } else { declared }
}

fn points_nowhere(op: &Op) -> bool {
    low::is_undefined(op) || op.name == "llvm.mlir.zero"
}

/// `declared` has each pointer. Those that point nowhere are missing from the result.
fn origins(function: &Op, declared: &Spaces) -> Spaces {
    let (definitions, mut sources) = (function.definitions(), branches::sources(function));
    let mut spaces = Spaces::new();
    for (&pointer, &space) in declared {
        match definitions.get(&pointer).map(|op| (&*op.name, op)) {
            Some((_, op)) if points_nowhere(op) => {}
            Some(("llvm.alloca", _)) => _ = spaces.insert(pointer, PRIVATE),
            Some(("llvm.getelementptr" | "llvm.addrspacecast" | "llvm.bitcast", op)) => {
                _ = sources.insert(pointer, op.operands[..1].into())
            }
            Some(("llvm.select", op)) => _ = sources.insert(pointer, op.operands[1..].into()),
            None if sources.contains_key(&pointer) => {}
            _ => _ = spaces.insert(pointer, from_outside(space)),
        }
    }
    let mut dependents: HashMap<Value, Vec<Value>> = HashMap::new();
    for (&to, from) in &sources {
        from.iter().for_each(|&from| dependents.entry(from).or_default().push(to));
    }
    let mut pending: Vec<Value> = spaces.keys().copied().collect();
    while let Some(from) = pending.pop() {
        for &to in dependents.get(&from).into_iter().flatten() {
            let space = spaces.get(&to).map_or(spaces[&from], |&old| join(old, spaces[&from]));
            if spaces.insert(to, space) != Some(space) {
                pending.push(to);
            }
        }
    }
    spaces
}

pub fn infer_spaces(function: &mut Op, values: &mut Values, aliases: &Aliases) -> Result<()> {
    let pointers = function.walk().flat_map(Op::defined_values);
    let declared: Spaces =
        pointers.filter_map(|it| Some((it, values[it].pointer_space()?))).collect();
    let spaces = origins(function, &declared);
    for (&pointer, &space) in &declared {
        values[pointer] =
            Type::pointer(spaces.get(&pointer).copied().unwrap_or(from_outside(space)));
    }
    let parameters = branches::parameters(function);
    let convert = |b: &mut Builder, value: Value, to: Type| {
        if b.values[value] == to {
            return value;
        }
        if !spaces.contains_key(&value) {
            return b.op("llvm.mlir.zero", &[]).result(to);
        }
        let generic = b.cast("llvm.addrspacecast", value, Type::pointer(GENERIC));
        b.cast("llvm.addrspacecast", generic, to)
    };
    function.rewrite(values, |mut op, b| {
        let first = op.operands.first().copied().filter(|it| declared.contains_key(it));
        match (&*op.name, first) {
            _ if !op.successors.is_empty() => {
                let (deciding, mut passed) = branches::arguments(&op);
                for (label, passed) in op.successors.iter().zip(&mut passed) {
                    for (&parameter, value) in parameters[label].iter().zip(passed) {
                        *value = convert(b, *value, b.type_of(parameter));
                    }
                }
                branches::set_arguments(&mut op, deciding, passed);
            }
            ("llvm.select", _) => {
                (1..3).for_each(|at| op.operands[at] = convert(b, op.operands[at], b.type_of(op.results[0])));
            }
            ("llvm.addrspacecast", Some(first)) => {
                op.name = "llvm.bitcast".into();
                op.operands[0] = convert(b, first, b.type_of(op.results[0]));
            }
            // The drivers compare no pointers.
            ("llvm.icmp", Some(_)) => op.operands.iter_mut().for_each(|it| *it = b.cast("llvm.ptrtoint", *it, "i64")),
            ("llvm.store", Some(first)) if b.values[first] != Type::pointer(from_outside(declared[&first])) => {
                let reason = "a pointer to a thread's own or to workgroup memory cannot be stored as a global one";
                return Err(refusal(aliases, &op, reason));
            }
            ("llvm.call", _) => {
                for operand in op.operands.iter_mut().filter(|it| declared.contains_key(it)) {
                    *operand = convert(b, *operand, Type::pointer(declared[operand]));
                }
            }
            _ => {}
        }
        b.push(op);
        Ok(())
    })?;
    let arguments = &function.regions[0].blocks[0].arguments;
    if arguments.iter().any(|it| declared.get(it) != spaces.get(it)) {
        let signature = interface::kernel_type(values, arguments);
        function.set("function_type", &signature);
    }
    Ok(())
}
