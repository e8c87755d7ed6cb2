//! The float formats of 16 bits and fewer that devices lack, to and from f32 by integer ops.

use mlir_tree::{Builder, Type, Value};

use crate::emit::{Emit, FloatIs, Is};

const F32_MANTISSA: i32 = 23;
const F32_BIAS: i32 = 127;
const F32_INFINITY: u32 = 0x7f80_0000;
const F32_NAN: u32 = 0x7fc0_0000;
const F32_MAGNITUDE: u32 = 0x7fff_ffff;

/// How a format spells what is no finite number.
#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// The largest exponent holds infinity and the NaNs.
    Ieee,
    /// The largest magnitude is NaN, and there is no infinity.
    NanAtTop,
    /// Negative zero is NaN, and there is no infinity.
    NanAtZero,
    None,
    /// Only an exponent, with no sign and no zero. The largest is NaN.
    PowersOfTwo,
}

#[derive(Clone, Copy)]
pub struct Format {
    pub bits: u32,
    mantissa: i32,
    bias: i32,
    specials: Specials,
}

pub fn smallest_normal(of: &Type) -> f64 {
    let bias = match of.text() {
        "f16" => 15,
        "f64" => 1023,
        _ => Format::of(of).map_or(F32_BIAS, |format| format.bias),
    };
    2f64.powi(1 - bias)
}

fn float_literal(exponent: i32) -> String {
    format!("{:#010x}", (2f64.powi(exponent) as f32).to_bits())
}

impl Format {
    pub fn of(float: &Type) -> Option<Format> {
        let (mantissa, bias, specials) = match float.text() {
            "bf16" => (7, 127, Specials::Ieee),
            "f8E5M2" => (2, 15, Specials::Ieee),
            "f8E4M3" => (3, 7, Specials::Ieee),
            "f8E3M4" => (4, 3, Specials::Ieee),
            "f8E4M3FN" => (3, 7, Specials::NanAtTop),
            "f8E5M2FNUZ" => (2, 16, Specials::NanAtZero),
            "f8E4M3FNUZ" => (3, 8, Specials::NanAtZero),
            "f8E4M3B11FNUZ" => (3, 11, Specials::NanAtZero),
            "f6E2M3FN" => (3, 1, Specials::None),
            "f6E3M2FN" => (2, 3, Specials::None),
            "f4E2M1FN" => (1, 1, Specials::None),
            "f8E8M0FNU" => (0, 127, Specials::PowersOfTwo),
            _ => return None,
        };
        Some(Format { bits: float.float_bits()?, mantissa, bias, specials })
    }

    fn sign(self) -> u32 {
        if self.specials == Specials::PowersOfTwo { 1 << self.bits } else { 1 << (self.bits - 1) }
    }

    /// The codes of the largest finite number, of what lies beyond it, and of NaN.
    fn limits(self) -> [u32; 3] {
        let top = self.sign() - 1;
        match self.specials {
            Specials::Ieee => {
                let infinity = top >> self.mantissa << self.mantissa;
                [infinity - 1, infinity, infinity | 1 << (self.mantissa - 1)]
            }
            Specials::NanAtTop | Specials::PowersOfTwo => [top - 1, top, top],
            Specials::NanAtZero => [top, self.sign(), self.sign()],
            Specials::None => [top; 3],
        }
    }

    /// The f32, or vector of them, that an `i32` code stands for.
    pub fn decode(self, b: &mut Builder, code: Value) -> Value {
        let (words, floats) = (b.type_of(code), b.values[code].with_scalar("f32"));
        if self.bits == 16 {
            let word = b.apply_with("arith.shli", code, 16);
            return b.cast("arith.bitcast", word, floats);
        }
        let magnitude = b.apply_with("arith.andi", code, self.sign() - 1);
        let normal = b.apply_with("arith.shli", magnitude, F32_MANTISSA - self.mantissa);
        let normal = b.apply_with("arith.addi", normal, (F32_BIAS - self.bias) << F32_MANTISSA);
        let tiny = if self.specials == Specials::PowersOfTwo {
            b.constant(float_literal(-self.bias), &words)
        } else {
            let steps = b.cast("arith.uitofp", magnitude, &floats);
            let tiny =
                b.apply_with("arith.mulf", steps, float_literal(1 - self.bias - self.mantissa));
            b.cast("arith.bitcast", tiny, &words)
        };
        let is_tiny = b.compare_with(magnitude, Is::Below, 1 << self.mantissa);
        let mut word = b.select(is_tiny, tiny, normal);
        let [largest, beyond, nan] = self.limits();
        let is_nan = match self.specials {
            Specials::NanAtZero => b.compare_with(code, Is::Equal, nan),
            _ => b.compare_with(magnitude, Is::Above, largest),
        };
        word = replace_if(b, is_nan, F32_NAN, word);
        if self.specials == Specials::Ieee {
            let is_infinite = b.compare_with(magnitude, Is::Equal, beyond);
            word = replace_if(b, is_infinite, F32_INFINITY, word);
        }
        let sign = b.apply_with("arith.andi", code, self.sign());
        let sign = b.apply_with("arith.shli", sign, self.sign().leading_zeros());
        let word = b.apply("arith.ori", &[word, sign]);
        b.cast("arith.bitcast", word, floats)
    }

    /// The `i32` code of the number nearest to an f32, or vector of them. Ties go to even.
    pub fn encode(self, b: &mut Builder, float: Value) -> Value {
        let (floats, words) = (b.type_of(float), b.values[float].with_scalar("i32"));
        let word = b.cast("arith.bitcast", float, &words);
        let magnitude = b.apply_with("arith.andi", word, F32_MAGNITUDE);
        let dropped = F32_MANTISSA - self.mantissa;
        let rebased = b.apply_with("arith.subi", magnitude, (F32_BIAS - self.bias) << F32_MANTISSA);
        let kept = b.apply_with("arith.shrui", rebased, dropped);
        // With no mantissa, the one digit is the implicit 1, which is odd.
        let odd =
            b.apply_with(if self.mantissa == 0 { "arith.ori" } else { "arith.andi" }, kept, 1);
        let odd = b.apply_with("arith.andi", odd, 1);
        let nudged = b.apply_with("arith.addi", rebased, (1 << (dropped - 1)) - 1);
        let nudged = b.apply("arith.addi", &[nudged, odd]);
        let mut code = b.apply_with("arith.shrui", nudged, dropped);
        if self.bias != F32_BIAS {
            // Adding this power of two leaves a sum whose last bit is the smallest subnormal.
            let anchor = float_literal(1 - self.bias + dropped);
            let size = b.cast("arith.bitcast", magnitude, floats);
            let sum = b.apply_with("arith.addf", size, &anchor);
            let sum = b.cast("arith.bitcast", sum, &words);
            let steps = b.apply_with("arith.subi", sum, &anchor);
            let is_tiny = b.compare_with(magnitude, Is::Below, float_literal(1 - self.bias));
            code = b.select(is_tiny, steps, code);
        }
        let [largest, beyond, nan] = self.limits();
        let overflows = b.compare_with(code, Is::Above, largest);
        code = replace_if(b, overflows, beyond, code);
        let is_nan = b.compare_floats(float, FloatIs::Unordered, float);
        code = replace_if(b, is_nan, nan, code);
        let sign = b.apply_with("arith.shrui", word, self.sign().leading_zeros());
        let sign = b.apply_with("arith.andi", sign, self.sign());
        let signed = b.apply("arith.ori", &[code, sign]);
        if self.specials != Specials::NanAtZero {
            return signed;
        }
        let is_zero = b.compare_with(code, Is::Equal, 0);
        b.select(is_zero, code, signed)
    }
}

fn replace_if(b: &mut Builder, condition: Value, literal: u32, otherwise: Value) -> Value {
    let constant = b.constant(literal, b.type_of(otherwise));
    b.select(condition, constant, otherwise)
}
