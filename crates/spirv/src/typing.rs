//! Refuses the type errors that Intel's CPU driver was seen to crash on.
//!
//! This is no validator. LLVM's output often has the wrong pointee types, which drivers ignore,
//! so types are compared only by their outline.

use rspirv::spirv::{BuiltIn, Decoration, FunctionParameterAttribute, Op};

use super::Result;
use super::grammar::Instruction;
use super::index::Index;

/// Runs after `operands::check`, so an id with no definition is an unknown instruction's, and
/// gets the benefit of the doubt.
pub fn check(index: &Index) -> Result<()> {
    let typing = Typing { index };
    for instruction in index.instructions() {
        if let Some(fault) = typing.fault(instruction) {
            return Err(instruction.damaged(fault));
        }
    }
    Ok(())
}

struct Typing<'a> {
    index: &'a Index<'a>,
}

impl Typing<'_> {
    fn fault(&self, instruction: Instruction) -> Option<&'static str> {
        let word = |position| instruction.word(position);
        let value_is =
            |position, class: fn(Op) -> bool| self.is(self.type_id(word(position)), class);
        let result_is = |class: fn(Op) -> bool| self.is(word(1), class);
        let (holds, fault) = match instruction.op()? {
            Op::Function => {
                (self.matches_its_type(instruction), "does not match its function type")
            }
            Op::FunctionCall => (self.matches_its_callee(instruction), "does not match its callee"),
            Op::TypeInt => ((1..=4096).contains(&word(2)), "has an impossible width"),
            Op::TypeFloat => {
                (matches!(word(2), 4 | 6 | 8 | 16 | 32 | 64), "has an impossible width")
            }
            Op::Constant | Op::SpecConstant => {
                (self.fits_its_type(instruction), "does not fit its type")
            }
            Op::Variable => (result_is(is_pointer), "needs a pointer type"),
            Op::Load => (value_is(3, is_pointer) && result_is(is_data), "needs a pointer to data"),
            Op::Store => {
                (value_is(1, is_pointer) && value_is(2, is_data), "needs a pointer and data")
            }
            Op::AccessChain | Op::InBoundsAccessChain => (self.is_path(instruction, 4), NO_PATH),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                (self.is_path(instruction, 5), NO_PATH)
            }
            Op::CompositeExtract => (value_is(3, is_composite), "needs a composite"),
            Op::CompositeInsert => (value_is(4, is_composite), "needs a composite"),
            Op::CompositeConstruct | Op::ConstantComposite => {
                (result_is(is_composite), "needs a composite type")
            }
            Op::Decorate => (has_possible_value(instruction), "has a value that does not exist"),
            _ => return None,
        };
        (!holds).then_some(fault)
    }

    fn type_id(&self, value: u32) -> u32 {
        self.index.definition(value).and_then(|it| it.result_type()).unwrap_or(0)
    }

    fn is(&self, type_id: u32, class: fn(Op) -> bool) -> bool {
        self.index.definition(type_id).and_then(|it| it.op()).is_none_or(class)
    }

    /// A type's opcode, with a number's width, a vector's length or a pointer's storage class.
    fn outline(&self, type_id: u32) -> Option<(Op, u32)> {
        let declaration = self.index.definition(type_id)?;
        Some(match declaration.op()? {
            op @ (Op::TypeInt | Op::TypeFloat) => (op, declaration.word(2)),
            op if is_pointer(op) => (Op::TypePointer, declaration.word(2)),
            Op::TypeVector => (Op::TypeVector, declaration.word(3)),
            op => (op, 0),
        })
    }

    fn agree(&self, first: u32, second: u32) -> bool {
        self.outline(first).zip(self.outline(second)).is_none_or(|(first, second)| first == second)
    }

    /// Whether a result type and some values fit the type of `function`.
    fn fit(&self, function: Instruction, result_type: u32, values: &[u32]) -> bool {
        self.index.definition(function.word(4)).is_none_or(|signature| {
            let types = signature.words_from(3);
            self.agree(signature.word(2), result_type)
                && types.len() == values.len()
                && types.iter().zip(values).all(|(&it, &value)| self.agree(it, self.type_id(value)))
        })
    }

    fn matches_its_type(&self, function: Instruction) -> bool {
        let parameters = &self.index.functions[&function.word(2)].parameters;
        self.fit(function, function.word(1), parameters)
    }

    /// An import is let through, because it may be variadic.
    fn matches_its_callee(&self, call: Instruction) -> bool {
        let callee = call.word(3);
        let has_body = self.index.functions.get(&callee).is_some_and(|it| it.entry.is_some());
        let callee = self.index.definition(callee).filter(|_| has_body);
        callee.is_none_or(|callee| self.fit(callee, call.word(1), call.words_from(4)))
    }

    fn fits_its_type(&self, constant: Instruction) -> bool {
        match self.outline(constant.word(1)) {
            Some((Op::TypeInt | Op::TypeFloat, bits)) => {
                constant.words_from(3).len() == bits.div_ceil(32) as usize
            }
            other => other.is_none(),
        }
    }

    /// Whether the indices from position `first` on lead somewhere inside the base's pointee.
    fn is_path(&self, chain: Instruction, first: usize) -> bool {
        let base = self.type_id(chain.word(3));
        let is_integer = |&id: &u32| self.is(self.type_id(id), |op| op == Op::TypeInt);
        // With an extension, the base and the indices may be vectors.
        if self.index.defined_as(chain.word(1), Op::TypeVector).is_some() {
            return true;
        }
        if !self.is(base, is_pointer) || !chain.words_from(4).iter().all(is_integer) {
            return false;
        }
        let mut inside = self.index.defined_as(base, Op::TypePointer).map_or(0, |it| it.word(3));
        for &step in chain.words_from(first) {
            let Some(outer) = self.index.definition(inside) else {
                return true;
            };
            inside = match outer.op() {
                Some(Op::TypeStruct) => {
                    let member = self
                        .index
                        .integer(step)
                        .and_then(|at| outer.words_from(2).get(at as usize));
                    match member {
                        Some(&member) => member,
                        None => return false,
                    }
                }
                Some(op) if is_composite(op) => outer.word(2),
                _ => return false,
            };
        }
        true
    }
}

const NO_PATH: &str = "does not lead from a pointer to a part of its pointee";

fn is_pointer(op: Op) -> bool {
    matches!(op, Op::TypePointer | Op::TypeUntypedPointerKHR)
}

fn is_data(op: Op) -> bool {
    !matches!(op, Op::TypeVoid | Op::TypeFunction)
}

fn is_composite(op: Op) -> bool {
    is_data(op) && !is_pointer(op) && !matches!(op, Op::TypeBool | Op::TypeInt | Op::TypeFloat)
}

/// A value that the grammar lacks passes only in the range that extensions draw from.
fn has_possible_value(decoration: Instruction) -> bool {
    let value = decoration.word(3);
    let is_known = match Decoration::from_u32(decoration.word(2)) {
        Some(Decoration::BuiltIn) => BuiltIn::from_u32(value).is_some(),
        Some(Decoration::FuncParamAttr) => FunctionParameterAttribute::from_u32(value).is_some(),
        _ => return true,
    };
    decoration.words.len() == 4 && (is_known || (4096..0x1_0000).contains(&value))
}
