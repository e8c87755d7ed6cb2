//! Repairs invalid things that LLVM's SPIR-V back end leaves in kernels, and that Intel's CPU
//! driver does not tolerate.

use foldhash::HashSet;
use rspirv::spirv::{Decoration, Op};

use super::grammar::{BOUND, HEADER_WORDS, Instruction, MAX_BOUND, emit, instructions};

/// A module that has no such fault comes back as it is.
pub fn repair(mut words: Vec<u32>) -> Vec<u32> {
    restore_alignments(&mut words);
    let words = truncate_operands(&words).unwrap_or(words);
    long_vectors_to_arrays(&words).unwrap_or(words)
}

/// A variable's alignment passes through a signed byte, so 128 is written as -128, and more as 0.
fn restore_alignments(words: &mut [u32]) {
    let head = instructions(words).take_while(|it| !it.is(Op::Function));
    let is_alignment = |it: &Instruction| {
        it.is(Op::Decorate) && it.words.len() == 4 && it.word(2) == Decoration::Alignment as u32
    };
    for at in Vec::from_iter(head.filter(is_alignment).map(|it| it.start + 3)) {
        words[at] = match words[at].cast_signed() {
            -128 => 128,
            0 => 256,
            _ => words[at],
        };
    }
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

/// LLVM 23 splits the load of a 32-lane vector, and keeps the type to index memory with. If only
/// pointers name such a type, it becomes an array.
fn long_vectors_to_arrays(words: &[u32]) -> Option<Vec<u32>> {
    let head = instructions(words).take_while(|it| !it.is(Op::Function));
    let is_long =
        |it: &Instruction| it.is(Op::TypeVector) && it.word(3) > 16 && it.word(3).is_power_of_two();
    let long: HashSet<u32> = head.filter(is_long).map(|it| it.word(1)).collect();
    if long.is_empty() {
        return None;
    }
    let (mut repaired, mut length_type) = (words[..HEADER_WORDS].to_vec(), None);
    for it in instructions(words) {
        let mut is_needed = it.result_type().is_some_and(|id| long.contains(&id));
        it.visit_ids(|position| is_needed |= long.contains(&it.word(position)));
        if is_needed && !matches!(it.op(), Some(Op::TypePointer | Op::Name)) {
            return None;
        }
        if it.is(Op::TypeInt) && it.word(2) == 32 {
            length_type = it.result();
        }
        if is_long(&it) {
            let length = Some(repaired[BOUND]).filter(|&id| id < MAX_BOUND)?;
            repaired[BOUND] += 1;
            emit(&mut repaired, Op::Constant, &[length_type?, length, it.word(3)]);
            emit(&mut repaired, Op::TypeArray, &[it.word(1), it.word(2), length]);
        } else {
            repaired.extend_from_slice(it.words);
        }
    }
    Some(repaired)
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
    fn an_alignment_that_went_through_a_byte_is_restored() {
        for (written, meant) in [(-128i32, 128), (0, 256), (64, 64)] {
            let bytes = module(
                &format!("OpDecorate %cell Alignment {}", written.cast_unsigned()),
                "%private = OpTypePointer Function %i32 %k = OpFunction %void None %nullary
                 %entry = OpLabel %cell = OpVariable %private Function OpReturn OpFunctionEnd",
            );
            let repaired = Module::parse(&bytes).unwrap();
            let decoration = instructions(repaired.words()).find(|it| it.is(super::Op::Decorate));
            assert_eq!(decoration.unwrap().word(3), meant);
        }
    }

    #[test]
    fn a_long_vector_becomes_an_array_unless_a_value_has_its_type() {
        let types = "%long = OpTypeVector %i32 32 %to_long = OpTypePointer Function %long
                     %private = OpTypePointer Function %i32";
        let cast = "%variable = OpVariable %private Function %cast = OpBitcast %to_long %variable
                    %lane = OpInBoundsPtrAccessChain %private %cast %one %one";
        assert_valid(Module::parse(&kernel(types, cast)).unwrap().words());
        assert_refused(&kernel(types, &format!("{cast} %all = OpLoad %long %cast")), "16 lanes");
    }
}
