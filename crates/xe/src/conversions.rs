//! Conversions between number formats, element by element.

use crate::module::{Id, Scalar, Shape};
use crate::numbers::Format;
use crate::value::{Value, pack};
use crate::{Error, Result};

/// The compiler's number for a conversion to E2M1, and those of its tables for the way back.
pub const TO_E2M1: u32 = 1;
pub const E2M1_TABLES: [(u32, Format); 2] = [(5, Format::Bf16), (7, Format::F16)];

fn mismatch() -> Error {
    Error("its argument and its result have the wrong types".into())
}

/// How many numbers of `format` a value holds.
fn count(shape: Option<Shape>, format: Format) -> Result<u32> {
    let shape = shape.filter(|it| (format.bits()..=32).contains(&it.scalar.bits()));
    Ok(shape.ok_or_else(mismatch)?.bits() / format.bits())
}

pub fn convert(source: Value<'_>, from: Format, to: Format, result_type: Id) -> Result<Value<'_>> {
    let result = source.code.module().shape(result_type);
    if count(source.shape(), from)? != count(result, to)? {
        return Err(mismatch());
    }
    let fields: Vec<_> = from.unpack(source).into_iter().map(|it| to.encode(it)).collect();
    Ok(pack(&fields, to.bits(), result_type))
}

/// Two pairs of 16-bit floats become two bytes of E2M1: bytes 0 and 2 of the result, or, if
/// `is_odd`, bytes 1 and 3.
pub fn downscale<'a>(
    pairs: [Value<'a>; 2],
    from: Format,
    is_odd: bool,
    result_type: Id,
) -> Result<Value<'a>> {
    let code = pairs[0].code;
    let word = Some(Shape { scalar: Scalar::Int(32), count: 1 });
    if pairs.iter().any(|it| it.shape() != word) || code.module().shape(result_type) != word {
        return Err(mismatch());
    }
    let [low, high] = pairs.map(|pair| {
        let pair = from.unpack(pair);
        Format::E2M1.encode(pair[0]) | Format::E2M1.encode(pair[1]) << 4
    });
    Ok((low | high << 16) << (8 * u32::from(is_odd)))
}
