//! Repairs the label ids that LLVM 22's SPIR-V back end gets wrong.
//!
//! When one process compiles several modules, a label can keep an id from an earlier module,
//! which is then taken or over the bound. An operand's position tells whether it names a label,
//! and labels are local to their function, so such a label can be given a new id.

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};
use rspirv::spirv::Op;

use super::grammar::{BOUND, HEADER_WORDS, Instruction, MAX_BOUND, instructions};
use super::local_memory::DYNAMIC_PREFIX;
use super::{Error, Result, shared_labels};

/// Renumbers the faulty labels. A module that has none comes back as it is.
pub fn repair(words: Vec<u32>) -> Result<Vec<u32>> {
    let faulty = faulty_ids(&words);
    if faulty.is_empty() {
        return Ok(words);
    }
    let mut repair = Repair { words: words.clone(), wide_values: wide_values(&words), faulty };
    let mut function = Vec::new();
    for instruction in instructions(&words) {
        match instruction.op() {
            Some(Op::Function) => function.clear(),
            Some(Op::FunctionEnd) => repair.renumber(&function)?,
            _ => function.push(instruction),
        }
    }
    Ok(repair.without_stale_names())
}

/// The positions at which `instruction` refers to labels. The cases of a switch are as wide as
/// its selector.
pub fn label_operands(
    instruction: Instruction,
    selector_is_wide: impl FnOnce(u32) -> bool,
) -> impl Iterator<Item = usize> {
    let length = instruction.words.len();
    let (range, step) = match instruction.op() {
        Some(Op::Branch | Op::SelectionMerge) => (1..2, 1),
        Some(Op::LoopMerge) => (1..3, 1),
        Some(Op::BranchConditional) => (2..4, 1),
        Some(Op::Phi) => (4..length, 2),
        Some(Op::Switch) if selector_is_wide(instruction.word(1)) => (2..length, 3),
        Some(Op::Switch) => (2..length, 2),
        _ => (0..0, 1),
    };
    range.step_by(step)
}

fn faulty_ids(words: &[u32]) -> HashSet<u32> {
    // Each id has a bit; `decode` has limited the bound.
    let mut defined = vec![0u64; (words[BOUND] as usize).div_ceil(64)];
    let mut claim = |id: u32| {
        let (word, bit) = (id as usize / 64, 1 << (id % 64));
        let is_free = id != 0 && id < words[BOUND] && defined[word] & bit == 0;
        if is_free {
            defined[word] |= bit;
        }
        is_free
    };
    let mut labels = Vec::new();
    for instruction in instructions(words) {
        match instruction.result() {
            Some(id) if instruction.is(Op::Label) => labels.push(id),
            // Other clashes are beyond repair, and are reported when the module is indexed.
            Some(id) => _ = claim(id),
            None => {}
        }
    }
    labels.into_iter().filter(|&id| !claim(id)).collect()
}

/// The ids of 64-bit integers, and of their types.
fn wide_values(words: &[u32]) -> HashSet<u32> {
    let mut wide = HashSet::new();
    for instruction in instructions(words) {
        if (instruction.is(Op::TypeInt) && instruction.word(2) > 32)
            || instruction.result_type().is_some_and(|id| wide.contains(&id))
        {
            wide.extend(instruction.result());
        }
    }
    wide
}

struct Repair {
    words: Vec<u32>,
    faulty: HashSet<u32>,
    wide_values: HashSet<u32>,
}

impl Repair {
    fn renumber(&mut self, function: &[Instruction]) -> Result<()> {
        let labels: Vec<_> = function.iter().filter(|label| label.is(Op::Label)).collect();
        let mut new_ids: HashMap<u32, u32> = HashMap::new();
        let mut shared = None;
        for label in labels.iter().filter(|label| self.faulty.contains(&label.word(1))) {
            let id = self.words[BOUND];
            if id == MAX_BOUND {
                return Err(beyond_repair("there are no ids left"));
            }
            self.words[BOUND] += 1;
            self.words[label.start + 1] = id;
            if new_ids.insert(label.word(1), id).is_some() {
                shared = Some(label.word(1));
            }
        }
        if let Some(id) = shared {
            let meanings = shared_labels::resolve(function, |id| self.wide_values.contains(&id)).ok_or_else(|| {
                beyond_repair(&format!("two labels of one function share the id %{id}, and its branches could mean either"))
            })?;
            for (word, block) in meanings {
                self.words[word] = self.words[labels[block].start + 1];
            }
            return Ok(());
        }
        for &instruction in function {
            if instruction.op().is_none()
                && let Some(id) =
                    (instruction.words[1..].iter()).find(|id| new_ids.contains_key(id))
            {
                return Err(beyond_repair(&format!(
                    "{instruction} is unknown and may refer to the label %{id}"
                )));
            }
            for position in label_operands(instruction, |id| self.wide_values.contains(&id)) {
                if let Some(&new) = new_ids.get(&instruction.word(position)) {
                    self.words[instruction.start + position] = new;
                }
            }
        }
        Ok(())
    }

    /// A name for a faulty id may have been the label's, and would now rename something else.
    fn without_stale_names(&self) -> Vec<u32> {
        let mut words = self.words[..HEADER_WORDS].to_vec();
        for instruction in instructions(&self.words) {
            let is_stale = instruction.is(Op::Name)
                && self.faulty.contains(&instruction.word(1))
                && !instruction.string_starts_with(2, DYNAMIC_PREFIX);
            if !is_stale {
                words.extend_from_slice(instruction.words);
            }
        }
        words
    }
}

fn beyond_repair(detail: &str) -> Error {
    Error(format!(
        "the SPIR-V module has clashing label ids that cannot be repaired: {detail}; LLVM 22 \
         makes these when one process compiles several modules, so lower the program with `mgpu run`, \
         or run gpu-module-to-binary on each gpu.module in an mlir-opt of its own"
    ))
}
