//! Makes a kernel check each access to an attribution.
//!
//! The kernel gains a last parameter, a table of 32-bit words. Word `2 + n` holds the bytes that
//! parameter `n` has. An access beyond them goes to the attribution's start instead, and writes
//! `n + 1` to word 0. Word 1 takes the writes of threads that did nothing wrong.

use foldhash::HashMap;
use rspirv::spirv::{Op, StorageClass};

use crate::grammar::{BOUND, Instruction, MAX_BOUND, emit};
use crate::index::Index;
use crate::types::Types;
use crate::usage::visit_inputs;

/// A bit for each parameter that a value may point into.
type Origins = u128;
/// Stands for workgroup memory that is no attribution of this function.
const ELSEWHERE: Origins = 1 << 127;

/// The positions of the pointers that an instruction reads or writes through.
pub fn accesses(instruction: Instruction) -> &'static [usize] {
    let is_atomic = |op: Op| (Op::AtomicLoad as u32..=Op::AtomicXor as u32).contains(&(op as u32));
    match instruction.op() {
        Some(Op::Store | Op::AtomicStore) => &[1],
        Some(Op::CopyMemory | Op::CopyMemorySized) => &[1, 2],
        Some(Op::Load | Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT) => &[3],
        Some(op) if is_atomic(op) => &[3],
        _ => &[],
    }
}

fn is_local(index: &Index, id: u32) -> bool {
    index
        .type_of(id)
        .is_some_and(|it| it.is(Op::TypePointer) && it.word(2) == StorageClass::Workgroup as u32)
}

/// The attributions that each value may point into. `attributions` are ids.
fn origins(index: &Index, function: u32, attributions: &[u32]) -> HashMap<u32, Origins> {
    let mut origins: HashMap<u32, Origins> =
        attributions.iter().enumerate().map(|(at, &id)| (id, 1 << at)).collect();
    loop {
        let mut has_changed = false;
        for instruction in index.body(function).filter(|it| !it.is(Op::FunctionParameter)) {
            let is_composite = |id| index.type_of(id).is_some_and(|it| it.is(Op::TypeStruct));
            let Some(id) =
                instruction.result().filter(|&id| is_local(index, id) || is_composite(id))
            else {
                continue;
            };
            let is_source = matches!(
                instruction.op(),
                Some(Op::Load | Op::FunctionCall | Op::ConvertUToPtr | Op::GenericCastToPtr)
            );
            let mut found = if is_source { ELSEWHERE } else { 0 };
            visit_inputs(index, instruction, |input| {
                let is_variable = is_local(index, input)
                    && index.definition(input).is_some_and(|it| index.is_global(it));
                found |=
                    origins.get(&input).copied().unwrap_or(if is_variable { ELSEWHERE } else { 0 });
            });
            let known = origins.entry(id).or_default();
            has_changed |= found & !*known != 0;
            *known |= found;
        }
        if !has_changed {
            return origins;
        }
    }
}

struct Writer {
    /// New types and constants, which go before the first function.
    globals: Vec<u32>,
    code: Vec<u32>,
    next_id: u32,
    declared: HashMap<Vec<u32>, u32>,
}

impl Writer {
    fn id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    fn declare_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        let key = [&[op as u32], operands].concat();
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = self.id();
            emit(&mut self.globals, op, &[&[id], operands].concat());
            *self.declared.entry(key).or_insert(id)
        })
    }

    fn word(&mut self, value: u32) -> u32 {
        let (of, id) = (self.declare_type(Op::TypeInt, &[32, 0]), self.id());
        emit(&mut self.globals, Op::Constant, &[of, id, value]);
        id
    }

    fn op(&mut self, op: Op, of: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        emit(&mut self.code, op, &[&[of, id], operands].concat());
        id
    }
}

struct Checks<'a> {
    index: &'a Index<'a>,
    types: &'a Types<'a>,
    writer: Writer,
    /// Each attribution's id, and its number among the parameters.
    attributions: Vec<(u32, u32)>,
    origins: HashMap<u32, Origins>,
    table: u32,
    /// The variable that holds what this thread has to report.
    fault: u32,
}

/// The module in which `function` checks its accesses, or `None` if that cannot be done.
pub fn with_checks(index: &Index, types: &Types, function: u32) -> Option<Vec<u32>> {
    let kernel = index.functions.get(&function)?;
    let attributions: Vec<(u32, u32)> =
        kernel.parameters.iter().copied().zip(0..).filter(|it| is_local(index, it.0)).collect();
    let is_called =
        index.instructions().any(|it| it.is(Op::FunctionCall) && it.word(3) == function);
    if attributions.len() >= 127 || is_called {
        return None;
    }
    let globals = index.instructions().take_while(|it| !it.is(Op::Function));
    let declared = globals.filter(|it| it.op().is_some_and(|op| op.is_type()));
    let declared = declared
        .map(|it| ([&[it.words[0] & 0xffff], it.words_from(2)].concat(), it.word(1)))
        .collect();
    let mut writer =
        Writer { globals: Vec::new(), code: Vec::new(), next_id: index.words[BOUND], declared };
    let origins = origins(index, function, &Vec::from_iter(attributions.iter().map(|it| it.0)));
    let (table, fault) = (writer.id(), writer.id());
    let mut checks = Checks { index, types, writer, attributions, origins, table, fault };
    checks.rewrite(function)?;

    let Writer { globals, code, next_id, .. } = checks.writer;
    let first = index.functions.values().map(|it| it.extent.start).min()?;
    let old = index.words;
    let mut new = [
        &old[..first],
        &globals,
        &old[first..kernel.extent.start],
        &code,
        &old[kernel.extent.end..],
    ]
    .concat();
    new[BOUND] = next_id;
    (next_id <= MAX_BOUND).then_some(new)
}

impl Checks<'_> {
    fn word_type(&mut self) -> u32 {
        self.writer.declare_type(Op::TypeInt, &[32, 0])
    }

    fn pointer_type(&mut self, class: StorageClass) -> u32 {
        let word = self.word_type();
        self.writer.declare_type(Op::TypePointer, &[class as u32, word])
    }

    fn table_entry(&mut self, at: u32) -> u32 {
        let of = self.pointer_type(StorageClass::CrossWorkgroup);
        self.writer.op(Op::InBoundsPtrAccessChain, of, &[self.table, at])
    }

    fn rewrite(&mut self, function: u32) -> Option<()> {
        let (index, zero) = (self.index, self.writer.word(0));
        let table_type = self.pointer_type(StorageClass::CrossWorkgroup);
        for instruction in index.body(function) {
            let mut words = instruction.words.to_vec();
            let is_entry = instruction.is(Op::Label)
                && index.functions[&function].entry == Some(instruction.word(1));
            match instruction.op() {
                Some(Op::Function) => {
                    let old = index.definition(instruction.word(4))?.words_from(2);
                    words[4] =
                        self.writer.declare_type(Op::TypeFunction, &[old, &[table_type]].concat());
                }
                Some(Op::Return) => self.report(zero),
                _ if is_entry => {
                    emit(&mut self.writer.code, Op::FunctionParameter, &[table_type, self.table])
                }
                _ => accesses(instruction)
                    .iter()
                    .for_each(|&at| _ = self.guard(instruction, at, &mut words)),
            }
            self.writer.code.extend(words);
            if is_entry {
                let of = self.pointer_type(StorageClass::Function);
                emit(
                    &mut self.writer.code,
                    Op::Variable,
                    &[of, self.fault, StorageClass::Function as u32, zero],
                );
            }
        }
        Some(())
    }

    fn report(&mut self, zero: u32) {
        let (word, truth, one) =
            (self.word_type(), self.writer.declare_type(Op::TypeBool, &[]), self.writer.word(1));
        let fault = self.writer.op(Op::Load, word, &[self.fault]);
        let is_clean = self.writer.op(Op::IEqual, truth, &[fault, zero]);
        let at = self.writer.op(Op::Select, word, &[is_clean, one, zero]);
        let entry = self.table_entry(at);
        emit(&mut self.writer.code, Op::Store, &[entry, fault]);
    }

    /// Checks the pointer at `position`, and changes `words` to use a safe one.
    fn guard(&mut self, access: Instruction, position: usize, words: &mut [u32]) -> Option<()> {
        let pointer = access.word(position);
        let origins = *self.origins.get(&pointer).filter(|&&it| it != 0 && it & ELSEWHERE == 0)?;
        let pointer_type = self.index.type_of(pointer)?;
        let (word, truth) = (self.word_type(), self.writer.declare_type(Op::TypeBool, &[]));
        let length =
            match self.index.type_of(access.word(3)).filter(|_| access.is(Op::CopyMemorySized)) {
                Some(of) if of.word(1) == word => access.word(3),
                Some(_) => self.writer.op(Op::UConvert, word, &[access.word(3)]),
                None => self
                    .writer
                    .word(self.types.layout(pointer_type.word(3))?.bytes.try_into().ok()?),
            };
        let candidates = Vec::from_iter(
            (0..self.attributions.len())
                .filter(|at| origins >> at & 1 == 1)
                .map(|at| self.attributions[at]),
        );
        let address = self.writer.op(Op::ConvertPtrToU, word, &[pointer]);
        let mut is_inside = None;
        for &(attribution, number) in &candidates {
            let at = self.writer.word(2 + number);
            let entry = self.table_entry(at);
            let writer = &mut self.writer;
            let (size, start) = (
                writer.op(Op::Load, word, &[entry]),
                writer.op(Op::ConvertPtrToU, word, &[attribution]),
            );
            let (offset, last) = (
                writer.op(Op::ISub, word, &[address, start]),
                writer.op(Op::ISub, word, &[size, length]),
            );
            let fits = [[offset, last], [length, size]]
                .map(|pair| writer.op(Op::ULessThanEqual, truth, &pair));
            let fits = writer.op(Op::LogicalAnd, truth, &fits);
            is_inside = Some(
                is_inside.map_or(fits, |other| writer.op(Op::LogicalOr, truth, &[other, fits])),
            );
        }
        let (is_inside, (attribution, number), writer) =
            (is_inside?, candidates[0], &mut self.writer);
        let (old, new) = (writer.op(Op::Load, word, &[self.fault]), writer.word(number + 1));
        let fault = writer.op(Op::Select, word, &[is_inside, old, new]);
        emit(&mut writer.code, Op::Store, &[self.fault, fault]);
        let is_same_type = self.index.type_of(attribution)?.start == pointer_type.start;
        let start = if is_same_type {
            attribution
        } else {
            writer.op(Op::Bitcast, pointer_type.word(1), &[attribution])
        };
        words[position] = writer.op(Op::Select, pointer_type.word(1), &[is_inside, pointer, start]);
        if access.is(Op::CopyMemorySized) {
            let one = writer.word(1);
            words[3] = writer.op(Op::Select, word, &[is_inside, length, one]);
        }
        Some(())
    }
}
