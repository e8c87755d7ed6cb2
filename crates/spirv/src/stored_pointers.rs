//! Finds the code that may reach memory which no argument points into.
//!
//! A wrong "yes" costs speed and a wrong "no" faults a GPU, so any doubt counts as "yes".

use foldhash::HashSet;
use rspirv::spirv::{Capability, Op, StorageClass};

use super::grammar::Instruction;
use super::index::Index;

/// The functions and constants that get a pointer to global memory from anywhere but a pointer
/// parameter: from memory, from an integer, or from inside a struct that is passed by value.
pub fn find(index: &Index) -> HashSet<u32> {
    // Vector-compute intrinsics take addresses as plain integers.
    let addresses_by_integer = index.declares(Capability::VectorComputeINTEL);
    let mut walk = Walk { index, pointer_types: HashSet::default(), addresses: HashSet::default() };
    let entry_points: HashSet<u32> =
        index.instructions().filter(|it| it.is(Op::EntryPoint)).map(|it| it.word(2)).collect();
    let (mut found, mut function) = (HashSet::default(), None);
    for instruction in index.instructions() {
        if instruction.is(Op::Function) {
            function = instruction.result();
        }
        walk.note_type(instruction);
        walk.note_address(instruction);
        let is_kernel = function.is_some_and(|id| entry_points.contains(&id));
        if addresses_by_integer || walk.conjures_pointer(instruction, is_kernel) {
            found.extend(function.or(instruction.result()));
        }
    }
    found
}

/// Definitions come before their uses, but for those of a phi, so one pass in order is enough.
struct Walk<'a> {
    index: &'a Index<'a>,
    /// Pointers to global memory, and the types that hold one.
    pointer_types: HashSet<u32>,
    /// Integers that are a pointer's address, give or take an offset or an alignment.
    addresses: HashSet<u32>,
}

impl Walk<'_> {
    fn note_type(&mut self, declared: Instruction) {
        let holds = |id: &u32| self.pointer_types.contains(id);
        let holds_pointer = match declared.op() {
            Some(Op::TypePointer | Op::TypeForwardPointer | Op::TypeUntypedPointerKHR) => {
                !matches!(
                    StorageClass::from_u32(declared.word(2)),
                    Some(StorageClass::Function | StorageClass::Workgroup | StorageClass::Input)
                )
            }
            Some(Op::TypeArray | Op::TypeVector) => holds(&declared.word(2)),
            Some(Op::TypeStruct) => declared.words_from(2).iter().any(holds),
            _ => false,
        };
        if holds_pointer {
            self.pointer_types.insert(declared.word(1));
        }
    }

    fn note_address(&mut self, instruction: Instruction) {
        let is_address = |position| self.addresses.contains(&instruction.word(position));
        let gives_address = match instruction.op() {
            Some(Op::ConvertPtrToU) => true,
            Some(Op::IAdd | Op::BitwiseAnd) => is_address(3) != is_address(4),
            Some(Op::ISub) => is_address(3) && !is_address(4),
            Some(Op::CopyObject) => is_address(3),
            Some(Op::Select) => is_address(4) && is_address(5),
            _ => false,
        };
        if gives_address {
            self.addresses.extend(instruction.result());
        }
    }

    fn conjures_pointer(&self, instruction: Instruction, is_kernel: bool) -> bool {
        if !instruction.result_type().is_some_and(|id| self.pointer_types.contains(&id)) {
            return false;
        }
        let is_pointer = |id: u32| self.index.type_of(id).is_some_and(|it| it.is(Op::TypePointer));
        let is_null = |id: u32| self.index.defined_as(id, Op::ConstantNull).is_some();
        match instruction.op() {
            Some(Op::FunctionParameter) => is_kernel && !is_pointer(instruction.word(2)),
            Some(Op::ConvertUToPtr) => !self.addresses.contains(&instruction.word(3)),
            Some(Op::Bitcast) => !is_pointer(instruction.word(3)),
            Some(Op::SpecConstantOp) => instruction.word(3) == Op::ConvertUToPtr as u32,
            Some(Op::PtrAccessChain | Op::InBoundsPtrAccessChain) => is_null(instruction.word(3)),
            Some(
                Op::AccessChain
                | Op::CompositeConstruct
                | Op::CompositeExtract
                | Op::CompositeInsert
                | Op::ConstantComposite
                | Op::ConstantNull
                | Op::CopyObject
                | Op::Function
                | Op::FunctionCall
                | Op::GenericCastToPtr
                | Op::GenericCastToPtrExplicit
                | Op::InBoundsAccessChain
                | Op::Phi
                | Op::PtrCastToGeneric
                | Op::Select
                | Op::SpecConstantComposite
                | Op::Undef
                | Op::Variable,
            ) => false,
            _ => true,
        }
    }
}
