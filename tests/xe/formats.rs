//! Number formats on the host, from their definitions.

/// The bits of the exponent and of the mantissa.
fn layout(format: &str) -> (u32, u32) {
    match format {
        "e2m1" => (2, 1),
        "hf8" => (4, 3),
        "bf8" => (5, 2),
        "f16" => (5, 10),
        "bf16" => (8, 7),
        "tf32" => (8, 10),
        "f32" => (8, 23),
        _ => panic!("{format} is no float"),
    }
}

pub fn is_integer(format: &str) -> bool {
    format.starts_with(['i', 'u'])
}

/// The gap between 1 and the next number.
pub fn epsilon(format: &str) -> f64 {
    0.5f64.powi(layout(format).1 as i32)
}

pub fn value(format: &str, bits: u32) -> f64 {
    if is_integer(format) {
        let width = crate::programs::bits(format);
        let is_negative = format.starts_with('i') && bits >> (width - 1) == 1;
        return f64::from(bits) - if is_negative { 2f64.powi(width as i32) } else { 0.0 };
    }
    let bits = if format == "tf32" { bits >> 13 } else { bits };
    let (exponent_bits, mantissa_bits) = layout(format);
    let (top, scale) = ((1 << exponent_bits) - 1, 1 << mantissa_bits);
    let (exponent, mantissa) = (bits >> mantissa_bits & top, bits & (scale - 1));
    let fraction = f64::from(mantissa) / f64::from(scale);
    let power = |exponent: u32| 2f64.powi(exponent as i32 - top as i32 / 2);
    let magnitude = match format {
        "hf8" if bits & 0x7f == 0x7f => f64::NAN,
        _ if exponent == 0 => fraction * power(1),
        _ if exponent < top || ["hf8", "e2m1"].contains(&format) => {
            (1.0 + fraction) * power(exponent)
        }
        _ if mantissa == 0 => f64::INFINITY,
        _ => f64::NAN,
    };
    if bits >> (exponent_bits + mantissa_bits) & 1 == 1 { -magnitude } else { magnitude }
}

/// The nearest number of the format, and of two the even one.
pub fn round(format: &str, number: f64) -> f64 {
    let (exponent_bits, mantissa_bits) = layout(format);
    let bias = (1 << (exponent_bits - 1)) - 1;
    let (largest, beyond) = match format {
        "e2m1" => (6.0, 6.0),
        "hf8" => (448.0, f64::NAN),
        _ => ((2.0 - epsilon(format)) * 2f64.powi(bias), f64::INFINITY),
    };
    let exponent = (number.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let step = 2f64.powi(exponent.clamp(1 - bias, 1000) - mantissa_bits as i32);
    let rounded = (number / step).round_ties_even() * step;
    if rounded.abs() > largest { beyond.copysign(number) } else { rounded }
}

/// Equal, with the same sign of zero, or both NaN.
pub fn same(left: f64, right: f64) -> bool {
    left.to_bits() == right.to_bits() || (left.is_nan() && right.is_nan())
}

/// Field `index` of `bytes`, counted from the lowest bits.
pub fn field(bytes: &[u8], bits: usize, index: usize) -> u32 {
    let bit = |at: usize| u32::from(bytes[at / 8] >> (at % 8) & 1);
    (0..bits).map(|at| bit(index * bits + at) << at).sum()
}

pub fn set_field(bytes: &mut [u8], bits: usize, index: usize, value: u32) {
    for at in 0..bits {
        let place = index * bits + at;
        bytes[place / 8] &= !(1 << (place % 8));
        bytes[place / 8] |= ((value >> at & 1) as u8) << (place % 8);
    }
}
