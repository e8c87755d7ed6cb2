//! SpMV, SpMM and SDDMM against the dense reference.

use fastrand::Rng;

use crate::calls::calls;
use crate::device::Device;
use crate::model::{Dense, Format, Pattern, Sparse, stored_shape};
use crate::support::{Case, Mgpu, Target};
use crate::trials::{self, Trial};
use crate::types::{Index, Value};
use crate::{case, everywhere};

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        case!(every_pair_of_index_types),
        case!(every_count_of_columns),
        case!(coordinates_use_all_their_bits),
        case!(arrays_may_be_longer_than_their_positions_say),
        case!(columns_that_only_look_consecutive),
        case!(tiles_of_thousands_of_narrow_rows),
        case!(products_keep_stream_order),
        case!(a_missing_or_short_buffer_is_not_overrun).env("MGPU_CHECK", "1"),
        case!(registered_host_memory),
        case!(every_narrow_float_is_read_exactly),
        case!(narrow_floats_are_rounded_once_to_even),
        case!(threads_share_descriptors),
        case!(the_second_device).only(Target::is_strict),
    ];
    cases.extend([case!(spmv), case!(spmm), case!(sddmm)].map(everywhere).concat());
    cases
}

fn spmv(mgpu: &Mgpu) {
    trials::each(|mut trial| times_dense(mgpu, &mut trial, None));
}

fn spmm(mgpu: &Mgpu) {
    trials::each(|mut trial| {
        let most = if trial.pattern == Pattern::LongRow { 5 } else { 40 };
        let columns = trial.rng.usize(..=most);
        times_dense(mgpu, &mut trial, Some(columns));
    });
}

/// SpMM with that many columns, or SpMV.
fn times_dense(mgpu: &Mgpu, trial: &mut Trial, columns: Option<usize>) {
    let Trial { factors, result, modes, .. } = *trial;
    let rng = &mut trial.rng;
    let a = Sparse::random(rng, trial.format, trial.shape, trial.pattern, factors);
    let ((m, k), n) = (stored_shape(trial.shape, modes[0]), columns.unwrap_or(1));
    let (b, c) = (Dense::random(rng, (k, n), factors), Dense::random(rng, (m, n), factors));
    let mut device = Device::new(mgpu);
    let on_device = device.sparse(rng, &a, factors);
    let sum = if columns.is_some() {
        let (b, c) = (device.matrix(&b.op(modes[1]), factors), device.matrix(&c, result));
        device.product(modes, [on_device, b, c]).spmm();
        c
    } else {
        let (x, y) = (device.vector(&b.values, factors), device.vector(&c.values, result));
        device.product(modes, [on_device, x, y]).spmv();
        y
    };
    let exact = c.plus_product(&a.dense().op(modes[0]), &b);
    let context = format!("{}, {n} columns", trial.name);
    result.assert_holds(&device.finish(sum), &exact.values, &context);
}

fn sddmm(mgpu: &Mgpu) {
    trials::each(|mut trial| {
        let Trial { factors, result, modes, shape, .. } = trial;
        let rng = &mut trial.rng;
        let c = Sparse::random(rng, trial.format, shape, trial.pattern, factors);
        let k = rng.usize(..=if trial.pattern == Pattern::LongRow { 4 } else { 20 });
        let a = Dense::random(rng, (shape.0, k), factors);
        let b = Dense::random(rng, (k, shape.1), factors);
        let mut device = Device::new(mgpu);
        let operands = [
            device.matrix(&a.op(modes[0]), factors),
            device.matrix(&b.op(modes[1]), factors),
            device.sparse(rng, &c, result),
        ];
        device.product(modes, operands).sddmm();
        let full = Dense::filled(shape, || 0.0).plus_product(&a, &b);
        let sum = |((row, column), old)| old + full.at(row, column);
        let exact: Vec<f64> = c.elements().zip(&c.values).map(sum).collect();
        result.assert_holds(&device.finish(operands[2]), &exact, &trial.name);
    });
}

/// Checks `op(a) x`, for an x of distinct neighbours.
fn check_spmv(mgpu: &Mgpu, a: &Sparse, indices: [Index; 2], value: Value, mode: i32) {
    let (m, k) = stored_shape(a.shape(), mode);
    let x: Vec<_> = (0..k).map(|at| (at % 101) as f64).collect();
    let mut exact = vec![0.0; m];
    for (place, value) in a.elements().zip(&a.values) {
        let (row, column) = stored_shape(place, mode);
        exact[row] += value * x[column];
    }
    let mut device = Device::new(mgpu);
    let y = device.vector(&vec![0.0; m], value);
    let operands = [device.sparse_with(a, indices, value), device.vector(&x, value), y];
    device.product([mode, 0], operands).spmv();
    let context = format!("{indices:?} {value:?} mode {mode}");
    value.assert_holds(&device.finish(y), &exact, &context);
}

fn every_pair_of_index_types(mgpu: &Mgpu) {
    let all = [Index::U16, Index::U32, Index::U64];
    let rng = &mut Rng::with_seed(1);
    for pattern in [Pattern::Banded(21), Pattern::Scattered(21)] {
        let a = Sparse::random(rng, Format::Csr, (70, 90), pattern, Value::F32);
        for indices in all.into_iter().flat_map(|first| all.map(|second| [first, second])) {
            for (value, mode) in
                [(Value::F32, 0), (Value::F64, 0), (Value::I32, 0), (Value::F32, 1)]
            {
                check_spmv(mgpu, &a, indices, value, mode);
            }
        }
    }
}

fn every_count_of_columns(mgpu: &Mgpu) {
    for columns in (1..=67).chain([127, 128, 129, 300]) {
        for value in [Value::F32, Value::F64] {
            let mut trial = Trial {
                rng: Rng::with_seed(columns as u64),
                factors: value,
                result: value,
                format: Format::Csr,
                modes: [0, 0],
                shape: (20, 30),
                pattern: Pattern::Scattered(30),
                name: format!("{value:?}"),
            };
            times_dense(mgpu, &mut trial, Some(columns));
        }
    }
}

fn coordinates_use_all_their_bits(mgpu: &Mgpu) {
    // Positions and coordinates pass 2^15, and a run of columns wraps around 2^16.
    let first_row = (0..40_000).map(|column| (0, column, 1.0));
    let wrapping = (65_532..65_540).map(|column| (1, column % 65_536, 2.0));
    let entries: Vec<_> = first_row.chain(wrapping).chain((0..8).map(|it| (2, it, 3.0))).collect();
    let a = Sparse::csr((4, 65_536), &entries);
    for mode in [0, 1] {
        check_spmv(mgpu, &a, [Index::U16; 2], Value::F32, mode);
    }
}

fn columns_that_only_look_consecutive(mgpu: &Mgpu) {
    let row = |row| [0, 2, 1, 3, 3, 5, 6, 7].map(|column| (row, row + column, column as f64 + 1.0));
    let a = Sparse::csr((8, 16), &(0..8).flat_map(row).collect::<Vec<_>>());
    check_spmv(mgpu, &a, [Index::U32; 2], Value::F32, 0);
}

fn tiles_of_thousands_of_narrow_rows(mgpu: &Mgpu) {
    let (shape, pattern) = ((200_001, 5000), Pattern::Banded(4));
    let a = Sparse::random(&mut Rng::with_seed(1), Format::Csr, shape, pattern, Value::F32);
    check_spmv(mgpu, &a, [Index::U32; 2], Value::F32, 0);
}

fn arrays_may_be_longer_than_their_positions_say(mgpu: &Mgpu) {
    for (mode, exact) in [(0, [20.0, 3.0]), (1, [30.0, 2.0])] {
        let mut device = Device::new(mgpu);
        let positions = device.upload(&Index::U32.encode([1, 2, 3]));
        let coordinates = device.upload(&Index::U32.encode([1 << 30, 1, 0, 1 << 30]));
        let values = device.upload(&Value::F32.encode(&[f64::NAN, 2.0, 3.0, f64::NAN]));
        let (x, y) =
            (device.vector(&[1.0, 10.0], Value::F32), device.vector(&[0.0; 2], Value::F32));
        let mut product = device.product([mode, 0], [x, x, y]);
        product.operands[0] = calls().csr(2, 2, 4, positions, coordinates, values, 2, 2, 0, 0);
        product.spmv();
        assert_eq!(device.finish(y), exact);
    }
}

/// A 2 x 2 matrix that takes (p, q) to (q, 2p).
fn swap() -> Sparse {
    Sparse::csr((2, 2), &[(0, 1, 1.0), (1, 0, 2.0)])
}

fn products_keep_stream_order(mgpu: &Mgpu) {
    calls().create_env();
    let mut device = Device::new(mgpu);
    let a = device.sparse_with(&swap(), [Index::U64; 2], Value::I32);
    let [x, y] = [(); 2].map(|()| device.vector(&[0.0; 2], Value::I32));
    // Each product reads what the one before it wrote, from a fill on.
    mgpu.fill32(x.values, 1, 2, device.stream);
    let (mut host_x, mut host_y) = ([1.0; 2], [0.0; 2]);
    for _ in 0..8 {
        device.product([0, 0], [a, x, y]).spmv();
        host_y = [host_y[0] + host_x[1], host_y[1] + 2.0 * host_x[0]];
        device.product([1, 0], [a, y, x]).spmv();
        host_x = [host_x[0] + 2.0 * host_y[1], host_x[1] + host_y[0]];
    }
    calls().destroy_env();
    let (event, other) = (mgpu.event(), mgpu.stream());
    mgpu.record(event, device.stream);
    mgpu.wait_event(other, event);
    assert_eq!(mgpu.download::<i32>(x.values, 2, other), host_x.map(|it| it as i32));
}

fn a_missing_or_short_buffer_is_not_overrun(mgpu: &Mgpu) {
    for bytes in [0, 1, 60] {
        let mut device = Device::new(mgpu);
        let a = device.sparse_with(&swap(), [Index::U32; 2], Value::F32);
        let (x, y) =
            (device.vector(&[1.0, 10.0], Value::F32), device.vector(&[0.0; 2], Value::F32));
        assert!(calls().spmv_size(1, a.handle, x.handle, y.handle, 0, device.stream) > bytes);
        assert_eq!(calls().spmv_size(0, a.handle, x.handle, y.handle, 0, device.stream), 0);
        let buffer = device.upload(&vec![0xff; bytes]);
        calls().spmv(1, a.handle, x.handle, y.handle, 0, buffer, device.stream);
        assert_eq!(device.finish(y), [20.0, 1.0]);
    }
}

fn registered_host_memory(mgpu: &Mgpu) {
    fn registered<T>(mgpu: &Mgpu, values: &mut [T]) -> usize {
        mgpu.register(values.as_mut_ptr() as usize, size_of_val(values));
        values.as_mut_ptr() as usize
    }
    let (mut pairs, mut values) = (vec![1u32, 0, 0, 1], vec![2f32, 1.0]);
    let (mut x, mut y) = (vec![1f32, 10.0], vec![100f32; 2]);
    let arrays = [&mut values, &mut x, &mut y].map(|array| registered(mgpu, array));
    let (pairs, stream) = (registered(mgpu, &mut pairs), mgpu.stream());
    let a = calls().coo_pairs(2, 2, 2, pairs, arrays[0], 2, 0, stream);
    let [from, to] = [arrays[1], arrays[2]].map(|array| calls().vector(2, array, 0, stream));
    calls().spmv(0, a, from, to, 0, 0, stream);
    mgpu.sync(stream);
    assert_eq!(*std::hint::black_box(&y), [110.0, 102.0]);
}

/// `y += diagonal x`, in `factors`, into `result`.
fn scale(
    mgpu: &Mgpu,
    (factors, result): (Value, Value),
    diagonal: &[f64],
    x: &[f64],
    y: &[f64],
) -> Vec<f64> {
    let entries: Vec<_> = diagonal.iter().enumerate().map(|(at, &it)| (at, at, it)).collect();
    let mut device = Device::new(mgpu);
    let a =
        device.sparse_with(&Sparse::csr((x.len(), x.len()), &entries), [Index::U32; 2], factors);
    let (x, y) = (device.vector(x, factors), device.vector(y, result));
    device.product([0, 0], [a, x, y]).spmv();
    device.finish(y)
}

fn every_value(narrow: Value) -> Vec<f64> {
    narrow.decode(&Index::U16.encode(0..1 << 16))
}

/// Whether a device may treat the value as zero: f32 subnormals are optional in OpenCL.
fn may_be_flushed(value: f64) -> bool {
    value != 0.0 && value.abs() < f64::from(f32::MIN_POSITIVE)
}

fn every_narrow_float_is_read_exactly(mgpu: &Mgpu) {
    for narrow in [Value::F16, Value::Bf16] {
        let mut all = every_value(narrow);
        all.retain(|&value| !may_be_flushed(value));
        let (ones, zeros) = (vec![1.0; all.len()], vec![0.0; all.len()]);
        let wide = scale(mgpu, (narrow, Value::F32), &ones, &all, &zeros);
        Value::F32.assert_holds(&wide, &all, &format!("{narrow:?}"));
    }
}

fn narrow_floats_are_rounded_once_to_even(mgpu: &Mgpu) {
    for narrow in [Value::F16, Value::Bf16] {
        // Each product is exact in f32. Between them they make ties, subnormals and overflows.
        for factor in [1.0, 1.5, 0.5, 1.0078125, 0.0029296875, 3.0] {
            let mut all = every_value(narrow);
            all.retain(|&value| !may_be_flushed(value) && !may_be_flushed(value * factor));
            let (factors, zeros) = (vec![factor; all.len()], vec![0.0; all.len()]);
            let exact: Vec<_> = all.iter().map(|value| value * factor).collect();
            let rounded = scale(mgpu, (narrow, narrow), &factors, &all, &zeros);
            narrow.assert_holds(&rounded, &exact, &format!("{narrow:?} times {factor}"));
        }
    }
}

fn threads_share_descriptors(mgpu: &Mgpu) {
    let mut shared = Device::new(mgpu);
    let a = shared.sparse_with(&swap(), [Index::U32; 2], Value::F32);
    let x = shared.vector(&[1.0, 10.0], Value::F32);
    std::thread::scope(|scope| {
        for mode in [0, 1, 0, 1] {
            scope.spawn(move || {
                let mut device = Device::new(mgpu);
                let y = device.vector(&[0.0; 2], Value::F32);
                (0..10).for_each(|_| device.product([mode, 0], [a, x, y]).spmv());
                assert_eq!(device.finish(y), [[100.0, 20.0], [200.0, 10.0]][mode as usize]);
            });
        }
    });
}

fn the_second_device(mgpu: &Mgpu) {
    for index in [1, 0] {
        mgpu.set_default_device(index);
        check_spmv(mgpu, &swap(), [Index::U32; 2], Value::F32, 1);
    }
}
