//! Finds the values that a module really uses.
//!
//! MLIR passes every memref's base pointer, which may be garbage, and unoptimised code packs it
//! into a descriptor that is never read. So use is followed backwards through calls, casts and
//! the fields of structs. A value is revisited only when one more of its eight field bits is
//! set, which keeps the work linear.

use foldhash::HashMap;
use rspirv::spirv::{Op, OpenclStd100Op};

use super::grammar::{BOUND, Instruction};
use super::index::Index;

/// A bit for each of a struct's first fields; the last bit stands for all the others.
type Fields = u8;
const WHOLE: Fields = Fields::MAX;
const LAST_FIELD: u32 = Fields::BITS - 1;

pub struct Usage {
    used: Vec<Fields>,
    pending: Vec<u32>,
}

impl Usage {
    pub fn analyse(index: &Index) -> Self {
        let mut usage = Usage { used: vec![0; index.words[BOUND] as usize], pending: Vec::new() };
        // The arguments that calls pass for each parameter.
        let mut arguments: HashMap<u32, Vec<u32>> = HashMap::default();
        for instruction in index.instructions().skip_while(|it| !it.is(Op::Function)) {
            if instruction.is(Op::FunctionCall)
                && let Some(callee) = index.functions.get(&instruction.word(3))
                && callee.entry.is_some()
            {
                for (&parameter, &argument) in
                    callee.parameters.iter().zip(instruction.words_from(4))
                {
                    arguments.entry(parameter).or_default().push(argument);
                }
            } else if !only_forwards(instruction) {
                visit_inputs(index, instruction, |id| usage.mark(id, WHOLE));
            }
        }
        while let Some(id) = usage.pending.pop() {
            let fields = usage.used[id as usize];
            for &argument in arguments.get(&id).into_iter().flatten() {
                usage.mark(argument, fields);
            }
            if let Some(definition) = index.definition(id).filter(|&it| only_forwards(it)) {
                usage.mark_sources(definition, fields);
            }
        }
        usage
    }

    pub fn is_used(&self, id: u32) -> bool {
        self.used.get(id as usize).is_some_and(|&fields| fields != 0)
    }

    fn mark(&mut self, id: u32, fields: Fields) {
        if let Some(used) = self.used.get_mut(id as usize)
            && fields & !*used != 0
        {
            *used |= fields;
            self.pending.push(id);
        }
    }

    fn mark_sources(&mut self, definition: Instruction, fields: Fields) {
        let bit = |field: u32| 1 << field.min(LAST_FIELD);
        match (definition.op(), definition.words_from(3)) {
            (Some(Op::CompositeExtract), &[composite, field, ..]) => {
                self.mark(composite, bit(field))
            }
            (Some(Op::CompositeInsert), &[object, composite, field, ref deeper @ ..]) => {
                if fields & bit(field) != 0 {
                    self.mark(object, WHOLE);
                }
                let replaces_field = deeper.is_empty() && field < LAST_FIELD;
                self.mark(composite, if replaces_field { fields & !bit(field) } else { fields });
            }
            (Some(Op::Phi), pairs) => pairs.iter().step_by(2).for_each(|&id| self.mark(id, fields)),
            (Some(Op::Select), &[condition, first, second]) => {
                self.mark(condition, WHOLE);
                self.mark(first, fields);
                self.mark(second, fields);
            }
            _ => _ = definition.visit_ids(|position| self.mark(definition.word(position), WHOLE)),
        }
    }
}

/// Whether the operands matter only if the result does.
fn only_forwards(instruction: Instruction) -> bool {
    matches!(
        instruction.op(),
        Some(
            Op::Bitcast
                | Op::CompositeExtract
                | Op::CompositeInsert
                | Op::CopyObject
                | Op::Phi
                | Op::PtrCastToGeneric
                | Op::Select
        )
    )
}

/// Visits every word that may be an id the instruction computes with.
pub fn visit_inputs(index: &Index, instruction: Instruction, mut visit: impl FnMut(u32)) {
    if !instruction.is(Op::ExtInst) {
        instruction.visit_ids(|position| visit(instruction.word(position)));
        return;
    }
    let set = index.definition(instruction.word(3));
    let is_debug_information = ["NonSemantic.", "OpenCL.DebugInfo", "SPIRV.debug", "DebugInfo"]
        .iter()
        .any(|prefix| set.is_some_and(|set| set.string_starts_with(2, prefix)));
    if !is_debug_information {
        (5..end_of_arguments(index, instruction))
            .for_each(|position| visit(instruction.word(position)));
    }
}

/// The position at which the ids of an `OpExtInst` end.
pub fn end_of_arguments(index: &Index, instruction: Instruction) -> usize {
    let has_literal = opencl_instruction(index, instruction).is_some_and(ends_with_literal);
    instruction.words.len() - usize::from(has_literal)
}

/// Which instruction of the `OpenCL.std` set this is.
pub fn opencl_instruction(index: &Index, instruction: Instruction) -> Option<OpenclStd100Op> {
    if !instruction.is(Op::ExtInst) {
        return None;
    }
    let set = index.definition(instruction.word(3))?;
    OpenclStd100Op::from_u32(instruction.word(4))
        .filter(|_| set.string_starts_with(2, "OpenCL.std"))
}

fn ends_with_literal(op: OpenclStd100Op) -> bool {
    use OpenclStd100Op::*;
    matches!(
        op,
        vloadn | vload_halfn | vloada_halfn | vstore_half_r | vstore_halfn_r | vstorea_halfn_r
    )
}
