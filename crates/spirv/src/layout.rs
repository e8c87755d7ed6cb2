//! Checks what needs no ids: the kind of module, each instruction's shape, and their order.

use rspirv::grammar::reflect::is_block_terminator;
use rspirv::spirv::{AddressingModel, Capability, ExecutionModel, MemoryModel, Op};

use super::grammar::{BOUND, Instruction, instructions};
use super::{Error, Result};

/// Where the reader stands in a module.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Declarations,
    Parameters,
    /// In a block that has had only `OpPhi`s so far.
    BlockStart,
    Block,
    /// After an unknown instruction, which may or may not have ended its block.
    BlockOrItsEnd,
    BetweenBlocks,
    BetweenFunctions,
}

pub fn check(words: &[u32]) -> Result<()> {
    let mut place = Place::Declarations;
    let mut memory_models = 0;
    let mut results = 0;
    let mut last = None;
    for instruction in instructions(words) {
        if !instruction.visit_ids(|_| {}) {
            return Err(instruction.damaged("has the wrong number of operands"));
        }
        check_flavour(instruction)?;
        if is_for_graphics(instruction) {
            return Err(instruction.damaged("belongs in a graphics shader"));
        }
        place =
            advance(place, instruction).ok_or_else(|| instruction.damaged("is out of place"))?;
        memory_models += u32::from(instruction.is(Op::MemoryModel));
        results += u32::from(instruction.result().is_some());
        last = instruction.op();
    }
    match (place, memory_models) {
        (Place::Declarations, 0) => Err(Error::truncated("it ends before OpMemoryModel")),
        // An empty module ends here too, but its header promises no more ids.
        (Place::Declarations, 1) if last == Some(Op::MemoryModel) && words[BOUND] > results + 1 => {
            Err(Error::truncated("it ends after OpMemoryModel"))
        }
        (Place::Declarations | Place::BetweenFunctions, 1) => Ok(()),
        (_, 1) => Err(Error::truncated("it ends inside a function")),
        _ => Err(Error::damaged("it needs exactly one OpMemoryModel")),
    }
}

fn check_flavour(instruction: Instruction) -> Result<()> {
    let for_vulkan = match instruction.op() {
        Some(Op::MemoryModel) => instruction.word(2) != MemoryModel::OpenCL as u32,
        Some(Op::EntryPoint) => instruction.word(1) != ExecutionModel::Kernel as u32,
        _ => false,
    };
    if for_vulkan {
        return Err(Error(
            "the module is Vulkan-flavoured SPIR-V, and Intel's compute drivers take only the \
             OpenCL flavour; attach a target with the Kernel and Addresses capabilities"
                .into(),
        ));
    }
    if !instruction.is(Op::MemoryModel) {
        return Ok(());
    }
    match AddressingModel::from_u32(instruction.word(1)) {
        Some(AddressingModel::Physical64) => Ok(()),
        Some(AddressingModel::Physical32) => Err(Error(
            "the SPIR-V module uses 32-bit addresses, and the host passes 64-bit ones; lower it \
             with use-64bit-index=true, or compile it for spirv64"
                .into(),
        )),
        _ => Err(Error(
            "the SPIR-V module does not use Physical64 addressing; attach a target with the \
             Addresses capability"
                .into(),
        )),
    }
}

fn is_for_graphics(instruction: Instruction) -> bool {
    use Capability::*;
    // MLIR gives a kernel's dynamically sized memref this type.
    !instruction.is(Op::TypeRuntimeArray)
        && matches!(
            instruction.enabling_capabilities(),
            [Shader | Matrix | Geometry | GeometryStreams | DerivativeControl | SparseResidency]
        )
}

/// The place after `instruction`, or `None` if it may not stand at `place`.
fn advance(place: Place, instruction: Instruction) -> Option<Place> {
    use Place::*;
    let in_block = matches!(place, BlockStart | Block | BlockOrItsEnd);
    let outside = matches!(place, Declarations | BetweenFunctions);
    let may_start_block = matches!(place, Parameters | BlockOrItsEnd | BetweenBlocks);
    let Some(op) = instruction.op() else {
        return Some(if in_block { BlockOrItsEnd } else { place });
    };
    match op {
        Op::Line | Op::NoLine | Op::Nop => Some(place),
        Op::Function => outside.then_some(Parameters),
        Op::FunctionParameter => (place == Parameters).then_some(Parameters),
        Op::Label if place == Parameters => Some(Block),
        Op::Label => may_start_block.then_some(BlockStart),
        Op::Phi => matches!(place, BlockStart | BlockOrItsEnd).then_some(BlockStart),
        Op::FunctionEnd => may_start_block.then_some(BetweenFunctions),
        _ if is_block_terminator(op) => in_block.then_some(BetweenBlocks),
        Op::Variable | Op::UntypedVariableKHR | Op::Undef if place == Declarations => Some(place),
        // Debug information is made of extended instructions, which stand anywhere.
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR if place != BlockOrItsEnd => Some(place),
        _ if is_declaration(op) => (place == Declarations).then_some(place),
        _ if in_block => Some(Block),
        // Extensions declare things at the top level with instructions of no common class.
        _ if op as u32 >= FIRST_EXTENSION_OPCODE => (place == Declarations).then_some(place),
        _ => None,
    }
}

const FIRST_EXTENSION_OPCODE: u32 = 4096;

/// Whether `op` may stand only before the first function.
pub fn is_declaration(op: Op) -> bool {
    op.is_type()
        || op.is_constant()
        || op.is_annotation()
        || op.is_debug()
        || matches!(
            op,
            Op::Capability
                | Op::Extension
                | Op::ExtInstImport
                | Op::MemoryModel
                | Op::EntryPoint
                | Op::ExecutionMode
                | Op::ExecutionModeId
        )
}
