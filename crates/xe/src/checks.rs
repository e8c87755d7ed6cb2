//! Tests of the restrictions that a GPU leaves unchecked, and breaks with no message.

use std::fmt;

use foldhash::{HashMap, HashSet};
use rspirv::spirv::{Capability, FunctionControl, GroupOperation, Op, Scope, StorageClass};

use crate::block_io::{Block, Region};
use crate::builtin::{Builtin, Use};
use crate::code::{self, Code};
use crate::module::{Id, Instruction, Module, Scalar};
use crate::value::Value;
use crate::{Result, link};

const LARGEST_SIZE: u32 = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rule {
    FullSubgroup = 1,
    SameInAllLanes,
    BaseAlignment,
    WidthRange,
    WidthMultiple,
    HeightRange,
    PitchAtLeastWidth,
    PitchMultiple,
    ColumnMultiple,
}

const RULES: [Rule; 9] = [
    Rule::FullSubgroup,
    Rule::SameInAllLanes,
    Rule::BaseAlignment,
    Rule::WidthRange,
    Rule::WidthMultiple,
    Rule::HeightRange,
    Rule::PitchAtLeastWidth,
    Rule::PitchMultiple,
    Rule::ColumnMultiple,
];

/// A broken rule. Threads race to report theirs, so it fits one store: the value in the low 32
/// bits, then 24 bits of limit, then the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    rule: Rule,
    value: i32,
    /// What the rule wanted, if that depends on the operation.
    limit: u32,
}

impl Fault {
    /// `None` for 0, which the record must hold before the launch.
    pub fn decode(record: u64) -> Option<Self> {
        let rule = RULES.into_iter().find(|&rule| rule as u64 == record >> 56)?;
        Some(Self { rule, value: record as i32, limit: (record >> 32) as u32 & 0xff_ffff })
    }

    pub fn advice(&self) -> &'static str {
        match self.rule {
            Rule::FullSubgroup => {
                "launch whole subgroups, and keep the operation out of branches that differ \
                 between lanes"
            }
            Rule::SameInAllLanes => "compute the block's place from the subgroup, not the thread",
            Rule::BaseAlignment => "pass the start of the buffer, and move the coordinates instead",
            Rule::ColumnMultiple => "start the block at a multiple of 4 bytes",
            _ => "pad the matrix: rows of at least 64 bytes, a multiple of 16 bytes apart",
        }
    }
}

/// Follows the words "kernel `name`".
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rule, value, limit } = *self;
        let broken = match rule {
            Rule::FullSubgroup => {
                return write!(
                    f,
                    "runs a block or matrix operation in {value} lanes, and it needs a full \
                     subgroup of {limit}"
                );
            }
            Rule::SameInAllLanes => {
                let parts = ["base", "width", "height", "pitch", "x coordinate", "y coordinate"];
                let part = parts.get(limit as usize).unwrap_or(&"region");
                format!("the {part} differs between lanes, and must be the same in all")
            }
            Rule::BaseAlignment => {
                format!("the base address must be aligned to 64 bytes, and is {value} past that")
            }
            Rule::WidthRange => format!("the width is {value} bytes, and must be from 64 to 2^24"),
            Rule::WidthMultiple => {
                format!("the width is {value} bytes, and must be a multiple of {limit}")
            }
            Rule::HeightRange => format!("the height is {value} rows, and must be from 1 to 2^24"),
            Rule::PitchAtLeastWidth => {
                format!("the pitch is {value} bytes, and must be at least the width")
            }
            Rule::PitchMultiple => {
                format!("the pitch is {value} bytes, and must be a multiple of 16")
            }
            Rule::ColumnMultiple => format!(
                "the x coordinate is {value}, and must be a multiple of {limit} for this element size"
            ),
        };
        write!(f, "breaks a rule of 2-D block I/O: {broken}")
    }
}

/// Whether the rule is broken, the rule, the value and the limit.
type Test<'a> = (Value<'a>, Rule, Value<'a>, u32);

fn region_tests(block: Block, region: Region<'_>) -> Vec<Test<'_>> {
    let Region { base, width, height, pitch, x, .. } = region;
    let (width_unit, x_unit) = (block.element_bytes.max(4), (4 / block.element_bytes).max(1));
    let parts = region.parts().into_iter().zip(region.of_first_lane().parts()).zip(0..);
    let mut tests: Vec<Test> = parts
        .map(|((own, first), part)| (own.differs(first), Rule::SameInAllLanes, own, part))
        .collect();
    tests.extend([
        ((base & 63).differs(0), Rule::BaseAlignment, base & 63, 0),
        (width.below(64) | width.above(LARGEST_SIZE), Rule::WidthRange, width, 0),
        ((width % width_unit).differs(0), Rule::WidthMultiple, width, width_unit),
        (height.equals(0) | height.above(LARGEST_SIZE), Rule::HeightRange, height, 0),
        (width.at_least(pitch + 1), Rule::PitchAtLeastWidth, pitch, 0),
        ((pitch & 15).differs(0), Rule::PitchMultiple, pitch, 0),
        ((x % x_unit).differs(0), Rule::ColumnMultiple, x, x_unit),
    ]);
    tests
}

/// The arguments are the built-in's own, if it has a region, and then the record.
fn define(code: &Code, builtin: Builtin, arguments: &[Value]) -> Result<()> {
    let lanes = builtin.lanes().unwrap_or_default();
    code.module().require(Capability::Groups);
    let count =
        [code.int(Scope::Subgroup as u32).id, GroupOperation::Reduce as u32, code.int(1).id];
    let present = code.emit_scalar(Op::GroupIAdd, Scalar::Int(32), &count).resize(64);
    let mut tests = vec![(present.differs(lanes), Rule::FullSubgroup, present, lanes)];
    if let Builtin::Block(block) = builtin {
        tests.extend(region_tests(block, Region::of(arguments)?));
    }
    // The first broken rule wins.
    let report =
        tests.into_iter().rev().fold(code.long(0), |later, (broken, rule, value, limit)| {
            let high = code.constant(Scalar::Int(64), (rule as u64) << 56 | u64::from(limit) << 32);
            broken.select(high | value & u32::MAX, later)
        });
    code.when(report.differs(0), || arguments[arguments.len() - 1].store(report));
    Ok(())
}

/// Puts a check before each use, and hands the record down to it from the kernels.
pub fn insert(module: &mut Module, uses: &[Use]) -> Result<()> {
    let long = module.scalar_type(Scalar::Int(64));
    let record_type = module.pointer_type(StorageClass::CrossWorkgroup, long);
    let void = module.intern(Op::TypeVoid, 0, &[]);
    let mut receivers = link::reaching(module, uses.iter());

    let mut checks: HashMap<(Builtin, Vec<Id>), Id> = HashMap::default();
    let mut calls: HashMap<(usize, usize), Instruction> = HashMap::default();
    for it in uses {
        let region = if matches!(it.builtin, Builtin::Block(_)) { 5 } else { 0 };
        let arguments: Vec<_> = it.arguments.iter().copied().take(region).collect();
        let types = arguments.iter().map(|&id| module.type_of(id)).chain([record_type]).collect();
        let key = (it.builtin, types);
        if !checks.contains_key(&key) {
            let control = FunctionControl::DONT_INLINE;
            let check = code::define(module, void, &key.1, control, |code, arguments| {
                define(code, it.builtin, arguments).map(|()| None)
            });
            checks.insert(key.clone(), check.map_err(Use::blame(&it.name))?);
        }
        let operands = [&[checks[&key]], &arguments[..]].concat();
        let call = Instruction::new(Op::FunctionCall, void, module.new_id(void), &operands);
        calls.insert((it.function, it.position), call);
    }

    let callers: Vec<_> = (0..module.functions.len())
        .filter(|&index| receivers.contains(&module.functions[index].id()))
        .collect();
    receivers.extend(checks.into_values());
    for index in callers {
        let lines = std::mem::take(&mut module.functions[index].0).into_iter().enumerate();
        module.functions[index].0 = lines
            .flat_map(|(position, line)| calls.remove(&(index, position)).into_iter().chain([line]))
            .collect();
        pass_record(module, index, record_type, &receivers);
    }
    Ok(())
}

/// Gives a function the record as its last parameter, and passes it on to `receivers`.
fn pass_record(module: &mut Module, index: usize, record_type: Id, receivers: &HashSet<Id>) {
    let signature = module.global(module.functions[index].0[0].operand(1));
    let mut types = signature.map(|it| it.operands.clone()).unwrap_or_default();
    types.push(record_type);
    let signature = module.intern(Op::TypeFunction, 0, &types);
    let record = module.new_id(record_type);

    let function = &mut module.functions[index];
    function.0[0].operands[1] = signature;
    let end_of_parameters = function.entry().unwrap_or(1);
    let parameter = Instruction::new(Op::FunctionParameter, record_type, record, &[]);
    function.0.insert(end_of_parameters, parameter);
    for line in &mut function.0 {
        if line.is(Op::FunctionCall) && receivers.contains(&line.operand(0)) {
            line.operands.push(record);
        }
    }
}
