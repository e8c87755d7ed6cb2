//! `gpu.subgroup_mma_*` on small whole numbers. A model in Rust judges it.

use fastrand::Rng;

use crate::linalg::literal;
use crate::{Program, nested, pick};

/// The elements of the factors, and of the sum.
const TYPES: [[&str; 2]; 6] = [
    ["f16", "f16"],
    ["f16", "f32"],
    ["f32", "f32"],
    ["f64", "f64"],
    ["si8", "i32"],
    ["ui8", "i32"],
];

/// For floats, for integers, and what either does with a sum and the matrix that it started from.
type Elementwise = ([&'static str; 2], fn(i64, i64) -> i64);

const ELEMENTWISE: [Elementwise; 4] = [
    (["addf", "addi"], |x, y| x + y),
    (["subf", "subi"], |x, y| x - y),
    (["mulf", "muli"], |x, y| x * y),
    (["negatef", "negates"], |x, _| -x),
];

/// A square buffer with room around the matrix, which starts at row 1 and column 2.
const SIDE: usize = 40;

struct Operand {
    values: Vec<i64>,
    is_transposed: bool,
}

impl Operand {
    fn position(&self, row: usize, column: usize) -> usize {
        let (major, minor) = if self.is_transposed { (column, row) } else { (row, column) };
        (major + 1) * SIDE + minor + 2
    }

    fn at(&self, row: usize, column: usize) -> i64 {
        self.values[self.position(row, column)]
    }

    fn attributes(&self) -> String {
        format!(
            "{{leadDimension = {SIDE} : index{}}}",
            if self.is_transposed { ", transpose" } else { "" }
        )
    }
}

pub fn program(seed: u64, _: &[usize]) -> Program {
    let mut random = Rng::with_seed(seed);
    let [factor, sum] = pick(&mut random, &TYPES);
    let [m, n, k] =
        pick(&mut random, &[[16, 16, 16], [32, 8, 16], [8, 32, 16], [8, 8, 4], [8, 12, 8]]);
    let factors = match factor {
        "ui8" => 0..=255,
        "si8" => -128..=127,
        _ => -2..=2,
    };
    let [a, b, c, d] = [factors.clone(), factors, -3..=3, 9..=9].map(|range| Operand {
        values: (0..SIDE * SIDE).map(|_| random.i64(range.clone())).collect(),
        is_transposed: random.bool(),
    });
    let (names, model) = pick(&mut random, &ELEMENTWISE);
    let mut expected = d.values.clone();
    for (row, column) in (0..m).flat_map(|row| (0..n).map(move |column| (row, column))) {
        let product: i64 = (0..k).map(|at| a.at(row, at) * b.at(at, column)).sum();
        expected[d.position(row, column)] = model(product + c.at(row, column), c.at(row, column));
    }

    let matrices = [(m, k, factor, "A"), (k, n, factor, "B"), (m, n, sum, "C"), (m, n, sum, "C")];
    let [ta, tb, tc, _] = matrices.map(|(rows, columns, element, role)| {
        format!("!gpu.mma_matrix<{rows}x{columns}x{element}, \"{role}Op\">")
    });
    let (mut globals, mut copies, mut loads) = (String::new(), String::new(), String::new());
    let buffer =
        |element: &str| format!("memref<{SIDE}x{SIDE}x{}>", element.trim_start_matches(['s', 'u']));
    for (name, operand, element, of) in
        [("a", &a, factor, &ta), ("b", &b, factor, &tb), ("c", &c, sum, &tc), ("d", &d, sum, &tc)]
    {
        let (buffer, plain) = (buffer(element), element.trim_start_matches(['s', 'u']));
        let values = Vec::from_iter(operand.values.iter().map(|&it| literal(it, plain)));
        globals += &format!(
            "memref.global constant @{name} : {buffer} = dense<{}>\n",
            nested(&values, &[SIDE, SIDE])
        );
        copies += &format!(
            "%host_{name} = memref.get_global @{name} : {buffer}
             %in_{name} = gpu.alloc host_shared () : {buffer}
             memref.copy %host_{name}, %in_{name} : {buffer} to {buffer}\n"
        );
        loads += &format!(
            "%{name} = gpu.subgroup_mma_load_matrix %in_{name}[%one, %two] {} : {buffer} -> {of}\n",
            operand.attributes()
        );
    }
    let name = names[usize::from(sum == "i32")];
    let (operands, takes) = match name.starts_with("neg") {
        true => ("%total", tc.clone()),
        false => ("%total, %c", format!("{tc}, {tc}")),
    };
    let (results, convert) = (buffer(sum), if sum == "i32" { "extsi" } else { "fptosi" });
    let text = format!(
        "{globals}func.func @main() {{
         %one = arith.constant 1 : index
         %two = arith.constant 2 : index
         %warp = arith.constant 32 : index
         {copies}
         gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one) threads(%tx, %ty, %tz) in (%sx = %warp, %sy = %one, %sz = %one) {{
         {loads}
         %total = gpu.subgroup_mma_compute %a, %b, %c : {ta}, {tb} -> {tc}
         %changed = gpu.subgroup_mma_elementwise {name} {operands} : ({takes}) -> {tc}
         %own = gpu.subgroup_mma_extract_thread_local %changed[%one] : {tc} -> {sum}
         %same = gpu.subgroup_mma_insert_thread_local %own, %changed[%one] : {sum}, {tc} -> {tc}
         gpu.subgroup_mma_store_matrix %same, %in_d[%one, %two] {} : {tc}, {results}
         gpu.terminator }}
         affine.for %row = 0 to {SIDE} {{ affine.for %column = 0 to {SIDE} {{
         %value = memref.load %in_d[%row, %column] : {results}
         %whole = arith.{convert} %value : {sum} to i64
         vector.print %whole : i64 }} }}
         return }}\n",
        d.attributes()
    );
    Program { text, expected: Some(expected), statements: 0 }
}
