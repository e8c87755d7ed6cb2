//! Values in a function being written. Each operation on one appends an instruction.

use std::ops;

use rspirv::spirv::{Capability, Op, Scope, StorageClass};

use crate::code::Code;
use crate::module::{Id, Scalar, Shape};

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub code: &'a Code,
    pub id: Id,
}

/// The right side of an operation: a value, or a number that takes the left side's type.
pub trait Operand<'a> {
    fn beside(self, left: Value<'a>) -> Value<'a>;
}

impl<'a> Operand<'a> for Value<'a> {
    fn beside(self, _: Value<'a>) -> Value<'a> {
        self
    }
}

impl<'a> Operand<'a> for u32 {
    fn beside(self, left: Value<'a>) -> Value<'a> {
        left.code.constant(left.scalar(), self.into())
    }
}

macro_rules! operators {
    ($($name:ident::$method:ident => $($scalar:pat = $op:ident),+;)*) => {$(
        impl<'a, Right: Operand<'a>> ops::$name<Right> for Value<'a> {
            type Output = Self;

            fn $method(self, right: Right) -> Self {
                let op = match self.scalar() { $($scalar => Op::$op),+ };
                self.code.emit(op, self.type_id(), &[self.id, right.beside(self).id])
            }
        }
    )*};
}

operators! {
    Add::add => Scalar::Float(_) = FAdd, _ = IAdd;
    Sub::sub => Scalar::Float(_) = FSub, _ = ISub;
    Mul::mul => Scalar::Float(_) = FMul, _ = IMul;
    Div::div => _ = UDiv;
    Rem::rem => _ = UMod;
    BitAnd::bitand => Scalar::Bool = LogicalAnd, _ = BitwiseAnd;
    BitOr::bitor => Scalar::Bool = LogicalOr, _ = BitwiseOr;
    Shl::shl => _ = ShiftLeftLogical;
    Shr::shr => _ = ShiftRightLogical;
}

impl<'a> Value<'a> {
    pub fn type_id(self) -> Id {
        self.code.module().type_of(self.id)
    }

    /// `None` for anything but a scalar or a vector.
    pub fn shape(self) -> Option<Shape> {
        let type_id = self.type_id();
        self.code.module().shape(type_id)
    }

    pub fn scalar(self) -> Scalar {
        self.shape().expect("a definition checks its parameters first").scalar
    }

    pub fn storage_class(self) -> Option<StorageClass> {
        let type_id = self.type_id();
        self.code.module().storage_class(type_id)
    }

    pub fn compare(self, op: Op, right: impl Operand<'a>) -> Self {
        self.code.emit_scalar(op, Scalar::Bool, &[self.id, right.beside(self).id])
    }

    pub fn equals(self, right: impl Operand<'a>) -> Self {
        self.compare(Op::IEqual, right)
    }

    pub fn differs(self, right: impl Operand<'a>) -> Self {
        self.compare(Op::INotEqual, right)
    }

    /// As unsigned numbers.
    pub fn below(self, right: impl Operand<'a>) -> Self {
        self.compare(Op::ULessThan, right)
    }

    /// As unsigned numbers.
    pub fn above(self, right: impl Operand<'a>) -> Self {
        self.compare(Op::UGreaterThan, right)
    }

    /// As signed numbers.
    pub fn at_least(self, right: impl Operand<'a>) -> Self {
        self.compare(Op::SGreaterThanEqual, right)
    }

    pub fn select(self, yes: Self, no: impl Operand<'a>) -> Self {
        self.code.emit(Op::Select, yes.type_id(), &[self.id, yes.id, no.beside(yes).id])
    }

    /// Applies the conversion `op`, unless the value has that type already.
    pub fn convert(self, op: Op, to: Scalar) -> Self {
        if self.shape() == Some(Shape { scalar: to, count: 1 }) {
            return self;
        }
        if op == Op::FConvert && [self.scalar(), to].contains(&Scalar::Float(16)) {
            self.code.module().require(Capability::Float16);
        }
        self.code.emit_scalar(op, to, &[self.id])
    }

    pub fn cast(self, to: Scalar) -> Self {
        self.convert(Op::Bitcast, to)
    }

    /// Truncates an integer, or extends it with zeros.
    pub fn resize(self, bits: u32) -> Self {
        self.convert(Op::UConvert, Scalar::Int(bits))
    }

    pub fn resize_signed(self, bits: u32) -> Self {
        self.convert(Op::SConvert, Scalar::Int(bits))
    }

    /// A scalar is its own only component.
    pub fn components(self) -> Vec<Self> {
        match self.shape() {
            Some(Shape { scalar, count: count @ 2.. }) => (0..count)
                .map(|index| self.code.emit_scalar(Op::CompositeExtract, scalar, &[self.id, index]))
                .collect(),
            _ => vec![self],
        }
    }

    /// The value's bits in fields of `bits`, lowest first, each in a 32-bit integer.
    pub fn unpack(self, bits: u32) -> Vec<Self> {
        let width = self.scalar().bits();
        let mut fields = Vec::new();
        for component in self.components() {
            let word = component.cast(Scalar::Int(width)).resize(32);
            if width == bits {
                fields.push(word);
                continue;
            }
            fields.extend((0..width / bits).map(|at| (word >> (at * bits)) & ((1 << bits) - 1)));
        }
        fields
    }

    /// The value that the thread `lane` of this subgroup has.
    pub fn of_lane(self, lane: impl Operand<'a>) -> Self {
        self.code.module().require(Capability::Groups);
        let scope = self.code.int(Scope::Subgroup as u32);
        self.code.emit(
            Op::GroupBroadcast,
            self.type_id(),
            &[scope.id, self.id, lane.beside(scope).id],
        )
    }

    /// The same address, as a pointer to `element`.
    pub fn pointer_to(self, element: Scalar) -> Self {
        let storage = self.storage_class().expect("a definition checks its parameters first");
        let mut module = self.code.module();
        let element = module.scalar_type(element);
        let pointer = module.pointer_type(storage, element);
        drop(module);
        if pointer == self.type_id() {
            return self;
        }
        self.code.emit(Op::Bitcast, pointer, &[self.id])
    }

    pub fn address(self) -> Self {
        self.code.emit_scalar(Op::ConvertPtrToU, Scalar::Int(64), &[self.id])
    }

    /// A pointer to the element `index`, which has 64 bits.
    pub fn at(self, index: Self) -> Self {
        self.code.emit(Op::PtrAccessChain, self.type_id(), &[self.id, index.id])
    }

    pub fn load(self) -> Self {
        let pointer = self.type_id();
        let pointee = self.code.module().global(pointer).map_or(0, |it| it.operand(1));
        self.code.emit(Op::Load, pointee, &[self.id])
    }

    pub fn store(self, value: Self) {
        self.code.statement(Op::Store, &[self.id, value.id]);
    }
}

/// The reverse of [`Value::unpack`]. The fields must fill a value of `result_type` exactly.
pub fn pack<'a>(fields: &[Value<'a>], bits: u32, result_type: Id) -> Value<'a> {
    let code = fields[0].code;
    let shape = code.module().shape(result_type).expect("a definition checks its result first");
    let width = shape.scalar.bits();
    let component = |fields: &[Value<'a>]| {
        let shifted = fields.iter().zip(0..).skip(1).map(|(&field, at)| field << (at * bits));
        shifted.fold(fields[0], |word, field| word | field).resize(width).cast(shape.scalar)
    };
    let components: Vec<_> = fields.chunks((width / bits) as usize).map(component).collect();
    code.compose(result_type, &components)
}
