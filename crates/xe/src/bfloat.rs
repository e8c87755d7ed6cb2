//! The bf16 type, for devices without it: computed in `f32`, and stored as 16-bit integers.

use foldhash::{HashMap, HashSet};
use rspirv::spirv::{Decoration, FPRoundingMode, Op, OpenclStd100Op};

use crate::builtin::{Builtin, Use};
use crate::code::Code;
use crate::module::{Id, Instruction, Module, Scalar};
use crate::numbers::Format;
use crate::value::{Value, pack};
use crate::{Error, Result};

const F32: Scalar = Scalar::Float(32);

/// An instruction that looks at the value of a bf16, and does not merely move it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Computation {
    Core(Op),
    OpenCl(OpenclStd100Op),
}

fn holds_bfloat(module: &Module, type_id: Id) -> bool {
    module.shape(type_id).is_some_and(|shape| shape.scalar == Scalar::Bfloat)
}

pub fn is_declared(module: &Module) -> bool {
    module.globals.iter().any(|it| it.is(Op::TypeFloat) && holds_bfloat(module, it.result))
}

fn computes(op: Op) -> bool {
    use Op::*;
    let compares = (FOrdEqual as u32..=FUnordGreaterThanEqual as u32).contains(&(op as u32));
    let classifies = (IsNan as u32..=Unordered as u32).contains(&(op as u32));
    let converts = matches!(op, FConvert | ConvertFToS | ConvertFToU | ConvertSToF | ConvertUToF);
    compares
        || classifies
        || converts
        || matches!(op, FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod | Dot)
}

fn only_moves(op: Op) -> bool {
    use Op::*;
    matches!(op, Function | FunctionParameter | FunctionCall | Undef | Phi | Select | Load)
        || matches!(op, Bitcast | CopyObject | VectorShuffle)
        || matches!(op, CompositeConstruct | CompositeExtract | CompositeInsert)
        || matches!(op, VectorExtractDynamic | VectorInsertDynamic)
        || matches!(op, GroupBroadcast | GroupNonUniformBroadcast | GroupNonUniformBroadcastFirst)
        || matches!(op, GroupNonUniformShuffle | GroupNonUniformShuffleXor)
        || matches!(op, GroupNonUniformShuffleUp | GroupNonUniformShuffleDown)
}

/// The functions of one result whose `f32` version, rounded, is the bf16 version.
fn widens(function: OpenclStd100Op) -> bool {
    use OpenclStd100Op::*;
    let is_math = function as u32 <= native_tan as u32;
    let is_special = matches!(function, fract | frexp | lgamma_r | modf | remquo | sincos)
        || matches!(function, nan | nextafter);
    (is_math && !is_special) || matches!(function, fclamp | fmax_common | fmin_common)
}

/// Fails for any instruction that would mean something else on integers.
pub fn computations(module: &Module) -> Result<Vec<Use>> {
    let is_bfloat = |id: &Id| holds_bfloat(module, module.type_of(*id));
    let imports = module.imports();
    let rounded_otherwise: HashSet<Id> = (module.decorations(Decoration::FPRoundingMode))
        .filter(|it| it.operand(2) != FPRoundingMode::RTE as u32)
        .chain(module.decorations(Decoration::SaturatedConversion))
        .map(|it| it.operand(0))
        .collect();
    let mut uses = Vec::new();
    for (function, code) in module.functions.iter().enumerate() {
        for (position, line) in code.0.iter().enumerate() {
            let Some(op) = line.op() else { continue };
            let import = imports.get(&line.operand(0)).filter(|_| op == Op::FunctionCall);
            let (computation, arguments) = match op {
                Op::ExtInst => {
                    let function = OpenclStd100Op::from_u32(line.operand(1));
                    let function = function.filter(|&it| widens(it));
                    (function.map(Computation::OpenCl), &line.operands[2..])
                }
                _ if computes(op) => (Some(Computation::Core(op)), &line.operands[..]),
                _ if import.is_some() => (None, &line.operands[1..]),
                _ if only_moves(op) => continue,
                _ => (None, &[][..]),
            };
            if !is_bfloat(&line.result) && !arguments.iter().any(is_bfloat) {
                continue;
            }
            let name = import.cloned().unwrap_or_else(|| format!("Op{op:?}"));
            let Some(computation) =
                computation.filter(|_| !rounded_otherwise.contains(&line.result))
            else {
                return Err(Error(format!("the module's `{name}` on bf16 is not emulated")));
            };
            let (builtin, arguments) = (Builtin::Bfloat(computation), arguments.to_vec());
            uses.push(Use { function, position, builtin, arguments, name });
        }
    }
    Ok(uses)
}

impl Computation {
    pub fn define<'a>(
        self,
        code: &'a Code,
        arguments: &[Value<'a>],
        result_type: Id,
    ) -> Result<Value<'a>> {
        let mismatch = || Error("its operands have the wrong types".into());
        let result = code.module().shape(result_type).ok_or_else(mismatch)?;
        let count = arguments.first().and_then(|it| it.shape()).ok_or_else(mismatch)?.count;
        let is_dot = self == Self::Core(Op::Dot);
        if arguments.iter().any(|it| it.shape().is_none_or(|shape| shape.count != count))
            || (result.count, arguments.len())
                != if is_dot { (1, 2) } else { (count, arguments.len()) }
        {
            return Err(mismatch());
        }
        let widen = |value: &Value<'a>| match value.scalar() {
            Scalar::Bfloat => Format::Bf16.unpack(*value),
            _ => value.components(),
        };
        let columns: Vec<_> = arguments.iter().map(widen).collect();
        let rows =
            (0..count as usize).map(|at| columns.iter().map(|it| it[at]).collect::<Vec<_>>());
        let wide = if result.scalar == Scalar::Bfloat { F32 } else { result.scalar };
        let results: Vec<_> = match is_dot {
            true => vec![rows.fold(code.float(0.0), |sum, pair| sum + pair[0] * pair[1])],
            false => rows.map(|operands| self.apply(&operands, wide)).collect(),
        };
        if result.scalar != Scalar::Bfloat {
            return Ok(code.compose(result_type, &results));
        }
        let fields: Vec<_> = results.into_iter().map(|it| Format::Bf16.encode(it)).collect();
        Ok(pack(&fields, 16, result_type))
    }

    fn apply<'a>(self, operands: &[Value<'a>], result: Scalar) -> Value<'a> {
        let (first, code) = (operands[0], operands[0].code);
        match self {
            Self::Core(Op::FConvert) if first.scalar() == Scalar::Float(64) => narrow_to_odd(first),
            Self::Core(Op::FConvert) => first.convert(Op::FConvert, result),
            Self::Core(Op::ConvertUToF) => integer_to_odd(first.resize(64)),
            Self::Core(Op::ConvertSToF) => {
                let number = first.resize_signed(64);
                let magnitude = integer_to_odd(code.opencl(OpenclStd100Op::s_abs, &[number]));
                number.at_least(0).select(magnitude, code.float(0.0) - magnitude)
            }
            Self::Core(op) => {
                code.emit_scalar(op, result, &operands.iter().map(|it| it.id).collect::<Vec<_>>())
            }
            Self::OpenCl(function) => code.opencl_giving(result, function, operands),
        }
    }
}

/// An `f32` whose last bit is set if anything was lost, so that rounding it again does no harm.
fn narrow_to_odd(wide: Value<'_>) -> Value<'_> {
    let code = wide.code;
    let nearest = wide.convert(Op::FConvert, F32);
    let [exact, rounded] = [wide, nearest.convert(Op::FConvert, Scalar::Float(64))]
        .map(|it| code.opencl(OpenclStd100Op::fabs, &[it]));
    let bits = nearest.cast(Scalar::Int(32));
    let truncated = rounded.compare(Op::FOrdGreaterThan, exact).select(bits - 1, bits);
    rounded.compare(Op::FOrdNotEqual, exact).select(truncated | 1, bits).cast(F32)
}

/// The same for an unsigned 64-bit integer.
fn integer_to_odd(number: Value<'_>) -> Value<'_> {
    let code = number.code;
    let excess = code.long(64) - code.opencl(OpenclStd100Op::clz, &[number >> 24]);
    let kept = number >> excess;
    let odd = (kept << excess).equals(number).select(kept, kept | 1);
    (odd << excess).convert(Op::ConvertUToF, F32)
}

/// Makes the type an integer, and merges the types that this makes equal.
pub fn store_as_integers(module: &mut Module) {
    // Declares the capability.
    module.scalar_type(Scalar::Int(16));
    let bfloat = module.scalar_type(Scalar::Bfloat);
    let mut first_of: HashMap<(u32, Vec<u32>), Id> = HashMap::default();
    let mut merged: HashMap<Id, Id> = HashMap::default();
    let rename = |merged: &HashMap<Id, Id>, id: &mut Id| *id = *merged.get(id).unwrap_or(id);
    module.globals.retain_mut(|it| {
        if it.result == bfloat {
            *it = Instruction::new(Op::TypeInt, 0, bfloat, &[16, 0]);
        }
        rename(&merged, &mut it.result_type);
        let (types, is_unique) = match it.op() {
            Some(Op::TypeInt) => (0..0, true),
            Some(Op::TypeVector) => (0..1, true),
            Some(Op::TypePointer) => (1..2, true),
            Some(Op::TypeFunction) => (0..it.operands.len(), true),
            Some(Op::TypeArray | Op::TypeStruct) => (0..it.operands.len(), false),
            _ => return true,
        };
        it.operands[types].iter_mut().for_each(|id| rename(&merged, id));
        let first = *first_of.entry((it.opcode, it.operands.clone())).or_insert(it.result);
        !is_unique || first == it.result || merged.insert(it.result, first).is_some()
    });
    module.forget(&merged.keys().copied().collect());
    module.index_globals();

    let mut functions = std::mem::take(&mut module.functions);
    for line in functions.iter_mut().flat_map(|function| &mut function.0) {
        rename(&merged, &mut line.result_type);
        if line.is(Op::Function) {
            rename(&merged, &mut line.operands[1]);
        } else if line.is(Op::Bitcast) {
            let mut source_type = module.type_of(line.operand(0));
            rename(&merged, &mut source_type);
            if source_type == line.result_type {
                line.opcode = Op::CopyObject as u32;
            }
        }
    }
    module.functions = functions;
}
