//! Rewrites two sound forms that Intel's CPU driver gets wrong when it runs threads side by side.
//!
//! - It interleaves the threads' private arrays. It then misplaces a run of equal stores, which it
//!   has made a `memset`, and a load through a pointer that each thread chooses. It leaves a variable
//!   alone that has a volatile store, so each array gains a neighbour that takes one. An array whose
//!   indices turn out constant is parted from that neighbour again, and kept in registers.
//! - It may use one thread's index for all in an `OpVectorInsertDynamic`.

use foldhash::HashMap;
use rspirv::spirv::{MemoryAccess, Op, StorageClass};

use super::grammar::{BOUND, HEADER_WORDS, Instruction, MAX_BOUND, emit};
use super::index::Index;
use super::{Error, Result};

const PRIVATE: u32 = StorageClass::Function as u32;

/// `None` if the module has neither form.
pub fn sidestep(index: &Index) -> Result<Option<Vec<u32>>> {
    let inserts = |it: &Instruction| it.is(Op::VectorInsertDynamic);
    let mut writer = Writer::new(index);
    let arrays = index.instructions().filter(|&it| array_of(index, it).is_some());
    let holders: HashMap<u32, u32> = arrays.map(|it| (it.word(2), writer.id())).collect();
    if holders.is_empty() && !index.instructions().any(|it| inserts(&it)) {
        return Ok(None);
    }
    let mut head = index.words[..HEADER_WORDS].to_vec();
    // A block's variables come first, so what takes their place waits until they have ended.
    let mut waiting = Vec::new();
    for instruction in index.instructions() {
        if index.is_global(instruction) {
            head.extend_from_slice(instruction.words);
            // Its alignment is the holder's now.
            if let Some(&holder) =
                holders.get(&instruction.word(1)).filter(|_| instruction.is(Op::Decorate))
            {
                let target = head.len() + 1 - instruction.words.len();
                head[target] = holder;
            }
        } else if let Some(array) = array_of(index, instruction) {
            writer.wrap(instruction, array, holders[&instruction.word(2)], &mut waiting);
        } else {
            if !matches!(instruction.op(), Some(Op::Variable | Op::Line | Op::NoLine)) {
                writer.code.append(&mut waiting);
            }
            if !inserts(&instruction) || writer.select_lanes(instruction).is_none() {
                writer.code.extend_from_slice(instruction.words);
            }
        }
    }
    if writer.bound > MAX_BOUND {
        return Err(Error::too_large());
    }
    head[BOUND] = writer.bound;
    Ok(Some([head, writer.globals, writer.code].concat()))
}

/// The type of the array that a private variable holds.
fn array_of(index: &Index, variable: Instruction) -> Option<u32> {
    let is_private = variable.is(Op::Variable) && variable.word(3) == PRIVATE;
    let pointer = index.defined_as(variable.word(1), Op::TypePointer).filter(|_| is_private)?;
    index.defined_as(pointer.word(3), Op::TypeArray).map(|_| pointer.word(3))
}

struct Writer<'a> {
    index: &'a Index<'a>,
    bound: u32,
    globals: Vec<u32>,
    code: Vec<u32>,
    /// The types and constants, by their opcode and their operands.
    known: HashMap<(Op, Vec<u32>), u32>,
}

impl<'a> Writer<'a> {
    fn new(index: &'a Index) -> Self {
        // These two may be declared only once.
        let unique = index.instructions().filter(|it| it.is(Op::TypeBool) || it.is(Op::TypeInt));
        let known = unique.filter_map(|it| Some(((it.op()?, it.words_from(2).into()), it.word(1))));
        let (globals, code) = Default::default();
        Writer { index, bound: index.words[BOUND], globals, code, known: known.collect() }
    }

    fn id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    /// A type, or a constant whose first operand is its type.
    fn global(&mut self, op: Op, operands: &[u32]) -> u32 {
        let key = (op, operands.to_vec());
        if let Some(&id) = self.known.get(&key) {
            return id;
        }
        let (id, mut words) = (self.id(), operands.to_vec());
        words.insert(usize::from(op == Op::Constant), id);
        emit(&mut self.globals, op, &words);
        self.known.insert(key, id);
        id
    }

    fn value(&mut self, op: Op, of: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        emit(&mut self.code, op, &[&[of, id], operands].concat());
        id
    }

    fn wrap(&mut self, variable: Instruction, array: u32, new: u32, waiting: &mut Vec<u32>) {
        let spare = self.global(Op::TypeInt, &[32, 0]);
        let holder = self.global(Op::TypeStruct, &[array, spare]);
        let pointer = self.global(Op::TypePointer, &[PRIVATE, holder]);
        emit(&mut self.code, Op::Variable, &[pointer, new, PRIVATE]);
        emit(waiting, Op::Bitcast, &[variable.word(1), variable.word(2), new]);
        let (second, to_spare) = (
            self.global(Op::Constant, &[spare, 1]),
            self.global(Op::TypePointer, &[PRIVATE, spare]),
        );
        let neighbour = self.id();
        emit(waiting, Op::InBoundsAccessChain, &[to_spare, neighbour, new, second]);
        emit(waiting, Op::Store, &[neighbour, second, MemoryAccess::VOLATILE.bits()]);
        for &first in variable.words_from(4) {
            emit(waiting, Op::Store, &[variable.word(2), first]);
        }
    }

    fn select_lanes(&mut self, insert: Instruction) -> Option<()> {
        let [of, result, old, new, position] = [1, 2, 3, 4, 5].map(|at| insert.word(at));
        let vector = self.index.defined_as(of, Op::TypeVector).filter(|it| it.word(3) <= 16)?;
        let counter = self.index.type_of(position).filter(|it| it.is(Op::TypeInt))?;
        let (element, boolean) = (vector.word(2), self.global(Op::TypeBool, &[]));
        let mut whole = vec![of, result];
        for lane in 0..vector.word(3) {
            let literal = [counter.word(1), lane, 0];
            let number =
                self.global(Op::Constant, &literal[..if counter.word(2) > 32 { 3 } else { 2 }]);
            let is_there = self.value(Op::IEqual, boolean, &[position, number]);
            let kept = self.value(Op::CompositeExtract, element, &[old, lane]);
            whole.push(self.value(Op::Select, element, &[is_there, new, kept]));
        }
        emit(&mut self.code, Op::CompositeConstruct, &whole);
        Some(())
    }
}
