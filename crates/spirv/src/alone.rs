//! Cuts a module down to one kernel.
//!
//! Intel's CPU driver carries state from one kernel to the next while it builds a module, so that
//! the guard `n - id > 0` in one inverts `id < n` in another.

use foldhash::HashSet;
use rspirv::spirv::{Decoration, Op, StorageClass};

use super::grammar::{HEADER_WORDS, Instruction, emit, instructions};
use super::index::Index;
use super::operands::is_variable;
use super::usage::visit_inputs;

/// The functions and the global values that `function` reaches, itself among them.
fn reached(index: &Index, function: u32) -> HashSet<u32> {
    let (mut seen, mut pending) = (HashSet::from_iter([function]), vec![function]);
    while let Some(id) = pending.pop() {
        for instruction in index.body(id).chain(index.definition(id)) {
            visit_inputs(index, instruction, |input| {
                let is_global = |it: Instruction| it.is(Op::Function) || index.is_global(it);
                if index.definition(input).is_some_and(is_global) && seen.insert(input) {
                    pending.push(input);
                }
            });
        }
    }
    seen
}

fn entries<'a>(index: &Index<'a>) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
    index.instructions().take_while(|it| !it.is(Op::Function)).filter(|it| it.is(Op::EntryPoint))
}

/// Whether kernels can leave values for each other in a variable, of which each build has its own.
pub fn shares_variables(index: &Index) -> bool {
    let constant =
        |it: Instruction| it.is(Op::Decorate) && it.word(2) == Decoration::Constant as u32;
    let constants: HashSet<u32> =
        index.instructions().filter(|&it| constant(it)).map(|it| it.word(1)).collect();
    let is_mutable = |it: Instruction| {
        is_variable(it)
            && it.word(3) == StorageClass::CrossWorkgroup as u32
            && !constants.contains(&it.word(2))
    };
    let variables: HashSet<u32> =
        index.instructions().filter(|&it| is_mutable(it)).map(|it| it.word(2)).collect();
    let mut taken = HashSet::default();
    !variables.is_empty()
        && entries(index).any(|entry| {
            reached(index, entry.word(2)).intersection(&variables).any(|&id| !taken.insert(id))
        })
}

/// The module with only the entry point at `position`, and the functions that it reaches.
pub fn keep_only(index: &Index, position: usize) -> Vec<u32> {
    let Some(entry) = entries(index).nth(position) else {
        return index.words.to_vec();
    };
    let mut kept = reached(index, entry.word(2));
    // A constant stays, and so must a function whose address it is.
    for pointer in index.instructions().filter(|it| it.is(Op::ConstantFunctionPointerINTEL)) {
        kept.extend(reached(index, pointer.word(3)));
    }
    let dropped = index.functions.keys().filter(|id| !kept.contains(id));
    let gone: HashSet<u32> =
        dropped.flat_map(|&id| index.body(id)).filter_map(|it| it.result()).collect();

    let mut new = index.words[..HEADER_WORDS].to_vec();
    let mut is_inside_dropped = false;
    for instruction in instructions(index.words) {
        if instruction.is(Op::Function) {
            is_inside_dropped = gone.contains(&instruction.word(2));
        }
        let is_dropped = match instruction.op() {
            Some(Op::EntryPoint) => instruction.start != entry.start,
            Some(Op::ExecutionMode | Op::ExecutionModeId) => instruction.word(1) != entry.word(2),
            Some(Op::Name | Op::Decorate | Op::DecorateId | Op::DecorateString) => {
                gone.contains(&instruction.word(1))
            }
            Some(Op::GroupDecorate) => {
                let left =
                    instruction.words_from(1).iter().copied().filter(|id| !gone.contains(id));
                emit(&mut new, Op::GroupDecorate, &left.collect::<Vec<_>>());
                true
            }
            // Debug information may speak of any function, and so the module stays whole.
            Some(Op::ExtInst)
                if !is_inside_dropped
                    && instruction.words_from(5).iter().any(|id| gone.contains(id))
                    && index.is_global(instruction) =>
            {
                return index.words.to_vec();
            }
            _ => is_inside_dropped,
        };
        if !is_dropped {
            new.extend_from_slice(instruction.words);
        }
    }
    new
}
