//! The ABI's enumerations, and which value types go together.

use std::fmt;

use crate::error::{Error, Result};

/// The type of stored values. The discriminants are the ABI's codes, which the kernels use too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    I8 = 3,
    I32 = 10,
    Bf16 = 14,
}

impl ValueType {
    pub fn decode(code: i32) -> Result<Self> {
        let name = match code {
            0 => return Ok(Self::F32),
            1 => return Ok(Self::F64),
            2 => return Ok(Self::F16),
            3 => return Ok(Self::I8),
            10 => return Ok(Self::I32),
            14 => return Ok(Self::Bf16),
            4 => "complex<f32>",
            5 => "complex<f64>",
            6 => "complex<f16>",
            7 => "complex<i8>",
            11 => "complex<i32>",
            15 => "complex<bf16>",
            20 => "i16",
            21 => "complex<i16>",
            _ => &format!("with the unknown code {code}"),
        };
        Err(Error::new(
            format!("the value type {name} is not supported"),
            "use f32, f64, f16, bf16, i32 or i8, or compile without enable-gpu-libgen",
        ))
    }

    pub fn bytes(self) -> u64 {
        match self {
            Self::I8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 => 8,
        }
    }

    /// The type in which sums of products are kept.
    pub fn accumulator(self) -> Self {
        match self {
            Self::F16 | Self::Bf16 => Self::F32,
            Self::I8 => Self::I32,
            wide => wide,
        }
    }
}

impl fmt::Display for ValueType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::F16 => "f16",
            Self::I8 => "i8",
            Self::I32 => "i32",
            Self::Bf16 => "bf16",
        })
    }
}

/// The value types of one product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types {
    pub factors: ValueType,
    pub result: ValueType,
}

impl Types {
    pub fn of_operands(left: ValueType, right: ValueType, result: ValueType) -> Result<Self> {
        if left != right || (result != left && result != left.accumulator()) {
            return Err(Error::new(
                format!("mismatched types: {left} times {right} cannot give {result}"),
                "give all three operands one type; the result may also be f32 for f16 and bf16, \
                 or i32 for i8",
            ));
        }
        Ok(Self { factors: left, result })
    }

    /// Accepts the compute types that the real accumulator is at least as good as.
    pub fn computed_in(self, compute: ValueType) -> Result<Self> {
        if compute != self.result && compute != self.result.accumulator() {
            return Err(Error::new(
                format!(
                    "mismatched types: the compute type is {compute}, but the result is {}",
                    self.result
                ),
                format!("compute in {}", self.result.accumulator()),
            ));
        }
        Ok(self)
    }
}

/// The width of positions or coordinates, which are unsigned. The discriminants are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexType {
    U16 = 2,
    U32 = 4,
    U64 = 8,
}

impl IndexType {
    pub fn decode(code: i32) -> Result<Self> {
        match code {
            1 => Ok(Self::U16),
            2 => Ok(Self::U32),
            3 => Ok(Self::U64),
            _ => Err(Error::new(
                format!("the index type code {code} is unknown"),
                "pass 1 for 16-bit, 2 for 32-bit or 3 for 64-bit positions and coordinates",
            )),
        }
    }

    /// The type for scratch indices up to `largest`.
    pub fn holding(largest: u64) -> Self {
        if largest <= Self::U32.largest() { Self::U32 } else { Self::U64 }
    }

    pub fn bytes(self) -> u64 {
        self as u64
    }

    pub fn bits(self) -> u64 {
        8 * self.bytes()
    }

    pub fn largest(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

/// Whether an operand is transposed before use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Transposed,
}

impl Mode {
    pub fn decode(code: i32) -> Result<Self> {
        match code {
            0 => Ok(Self::Plain),
            // No type is complex, so conjugating changes nothing.
            1 | 2 => Ok(Self::Transposed),
            _ => Err(Error::new(
                format!("the transpose mode {code} is unknown"),
                "pass 0 for none, 1 to transpose or 2 for the conjugate transpose",
            )),
        }
    }

    pub fn flipped(self) -> Self {
        match self {
            Self::Plain => Self::Transposed,
            Self::Transposed => Self::Plain,
        }
    }

    /// Applies the mode to a pair that is in the order row, column.
    pub fn apply<T>(self, (row, column): (T, T)) -> (T, T) {
        match self {
            Self::Plain => (row, column),
            Self::Transposed => (column, row),
        }
    }
}
