//! The matrix multiply, after `SPV_INTEL_subgroup_matrix_multiply_accumulate` and its scaled form.
//!
//! Integers wrap at 32 bits. Floats are summed in `f32`, from the accumulator and in the order of
//! K, and rounded once to the result's format. Every product is exact in `f32`.

use rspirv::spirv::OpenclStd100Op;

use crate::module::{Id, Scalar, Shape};
use crate::numbers::Format;
use crate::value::{Value, pack};
use crate::{Error, Result};

/// Each lane holds one column of B.
const B_BITS: u32 = 256;

/// `A × B + C`, where A has `depth` columns and B a column for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Multiply {
    pub a: Format,
    pub b: Format,
    pub c: Format,
    pub result: Format,
    pub depth: u32,
    pub lanes: u32,
    /// Rows of A and columns of B come with scales.
    pub is_scaled: bool,
}

impl Multiply {
    /// `shapes` are those of A, B, C and the result. A 16-bit integer that is no operand's
    /// format stands for bf16.
    pub fn new(a: Format, b: Format, depth: u32, shapes: [Option<Shape>; 4]) -> Result<Self> {
        let invalid = || Error("no device has it for these types of operands".into());
        let [Some(a_shape), Some(b_shape), Some(c_shape), Some(result_shape)] = shapes else {
            return Err(invalid());
        };
        let sum_format = |shape: Shape| match (shape.scalar, a.is_integer()) {
            (Scalar::Int(32), true) => Ok(Format::Signed(32)),
            (Scalar::Float(32), false) => Ok(Format::F32),
            (Scalar::Float(16), false) => Ok(Format::F16),
            (Scalar::Int(16) | Scalar::Bfloat, false) => Ok(Format::Bf16),
            _ => Err(invalid()),
        };
        let (c, result) = (sum_format(c_shape)?, sum_format(result_shape)?);
        let rows = result_shape.count;
        let row_bits = depth.saturating_mul(a.bits());
        let lanes = match a {
            Format::Tf32 => 16,
            _ => row_bits / (a_shape.bits() / rows).max(1),
        };
        let fits =
            |shape: Shape, format: Format| (format.bits()..=32).contains(&shape.scalar.bits());
        let is_valid = matches!((rows, lanes), (1 | 2 | 4 | 8, 8 | 16))
            && c_shape.count == rows
            && a.is_integer() == b.is_integer()
            && (fits(a_shape, a) && fits(b_shape, b))
            && (depth.saturating_mul(b.bits()) == B_BITS && b_shape.bits() == B_BITS)
            && (a.bits() == b.bits() && a_shape.bits() == (rows * row_bits / lanes).max(a.bits()))
            && a_shape.scalar.bits() >= row_bits / lanes;
        let multiply = Self { a, b, c, result, depth, lanes, is_scaled: false };
        is_valid.then_some(multiply).ok_or_else(invalid)
    }

    /// One row of A, in every lane. `own` points to this lane's share of A, in pieces of `bits`.
    fn row_of_a<'a>(self, own: Value<'a>, bits: u32, row: Value<'a>) -> Vec<Value<'a>> {
        // With fewer columns than lanes, rows lie side by side across the lanes.
        let holders = self.lanes.min(self.depth);
        let rows_across = self.lanes / holders;
        let piece = own.at(row / rows_across).load();
        if bits == self.a.bits() {
            let (number, first) = (self.a.decode(piece), row.resize(32) % rows_across * holders);
            return (0..holders).map(|lane| number.of_lane(first + lane)).collect();
        }
        let numbers = |lane| self.a.unpack(piece.of_lane(lane).resize(bits));
        (0..holders).flat_map(numbers).collect()
    }

    /// The arguments are A, B and C, and then the scales of A and B.
    pub fn define<'a>(self, arguments: &[Value<'a>], result_type: Id) -> Result<Value<'a>> {
        let code = arguments[0].code;
        let piece_bits = (self.depth / self.lanes).max(1) * self.a.bits();
        let own_a = code.array_of(&arguments[0].unpack(piece_bits));
        let b = self.b.unpack(arguments[1]);
        let c = self.c.unpack(arguments[2]);
        let scales = self.is_scaled.then(|| scales(&arguments[3..], self.depth)).transpose()?;
        let dot = |start: Value<'a>, a: &[Value<'a>], b: &[Value<'a>]| {
            a.iter().zip(b).fold(start, |sum, (&left, &right)| match self.a.is_integer() {
                true => sum + left * right,
                false => code.opencl(OpenclStd100Op::fma, &[left, right, sum]),
            })
        };

        let (sums, rows) = (code.array_of(&c), c.len() as u32);
        let add_row = |row: Value<'a>| {
            let (a, mut sum) = (self.row_of_a(own_a, piece_bits, row), sums.at(row).load());
            match &scales {
                None => sum = dot(sum, &a, &b),
                Some((a_scales, b_scales)) => {
                    for (group, (a, b)) in a.chunks(32).zip(b.chunks(32)).enumerate() {
                        let scale = a_scales[group].of_lane(row.resize(32)) * b_scales[group];
                        sum = sum + dot(code.float(0.0), a, b) * scale;
                    }
                }
            }
            sums.at(row).store(sum);
        };
        // Unrolled rows are twice as fast, and slow to compile.
        if code.is_inlined && rows * self.depth <= 128 {
            (0..rows).for_each(|row| add_row(code.long(row)));
        } else {
            code.repeat(rows, add_row);
        }
        let sums = (0..rows).map(|row| sums.at(code.long(row)).load());
        let fields: Vec<_> = sums.map(|sum| self.result.encode(sum)).collect();
        Ok(pack(&fields, self.result.bits(), result_type))
    }
}

/// Lane `m` holds the scales of A's row `m`, and each lane those of its column of B.
fn scales<'a>(arguments: &[Value<'a>], depth: u32) -> Result<(Vec<Value<'a>>, Vec<Value<'a>>)> {
    let expected = Some(Shape { scalar: Scalar::Int(8), count: depth.div_ceil(32) });
    match *arguments {
        [a, b] if a.shape() == expected && b.shape() == expected => {
            Ok((Format::E8M0.unpack(a), Format::E8M0.unpack(b)))
        }
        _ => Err(Error("it takes one byte of scale for every 32 elements".into())),
    }
}
