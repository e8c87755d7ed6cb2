//! Repairs the signed conversion of a boolean, which the SPIR-V back end of LLVM 22 and 23 makes +1.
//!
//! It writes a select of 1 or 0, and then `OpConvertSToF`. But so does a sound `zext` followed by
//! `sitofp`. LLVM's optimizer always makes that pair a `uitofp`, so the two can be told apart if
//! the module shows whether it has been optimized.

use foldhash::{HashMap, HashSet};
use rspirv::spirv::{Decoration, FunctionControl, FunctionParameterAttribute, Op, StorageClass};

use super::grammar::{BOUND, HEADER_WORDS, Instruction, MAX_BOUND, emit, instructions};
use super::index::Index;
use super::usage::visit_inputs;
use super::{Error, Result};

const GENERATOR: usize = 2;
/// The back end's registered number. The lower half of the word is LLVM's major version.
const LLVM_BACK_END: u32 = 43;

/// `None` if the module needs no repair.
pub fn repair(index: &Index) -> Result<Option<Vec<u32>>> {
    if index.words[GENERATOR] >> 16 != LLVM_BACK_END {
        return Ok(None);
    }
    let pairs = index.instructions().zip(index.instructions().skip(1));
    let mut suspects: HashMap<u32, Instruction> = pairs
        .filter(|&(select, convert)| is_suspect(index, select, convert))
        .map(|(it, convert)| (it.word(2), convert))
        .collect();
    if suspects.is_empty() {
        return Ok(None);
    }
    // The back end's own select has no name, and no other use.
    for instruction in index.instructions() {
        visit_inputs(index, instruction, |id| {
            if suspects.get(&id).is_some_and(|convert| convert.start != instruction.start) {
                suspects.remove(&id);
            }
        });
    }
    match suspects.values().min_by_key(|it| it.start).map(|first| (first, is_optimized(index))) {
        None | Some((_, Some(false))) => Ok(None),
        Some((_, Some(true)))
            if index.words[BOUND] as usize + suspects.len() <= MAX_BOUND as usize =>
        {
            Ok(Some(negated(index.words, &suspects)))
        }
        Some((first, _)) => Err(Error(format!(
            "the SPIR-V module converts a boolean to a float ({first}), and does not show whether true \
             means -1 or +1: LLVM writes +1 for both; select between two float constants instead, or \
             lower the program with `mgpu run`"
        ))),
    }
}

fn is_suspect(index: &Index, select: Instruction, convert: Instruction) -> bool {
    let scalar = |id: u32| {
        index.definition(id).and_then(|it| {
            if it.is(Op::TypeVector) { index.definition(it.word(2)) } else { Some(it) }
        })
    };
    let width = |it: Instruction| scalar(it.word(1)).map(|it| it.word(2));
    let is_all = |id: u32, wanted: u64| match index.definition(id) {
        Some(it) if it.is(Op::ConstantComposite) => {
            it.words_from(3).iter().all(|&lane| index.integer(lane) == Some(wanted))
        }
        Some(it) if it.is(Op::ConstantNull) => wanted == 0,
        _ => index.integer(id) == Some(wanted),
    };
    select.is(Op::Select)
        && convert.is(Op::ConvertSToF)
        && convert.word(3) == select.word(2)
        && width(select) == width(convert)
        && is_all(select.word(4), 1)
        && is_all(select.word(5), 0)
}

/// The optimizer marks every buffer that is only read, and names the blocks that it makes.
fn is_optimized(index: &Index) -> Option<bool> {
    const READ_ONLY: [u32; 2] =
        [Decoration::FuncParamAttr as u32, FunctionParameterAttribute::NoWrite as u32];
    let forbids = |it: Instruction| {
        it.is(Op::Function) && it.word(3) & FunctionControl::DONT_INLINE.bits() != 0
    };
    let is_trace = |it: Instruction| match it.op() {
        Some(Op::Decorate) => it.words_from(2) == READ_ONLY,
        Some(Op::Name) => ["._crit_edge", ".lr.ph", ".preheader"]
            .iter()
            .any(|name| it.string_starts_with(2, name)),
        _ => false,
    };
    if index.instructions().any(is_trace) {
        return Some(true);
    }
    (index.instructions().any(forbids) || reads_only_some_buffer(index)).then_some(false)
}

fn reads_only_some_buffer(index: &Index) -> bool {
    // The parameter that each pointer comes from.
    let mut origins: HashMap<u32, u32> = HashMap::default();
    let (mut read, mut other) = (HashSet::default(), HashSet::default());
    for instruction in index.instructions() {
        let origin = origins.get(&instruction.word(3)).copied();
        match (instruction.op(), origin) {
            (Some(Op::FunctionParameter), _) => {
                let pointer = index.defined_as(instruction.word(1), Op::TypePointer);
                if pointer.is_some_and(|it| it.word(2) == StorageClass::CrossWorkgroup as u32) {
                    origins.insert(instruction.word(2), instruction.word(2));
                }
            }
            (Some(Op::Bitcast | Op::PtrAccessChain | Op::InBoundsPtrAccessChain), Some(origin)) => {
                origins.insert(instruction.word(2), origin);
            }
            (Some(Op::Load), Some(origin)) => _ = read.insert(origin),
            _ => {}
        }
    }
    for instruction in index.instructions().skip_while(|it| !it.is(Op::Function)) {
        if !instruction.is(Op::Load)
            && instruction.result().is_none_or(|it| !origins.contains_key(&it))
        {
            visit_inputs(index, instruction, |id| other.extend(origins.get(&id).copied()));
        }
    }
    !read.is_subset(&other)
}

/// Puts `0 - select` between each select and its conversion.
fn negated(old: &[u32], suspects: &HashMap<u32, Instruction>) -> Vec<u32> {
    let mut new = old[..HEADER_WORDS].to_vec();
    let mut previous_type = 0;
    for instruction in instructions(old) {
        if instruction.is(Op::ConvertSToF) && suspects.contains_key(&instruction.word(3)) {
            let negative = new[BOUND];
            new[BOUND] += 1;
            emit(&mut new, Op::SNegate, &[previous_type, negative, instruction.word(3)]);
            emit(&mut new, Op::ConvertSToF, &[instruction.word(1), instruction.word(2), negative]);
        } else {
            new.extend_from_slice(instruction.words);
        }
        previous_type = instruction.word(1);
    }
    new
}
