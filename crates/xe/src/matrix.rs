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
            && a_shape.bits() == (rows * row_bits / lanes).max(a.bits());
        let multiply = Self { a, b, c, result, depth, lanes, is_scaled: false };
        is_valid.then_some(multiply).ok_or_else(invalid)
    }

    /// The lane that holds an element of A, and the element's place among that lane's.
    fn place_in_a(self, row: u32, column: u32) -> (u32, usize) {
        if self.depth >= self.lanes {
            let columns = self.depth / self.lanes;
            (column / columns, (row * columns + column % columns) as usize)
        } else {
            let rows = self.lanes / self.depth;
            (row % rows * self.depth + column, (row / rows) as usize)
        }
    }

    /// The arguments are A, B and C, and then the scales of A and B.
    pub fn define<'a>(self, arguments: &[Value<'a>], result_type: Id) -> Result<Value<'a>> {
        let (a, b) = (self.a.unpack(arguments[0]), self.b.unpack(arguments[1]));
        let mut sums = self.c.unpack(arguments[2]);
        let accumulate = |sum: Value<'a>, row, column| {
            let (lane, place) = self.place_in_a(row, column);
            let (left, right) = (a[place].of_lane(lane), b[column as usize]);
            match self.a.is_integer() {
                true => sum + left * right,
                false => sum.code.opencl(OpenclStd100Op::fma, &[left, right, sum]),
            }
        };
        if self.is_scaled {
            let (a_scales, b_scales) = scales(&arguments[3..], self.depth)?;
            let span = self.depth / a_scales.len() as u32;
            for (sum, row) in sums.iter_mut().zip(0..) {
                for ((a_scale, &b_scale), group) in a_scales.iter().zip(&b_scales).zip(0..) {
                    let columns = group * span..(group + 1) * span;
                    let dot = columns.fold(sum.code.float(0.0), |dot, at| accumulate(dot, row, at));
                    *sum = *sum + dot * (a_scale.of_lane(row) * b_scale);
                }
            }
        } else {
            for column in 0..self.depth {
                for (sum, row) in sums.iter_mut().zip(0..) {
                    *sum = accumulate(*sum, row, column);
                }
            }
        }
        let fields: Vec<_> = sums.into_iter().map(|sum| self.result.encode(sum)).collect();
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
