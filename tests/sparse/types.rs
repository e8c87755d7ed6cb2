//! Stored types, as the ABI's codes. On the host every value is an f64.

use fastrand::Rng;
use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    F32 = 0,
    F64 = 1,
    F16 = 2,
    I8 = 3,
    I32 = 10,
    Bf16 = 14,
}

/// Each type of factors, with each type of result that it may have.
pub const TYPE_PAIRS: [(Value, Value); 9] = [
    (Value::F32, Value::F32),
    (Value::F64, Value::F64),
    (Value::F16, Value::F16),
    (Value::F16, Value::F32),
    (Value::Bf16, Value::Bf16),
    (Value::Bf16, Value::F32),
    (Value::I32, Value::I32),
    (Value::I8, Value::I32),
    (Value::I8, Value::I8),
];

impl Value {
    pub fn bytes(self) -> usize {
        match self {
            Self::I8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::F64 => 8,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I32)
    }

    /// A non-zero value whose products add up exactly in the type's accumulator, in any order, but
    /// not in a narrower one.
    pub fn random(self, rng: &mut Rng) -> f64 {
        let largest = match self {
            Self::F64 => 100_000,
            Self::I32 => 50_000,
            Self::I8 => 127,
            _ => 9,
        };
        f64::from(rng.i32(1..=largest) * [-1, 1][rng.usize(..2)])
    }

    /// Floats round to the nearest, and integers wrap.
    pub fn encode(self, values: &[f64]) -> Vec<u8> {
        let bits = |&value: &f64| match self {
            Self::F32 => u64::from((value as f32).to_bits()),
            Self::F64 => value.to_bits(),
            Self::F16 => f16::from_f32(value as f32).to_bits().into(),
            Self::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
            Self::I8 | Self::I32 => value as i64 as u64,
        };
        pack(values.iter().map(bits), self.bytes())
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<f64> {
        let value = |bits: u64| match self {
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f64(),
            Self::I8 => (bits as i8).into(),
            Self::I32 => (bits as i32).into(),
        };
        unpack(bytes, self.bytes()).map(value).collect()
    }

    /// `actual` must be `exact` as this type stores it.
    #[track_caller]
    pub fn assert_holds(self, actual: &[f64], exact: &[f64], context: &str) {
        assert_eq!(actual.len(), exact.len(), "{context}");
        for (at, (got, want)) in actual.iter().zip(self.decode(&self.encode(exact))).enumerate() {
            let same = *got == want || (got.is_nan() && want.is_nan());
            assert!(same, "value {at} is {got}, not {want}: {context}");
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Index {
    U16 = 1,
    U32 = 2,
    U64 = 3,
}

impl Index {
    /// Any type that holds `largest`.
    pub fn random(rng: &mut Rng, largest: usize) -> Self {
        let narrowest = usize::from(largest >> 16 > 0) + usize::from(largest >> 32 > 0);
        [Self::U16, Self::U32, Self::U64][rng.usize(narrowest..3)]
    }

    pub fn bytes(self) -> usize {
        1 << self as usize
    }

    pub fn encode(self, indices: impl IntoIterator<Item = usize>) -> Vec<u8> {
        pack(indices.into_iter().map(|it| it as u64), self.bytes())
    }

    pub fn decode(self, bytes: &[u8]) -> Vec<usize> {
        unpack(bytes, self.bytes()).map(|it| it as usize).collect()
    }
}

fn pack(words: impl Iterator<Item = u64>, size: usize) -> Vec<u8> {
    words.flat_map(|word| word.to_le_bytes().into_iter().take(size)).collect()
}

fn unpack(bytes: &[u8], size: usize) -> impl Iterator<Item = u64> {
    let word = |chunk: &[u8]| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    bytes.chunks(size).map(word)
}
