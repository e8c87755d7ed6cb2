//! SpGEMM against the dense reference, and at sizes that have none.

use fastrand::Rng;

use crate::calls::calls;
use crate::device::{Device, Operand};
use crate::model::{Dense, FORMATS, Format, Pattern, Sparse, stored_shape};
use crate::support::{Case, Mgpu};
use crate::trials::{self, Trial};
use crate::types::{Index, Value};
use crate::{case, everywhere};

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        case!(a_very_long_row_in_the_result),
        case!(entries_that_cancel_are_kept),
        case!(memory_follows_the_result),
    ];
    cases.extend(everywhere(case!(spgemm)));
    cases
}

type Entries = Vec<(usize, usize, f64)>;

/// The entries of `op(a) op(b)` in stored order.
pub fn multiply(
    device: &mut Device,
    modes: [i32; 2],
    [a, b]: [Operand; 2],
    (rows, columns): (usize, usize),
    ([position, coordinate], value): ([Index; 2], Value),
) -> Entries {
    let positions = device.upload(&vec![0xee; (rows + 1) * position.bytes()]);
    let (p, i, stream) = (position as i32, coordinate as i32, device.stream);
    let handle = calls().csr(rows, columns, 0, positions, 0, 0, p, i, value as i32, stream);
    let c = Operand { handle, values: 0, count: 0, value };
    let product = device.product(modes, [a, b, c]);
    let filled = product.spgemm(positions, [coordinate.bytes(), value.bytes()]);
    calls().destroy_sparse(handle, stream);

    let count = filled.entries;
    let (coordinates, values) = (device.own(filled.coordinates), device.own(filled.values));
    let positions = position.decode(&device.bytes(positions, (rows + 1) * position.bytes()));
    let coordinates = coordinate.decode(&device.bytes(coordinates, count * coordinate.bytes()));
    let values = device.values(Operand { values, count, ..c });
    assert!(positions[0] == 0 && positions.is_sorted() && positions[rows] == count);
    let row = |row: usize| (positions[row]..positions[row + 1]).map(move |at| (row, at));
    (0..rows).flat_map(row).map(|(row, at)| (row, coordinates[at], values[at])).collect()
}

/// The result must hold exactly the places that some product reaches, in order.
fn check(
    mgpu: &Mgpu,
    rng: &mut Rng,
    [a, b]: [&Sparse; 2],
    modes: [i32; 2],
    (factors, result): (Value, Value),
    name: &str,
) {
    let shape = (stored_shape(a.shape(), modes[0]).0, stored_shape(b.shape(), modes[1]).1);
    let times = |a: Dense, b: Dense| {
        Dense::filled(shape, || 0.0).plus_product(&a.op(modes[0]), &b.op(modes[1]))
    };
    let (reached, exact) = (times(a.pattern(), b.pattern()), times(a.dense(), b.dense()));
    let places = (0..reached.values.len()).filter(|&at| reached.values[at] != 0.0);
    let (places, exact): (Vec<_>, Vec<_>) =
        places.map(|at| ((at / shape.1, at % shape.1), exact.values[at])).unzip();

    let mut device = Device::new(mgpu);
    let operands = [a, b].map(|matrix| device.sparse(rng, matrix, factors));
    let indices = [Index::random(rng, places.len()), Index::random(rng, shape.1)];
    let entries = multiply(&mut device, modes, operands, shape, (indices, result));
    let (found, values): (Vec<_>, Vec<_>) = entries.iter().map(|it| ((it.0, it.1), it.2)).unzip();
    assert!(found == places, "the places differ: {name}");
    result.assert_holds(&values, &exact, name);
}

fn spgemm(mgpu: &Mgpu) {
    trials::each(|mut trial| {
        let Trial { factors, result, modes, .. } = trial;
        let rng = &mut trial.rng;
        let a = Sparse::random(rng, trial.format, trial.shape, trial.pattern, factors);
        let (m, k) = stored_shape(trial.shape, modes[0]);
        let n = rng.usize(..=(100_000 / m.max(k).max(1)).clamp(3, 400));
        let patterns =
            [Pattern::Scattered(6), Pattern::Untidy(6), Pattern::LongRow, Pattern::Banded(3)];
        let pattern = patterns[rng.usize(..patterns.len())];
        let format = if rng.bool() { Format::Csr } else { FORMATS[rng.usize(..FORMATS.len())] };
        let b = Sparse::random(rng, format, stored_shape((k, n), modes[1]), pattern, factors);
        let name = format!("{}, times {format:?} {pattern:?} of {n} columns", trial.name);
        check(mgpu, rng, [&a, &b], modes, (factors, result), &name);
    });
}

fn a_very_long_row_in_the_result(mgpu: &Mgpu) {
    let rng = &mut Rng::with_seed(1);
    // Between them, the widths reach every tier of tables and every level of the bitmap.
    for (columns, value) in [(3000, Value::F16), (20_000, Value::I32), (270_000, Value::F32)] {
        let a =
            Sparse::csr((4, 5), &[(0, 0, 1.0), (1, 1, 2.0), (1, 2, 3.0), (1, 4, 4.0), (3, 3, 5.0)]);
        let b = Sparse::random(rng, Format::Csr, (5, columns), Pattern::LongRow, value);
        check(mgpu, rng, [&a, &b], [0, 0], (value, value), &format!("{columns} columns"));
    }
}

fn entries_that_cancel_are_kept(mgpu: &Mgpu) {
    let a = Sparse::csr((1, 2), &[(0, 0, 1.0), (0, 1, -1.0)]);
    let b = Sparse::csr((2, 3), &[(0, 2, 5.0), (1, 0, 1.0), (1, 2, 5.0)]);
    for value in [Value::F32, Value::I32] {
        let mut device = Device::new(mgpu);
        let operands = [&a, &b].map(|matrix| device.sparse_with(matrix, [Index::U32; 2], value));
        let entries = multiply(&mut device, [0, 0], operands, (1, 3), ([Index::U32; 2], value));
        assert_eq!(entries, [(0, 0, -1.0), (0, 2, 0.0)]);
    }
}

/// Not even one dense row of these results fits in any memory, let alone the strict driver's.
fn memory_follows_the_result(mgpu: &Mgpu) {
    let rows = 100_000;
    for columns in [u32::MAX as usize, 1 << 45] {
        // Where columns allow it, these two are the same in their low 32 bits.
        let (last, other) =
            (columns - 1, (columns - 1) % (1 << 32) - usize::from(columns >> 32 == 0));
        let a = Sparse::csr((rows, 2), &[(7, 1, 1.0), (rows - 1, 0, 2.0), (rows - 1, 1, 3.0)]);
        let b = Sparse::csr((2, columns), &[(0, last, 10.0), (1, other, 100.0), (1, last, 1000.0)]);
        let mut device = Device::new(mgpu);
        let types = ([Index::U32, Index::U64], Value::F32);
        let operands = [&a, &b].map(|matrix| device.sparse_with(matrix, types.0, types.1));
        let exact = [
            (7, other, 100.0),
            (7, last, 1000.0),
            (rows - 1, other, 300.0),
            (rows - 1, last, 3020.0),
        ];
        assert_eq!(multiply(&mut device, [0, 0], operands, (rows, columns), types), exact);
    }
}
