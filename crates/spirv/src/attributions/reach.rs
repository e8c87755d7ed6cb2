//! Finds how far a kernel reaches into each attribution, by a dry run of the threads of one block.
//!
//! The run computes only integers and addresses. What comes from memory or from an argument is
//! unknown, and at a branch on such a value both ways are taken.

use foldhash::{HashMap, HashSet};
use rspirv::spirv::{BuiltIn, Decoration, Op, OpenclStd100Op, StorageClass};

use super::bounds::accesses;
use super::numbers::{Known, compute, exactly, signed};
use crate::grammar::Instruction;
use crate::index::Index;
use crate::labels::label_operands;
use crate::types::Types;
use crate::usage::opencl_instruction;

/// Instructions for all threads together: some tens of milliseconds.
const MOST_STEPS: usize = 1 << 21;
/// One thread that never ends must leave steps for others.
const MOST_STEPS_OF_A_THREAD: usize = MOST_STEPS / 4;
const MOST_CALL_DEPTH: usize = 16;

/// The end of the farthest access, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reach {
    /// Of the accesses that are sure to happen.
    pub certain: u64,
    /// Of those that may happen, as far as the run could tell their addresses.
    pub possible: u64,
}

type Values = HashMap<u32, Known>;

struct Run<'a> {
    index: &'a Index<'a>,
    types: &'a Types<'a>,
    built_ins: HashMap<u32, BuiltIn>,
    block: [u64; 3],
    thread: [u64; 3],
    reaches: Vec<Reach>,
    steps_left: usize,
}

/// One way through a function.
#[derive(Clone)]
struct Way {
    values: Values,
    from: u32,
    to: u32,
    is_certain: bool,
}

/// A reach for each parameter of `function`.
pub fn measure(index: &Index, types: &Types, function: u32, block: [u64; 3]) -> Vec<Reach> {
    let parameters = index.functions.get(&function).map_or(&[][..], |it| &it.parameters);
    let is_local = |id: u32| {
        index.type_of(id).is_some_and(|it| {
            it.is(Op::TypePointer) && it.word(2) == StorageClass::Workgroup as u32
        })
    };
    let argument = |(at, &id): (usize, &u32)| {
        if is_local(id) { Known::Pointer(at, [0; 2]) } else { Known::Nothing }
    };
    let arguments: Vec<Known> = parameters.iter().enumerate().map(argument).collect();
    let marks = index
        .instructions()
        .filter(|it| it.is(Op::Decorate) && it.word(2) == Decoration::BuiltIn as u32);
    let built_ins =
        marks.filter_map(|it| Some((it.word(1), BuiltIn::from_u32(it.word(3))?))).collect();
    let reaches = vec![Reach::default(); parameters.len()];
    let mut run = Run { index, types, built_ins, block, thread: [0; 3], reaches, steps_left: 0 };
    let (count, mut left) =
        (block.iter().fold(1u64, |count, &size| count.saturating_mul(size)), MOST_STEPS);
    // From both ends inwards, since the extremes mostly lie there.
    for turn in 0..count {
        let number = if turn % 2 == 0 { count - 1 - turn / 2 } else { turn / 2 };
        run.thread =
            [number % block[0], number / block[0] % block[1], number / block[0] / block[1]];
        let granted = left.min(MOST_STEPS_OF_A_THREAD);
        run.steps_left = granted;
        run.call(function, &arguments, true, 0);
        left -= granted - run.steps_left;
        if left == 0 {
            break;
        }
    }
    run.reaches
}

impl<'a> Run<'a> {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.saturating_sub(steps);
        (self.steps_left > 0).then_some(())
    }

    fn call(
        &mut self,
        function: u32,
        arguments: &[Known],
        is_certain: bool,
        depth: usize,
    ) -> Option<()> {
        self.spend(1 + arguments.len())?;
        let function = self.index.functions.get(&function).filter(|_| depth < MOST_CALL_DEPTH)?;
        let values = function.parameters.iter().copied().zip(arguments.iter().cloned()).collect();
        let mut ways = vec![Way { values, from: 0, to: function.entry?, is_certain }];
        // An unknown branch is followed once for each set of integers that it is met with.
        let mut guessed = HashSet::default();
        while let Some(mut way) = ways.pop() {
            let end = self.run_block(&mut way, depth)?;
            let targets: Vec<u32> =
                label_operands(end, |id| self.bits(id) > 32).map(|at| end.word(at)).collect();
            let choice = match end.op() {
                Some(Op::Branch) => Some(0),
                Some(Op::BranchConditional) => {
                    self.value(&way.values, end.word(1)).exact().map(|it| usize::from(it == 0))
                }
                _ => None,
            };
            way.from = way.to;
            if let Some(&to) = choice.and_then(|it| targets.get(it)) {
                ways.push(Way { to, ..way });
                continue;
            }
            self.spend(way.values.len() * targets.len())?;
            let state = self.counters(&way);
            for to in targets.into_iter().filter(|&to| guessed.insert((way.from, to, state))) {
                ways.push(Way { to, is_certain: false, ..way.clone() });
            }
        }
        Some(())
    }

    /// A digest of the phis that are known.
    fn counters(&self, way: &Way) -> i128 {
        let phis =
            way.values.iter().filter(|(id, _)| self.index.defined_as(**id, Op::Phi).is_some());
        phis.filter_map(|(&id, value)| Some(value.exact()?.wrapping_mul(i128::from(id) << 32 | 1)))
            .fold(0, i128::wrapping_add)
    }

    /// Gives the block's last instruction.
    fn run_block(&mut self, way: &mut Way, depth: usize) -> Option<Instruction<'a>> {
        let (index, mut phis) = (self.index, Vec::new());
        let mut instruction = index.defined_as(way.to, Op::Label)?;
        loop {
            self.spend(instruction.words.len().div_ceil(8))?;
            let next = Instruction::at(index.words, instruction.end());
            if matches!(next.op(), Some(Op::Label | Op::FunctionEnd)) {
                return Some(instruction);
            }
            instruction = next;
            if instruction.is(Op::Phi) {
                let taken =
                    instruction.words_from(3).chunks_exact(2).find(|pair| pair[1] == way.from);
                phis.push((
                    instruction.word(2),
                    taken.map_or(Known::Nothing, |pair| self.value(&way.values, pair[0])),
                ));
                continue;
            }
            way.values.extend(phis.drain(..));
            self.record(instruction, way);
            if instruction.is(Op::FunctionCall) {
                let arguments = Vec::from_iter(
                    instruction.words_from(4).iter().map(|&id| self.value(&way.values, id)),
                );
                if arguments.iter().any(|it| matches!(it, Known::Pointer(..))) {
                    self.call(instruction.word(3), &arguments, way.is_certain, depth + 1);
                }
            } else if let Some(id) = instruction.result() {
                match self.evaluate(instruction, &way.values) {
                    Some(value) => way.values.insert(id, value),
                    None => way.values.remove(&id),
                };
            }
        }
    }

    fn record(&mut self, instruction: Instruction, way: &Way) {
        for &position in accesses(instruction) {
            let pointer = instruction.word(position);
            let length = match instruction.is(Op::CopyMemorySized) {
                true => self.value(&way.values, instruction.word(3)).exact(),
                false => self.index.type_of(pointer).and_then(|it| self.bytes(it.word(3))),
            };
            if let (Some(&Known::Pointer(parameter, [least, most])), Some(length)) =
                (way.values.get(&pointer), length)
            {
                let (reach, end) =
                    (&mut self.reaches[parameter], u64::try_from(most + length).unwrap_or(0));
                reach.possible = reach.possible.max(end);
                if way.is_certain && least == most {
                    reach.certain = reach.certain.max(end);
                }
            }
        }
    }

    fn bytes(&self, of: u32) -> Option<i128> {
        self.types.layout(of).map(|layout| layout.bytes.min(u32::MAX.into()).into())
    }

    fn bits(&self, id: u32) -> u32 {
        self.index
            .type_of(id)
            .filter(|it| it.is(Op::TypeInt))
            .map_or(1, |it| it.word(2).clamp(1, 64))
    }

    fn value(&self, values: &Values, id: u32) -> Known {
        let constant = || match self.index.definition(id)?.op()? {
            Op::ConstantTrue => Some(exactly(-1)),
            Op::ConstantFalse => Some(exactly(0)),
            _ => Some(exactly(signed(self.index.integer(id)?.into(), self.bits(id)))),
        };
        values.get(&id).cloned().or_else(constant).unwrap_or_default()
    }

    fn evaluate(&self, instruction: Instruction, values: &Values) -> Option<Known> {
        let operand = |at: usize| self.value(values, instruction.word(at));
        let triple = |it: [u64; 3]| Known::Composite(it.map(|it| exactly(it.into())).into());
        match (instruction.op()?, operand(3)) {
            (Op::Load, _) => match self.built_ins.get(&instruction.word(3))? {
                BuiltIn::LocalInvocationId => Some(triple(self.thread)),
                BuiltIn::WorkgroupSize | BuiltIn::EnqueuedWorkgroupSize => Some(triple(self.block)),
                _ => None,
            },
            (Op::Bitcast, pointer @ Known::Pointer(..)) | (Op::CopyObject, pointer) => {
                Some(pointer)
            }
            (Op::CompositeExtract, Known::Composite(members)) if instruction.words.len() == 5 => {
                members.get(instruction.word(4) as usize).cloned()
            }
            (Op::CompositeInsert, member) => {
                let mut members = if let Known::Composite(it) = operand(4) {
                    it.to_vec()
                } else {
                    vec![Known::Nothing; 8]
                };
                *members.get_mut(instruction.word(5) as usize)? =
                    if instruction.words.len() == 6 { member } else { Known::Nothing };
                Some(Known::Composite(members.into()))
            }
            (Op::Select, condition) => Some(match condition.exact() {
                Some(holds) => operand(if holds == 0 { 5 } else { 4 }),
                None => operand(4).or(&operand(5)),
            }),
            (
                Op::PtrAccessChain | Op::InBoundsPtrAccessChain,
                Known::Pointer(parameter, mut offset),
            ) => {
                let mut element = self.index.type_of(instruction.word(3))?.word(3);
                for at in 4..instruction.words.len() {
                    if at > 4 {
                        element = self.index.defined_as(element, Op::TypeArray)?.word(2);
                    }
                    let (steps, bytes) = (operand(at).span()?, self.bytes(element)?);
                    offset = [0, 1].map(|end| signed(offset[end] + steps[end] * bytes, 64));
                }
                Some(Known::Pointer(parameter, offset))
            }
            (Op::ExtInst, _) => {
                let (x, y) = (operand(5).span(), operand(6).span());
                match opencl_instruction(self.index, instruction)? {
                    OpenclStd100Op::s_max => {
                        x.zip(y).map(|(x, y)| [x[0].max(y[0]), x[1].max(y[1])])
                    }
                    OpenclStd100Op::u_max => x
                        .zip(y)
                        .filter(|(x, y)| x[0].min(y[0]) >= 0)
                        .map(|(x, y)| [x[0].max(y[0]), x[1].max(y[1])]),
                    OpenclStd100Op::s_min | OpenclStd100Op::u_min => {
                        let spans = [x, y].map(|span| span.filter(|it| it[0] >= 0));
                        Some([
                            spans.iter().map(|it| it.map_or(0, |it| it[0])).min()?,
                            spans.iter().flatten().map(|it| it[1]).min()?,
                        ])
                    }
                    _ => None,
                }
                .map(Known::Integer)
            }
            (op, first) => {
                let is_scalar = matches!(
                    self.index.definition(instruction.word(1))?.op(),
                    Some(Op::TypeInt | Op::TypeBool)
                );
                let widths = [self.bits(instruction.word(2)), self.bits(instruction.word(3))];
                compute(op, &first, &operand(4), widths).filter(|_| is_scalar)
            }
        }
    }
}
