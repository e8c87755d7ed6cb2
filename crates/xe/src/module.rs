//! A module that can be edited.
//!
//! Operands stay plain words. `rspirv`'s own representation refuses whatever is newer than its
//! grammar, and such instructions have to pass through unharmed.

use foldhash::{HashMap, HashSet};
use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{Capability, Decoration, FPEncoding, LinkageType, Op, StorageClass};

pub type Id = u32;

const HEADER_WORDS: usize = 5;
const BOUND: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub opcode: u32,
    /// 0 if it has none.
    pub result_type: Id,
    /// 0 if it has none.
    pub result: Id,
    pub operands: Vec<u32>,
}

impl Instruction {
    pub fn new(op: Op, result_type: Id, result: Id, operands: &[u32]) -> Self {
        Self { opcode: op as u32, result_type, result, operands: operands.to_vec() }
    }

    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode)
    }

    pub fn is(&self, op: Op) -> bool {
        self.opcode == op as u32
    }

    /// 0, which is never an id, past the end.
    pub fn operand(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }

    pub fn string(&self, index: usize) -> String {
        decode_string(self.operands.get(index..).unwrap_or_default())
    }

    /// Its place among the sections that precede the types.
    fn section(&self) -> Option<u8> {
        use Op::*;
        Some(match self.op()? {
            Capability => 0,
            Extension => 1,
            ExtInstImport => 2,
            MemoryModel => 3,
            EntryPoint => 4,
            ExecutionMode | ExecutionModeId => 5,
            String | Source | SourceExtension | SourceContinued => 6,
            Name | MemberName => 7,
            ModuleProcessed => 8,
            AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL => 9,
            op if op.is_annotation() => 9,
            _ => return None,
        })
    }
}

pub fn decode_string(words: &[u32]) -> String {
    let bytes = words.iter().flat_map(|word| word.to_le_bytes());
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<_>>()).into_owned()
}

pub fn encode_string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize(bytes.len() / 4 * 4 + 4, 0);
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

/// Each instruction's opcode and other words.
pub fn split(words: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    std::iter::from_fn(move || {
        let instruction;
        (instruction, rest) = rest.split_at_checked(*rest.first()? as usize >> 16)?;
        instruction.split_first().map(|(first, operands)| (first & 0xffff, operands))
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int(u32),
    Float(u32),
    Bfloat,
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(bits) | Self::Float(bits) => bits,
            Self::Bfloat => 16,
        }
    }
}

/// A scalar type, or a vector of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub scalar: Scalar,
    pub count: u32,
}

impl Shape {
    pub fn bits(self) -> u32 {
        self.scalar.bits() * self.count
    }
}

/// From `OpFunction` to `OpFunctionEnd`.
pub struct Function(pub Vec<Instruction>);

impl Function {
    pub fn id(&self) -> Id {
        self.0[0].result
    }

    /// The position of the first label; an import has none.
    pub fn entry(&self) -> Option<usize> {
        self.0.iter().position(|it| it.is(Op::Label))
    }

    pub fn callees(&self) -> impl Iterator<Item = Id> {
        self.0.iter().filter(|it| it.is(Op::FunctionCall)).map(|it| it.operand(0))
    }
}

#[derive(Default)]
pub struct Module {
    header: Vec<u32>,
    /// All that precedes the types. It is put in order when the module is written.
    pub head: Vec<Instruction>,
    /// Types, constants and variables. Only `store_as_integers` does more than append.
    pub globals: Vec<Instruction>,
    pub functions: Vec<Function>,
    global_positions: HashMap<Id, usize>,
    /// Keyed by the instruction without its result.
    interned: HashMap<Instruction, Id>,
    value_types: HashMap<Id, Id>,
}

impl Module {
    pub fn read(words: &[u32]) -> Self {
        let has = |entry: &rspirv::grammar::Instruction, kind| {
            entry.operands.iter().any(|operand| operand.kind == kind)
        };
        let results: HashMap<u32, [bool; 2]> = (INSTRUCTION_TABLE.iter())
            .map(|it| {
                let kinds = [OperandKind::IdResultType, OperandKind::IdResult];
                (it.opcode as u32, kinds.map(|kind| has(it, kind)))
            })
            .collect();
        let mut module = Self { header: words[..HEADER_WORDS].to_vec(), ..Self::default() };
        for (opcode, operands) in split(words) {
            let mut operands = operands.iter().copied();
            let [result_type, result] = (results.get(&opcode).copied().unwrap_or_default())
                .map(|is_present| if is_present { operands.next().unwrap_or(0) } else { 0 });
            let it = Instruction { opcode, result_type, result, operands: operands.collect() };
            if result_type != 0 {
                module.value_types.insert(result, result_type);
            }
            if it.is(Op::Function) {
                module.functions.push(Function(vec![it]));
            } else if let Some(function) = module.functions.last_mut() {
                function.0.push(it);
            } else if it.section().is_some() {
                module.head.push(it);
            } else {
                module.globals.push(it);
            }
        }
        module.index_globals();
        module
    }

    pub fn index_globals(&mut self) {
        self.global_positions.clear();
        self.interned.clear();
        for (position, it) in self.globals.iter().enumerate() {
            self.global_positions.insert(it.result, position);
            self.interned.entry(Instruction { result: 0, ..it.clone() }).or_insert(it.result);
        }
        self.global_positions.remove(&0);
    }

    pub fn write(mut self) -> Vec<u32> {
        self.head.sort_by_key(Instruction::section);
        let mut words = self.header;
        let code = self.functions.iter().flat_map(|function| &function.0);
        for it in self.head.iter().chain(&self.globals).chain(code) {
            let start = words.len();
            words.push(it.opcode);
            words.extend([it.result_type, it.result].into_iter().filter(|&id| id != 0));
            words.extend(&it.operands);
            words[start] |= ((words.len() - start) as u32) << 16;
        }
        words
    }

    pub fn require_version(&mut self, minor: u32) {
        self.header[1] = self.header[1].max(1 << 16 | minor << 8);
    }

    /// A new id, for a value of type `value_type` or, with 0, for anything else.
    pub fn new_id(&mut self, value_type: Id) -> Id {
        let id = self.header[BOUND];
        self.header[BOUND] += 1;
        self.value_types.insert(id, value_type);
        id
    }

    pub fn type_of(&self, value: Id) -> Id {
        self.value_types.get(&value).copied().unwrap_or(0)
    }

    pub fn global(&self, id: Id) -> Option<&Instruction> {
        self.global_positions.get(&id).map(|&position| &self.globals[position])
    }

    pub fn add_global(&mut self, op: Op, result_type: Id, operands: &[u32]) -> Id {
        let id = self.new_id(result_type);
        self.global_positions.insert(id, self.globals.len());
        self.globals.push(Instruction::new(op, result_type, id, operands));
        id
    }

    /// A type or a constant, which is declared unless the module has it.
    pub fn intern(&mut self, op: Op, result_type: Id, operands: &[u32]) -> Id {
        let key = Instruction::new(op, result_type, 0, operands);
        if let Some(&id) = self.interned.get(&key) {
            return id;
        }
        let id = self.add_global(op, result_type, operands);
        self.interned.insert(key, id);
        id
    }

    /// Adds a line to the head, unless it is there.
    pub fn declare(&mut self, op: Op, operands: &[u32]) {
        if !self.head.iter().any(|it| it.is(op) && it.operands == operands) {
            self.head.push(Instruction::new(op, 0, 0, operands));
        }
    }

    pub fn require(&mut self, capability: Capability) {
        self.declare(Op::Capability, &[capability as u32]);
    }

    /// Lists a variable among those that each kernel may use, where the module's version wants it.
    pub fn add_to_interfaces(&mut self, variable: Id) {
        let is_input = self.storage_class(self.type_of(variable)) == Some(StorageClass::Input);
        if !is_input && self.header[1] < 0x0001_0400 {
            return;
        }
        for entry in self.head.iter_mut().filter(|it| it.is(Op::EntryPoint)) {
            let interface = 2 + entry.string(2).len() / 4 + 1;
            if !entry.operands.iter().skip(interface).any(|&id| id == variable) {
                entry.operands.push(variable);
            }
        }
    }

    pub fn scalar_type(&mut self, scalar: Scalar) -> Id {
        let bound = self.header[BOUND];
        let id = match scalar {
            Scalar::Bool => self.intern(Op::TypeBool, 0, &[]),
            Scalar::Int(bits) => self.intern(Op::TypeInt, 0, &[bits, 0]),
            Scalar::Float(bits) => self.intern(Op::TypeFloat, 0, &[bits]),
            Scalar::Bfloat => self.intern(Op::TypeFloat, 0, &[16, FPEncoding::BFloat16KHR as u32]),
        };
        match scalar {
            _ if id < bound => {}
            Scalar::Int(8) => self.require(Capability::Int8),
            Scalar::Int(16) => self.require(Capability::Int16),
            Scalar::Int(64) => self.require(Capability::Int64),
            _ => {}
        }
        id
    }

    pub fn pointer_type(&mut self, storage: StorageClass, pointee: Id) -> Id {
        self.intern(Op::TypePointer, 0, &[storage as u32, pointee])
    }

    pub fn constant(&mut self, scalar: Scalar, bits: u64) -> Id {
        let value_type = self.scalar_type(scalar);
        let bits = bits & u64::MAX >> (64 - scalar.bits());
        let words = [bits as u32, (bits >> 32) as u32];
        self.intern(Op::Constant, value_type, &words[..scalar.bits().div_ceil(32) as usize])
    }

    pub fn shape(&self, type_id: Id) -> Option<Shape> {
        let declared = self.global(type_id)?;
        let (element, count) = match declared.is(Op::TypeVector) {
            true => (self.global(declared.operand(0))?, declared.operand(1)),
            false => (declared, 1),
        };
        let scalar = match (element.op()?, &element.operands[..]) {
            (Op::TypeBool, _) => Scalar::Bool,
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => Scalar::Int(bits),
            (Op::TypeFloat, &[bits @ (16 | 32 | 64)]) => Scalar::Float(bits),
            (Op::TypeFloat, &[16, encoding]) if encoding == FPEncoding::BFloat16KHR as u32 => {
                Scalar::Bfloat
            }
            _ => return None,
        };
        (1..=64).contains(&count).then_some(Shape { scalar, count })
    }

    pub fn storage_class(&self, pointer_type: Id) -> Option<StorageClass> {
        let declared = (self.global(pointer_type))
            .filter(|it| it.is(Op::TypePointer) || it.is(Op::TypeUntypedPointerKHR))?;
        StorageClass::from_u32(declared.operand(0))
    }

    /// The value of an integer constant that fits 32 bits.
    pub fn integer(&self, id: Id) -> Option<u32> {
        let constant = self.global(id)?;
        match constant.op()? {
            Op::ConstantNull => Some(0),
            Op::Constant if constant.operand(1) == 0 => Some(constant.operand(0)),
            _ => None,
        }
    }

    pub fn decorations(&self, kind: Decoration) -> impl Iterator<Item = &Instruction> {
        self.head.iter().filter(move |it| it.is(Op::Decorate) && it.operand(1) == kind as u32)
    }

    pub fn imports(&self) -> HashMap<Id, String> {
        (self.decorations(Decoration::LinkageAttributes))
            .filter(|it| it.operands.last() == Some(&(LinkageType::Import as u32)))
            .map(|it| (it.operand(0), it.string(2)))
            .collect()
    }

    /// Removes the names and decorations of `ids`.
    pub fn forget(&mut self, ids: &HashSet<Id>) {
        self.head.retain_mut(|it| match it.op() {
            Some(Op::Name | Op::Decorate | Op::DecorateId | Op::DecorateString) => {
                !ids.contains(&it.operand(0))
            }
            Some(Op::GroupDecorate) => {
                it.operands.retain(|id| !ids.contains(id));
                true
            }
            _ => true,
        });
    }
}
