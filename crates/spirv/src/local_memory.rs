//! Gives `gpu.dynamic_shared_memory` its real size.
//!
//! MLIR declares it as an array of length zero, which LLVM turns into an 8-byte Workgroup
//! variable. We declare one variable of the launch's size, and redefine each old id as a cast of
//! it. So the code stays as it is, and several such variables alias, as they do under CUDA.

use foldhash::HashSet;
use rspirv::spirv::{Decoration, Op, StorageClass};

use super::grammar::{BOUND, HEADER_WORDS, Instruction, MAX_BOUND, emit, instructions};
use super::index::Index;
use super::{Error, Result};

/// How the names of MLIR's variables for dynamic shared memory start.
pub const DYNAMIC_PREFIX: &str = "__dynamic_shmem_";

const WORKGROUP: u32 = StorageClass::Workgroup as u32;

#[derive(Debug, Default)]
pub struct DynamicVariables {
    ids: HashSet<u32>,
    alignment: u32,
    /// The module's 32-bit integer type, which may not be declared twice.
    word_type: Option<u32>,
}

impl DynamicVariables {
    pub fn find(index: &Index) -> Self {
        let mut found = Self { alignment: 16, ..Self::default() };
        for instruction in index.instructions() {
            match (instruction.op(), instruction.words_from(1)) {
                (Some(Op::TypeInt), &[id, 32, 0]) => found.word_type = Some(id),
                (Some(Op::Variable), &[_, id, WORKGROUP, ..]) if index.marks(id).dynamic_local => {
                    found.ids.insert(id);
                    found.alignment = found.alignment.max(index.marks(id).alignment);
                }
                (Some(Op::Function), _) => break,
                _ => {}
            }
        }
        found
    }

    pub fn grow(&self, old: &[u32], bytes: u32) -> Result<Vec<u32>> {
        if self.ids.is_empty() {
            return Ok(old.to_vec());
        }
        let [spare, length, array, pointer, variable, bound] =
            std::array::from_fn(|offset| old[BOUND] + offset as u32);
        if bound > MAX_BOUND {
            return Err(Error("the SPIR-V module has no ids left for its workgroup memory".into()));
        }
        let word_type = self.word_type.unwrap_or(spare);

        let mut new = old[..HEADER_WORDS].to_vec();
        new[BOUND] = bound;
        let mut declared = false;
        for instruction in instructions(old) {
            let op = instruction.op();
            // Annotations come just before the first type, which is where ours go.
            if !declared && op.is_some_and(|op| op.is_type()) {
                declared = true;
                emit(
                    &mut new,
                    Op::Decorate,
                    &[variable, Decoration::Alignment as u32, self.alignment],
                );
                emit(&mut new, Op::TypeInt, &[word_type, 32, 0]);
                emit(&mut new, Op::Constant, &[word_type, length, bytes.div_ceil(4).max(1)]);
                emit(&mut new, Op::TypeArray, &[array, word_type, length]);
                emit(&mut new, Op::TypePointer, &[pointer, WORKGROUP, array]);
                emit(&mut new, Op::Variable, &[pointer, variable, WORKGROUP]);
            }
            match (op, instruction.words_from(1)) {
                (Some(Op::TypeInt), &[id, ..]) if id == word_type => {}
                (Some(Op::Name | Op::Decorate), [id, ..]) if self.ids.contains(id) => {}
                (Some(Op::Variable), &[old_type, id, ..]) if self.ids.contains(&id) => {
                    emit(
                        &mut new,
                        Op::SpecConstantOp,
                        &[old_type, id, Op::Bitcast as u32, variable],
                    );
                }
                (Some(Op::EntryPoint), _) => {
                    emit(&mut new, Op::EntryPoint, &self.entry_operands(instruction, variable));
                }
                (Some(Op::GroupDecorate), operands) => {
                    emit(&mut new, Op::GroupDecorate, &self.others(operands).collect::<Vec<_>>());
                }
                _ => new.extend_from_slice(instruction.words),
            }
        }
        Ok(new)
    }

    fn others(&self, ids: &[u32]) -> impl Iterator<Item = u32> {
        ids.iter().copied().filter(|id| !self.ids.contains(id))
    }

    /// From version 1.4, an entry point lists every global variable that it uses.
    fn entry_operands(&self, entry: Instruction, variable: u32) -> Vec<u32> {
        let interface = entry.after_string(3).unwrap_or(entry.words.len());
        let mut operands = entry.words[1..interface].to_vec();
        operands.extend(self.others(entry.words_from(interface)));
        if operands.len() + 1 < entry.words.len() {
            operands.push(variable);
        }
        operands
    }
}
