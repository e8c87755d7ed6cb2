//! Repairs two invalid things that LLVM's SPIR-V back end leaves in XeGPU kernels. Intel's GPU
//! compiler tolerates both, and its CPU driver does not.

use foldhash::HashSet;
use rspirv::spirv::Op;

use super::grammar::{BOUND, HEADER_WORDS, Instruction, MAX_BOUND, emit, instructions};

/// A module that has neither fault comes back as it is.
pub fn repair(words: Vec<u32>) -> Vec<u32> {
    let words = truncate_operands(&words).unwrap_or(words);
    drop_unused_vectors(&words).unwrap_or(words)
}

/// The positions of the operands that must have the type of the result.
fn same_type_operands(instruction: Instruction) -> std::ops::Range<usize> {
    use Op::*;
    match instruction.op() {
        Some(IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | SMod) => 3..5,
        Some(BitwiseAnd | BitwiseOr | BitwiseXor) => 3..5,
        Some(ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic | Not | SNegate) => 3..4,
        _ => 0..0,
    }
}

/// LLVM 22 sometimes loses a truncation, so that a 32-bit `and` gets a 64-bit operand.
fn truncate_operands(words: &[u32]) -> Option<Vec<u32>> {
    // By id: the bits in each lane of an integer type or value, and 0 for anything else.
    let mut widths = vec![0u8; words[BOUND] as usize];
    let mut repaired: Option<Vec<u32>> = None;
    for instruction in instructions(words) {
        let width = |id: u32| widths.get(id as usize).copied().unwrap_or(0);
        let own_width = match instruction.op() {
            Some(Op::TypeInt) => u8::try_from(instruction.word(2)).unwrap_or(0),
            Some(Op::TypeVector) => width(instruction.word(2)),
            _ => instruction.result_type().map_or(0, width),
        };
        let mut truncated = Vec::new();
        for position in same_type_operands(instruction) {
            let operand = instruction.word(position);
            if own_width != 0 && width(operand) > own_width {
                let repaired = repaired.get_or_insert_with(|| words[..instruction.start].to_vec());
                let id = Some(repaired[BOUND]).filter(|&id| id < MAX_BOUND)?;
                repaired[BOUND] += 1;
                emit(repaired, Op::UConvert, &[instruction.word(1), id, operand]);
                truncated.push((position, id));
            }
        }
        if let Some(repaired) = &mut repaired {
            let start = repaired.len();
            repaired.extend_from_slice(instruction.words);
            truncated.into_iter().for_each(|(position, id)| repaired[start + position] = id);
        }
        if let Some(slot) = instruction.result().and_then(|id| widths.get_mut(id as usize)) {
            *slot = own_width;
        }
    }
    repaired
}

/// LLVM 23 splits the load of a 32-lane vector, and leaves its type behind, with a cast to a
/// pointer that nothing reads. They go, unless such a type is really in use.
fn drop_unused_vectors(words: &[u32]) -> Option<Vec<u32>> {
    let mut head = instructions(words).take_while(|it| !it.is(Op::Function));
    let is_too_long = |it: Instruction| it.is(Op::TypeVector) && it.word(3) > 16;
    head.find(|&it| is_too_long(it))?;

    let mut dropped = HashSet::default();
    for it in instructions(words) {
        let follows = match it.op() {
            Some(Op::TypePointer) => dropped.contains(&it.word(3)),
            Some(Op::Bitcast) => dropped.contains(&it.word(1)),
            _ => false,
        };
        if follows || is_too_long(it) {
            dropped.extend(it.result());
        }
    }
    let mut kept = words[..HEADER_WORDS].to_vec();
    for it in instructions(words) {
        let is_note = matches!(it.op(), Some(Op::Name | Op::Decorate));
        let subject = if is_note { Some(it.word(1)) } else { it.result() };
        if subject.is_some_and(|id| dropped.contains(&id)) {
            continue;
        }
        let mut is_needed = it.result_type().is_some_and(|id| dropped.contains(&id));
        it.visit_ids(|position| is_needed |= dropped.contains(&it.word(position)));
        if is_needed {
            return None;
        }
        kept.extend_from_slice(it.words);
    }
    Some(kept)
}

#[cfg(test)]
mod tests {
    use crate::Module;
    use crate::grammar::instructions;
    use crate::tests::{assert_refused, assert_valid, module};

    fn kernel(types: &str, body: &str) -> Vec<u8> {
        let start = "%k = OpFunction %void None %nullary %entry = OpLabel";
        module("", &format!("{types} {start} {body} OpReturn OpFunctionEnd"))
    }

    #[test]
    fn a_wide_operand_is_truncated() {
        let bytes = kernel(
            "%900 = OpConstant %i64 7",
            "%and = OpBitwiseAnd %i32 %900 %one %sum = OpIAdd %i32 %and %900
             %shift = OpShiftLeftLogical %i32 %one %900",
        );
        let repaired = Module::parse(&bytes).unwrap();
        assert_valid(repaired.words());
        let conversions = instructions(repaired.words()).filter(|it| it.is(super::Op::UConvert));
        assert_eq!(conversions.map(|it| it.word(3)).collect::<Vec<_>>(), [900, 900]);
    }

    #[test]
    fn a_long_vector_goes_only_if_it_is_unused() {
        let types = "%long = OpTypeVector %i32 32 %to_long = OpTypePointer Function %long
                     %private = OpTypePointer Function %i32";
        let cast = "%variable = OpVariable %private Function %cast = OpBitcast %to_long %variable";
        assert_valid(Module::parse(&kernel(types, cast)).unwrap().words());
        assert_refused(&kernel(types, &format!("{cast} %all = OpLoad %long %cast")), "16 lanes");
    }
}
