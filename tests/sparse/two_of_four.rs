//! 2:4 SpMM and its pruning.

use fastrand::Rng;

use crate::calls::calls;
use crate::case;
use crate::device::Device;
use crate::model::Dense;
use crate::support::{Case, Mgpu};
use crate::types::{TYPE_PAIRS, Value};

pub fn cases() -> Vec<Case> {
    vec![case!(two_of_four), case!(two_of_four).suffixed("checked").env("MGPU_CHECK", "1")]
}

/// Descriptor storage as the compiler makes it: of its sizes, and not initialised.
pub fn storage() -> [Vec<u8>; 3] {
    [44104, 11032, 11032].map(|bytes| vec![0xab; bytes])
}

/// Keeps the two largest magnitudes of each four in a row, and the earlier among equals.
fn pruned(mut matrix: Dense) -> Dense {
    for row in matrix.values.chunks_mut(matrix.columns.max(1)) {
        for four in row.chunks_mut(4) {
            let mut order: Vec<_> = (0..four.len()).collect();
            order.sort_by(|&p, &q| four[q].abs().total_cmp(&four[p].abs()));
            order.into_iter().skip(2).for_each(|at| four[at] = 0.0);
        }
    }
    matrix
}

fn two_of_four(mgpu: &Mgpu) {
    calls().create_lt_env();
    let rng = &mut Rng::with_seed(1);
    for types in TYPE_PAIRS {
        for shape in [[0, 4, 3], [3, 0, 2], [2, 4, 0], [1, 3, 1], [16, 32, 16], [33, 70, 9]] {
            for prune in 0..3 {
                let modes = [rng.i32(0..3), rng.i32(0..3)];
                check(mgpu, rng, types, shape, modes, prune);
            }
        }
    }
    calls().destroy_lt_env();
}

fn check(
    mgpu: &Mgpu,
    rng: &mut Rng,
    (factors, result): (Value, Value),
    [m, k, n]: [usize; 3],
    modes: [i32; 2],
    prune: i32,
) {
    let name =
        format!("{m} x {k} x {n}, modes {modes:?}, prune {prune}, {factors:?} to {result:?}");
    let [mut a, b, c] = [(m, k), (k, n), (m, n)].map(|shape| Dense::random(rng, shape, factors));
    if let (Value::I8, Some(first)) = (factors, a.values.first_mut()) {
        // Its magnitude does not fit in its own type.
        *first = -128.0;
    }
    let kept = pruned(a.clone());
    let stored = [if prune == 0 { &kept } else { &a }.op(modes[0]), b.op(modes[1]), c.clone()];

    let mut device = Device::new(mgpu);
    let (stream, mut storage) = (device.stream, storage());
    let handles = storage.each_mut().map(|it| it.as_mut_ptr() as usize);
    let operands = [0, 1, 2].map(|at| {
        let (matrix, value) = (&stored[at], if at == 2 { result } else { factors });
        let operand = device.matrix(matrix, value);
        let create = if at == 0 { Mgpu::lt_sparse } else { Mgpu::lt_dense };
        create(
            calls(),
            handles[at],
            matrix.rows,
            matrix.columns,
            operand.values,
            value as i32,
            stream,
        );
        operand
    });
    let ([p, q, r], compute, mut sizes) = (handles, factors.is_integer().into(), [usize::MAX; 3]);
    calls().lt_sizes(&mut sizes, modes[0], modes[1], p, q, r, compute, prune, stream);
    let buffers = sizes.map(|bytes| device.own(mgpu.alloc(bytes, stream, 0)));
    // The plan serves more than one call.
    for _ in 0..if result == Value::I32 { 2 } else { 1 } {
        calls().lt_spmm(p, q, r, buffers[0], buffers[1], buffers[2], stream);
    }
    calls().destroy_lt_sparse(p, stream);
    calls().destroy_lt_dense(q, stream);
    calls().destroy_lt_dense(r, stream);

    factors.assert_holds(&device.values(operands[0]), &kept.op(modes[0]).values, &name);
    let mut exact = c.plus_product(&kept, &b);
    if result == Value::I32 {
        exact = exact.plus_product(&kept, &b);
    }
    result.assert_holds(&device.finish(operands[2]), &exact.values, &name);
}
