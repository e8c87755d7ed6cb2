//! Looks up a module's definitions, functions and decorations by id.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rspirv::spirv::{Decoration, FunctionParameterAttribute, LinkageType, Op};

use super::grammar::{BOUND, Instruction, instructions};
use super::local_memory::DYNAMIC_PREFIX;
use super::{Capability, Result};

#[derive(Default)]
pub struct Index<'a> {
    pub words: &'a [u32],
    pub capabilities: Vec<Capability>,
    pub functions: HashMap<u32, Function>,
    first_function: Option<usize>,
    /// Where each id is defined, in words; 0 if it is not.
    definitions: Vec<u32>,
    /// Ids that an instruction newer than the grammar may define.
    opaque: HashSet<u32>,
    marks: HashMap<u32, Marks<'a>>,
}

#[derive(Default)]
pub struct Function {
    /// Its words, from `OpFunction` on.
    pub extent: Range<usize>,
    pub parameters: Vec<u32>,
    /// The label of its first block; a declaration has none.
    pub entry: Option<u32>,
}

/// What the names and decorations say about one id.
#[derive(Clone, Copy, Default)]
pub struct Marks<'a> {
    /// The `LinkageAttributes` decoration of an import.
    pub import: Option<Instruction<'a>>,
    pub alignment: u32,
    pub built_in: bool,
    pub by_value: bool,
    pub packed: bool,
    pub dynamic_local: bool,
}

impl<'a> Index<'a> {
    /// Indexes a module whose layout has been checked.
    pub fn build(words: &'a [u32]) -> Result<Self> {
        let mut index =
            Index { words, definitions: vec![0; words[BOUND] as usize], ..Index::default() };
        let mut function = Function::default();
        for instruction in instructions(words) {
            index.define(instruction)?;
            let (first, second) = (instruction.word(1), instruction.word(2));
            match instruction.op() {
                Some(Op::Capability) => index.capabilities.push(Capability(first)),
                Some(Op::Name) if instruction.string_starts_with(2, DYNAMIC_PREFIX) => {
                    index.marks.entry(first).or_default().dynamic_local = true;
                }
                Some(Op::Decorate) => index.decorate(instruction)?,
                Some(Op::GroupDecorate) => index.decorate_group(first, instruction.words_from(2)),
                Some(Op::Function) => {
                    function.extent.start = instruction.start;
                    index.first_function.get_or_insert(instruction.start);
                }
                Some(Op::FunctionParameter) => function.parameters.push(second),
                Some(Op::Label) => _ = function.entry.get_or_insert(first),
                Some(Op::FunctionEnd) => {
                    function.extent.end = instruction.end();
                    let id = words[function.extent.start + 2];
                    index.functions.insert(id, std::mem::take(&mut function));
                }
                // A result comes first, or second after its type.
                None => index.opaque.extend([first, second]),
                _ => {}
            }
        }
        index.capabilities.sort_unstable();
        index.capabilities.dedup();
        Ok(index)
    }

    fn define(&mut self, instruction: Instruction) -> Result<()> {
        let Some(id) = instruction.result() else {
            return Ok(());
        };
        match self.definitions.get_mut(id as usize).filter(|_| id != 0) {
            Some(slot @ 0) => *slot = instruction.start as u32,
            Some(_) => return Err(instruction.damaged(format_args!("defines %{id} again"))),
            None => {
                return Err(
                    instruction.damaged(format_args!("defines %{id}, which is out of bounds"))
                );
            }
        }
        Ok(())
    }

    fn decorate(&mut self, instruction: Instruction<'a>) -> Result<()> {
        let marks = self.marks.entry(instruction.word(1)).or_default();
        let value = instruction.word(3);
        match Decoration::from_u32(instruction.word(2)) {
            Some(Decoration::Alignment) => marks.alignment = value,
            Some(Decoration::BuiltIn) => marks.built_in = true,
            Some(Decoration::CPacked) => marks.packed = true,
            Some(Decoration::FuncParamAttr) => {
                marks.by_value |= value == FunctionParameterAttribute::ByVal as u32;
            }
            Some(Decoration::LinkageAttributes) => {
                let last = instruction.words.len() - 1;
                if instruction.after_string(3) != Some(last) {
                    return Err(instruction.damaged("has a malformed linkage name"));
                }
                if instruction.word(last) == LinkageType::Import as u32 {
                    marks.import = Some(instruction);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn decorate_group(&mut self, group: u32, targets: &[u32]) {
        let shared = self.marks(group);
        for &target in targets {
            let marks = self.marks.entry(target).or_default();
            marks.import = marks.import.or(shared.import);
            marks.alignment = marks.alignment.max(shared.alignment);
            marks.built_in |= shared.built_in;
            marks.by_value |= shared.by_value;
            marks.packed |= shared.packed;
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        instructions(self.words)
    }

    /// The instructions of a function, from `OpFunction` to `OpFunctionEnd`.
    pub fn body(&self, function: u32) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        let (words, extent) =
            (self.words, self.functions.get(&function).map_or(0..0, |it| it.extent.clone()));
        let at = move |at: usize| (at < extent.end).then(|| Instruction::at(words, at));
        std::iter::successors(at(extent.start), move |previous| at(previous.end()))
    }

    /// The function of the entry point at `position`.
    pub fn entry_function(&self, position: usize) -> Option<u32> {
        self.instructions().filter(|it| it.is(Op::EntryPoint)).nth(position).map(|it| it.word(2))
    }

    /// Whether it stands before all functions.
    pub fn is_global(&self, instruction: Instruction) -> bool {
        self.first_function.is_none_or(|first| instruction.start < first)
    }

    pub fn definition(&self, id: u32) -> Option<Instruction<'a>> {
        let start = *self.definitions.get(id as usize)?;
        (start != 0).then(|| Instruction::at(self.words, start as usize))
    }

    /// The definition of `id`, if it is an `op`.
    pub fn defined_as(&self, id: u32, op: Op) -> Option<Instruction<'a>> {
        self.definition(id).filter(|definition| definition.is(op))
    }

    /// The definition of the type of the value `id`.
    pub fn type_of(&self, id: u32) -> Option<Instruction<'a>> {
        self.definition(self.definition(id)?.result_type()?)
    }

    /// Whether only an instruction newer than the grammar can have defined `id`.
    pub fn is_opaque(&self, id: u32) -> bool {
        id != 0 && self.definitions.get(id as usize) == Some(&0) && self.opaque.contains(&id)
    }

    pub fn marks(&self, id: u32) -> Marks<'a> {
        self.marks.get(&id).copied().unwrap_or_default()
    }

    pub fn declares(&self, capability: rspirv::spirv::Capability) -> bool {
        self.capabilities.binary_search(&Capability(capability as u32)).is_ok()
    }

    /// The value of an integer constant; a specialization constant has its default.
    pub fn integer(&self, id: u32) -> Option<u64> {
        let constant = self.definition(id)?;
        self.defined_as(constant.result_type()?, Op::TypeInt)?;
        match constant.op()? {
            Op::Constant | Op::SpecConstant => {
                Some(u64::from(constant.word(4)) << 32 | u64::from(constant.word(3)))
            }
            Op::ConstantNull => Some(0),
            _ => None,
        }
    }
}
