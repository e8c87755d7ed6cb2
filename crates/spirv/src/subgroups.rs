//! Sets a kernel's subgroup size, which MLIR's XeVM target forces to 16 in a module's first one.

use rspirv::spirv::{ExecutionMode, Op};

use super::grammar::{self, HEADER_WORDS, emit, instructions};
use super::{Error, Result};

const SUBGROUP_SIZE: u32 = ExecutionMode::SubgroupSize as u32;

/// The binary module in which `kernel` requires subgroups of `size`.
pub fn with_subgroup_size(bytes: &[u8], kernel: &str, size: u32) -> Result<Vec<u8>> {
    let old = grammar::decode(bytes)?;
    let entry = instructions(&old).find(|it| it.is(Op::EntryPoint) && it.string(3) == kernel);
    let function =
        entry.ok_or_else(|| Error(format!("the SPIR-V module has no kernel `{kernel}`")))?.word(2);
    let is_mode = |it: &grammar::Instruction| {
        it.is(Op::ExecutionMode) && it.words[1..].starts_with(&[function, SUBGROUP_SIZE])
    };
    let last_entry =
        instructions(&old).filter(|it| it.is(Op::EntryPoint)).last().map(|it| it.start);
    let mut new = old[..HEADER_WORDS].to_vec();
    for instruction in instructions(&old).filter(|it| !is_mode(it)) {
        new.extend_from_slice(instruction.words);
        if Some(instruction.start) == last_entry {
            emit(&mut new, Op::ExecutionMode, &[function, SUBGROUP_SIZE, size]);
        }
    }
    Ok(new.into_iter().flat_map(u32::to_le_bytes).collect())
}
