//! The matrix multiply, against a product of whole matrices in `f64`.

use crate::formats::{epsilon, field, is_integer, set_field, value};
use crate::launch;
use crate::programs::{self, Form, Multiply, OPERAND_BYTES, bits};
use crate::support::{Mgpu, NULL};

/// The bits of each element.
type Matrix = Vec<Vec<u32>>;

/// Any integers, and floats of moderate size with every bit of their mantissas in use.
fn random(random: &mut fastrand::Rng, format: &str, rows: usize, columns: usize) -> Matrix {
    let mut element = || loop {
        let candidate = random.u32(..) >> (32 - bits(format));
        let size = value(format, candidate).abs();
        if is_integer(format) || format == "e2m1" || (0.1..8.0).contains(&size) {
            break candidate;
        }
    };
    (0..rows).map(|_| (0..columns).map(|_| element()).collect()).collect()
}

struct Operands {
    of: Multiply,
    a: Matrix,
    b: Matrix,
    c: Matrix,
}

impl Operands {
    fn new(of: Multiply, seed: u64) -> Self {
        let source = &mut fastrand::Rng::with_seed(seed);
        let a = random(source, of.a, of.rows, of.depth());
        let b = random(source, of.b, of.depth(), of.lanes);
        Self { of, a, b, c: random(source, of.sum, of.rows, of.lanes) }
    }

    /// Each lane's A, B and C. What the specification ignores is left as NaNs.
    fn deal(&self) -> Vec<u8> {
        let Multiply { a, b, sum, lanes, .. } = self.of;
        let mut held = vec![[vec![], vec![], vec![]]; lanes];
        let together = self.of.depth().div_ceil(lanes);
        for (turn, elements) in self.a.concat().chunks(together).enumerate() {
            held[turn % lanes][0].extend_from_slice(elements);
        }
        for (lane, held) in held.iter_mut().enumerate() {
            held[1] = self.b.iter().map(|row| row[lane]).collect();
            held[2] = self.c.iter().map(|row| row[lane]).collect();
        }
        let mut data = vec![0xff; lanes * 3 * OPERAND_BYTES];
        let operands = held.iter().flat_map(|lane| lane.iter().zip([a, b, sum]));
        for (room, (elements, format)) in data.chunks_mut(OPERAND_BYTES).zip(operands) {
            for (index, &element) in elements.iter().enumerate() {
                set_field(room, bits(format), index, element);
            }
        }
        data
    }

    /// `scale` gives the factor of the product at a row, a column and a depth.
    fn check(&self, data: &[u8], scale: impl Fn(usize, usize, usize) -> f64) {
        let it @ Multiply { a, b, sum, rows, lanes } = self.of;
        for (row, column) in (0..rows).flat_map(|row| (0..lanes).map(move |lane| (row, lane))) {
            let product = |k: usize| {
                value(a, self.a[row][k]) * value(b, self.b[k][column]) * scale(row, column, k)
            };
            let start = value(sum, self.c[row][column]);
            let terms: Vec<f64> = (0..it.depth()).map(product).chain([start]).collect();
            let exact: f64 = terms.iter().sum();
            let result = &data[(column * 3 + 2) * OPERAND_BYTES..];
            let got = value(sum, field(result, bits(sum), row));
            let is_right = if is_integer(sum) {
                got == f64::from(exact as i64 as i32)
            } else {
                // Sums in f32, and a single rounding to the result's format.
                let size: f64 = terms.iter().map(|term| term.abs()).sum();
                let summing = size * terms.len() as f64 * epsilon("f32") / 2.0;
                (got - exact).abs() <= summing + (exact.abs() + summing) * epsilon(sum) / 2.0
            };
            assert!(is_right, "{it:?}: row {row}, column {column} is {got}, not {exact}");
        }
    }
}

pub fn check(mgpu: &Mgpu, form: Form, multiplies: &[Multiply]) {
    let module = mgpu.load(&programs::compile("cl", &programs::multiply_source(form, multiplies)));
    for (&multiply, which) in multiplies.iter().zip(0u32..) {
        let mut operands = Operands::new(multiply, which.into());
        if multiply.sum == "i32" {
            // These wrap, unless the product has the other sign.
            operands.c[0][..4].copy_from_slice(&[i32::MAX as u32, i32::MIN as u32].repeat(2));
        }
        let data = operands.deal();
        let block = mgpu.upload(&data, NULL);
        launch(mgpu, module, "multiply", multiply.lanes, &[&block, &which]);
        operands.check(&mgpu.download::<u8>(block, data.len(), NULL), |_, _, _| 1.0);
        mgpu.free(block, NULL);
    }
}

/// What XeVM's `mma_mx` calls.
pub fn scaled(mgpu: &Mgpu) {
    let formats = [
        ("bf8", "hf8", "f32"),
        ("hf8", "bf8", "bf16"),
        ("e2m1", "e2m1", "f32"),
        ("f16", "f16", "f32"),
    ];
    for (a, b, sum) in formats {
        let of = Multiply { a, b, sum, rows: 8, lanes: 16 };
        let (sums, c) = if sum == "f32" { ("float8", "f") } else { ("short8", "bf") };
        let scales = if a == "e2m1" { "uchar2" } else { "uchar" };
        let name =
            format!("__builtin_IB_sub_group16_bdpas_{c}_{c}_{a}_{b}_8_8").replace("f16", "hf");
        let source = format!(
            "{sums} {name}({sums}, short8, int8, {scales}, {scales});
             KERNEL(16) scaled(global int8 *data, global uchar2 *scales) {{
                 data += 3 * get_global_id(0);
                 scales += 2 * get_global_id(0);
                 global {sums} *c = (global {sums} *)(data + 2);
                 *c = {name}(*c, *(global short8 *)data, data[1], *(global {scales} *)scales,
                             *(global {scales} *)(scales + 1));
             }}"
        );
        let operands = Operands::new(of, 1);
        let mut source_of_scales = fastrand::Rng::with_seed(2);
        let scales: [[[u8; 2]; 2]; 16] =
            [(); 16].map(|()| [(); 2].map(|()| [(); 2].map(|()| source_of_scales.u8(123..132))));
        let data = operands.deal();
        let (block, scale_block) = (mgpu.upload(&data, NULL), mgpu.upload(&scales, NULL));
        let module = mgpu.load(&programs::compile("cl", &source));
        launch(mgpu, module, "scaled", 16, &[&block, &scale_block]);
        let factor = |byte: u8| 2f64.powi(i32::from(byte) - 127);
        operands.check(&mgpu.download::<u8>(block, data.len(), NULL), |row, column, k| {
            factor(scales[row][0][k / 32]) * factor(scales[column][1][k / 32])
        });
    }
}
