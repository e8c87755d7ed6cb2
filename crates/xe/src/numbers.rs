//! The number formats of the built-ins, and how their bits become `f32` or `i32` and back.

use rspirv::spirv::{Op, OpenclStd100Op};

use crate::module::Scalar;
use crate::value::Value;

const F32: Scalar = Scalar::Float(32);
const F16: Scalar = Scalar::Float(16);
const U32: Scalar = Scalar::Int(32);
const F32_INFINITY: u32 = 0x7f80_0000;
const F32_QUIET: u32 = 0x0040_0000;
/// The bits of an `f32` that tf32 keeps.
const TF32_BITS: u32 = !0x1fff;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Signed(u32),
    Unsigned(u32),
    F32,
    Tf32,
    F16,
    Bf16,
    E5M2,
    E4M3,
    E2M1,
    /// A power of two, which scales a block.
    E8M0,
}

impl Format {
    pub fn bits(self) -> u32 {
        match self {
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
            Self::F32 | Self::Tf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::E5M2 | Self::E4M3 | Self::E8M0 => 8,
            Self::E2M1 => 4,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }

    /// The numbers in `packed`, lowest first, each exactly as an `f32` or an `i32`.
    pub fn unpack(self, packed: Value<'_>) -> Vec<Value<'_>> {
        packed.unpack(self.bits()).into_iter().map(|field| self.decode(field)).collect()
    }

    pub fn decode(self, field: Value<'_>) -> Value<'_> {
        let code = field.code;
        match self {
            Self::Unsigned(_) | Self::Signed(32) => field,
            Self::Signed(bits) => {
                let (top, spare) = (field << (32 - bits), code.int(32 - bits));
                code.emit_scalar(Op::ShiftRightArithmetic, U32, &[top.id, spare.id])
            }
            Self::F32 => field.cast(F32),
            Self::Tf32 => (field & TF32_BITS).cast(F32),
            Self::F16 => field.resize(16).cast(F16).convert(Op::FConvert, F32),
            Self::Bf16 => (field << 16).cast(F32),
            Self::E5M2 => Self::F16.decode(field << 8),
            // Moved into an f16, these keep their subnormals and differ only in their bias.
            Self::E4M3 => {
                let magnitude = field & 0x7f;
                let biased = Self::F16.decode((field & 0x80) << 8 | magnitude << 7);
                magnitude.equals(0x7f).select(code.float(f32::NAN), biased * code.float(256.0))
            }
            Self::E2M1 => {
                Self::F16.decode((field & 8) << 12 | (field & 7) << 9) * code.float(16384.0)
            }
            Self::E8M0 => {
                let power = field.equals(0).select(code.int(1 << 22), field << 23).cast(F32);
                field.equals(0xff).select(code.float(f32::NAN), power)
            }
        }
    }

    /// The nearest number of this format, and of two the even one, as a field.
    pub fn encode(self, number: Value<'_>) -> Value<'_> {
        let code = number.code;
        let bits = number.cast(U32);
        let is_nan = || (bits & 0x7fff_ffff).above(F32_INFINITY);
        let without = |dropped| {
            is_nan().select((bits | F32_QUIET) >> dropped, shift_to_nearest(bits, dropped))
        };
        let signed = |magnitude| bits >> 31 << (self.bits() - 1) | magnitude;
        let at_most = |value, limit| code.opencl(OpenclStd100Op::u_min, &[value, code.int(limit)]);
        match self {
            Self::Signed(_) | Self::Unsigned(_) | Self::F32 => bits,
            Self::Tf32 => without(13) << 13,
            Self::Bf16 => without(16),
            Self::F16 => number.convert(Op::FConvert, F16).cast(Scalar::Int(16)).resize(32),
            // What is too large becomes an infinity, a NaN or the largest number: the first of
            // these that the format has.
            Self::E5M2 => {
                signed(is_nan().select(code.int(0x7e), at_most(small_float(bits, 2, 15), 0x7c)))
            }
            Self::E4M3 => signed(at_most(small_float(bits, 3, 7), 0x7f)),
            Self::E2M1 => signed(at_most(small_float(bits, 1, 1), 7)),
            Self::E8M0 => unreachable!("no built-in produces a scale"),
        }
    }
}

/// Drops the low bits, rounding to nearest and to even. A carry into the exponent is right.
fn shift_to_nearest(bits: Value<'_>, dropped: u32) -> Value<'_> {
    (bits + ((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1)) >> dropped
}

/// The magnitude of an `f32` in a smaller format whose exponent has no upper limit.
fn small_float(bits: Value<'_>, mantissa_bits: u32, bias: u32) -> Value<'_> {
    let magnitude = bits & 0x7fff_ffff;
    let rebias = (127 - bias) << 23;
    let normal = shift_to_nearest(magnitude - rebias, 23 - mantissa_bits);
    // Added to this number, a subnormal is rounded by the addition and lands in the last bits.
    let anchor = bits.code.int(rebias + ((24 - mantissa_bits) << 23));
    let subnormal = (magnitude.cast(F32) + anchor.cast(F32)).cast(U32) - anchor;
    magnitude.below(rebias + (1 << 23)).select(subnormal, normal)
}
