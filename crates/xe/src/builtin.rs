//! Finds the built-ins that a module uses, as calls or as instructions.

use foldhash::HashMap;
use rspirv::spirv::{MatrixMultiplyAccumulateOperands as Flags, Op};

use crate::bfloat::Computation;
use crate::block_io::{self, Access, Block};
use crate::code::Code;
use crate::conversions::{self, E2M1_TABLES, TO_E2M1};
use crate::features::Feature;
use crate::matrix::Multiply;
use crate::module::{Id, Instruction, Module};
use crate::names::{self, INSTRUCTIONS, Name};
use crate::numbers::Format;
use crate::value::Value;
use crate::{Error, Result, local_pointers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    Block(Block),
    BlockRead,
    BlockWrite,
    Multiply(Multiply),
    Convert {
        from: Format,
        to: Format,
        feature: Feature,
    },
    Downscale {
        from: Format,
        is_odd: bool,
    },
    /// Its look-ups are conversions, so nothing reads it.
    Table,
    Bfloat(Computation),
    /// A pointer to workgroup memory, from the low 32 bits of its address.
    LocalPointer,
}

/// One place at which a built-in is used.
pub struct Use {
    /// Positions in the module's functions, and in that function.
    pub function: usize,
    pub position: usize,
    pub builtin: Builtin,
    /// In the order of the imported form, and without the constants that `builtin` holds.
    pub arguments: Vec<Id>,
    /// For messages.
    pub name: String,
}

impl Use {
    pub fn blame(name: &str) -> impl Fn(Error) -> Error {
        move |error| Error(format!("the module's use of `{name}` is wrong: {error}"))
    }
}

impl Builtin {
    pub fn feature(self) -> Feature {
        match self {
            Self::Block(_) => Feature::BlockIo2d,
            Self::BlockRead | Self::BlockWrite => Feature::BlockIo,
            Self::Multiply(it) if it.is_scaled || matches!(it.a, Format::E5M2 | Format::E4M3) => {
                Feature::Microscaling
            }
            Self::Multiply(Multiply { a: Format::Tf32, .. }) => Feature::Tf32,
            Self::Multiply(Multiply { lanes: 8, .. }) => Feature::Matrix8,
            Self::Multiply(_) => Feature::Matrix16,
            Self::Convert { feature, .. } => feature,
            Self::Downscale { .. } | Self::Table => Feature::Microscaling,
            Self::Bfloat(_) => Feature::Bfloat16Type,
            Self::LocalPointer => Feature::ShortLocalAddresses,
        }
    }

    /// The size that the subgroup must have, if there is one.
    pub fn lanes(self) -> Option<u32> {
        match self {
            Self::Block(_) => Some(block_io::LANES),
            Self::Multiply(multiply) => Some(multiply.lanes),
            _ => None,
        }
    }

    /// Writes the body of its definition.
    pub fn define<'a>(
        self,
        code: &'a Code,
        arguments: &[Value<'a>],
        result_type: Id,
    ) -> Result<Option<Value<'a>>> {
        match (self, arguments) {
            (Self::Block(block), _) => block.define(code, arguments).map(|()| None),
            (Self::BlockRead, &[pointer]) => block_io::read_1d(pointer, result_type).map(Some),
            (Self::BlockWrite, &[to, value]) => block_io::write_1d(to, value).map(|()| None),
            (Self::Multiply(multiply), _) => multiply.define(arguments, result_type).map(Some),
            (Self::Convert { from, to, .. }, &[source]) => {
                conversions::convert(source, from, to, result_type).map(Some)
            }
            (Self::Downscale { from, is_odd }, &[low, high]) => {
                conversions::downscale([low, high], from, is_odd, result_type).map(Some)
            }
            (Self::Table, _) => Ok(Some(code.emit(Op::Undef, result_type, &[]))),
            (Self::Bfloat(it), _) => it.define(code, arguments, result_type).map(Some),
            (Self::LocalPointer, &[low]) => Ok(Some(local_pointers::complete(low, result_type))),
            _ => Err(wrong_count()),
        }
    }
}

fn wrong_count() -> Error {
    Error("it has the wrong number of arguments".into())
}

/// In the order of the module.
pub fn uses(module: &Module) -> Result<Vec<Use>> {
    let imports = module.imports();
    let known: HashMap<Id, (Name, &str)> = (imports.iter())
        .filter_map(|(&id, symbol)| Some((id, (names::parse(symbol)?, names::demangle(symbol)))))
        .collect();
    let mut reader = Reader { module, tables: HashMap::default() };
    let mut uses = Vec::new();
    for (function, code) in module.functions.iter().enumerate() {
        for (position, instruction) in code.0.iter().enumerate() {
            let (name, found) = match instruction.op() {
                Some(Op::FunctionCall) => match known.get(&instruction.operand(0)) {
                    Some(&(name, text)) => (text.to_owned(), reader.call(name, instruction)),
                    None => continue,
                },
                Some(op) if INSTRUCTIONS.contains(&op) => {
                    let Instruction { result_type, operands, .. } = instruction;
                    let flags = Some(instruction.operand(4));
                    (format!("Op{op:?}"), reader.instruction(op, *result_type, operands, flags))
                }
                Some(Op::ConvertUToPtr) if local_pointers::is_short(module, instruction) => (
                    "OpConvertUToPtr".into(),
                    Ok((Builtin::LocalPointer, instruction.operands.clone())),
                ),
                _ => continue,
            };
            let (builtin, arguments) = found.map_err(Use::blame(&name))?;
            uses.push(Use { function, position, builtin, arguments, name });
        }
    }
    Ok(uses)
}

struct Reader<'a> {
    module: &'a Module,
    /// The format that each look-up table so far converts to.
    tables: HashMap<Id, Format>,
}

type Found = Result<(Builtin, Vec<Id>)>;

impl Reader<'_> {
    fn constant(&self, id: Id) -> Result<u32> {
        self.module.integer(id).ok_or_else(|| Error("a size or a mode is not a constant".into()))
    }

    fn multiply(
        &self,
        (a, b): (Format, Format),
        depth: u32,
        operands: [Id; 3],
        result_type: Id,
    ) -> Result<Multiply> {
        let [first, second, third] = operands.map(|id| self.module.type_of(id));
        let shapes = [first, second, third, result_type].map(|it| self.module.shape(it));
        Multiply::new(a, b, depth, shapes)
    }

    fn call(&mut self, name: Name, call: &Instruction) -> Found {
        let arguments = &call.operands[1..];
        let unknown_mode = || Error("only its modes for E2M1 are emulated".into());
        let builtin = match (name, arguments) {
            (Name::Block(block), _) => Builtin::Block(block.validate()?),
            (Name::BlockRead, _) => Builtin::BlockRead,
            (Name::BlockWrite, _) => Builtin::BlockWrite,
            (Name::Convert { from, to, feature }, _) => Builtin::Convert { from, to, feature },
            (Name::Multiply { a, b, depth }, &[left, right, sum]) => Builtin::Multiply(
                self.multiply((a, b), depth, [left, right, sum], call.result_type)?,
            ),
            (Name::ScaledMultiply { a, b }, &[sum, left, right, left_scale, right_scale]) => {
                let operands = [left, right, sum];
                let plain = self.multiply((a, b), 256 / b.bits(), operands, call.result_type)?;
                let builtin = Builtin::Multiply(Multiply { is_scaled: true, ..plain });
                return Ok((builtin, vec![left, right, sum, left_scale, right_scale]));
            }
            (Name::Downscale(from), &[low, high, to, mode]) => {
                let (TO_E2M1, mode @ (0 | 2)) = (self.constant(to)?, self.constant(mode)?) else {
                    return Err(unknown_mode());
                };
                return Ok((Builtin::Downscale { from, is_odd: mode == 2 }, vec![low, high]));
            }
            (Name::Table, &[number]) => {
                let number = self.constant(number)?;
                let table = E2M1_TABLES.iter().find(|it| it.0 == number);
                self.tables.insert(call.result, table.ok_or_else(unknown_mode)?.1);
                Builtin::Table
            }
            (Name::Lookup, &[table, source]) => {
                let to = *self.tables.get(&table).ok_or_else(unknown_mode)?;
                let feature = Feature::Microscaling;
                return Ok((Builtin::Convert { from: Format::E2M1, to, feature }, vec![source]));
            }
            (Name::Instruction(op), _) => {
                let flags = arguments.get(4).map_or(Some(0), |&id| self.module.integer(id));
                return self.instruction(op, call.result_type, arguments, flags);
            }
            _ => return Err(wrong_count()),
        };
        Ok((builtin, arguments.to_vec()))
    }

    /// `flags` are those of a matrix multiply; `None` if they are not constant.
    fn instruction(&self, op: Op, result_type: Id, operands: &[Id], flags: Option<u32>) -> Found {
        let convert = |from, to, feature| Builtin::Convert { from, to, feature };
        let builtin = match op {
            Op::SubgroupBlockReadINTEL => Builtin::BlockRead,
            Op::SubgroupBlockWriteINTEL => Builtin::BlockWrite,
            Op::ConvertFToBF16INTEL => {
                convert(Format::F32, Format::Bf16, Feature::Bfloat16Conversion)
            }
            Op::ConvertBF16ToFINTEL => {
                convert(Format::Bf16, Format::F32, Feature::Bfloat16Conversion)
            }
            Op::RoundFToTF32INTEL => convert(Format::F32, Format::Tf32, Feature::Tf32),
            Op::SubgroupMatrixMultiplyAccumulateINTEL => {
                let &[depth, a, b, c, ..] = operands else { return Err(wrong_count()) };
                let formats = flags.and_then(Flags::from_bits).and_then(operand_formats);
                let formats =
                    formats.ok_or_else(|| Error("its flags name no known formats".into()))?;
                let it = self.multiply(formats, self.constant(depth)?, [a, b, c], result_type)?;
                return Ok((Builtin::Multiply(it), vec![a, b, c]));
            }
            _ => return self.block(op, operands),
        };
        Ok((builtin, operands.to_vec()))
    }

    fn block(&self, op: Op, operands: &[Id]) -> Found {
        let (sizes, arguments) = operands.split_first_chunk::<4>().ok_or_else(wrong_count)?;
        let [element_bytes, width, height, count] = sizes.map(|id| self.constant(id));
        let access = match op {
            Op::Subgroup2DBlockLoadINTEL => Access::Read,
            Op::Subgroup2DBlockLoadTransformINTEL => Access::ReadTransformed,
            Op::Subgroup2DBlockLoadTransposeINTEL => Access::ReadTransposed,
            Op::Subgroup2DBlockStoreINTEL => Access::Write,
            _ => Access::Prefetch,
        };
        let mut arguments = arguments.to_vec();
        if access == Access::Write && !arguments.is_empty() {
            // The instruction takes its source first.
            arguments.rotate_left(1);
        }
        let (element_bytes, width, height, count) = (element_bytes?, width?, height?, count?);
        let block = Block { access, element_bytes, width, height, count }.validate()?;
        Ok((Builtin::Block(block), arguments))
    }
}

/// Each of B's flags is the bit after A's.
fn operand_formats(flags: Flags) -> Option<(Format, Format)> {
    let format = |shift: u32| {
        let has = |flag: Flags| flags.bits() & flag.bits() << shift != 0;
        let is_signed = has(Flags::MATRIX_A_SIGNED_COMPONENTS_INTEL);
        let integer = if is_signed { Format::Signed } else { Format::Unsigned };
        let formats = [
            (Flags::MATRIX_A_PACKED_INT8_INTEL, integer(8)),
            (Flags::MATRIX_A_PACKED_INT4_INTEL, integer(4)),
            (Flags::MATRIX_ATF32INTEL, Format::Tf32),
            (Flags::MATRIX_A_PACKED_FLOAT16_INTEL, Format::F16),
            (Flags::MATRIX_A_PACKED_B_FLOAT16_INTEL, Format::Bf16),
        ];
        formats.into_iter().find(|it| has(it.0)).map(|it| it.1)
    };
    Some((format(0)?, format(1)?))
}
