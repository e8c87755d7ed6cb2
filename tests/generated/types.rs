use std::fmt;

use fastrand::Rng;

use crate::pick;

#[derive(Clone, Copy, PartialEq)]
pub enum Scalar {
    Integer(u32),
    Float(&'static str, u32),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    pub scalar: Scalar,
    /// `None` for a scalar.
    pub lanes: Option<usize>,
}

pub const BOOL: Scalar = Scalar::Integer(1);
pub const I64: Scalar = Scalar::Integer(64);
pub const F32: Scalar = Scalar::Float("f32", 32);
pub const F64: Scalar = Scalar::Float("f64", 64);
const FLOATS: [Scalar; 6] = [
    F32,
    F64,
    Scalar::Float("f16", 16),
    Scalar::Float("bf16", 16),
    Scalar::Float("f8E4M3FN", 8),
    Scalar::Float("f8E5M2", 8),
];

impl Scalar {
    pub fn integer(random: &mut Rng) -> Scalar {
        Scalar::Integer(match random.u8(..10) {
            0..6 => pick(random, &[1, 8, 16, 32, 32, 64]),
            6..9 => random.u32(2..64),
            _ => pick(random, &[65, 96, 127, 128]),
        })
    }

    pub fn float(random: &mut Rng) -> Scalar {
        if random.u8(..3) == 0 {
            pick(random, &FLOATS[2..])
        } else {
            pick(random, &[F32, F32, F64])
        }
    }

    pub fn bits(self) -> u32 {
        let (Scalar::Integer(bits) | Scalar::Float(_, bits)) = self;
        bits
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float(..))
    }

    pub fn alone(self) -> Type {
        Type { scalar: self, lanes: None }
    }

    /// Edge cases are as likely as the rest.
    pub fn literal(self, random: &mut Rng) -> String {
        if self.is_float() {
            return pick(
                random,
                &["0.0", "-0.0", "1.0", "-1.0", "0.5", "3.0", "-2.75", "0.1", "200.0"],
            )
            .into();
        }
        let spare = 128 - self.bits();
        let any = random.i128(..);
        let value =
            pick(random, &[0, 1, -1, 2, any, any % 40, i128::MIN >> spare, i128::MAX >> spare]);
        (value << spare >> spare).to_string()
    }
}

impl Type {
    pub fn any(random: &mut Rng) -> Type {
        let scalar =
            if random.u8(..3) == 0 { Scalar::float(random) } else { Scalar::integer(random) };
        let lanes = (scalar.bits() <= 64 && random.u8(..4) == 0)
            .then(|| pick(random, &[1, 2, 3, 4, 4, 5, 8, 9, 16]));
        Type { scalar, lanes }
    }

    pub fn parse(text: &str) -> Type {
        let vector = text.strip_prefix("vector<").and_then(|it| it.strip_suffix('>'));
        let (lanes, name) = vector.and_then(|it| it.split_once('x')).unwrap_or(("", text));
        let scalar = match name.strip_prefix('i') {
            Some(bits) => Scalar::Integer(bits.parse().unwrap()),
            None => *FLOATS.iter().find(|it| it.to_string() == name).unwrap(),
        };
        Type { scalar, lanes: lanes.parse().ok() }
    }

    pub fn with(self, scalar: Scalar) -> Type {
        Type { scalar, ..self }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Integer(bits) => write!(formatter, "i{bits}"),
            Scalar::Float(name, _) => formatter.write_str(name),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.lanes {
            Some(lanes) => write!(formatter, "vector<{lanes}x{}>", self.scalar),
            None => self.scalar.fmt(formatter),
        }
    }
}
