//! Checks that every id is defined, is in scope, and is the kind of thing its place calls for.

use std::ops::Range;

use foldhash::HashSet;
use rspirv::spirv::Op;

use super::grammar::Instruction;
use super::index::Index;
use super::labels::label_operands;
use super::usage::{end_of_arguments, opencl_instruction};
use super::{Error, Result};

pub fn check(index: &Index) -> Result<()> {
    let first_function = index.functions.values().map(|f| f.extent.start).min();
    let mut checker = Checker {
        index,
        first_function: first_function.unwrap_or(index.words.len()),
        function: 0..0,
        entry: None,
        forward_pointers: HashSet::default(),
    };
    index.instructions().try_for_each(|instruction| checker.instruction(instruction))
}

struct Checker<'a> {
    index: &'a Index<'a>,
    first_function: usize,
    /// The extent and the first label of the function being read.
    function: Range<usize>,
    entry: Option<u32>,
    forward_pointers: HashSet<u32>,
}

impl<'a> Checker<'a> {
    fn instruction(&mut self, instruction: Instruction<'a>) -> Result<()> {
        let Some(op) = instruction.op() else {
            return Ok(());
        };
        match op {
            Op::Function => {
                let function = &self.index.functions[&instruction.word(2)];
                (self.function, self.entry) = (function.extent.clone(), function.entry);
            }
            Op::TypeForwardPointer => _ = self.forward_pointers.insert(instruction.word(1)),
            _ => {}
        }
        if let Some(id) = instruction.result_type()
            && let Some(definition) = self.lookup(instruction, id)?
            && !(is_type(definition) && definition.start < instruction.start)
        {
            return Err(instruction.damaged(format_args!("takes %{id} for a type")));
        }
        let mut outcome = Ok(());
        instruction.visit_ids(|position| {
            if outcome.is_ok() {
                outcome = self.operand(instruction, op, position);
            }
        });
        outcome?;
        if opencl_instruction(self.index, instruction).is_some() {
            (5..end_of_arguments(self.index, instruction))
                .try_for_each(|position| self.operand(instruction, op, position))?;
        }
        self.labels(instruction)
    }

    /// The definition of `id`, or `None` if an unknown instruction may be it.
    fn lookup(&self, user: Instruction, id: u32) -> Result<Option<Instruction<'a>>> {
        match self.index.definition(id) {
            None if !self.index.is_opaque(id) => Err(Error(format!(
                "the SPIR-V module is truncated or damaged: {user} refers to %{id}, which is \
                 never defined"
            ))),
            definition => Ok(definition),
        }
    }

    fn operand(&self, user: Instruction, op: Op, position: usize) -> Result<()> {
        let id = user.word(position);
        let Some(definition) = self.lookup(user, id)? else {
            return Ok(());
        };
        if op.is_annotation() || matches!(op, Op::Name | Op::MemberName) {
            return Ok(());
        }
        let is_value = definition.result_type().is_some() && !definition.is(Op::Function);
        let fits = match (op, position) {
            (Op::EntryPoint, 2)
            | (Op::ExecutionMode | Op::ExecutionModeId, 1)
            | (Op::FunctionCall, 3) => definition.is(Op::Function),
            (Op::EntryPoint, _) => {
                is_variable(definition) && definition.start < self.first_function
            }
            (Op::Function, _) => definition.is(Op::TypeFunction),
            (Op::ExtInst, 3) => definition.is(Op::ExtInstImport),
            (Op::Line | Op::Source, _) => definition.is(Op::String),
            (Op::TypeArray, 3) => is_value,
            (
                Op::TypeVector
                | Op::TypeArray
                | Op::TypeStruct
                | Op::TypePointer
                | Op::TypeFunction,
                _,
            ) => is_type(definition),
            // `labels` checks these.
            (Op::Branch | Op::SelectionMerge | Op::LoopMerge, _)
            | (Op::BranchConditional | Op::Switch, 2..) => return Ok(()),
            (Op::Phi, _) if position.is_multiple_of(2) => return Ok(()),
            _ if takes_only_values(op) => is_value,
            _ => true,
        };
        if !fits {
            return Err(user.damaged(format_args!("cannot take %{id}, which is {definition}")));
        }

        let is_global = definition.start < self.first_function;
        let is_local = self.function.contains(&definition.start);
        let may_look_ahead = matches!(op, Op::Phi | Op::EntryPoint)
            || op as u32 > LAST_CORE_OPCODE
            || self.forward_pointers.contains(&id);
        let in_scope = definition.is(Op::Function)
            || ((is_global || is_local) && (definition.start < user.start || may_look_ahead));
        if !in_scope {
            return Err(user.damaged(format_args!("uses %{id} where it is not defined")));
        }
        Ok(())
    }

    fn labels(&self, user: Instruction) -> Result<()> {
        if user.is(Op::Switch) && self.index.type_of(user.word(1)).is_none() {
            // An unknown instruction made the selector, so the width of the cases is unknown.
            return Ok(());
        }
        let is_wide = |id| self.index.type_of(id).is_some_and(|int| int.word(2) > 32);
        let mut last = 0;
        for position in label_operands(user, is_wide) {
            let id = user.word(position);
            let label = self.index.defined_as(id, Op::Label);
            if !label.is_some_and(|label| self.function.contains(&label.start)) {
                return Err(user.damaged(format_args!("takes %{id} for a label of its function")));
            }
            if Some(id) == self.entry && !user.is(Op::Phi) {
                return Err(user.damaged("leads to the first block of its function"));
            }
            last = position;
        }
        if user.is(Op::Switch) && last + 1 != user.words.len() {
            return Err(user.damaged("ends inside a case"));
        }
        Ok(())
    }
}

const LAST_CORE_OPCODE: u32 = 4095;

fn is_type(definition: Instruction) -> bool {
    definition.op().is_some_and(|op| op.is_type())
}

pub fn is_variable(definition: Instruction) -> bool {
    matches!(definition.op(), Some(Op::Variable | Op::UntypedVariableKHR))
}

/// The core instructions whose ids are all values; device-side enqueue takes functions.
fn takes_only_values(op: Op) -> bool {
    let enqueue = Op::EnqueueKernel as u32..=Op::GetKernelMaxNumSubgroups as u32;
    op as u32 <= LAST_CORE_OPCODE && !op.is_type() && !enqueue.contains(&(op as u32))
}
