//! The types that the back end takes, and shorthands for ops of the LLVM dialect.

use mlir_tree::{Attribute, Builder, Op, Type, Value, Values};

use crate::emit::{Emit, Is};

fn is_legal_lane(of: &Type) -> bool {
    matches!(of.text(), "i8" | "i16" | "i32" | "i64" | "f16" | "f32" | "f64")
}

/// Three lanes are left out: they take the room of four, and a driver may touch the fourth.
pub fn is_legal(of: &Type) -> bool {
    match of.as_vector() {
        Some(vector) => matches!(vector.lanes(), 2 | 4 | 8 | 16) && is_legal_lane(&vector.element),
        None => is_legal_lane(of) || of == "i1" || of.pointer_space().is_some(),
    }
}

/// The members of a struct or an array.
pub fn members(of: &Type) -> Option<Vec<Type>> {
    of.as_struct().or_else(|| of.as_array().map(|(length, element)| vec![element; length]))
}

/// The narrowest legal integer that has `bits`.
pub fn container(bits: u32) -> Type {
    Type::integer(bits.next_power_of_two().max(8))
}

/// A legal type that takes the same room in memory as `of` does on the host.
pub fn storage(of: &Type) -> Type {
    let array =
        |length: usize, element: Type| Type::from(format!("!llvm.array<{length} x {element}>"));
    if let Some((length, element)) = of.as_array() {
        let stored = storage(&element);
        return if stored == element { of.clone() } else { array(length, stored) };
    }
    if let Some(members) = of.as_struct() {
        let stored: Vec<Type> = members.iter().map(storage).collect();
        let list = stored.iter().map(Type::text).collect::<Vec<_>>().join(", ");
        return if stored == members {
            of.clone()
        } else {
            format!("!llvm.struct<({list})>").into()
        };
    }
    match (of.as_vector(), of.scalar().bits()) {
        _ if is_legal(of) && of != "i1" => of.clone(),
        (Some(vector), Some(8 | 16 | 32 | 64 | 128)) => {
            array(vector.lanes().next_power_of_two(), storage(&vector.element))
        }
        (Some(vector), Some(bits)) => {
            array((vector.lanes() * bits as usize).div_ceil(8).next_power_of_two(), "i8".into())
        }
        (None, Some(bits @ 65..)) => array(bits.div_ceil(128) as usize * 2, "i64".into()),
        (None, Some(bits)) => container(bits),
        (_, None) => of.clone(),
    }
}

pub fn use_storage_types(op: &mut Op, values: &mut Values) {
    if let Some(old) = op.get("elem_type").map(Attribute::as_type) {
        op.set("elem_type", &storage(&old));
    }
    if let Some(old) = op.get("global_type").map(Attribute::as_type) {
        op.set("global_type", &storage(&old));
        // An uninitialized global says so with an undefined value of its type.
        op.children().flat_map(|it| &it.results).for_each(|&it| values[it] = storage(&values[it]));
    }
}

pub fn is_undefined(op: &Op) -> bool {
    matches!(&*op.name, "llvm.mlir.poison" | "llvm.mlir.undef")
}

/// Whether it is one of the ops that take constants apart.
pub fn takes_apart(op: &Op) -> bool {
    matches!(
        &*op.name,
        "llvm.extractelement"
            | "llvm.extractvalue"
            | "llvm.bitcast"
            | "llvm.zext"
            | "llvm.trunc"
            | "llvm.lshr"
    )
}

/// All ones in the low `bits`.
pub fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

pub trait Low {
    fn integer(&mut self, value: impl ToString, of: impl Into<Type>) -> Value;
    /// The op `llvm.NAME` on two values of one type.
    fn two(&mut self, name: &str, left: Value, right: Value) -> Value;
    fn with(&mut self, name: &str, left: Value, literal: impl ToString) -> Value;
    fn test(&mut self, left: Value, is: Is, right: Value) -> Value;
    fn test_with(&mut self, left: Value, is: Is, literal: impl ToString) -> Value;
    fn choose(&mut self, condition: Value, yes: Value, no: Value) -> Value;
    /// Truncates, or extends with zeros.
    fn fit(&mut self, value: Value, to: impl Into<Type>) -> Value;
    /// Truncates, or extends with the sign.
    fn fit_signed(&mut self, value: Value, to: impl Into<Type>) -> Value;
    fn advance(&mut self, pointer: Value, element: &Type, path: &[usize]) -> Value;
    fn member(&mut self, aggregate: Value, at: usize, of: &Type) -> Value;
    fn lane(&mut self, vector: Value, at: usize) -> Value;
    /// A vector, a struct or an array of these lanes or members.
    fn assemble(&mut self, of: &Type, pieces: &[Value]) -> Value;
    /// A copy of `op` with other operands, and one new result.
    fn again(&mut self, op: &Op, operands: &[Value], result: impl Into<Type>) -> Value;
}

impl Low for Builder<'_> {
    fn integer(&mut self, value: impl ToString, of: impl Into<Type>) -> Value {
        let of = of.into();
        self.op("llvm.mlir.constant", &[])
            .with("value", format!("{} : {of}", value.to_string()))
            .result(of)
    }

    fn two(&mut self, name: &str, left: Value, right: Value) -> Value {
        self.apply(&format!("llvm.{name}"), &[left, right])
    }

    fn with(&mut self, name: &str, left: Value, literal: impl ToString) -> Value {
        let right = self.integer(literal, self.type_of(left));
        self.two(name, left, right)
    }

    fn test(&mut self, left: Value, is: Is, right: Value) -> Value {
        self.op("llvm.icmp", &[left, right]).with("predicate", (is as u8).to_string()).result("i1")
    }

    fn test_with(&mut self, left: Value, is: Is, literal: impl ToString) -> Value {
        let right = self.integer(literal, self.type_of(left));
        self.test(left, is, right)
    }

    fn choose(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        let result = self.type_of(yes);
        self.op("llvm.select", &[condition, yes, no]).result(result)
    }

    fn fit(&mut self, value: Value, to: impl Into<Type>) -> Value {
        let to = to.into();
        self.cast(
            if self.values[value].bits() < to.bits() { "llvm.zext" } else { "llvm.trunc" },
            value,
            to,
        )
    }

    fn fit_signed(&mut self, value: Value, to: impl Into<Type>) -> Value {
        let to = to.into();
        self.cast(
            if self.values[value].bits() < to.bits() { "llvm.sext" } else { "llvm.trunc" },
            value,
            to,
        )
    }

    fn advance(&mut self, pointer: Value, element: &Type, path: &[usize]) -> Value {
        let result = self.type_of(pointer);
        let step = self.op("llvm.getelementptr", &[pointer]).with("elem_type", element);
        step.with("rawConstantIndices", Attribute::array("i32", path)).result(result)
    }

    fn member(&mut self, aggregate: Value, at: usize, of: &Type) -> Value {
        self.op("llvm.extractvalue", &[aggregate])
            .with("position", Attribute::array("i64", [at]))
            .result(of)
    }

    fn lane(&mut self, vector: Value, at: usize) -> Value {
        let (index, element) = (self.integer(at, "i32"), self.values[vector].scalar());
        self.op("llvm.extractelement", &[vector, index]).result(element)
    }

    fn assemble(&mut self, of: &Type, pieces: &[Value]) -> Value {
        let empty = self.op("llvm.mlir.poison", &[]).result(of);
        pieces.iter().enumerate().fold(empty, |whole, (at, &piece)| {
            if of.as_vector().is_none() {
                return self
                    .op("llvm.insertvalue", &[whole, piece])
                    .with("position", Attribute::array("i64", [at]))
                    .result(of);
            }
            let index = self.integer(at, "i32");
            self.op("llvm.insertelement", &[whole, piece, index]).result(of)
        })
    }

    fn again(&mut self, op: &Op, operands: &[Value], result: impl Into<Type>) -> Value {
        let (mut copy, result) = (op.clone(), self.values.add(result));
        (copy.operands, copy.results) = (operands.into(), vec![result]);
        self.push(copy);
        result
    }
}
