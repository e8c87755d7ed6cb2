//! Splits words into instructions, and instructions into operands.

use std::fmt;
use std::sync::LazyLock;

use rspirv::grammar::{self, INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::{Capability, MAGIC_NUMBER, Op};

use super::{Error, MAX_MODULE_BYTES, Result};

pub const HEADER_WORDS: usize = 5;
/// Where the header keeps the number that every id is below.
pub const BOUND: usize = 3;
/// The specification's limit, up to which drivers may size their tables.
pub const MAX_BOUND: u32 = 4_194_303;

/// The grammar by opcode; the crate's own look-up is a linear search.
static GRAMMAR: LazyLock<Vec<Option<&'static grammar::Instruction<'static>>>> =
    LazyLock::new(|| {
        let last = INSTRUCTION_TABLE.iter().map(|entry| entry.opcode as usize);
        let mut table = vec![None; last.max().unwrap_or(0) + 1];
        for entry in INSTRUCTION_TABLE.iter() {
            table[entry.opcode as usize] = Some(entry);
        }
        table
    });

/// Checks the header, and that the instructions fill the module exactly.
pub fn decode(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks::<4>();
    if chunks.len() > MAX_MODULE_BYTES / 4 {
        return Err(Error::too_large());
    }
    let words: Vec<u32> = chunks.iter().copied().map(u32::from_le_bytes).collect();
    if words.first().is_some_and(|&magic| magic != MAGIC_NUMBER) {
        return Err(Error("the module is not binary SPIR-V".into()));
    }
    if !matches!(rest, [] | [0]) {
        return Err(Error::truncated(format_args!(
            "its {} bytes are not a whole number of words",
            bytes.len()
        )));
    }
    let [_, version, _, bound, schema, ..] = words[..] else {
        return Err(Error::truncated("it ends inside its header"));
    };
    if version & 0xffff_00ff != 0x0001_0000 {
        return Err(Error::damaged(format_args!("its version, {version:#010x}, is not 1.x")));
    }
    if !(1..=MAX_BOUND).contains(&bound) || schema != 0 {
        return Err(Error::damaged(format_args!(
            "its header has the id bound {bound} and the schema {schema}"
        )));
    }
    let mut at = HEADER_WORDS;
    while let Some(&first) = words.get(at) {
        if word_count(first) == 0 {
            return Err(Error::damaged(format_args!("the instruction at word {at} has no length")));
        }
        if at + word_count(first) > words.len() {
            return Err(Error::truncated(format_args!(
                "it ends inside the instruction at word {at}"
            )));
        }
        at += word_count(first);
    }
    Ok(words)
}

pub fn word_count(first_word: u32) -> usize {
    (first_word >> 16) as usize
}

pub fn first_word(op: Op, word_count: usize) -> u32 {
    (word_count as u32) << 16 | op as u32
}

/// Appends one instruction.
pub fn emit(words: &mut Vec<u32>, op: Op, operands: &[u32]) {
    words.push(first_word(op, operands.len() + 1));
    words.extend_from_slice(operands);
}

/// The instructions of a module that `decode` has accepted.
pub fn instructions(words: &[u32]) -> impl Iterator<Item = Instruction<'_>> + Clone {
    let at = |at: usize| (at < words.len()).then(|| Instruction::at(words, at));
    std::iter::successors(at(HEADER_WORDS), move |previous| at(previous.end()))
}

/// One instruction. Positions count from its first word, as the specification's tables do.
#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    /// Where it starts in the module, in words.
    pub start: usize,
    pub words: &'a [u32],
    /// `None` for an instruction newer than the grammar.
    grammar: Option<&'static grammar::Instruction<'static>>,
}

impl<'a> Instruction<'a> {
    pub fn at(module: &'a [u32], start: usize) -> Self {
        let first = module[start];
        Self {
            start,
            words: &module[start..start + word_count(first)],
            grammar: GRAMMAR.get(first as usize & 0xffff).copied().flatten(),
        }
    }

    pub fn end(&self) -> usize {
        self.start + self.words.len()
    }

    pub fn op(&self) -> Option<Op> {
        self.grammar.map(|grammar| grammar.opcode)
    }

    pub fn is(&self, op: Op) -> bool {
        self.op() == Some(op)
    }

    /// The capabilities of which a module needs one to use the instruction.
    pub fn enabling_capabilities(&self) -> &'static [Capability] {
        self.grammar.map_or(&[], |grammar| grammar.capabilities)
    }

    /// The word at `position`, or 0, which is never an id, past the end.
    pub fn word(&self, position: usize) -> u32 {
        self.words.get(position).copied().unwrap_or(0)
    }

    pub fn words_from(&self, position: usize) -> &'a [u32] {
        self.words.get(position..).unwrap_or(&[])
    }

    fn operand_of_kind(&self, kind: OperandKind) -> Option<u32> {
        let mut leading = self.grammar?.operands.iter().take(2);
        Some(self.word(leading.position(|operand| operand.kind == kind)? + 1))
    }

    pub fn result(&self) -> Option<u32> {
        self.operand_of_kind(OperandKind::IdResult)
    }

    pub fn result_type(&self) -> Option<u32> {
        self.operand_of_kind(OperandKind::IdResultType)
    }

    /// The position after the string that starts at `position`, if the string is terminated.
    pub fn after_string(&self, position: usize) -> Option<usize> {
        let mut words = self.words_from(position).iter();
        Some(position + 1 + words.position(|word| word.to_le_bytes().contains(&0))?)
    }

    pub fn string(&self, position: usize) -> String {
        let bytes: Vec<u8> = self.string_bytes(position).collect();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn string_starts_with(&self, position: usize, prefix: &str) -> bool {
        self.string_bytes(position).take(prefix.len()).eq(prefix.bytes())
    }

    fn string_bytes(&self, position: usize) -> impl Iterator<Item = u8> {
        let words = self.words_from(position).iter();
        words.flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0)
    }

    /// Visits the position of each id that the instruction reads, its result type aside, and
    /// tells whether the operands fit the grammar. `OpSwitch`'s cases are left out: their width
    /// depends on the selector's type. Every word of an unknown instruction might be an id.
    pub fn visit_ids(&self, mut visit: impl FnMut(usize)) -> bool {
        use OperandKind as Kind;
        let length = self.words.len();
        let Some(grammar) = self.grammar else {
            (1..length).for_each(visit);
            return true;
        };
        let mut at = 1;
        for operand in grammar.operands {
            if at >= length {
                return at == length && operand.quantifier != OperandQuantifier::One;
            }
            while at < length {
                match operand.kind {
                    Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics => visit(at),
                    Kind::PairIdRefIdRef | Kind::PairIdRefLiteralInteger => {
                        visit(at);
                        at += 1;
                        if operand.kind == Kind::PairIdRefIdRef && at < length {
                            visit(at);
                        }
                    }
                    Kind::LiteralString => match self.after_string(at) {
                        Some(next) => at = next - 1,
                        None => return false,
                    },
                    Kind::LiteralSpecConstantOpInteger => {
                        (at + 1..length.min(self.end_of_constant_ids())).for_each(visit);
                        return at + 1 < length;
                    }
                    // The arguments of an extended instruction can be literals.
                    Kind::LiteralExtInstInteger => return true,
                    // What follows these depends on their value.
                    kind if takes_parameters(kind) => return true,
                    _ => {}
                }
                at += 1;
                if operand.quantifier != OperandQuantifier::ZeroOrMore {
                    break;
                }
            }
        }
        at == length
    }

    /// Where the ids of an `OpSpecConstantOp` end and its literals begin.
    fn end_of_constant_ids(&self) -> usize {
        match Op::from_u32(self.word(3)) {
            Some(Op::CompositeExtract) => 5,
            Some(Op::CompositeInsert | Op::VectorShuffle) => 6,
            _ => usize::MAX,
        }
    }

    pub fn damaged(&self, detail: impl fmt::Display) -> Error {
        Error::damaged(format_args!("{self} {detail}"))
    }
}

fn takes_parameters(kind: OperandKind) -> bool {
    use OperandKind as Kind;
    matches!(
        kind,
        Kind::Decoration
            | Kind::ExecutionMode
            | Kind::ImageOperands
            | Kind::LiteralContextDependentNumber
            | Kind::LoopControl
            | Kind::MemoryAccess
            | Kind::PairLiteralIntegerIdRef
            | Kind::TensorAddressingOperands
            | Kind::TensorOperands
    )
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.grammar {
            Some(grammar) => write!(formatter, "Op{}", grammar.opname)?,
            None => write!(formatter, "instruction {}", self.words[0] & 0xffff)?,
        }
        write!(formatter, " at word {}", self.start)
    }
}
