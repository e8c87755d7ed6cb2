//! Bad calls end in a message that says what is wrong.

use crate::calls::{Product, calls};
use crate::device::{Device, Operand};
use crate::model::{Dense, Format, Sparse};
use crate::support::{Case, Mgpu, Target};
use crate::types::Index::{U16, U32};
use crate::types::Value::{self, F16, F32, F64, I8, I32};
use crate::{spgemm, two_of_four};

/// A case that no back end affects.
fn refused(
    name: &str,
    words: &'static [&'static str],
    body: impl Fn(&mut Device) + Send + Sync + 'static,
) -> Case {
    Case::new(name, move |mgpu: &Mgpu| body(&mut Device::new(mgpu)))
        .only(Target::is_opencl_cpu)
        .fails(words)
}

/// A case that `MGPU_CHECK` catches, on every target.
fn checked(
    name: &str,
    words: &'static [&'static str],
    body: impl Fn(&mut Device) + Send + Sync + 'static,
) -> Case {
    refused(name, words, body).only(|_| true).env("MGPU_CHECK", "1")
}

fn sparse(device: &mut Device, shape: (usize, usize), value: Value) -> Operand {
    device.sparse_with(&Sparse::csr(shape, &[(0, 1, 1.0)]), [U32; 2], value)
}

fn dense(device: &mut Device, shape: (usize, usize), value: Value) -> Operand {
    device.matrix(&Dense::filled(shape, || 1.0), value)
}

/// A sound SpMV of a 2 x 3 matrix, if the types agree.
fn spmv(device: &mut Device, [a, x, y]: [Value; 3]) -> Product {
    let operands =
        [sparse(device, (2, 3), a), device.vector(&[1.0; 3], x), device.vector(&[1.0; 2], y)];
    device.product([0, 0], operands)
}

/// SpMV with a 2 x 3 CSR matrix of these arrays.
fn spmv_of_arrays(device: &mut Device, positions: &[usize], coordinates: &[usize], entries: usize) {
    let mut product = spmv(device, [F32; 3]);
    let [pos, crd] = [positions, coordinates].map(|it| device.upload(&U32.encode(it.to_vec())));
    let values = device.upload(&F32.encode(&vec![1.0; entries]));
    product.operands[0] = calls().csr(2, 3, entries, pos, crd, values, 2, 2, 0, 0);
    product.spmv();
}

/// Three 4 x 4 f16 descriptors for 2:4, in storage that is never released.
fn two_of_four(device: &mut Device) -> [usize; 3] {
    let handles = two_of_four::storage().map(|it| it.leak().as_mut_ptr() as usize);
    for (handle, create) in
        handles.into_iter().zip([Mgpu::lt_sparse, Mgpu::lt_dense, Mgpu::lt_dense])
    {
        create(calls(), handle, 4, 4, dense(device, (4, 4), F16).values, F16 as i32, 0);
    }
    handles
}

pub fn cases() -> Vec<Case> {
    [types(), shapes(), descriptors(), contents()].concat()
}

fn types() -> Vec<Case> {
    let unsupported: [(i32, &'static [&'static str]); 5] = [
        (4, &["mgpuCreateDnVec", "complex<f32> is not supported", "bf16"]),
        (5, &["complex<f64>"]),
        (15, &["complex<bf16>"]),
        (20, &["i16 is not supported"]),
        (99, &["unknown code 99"]),
    ];
    let mut cases = Vec::from(unsupported.map(|(code, words)| {
        refused(&format!("value_type_{code}"), words, move |_| _ = calls().vector(0, 0, code, 0))
    }));
    cases.extend([
        refused("index_type", &["mgpuCreateCsr", "index type code 0"], |_| {
            calls().csr(0, 0, 0, 0, 0, 0, 2, 0, 0, 0);
        }),
        refused("mixed_factors", &["mgpuSpMVBufferSize", "f32 times f64"], |device| {
            spmv(device, [F32, F64, F64]).spmv()
        }),
        refused("result_type", &["i8 times i8 cannot give f32"], |device| {
            spmv(device, [I8, I8, F32]).spmv()
        }),
        refused("compute_type", &["compute type is i32", "result is f32"], |device| {
            Product { compute: I32 as i32, ..spmv(device, [F32; 3]) }.spmv()
        }),
        refused("two_of_four_compute_type", &["compute type is i32", "f16"], |device| {
            let [a, b, c] = two_of_four(device);
            calls().lt_sizes(&mut [0; 3], 0, 0, a, b, c, 1, 2, 0);
        }),
        refused("prune_flag", &["prune flag 3"], |device| {
            let [a, b, c] = two_of_four(device);
            calls().lt_sizes(&mut [0; 3], 0, 0, a, b, c, 0, 3, 0);
        }),
        refused("f64_without_support", &["f64", "lacks", "level_zero"], |device| {
            spmv(device, [F64; 3]).spmv()
        })
        .only(Target::is_strict)
        .env("STRICT_WITHOUT", "fp64"),
    ]);
    cases
}

fn shapes() -> Vec<Case> {
    vec![
        refused("negative_size", &["row count -1"], |_| _ = calls().matrix(usize::MAX, 1, 0, 0, 0)),
        refused("overflowing_size", &["more than any memory"], |_| {
            calls().matrix(1 << 40, 1 << 40, 0, 0, 0);
        }),
        refused("empty_block", &["BSR block cannot be 0 x 2"], |_| {
            calls().bsr(1, 1, 0, 0, 2, 0, 0, 0, 2, 2, 0, 0);
        }),
        refused("mode", &["transpose mode 3"], |device| {
            Product { modes: [3, 0], ..spmv(device, [F32; 3]) }.spmv()
        }),
        refused(
            "spmv_shapes",
            &["mgpuSpMV:", "op(A) is 3 x 2, x is 3 x 1 and y is 2 x 1"],
            |device| {
                let [a, x, y] = spmv(device, [F32; 3]).operands;
                calls().spmv(1, a, x, y, 0, 0, 0);
            },
        ),
        refused("spmm_shapes", &["op(B) is 3 x 4 and C is 2 x 5"], |device| {
            let operands = [
                sparse(device, (2, 3), F32),
                dense(device, (3, 4), F32),
                dense(device, (2, 5), F32),
            ];
            device.product([0, 0], operands).spmm();
        }),
        refused("sddmm_shapes", &["op(A) is 2 x 4, op(B) is 5 x 3"], |device| {
            let operands = [
                dense(device, (2, 4), F32),
                dense(device, (5, 3), F32),
                sparse(device, (2, 3), F32),
            ];
            device.product([0, 0], operands).sddmm();
        }),
        refused("spgemm_shapes", &["mgpuSpGEMMWorkEstimation", "mismatched shapes"], |device| {
            let a = sparse(device, (2, 3), F32);
            spgemm::multiply(device, [0, 0], [a, a], (2, 3), ([U32; 2], F32));
        }),
        refused("too_many_entries", &["90000 entries", "16-bit positions"], |device| {
            let column: Vec<_> = (0..300).map(|row| (row, 0, 1.0)).collect();
            let a = device.sparse_with(&Sparse::csr((300, 1), &column), [U16; 2], F32);
            spgemm::multiply(device, [0, 1], [a, a], (300, 300), ([U16; 2], F32));
        }),
        refused("too_many_columns", &["70000 columns", "16-bit coordinates"], |device| {
            let a = sparse(device, (2, 2), F32);
            let b =
                device.sparse_with(&Sparse::csr((2, 70_000), &[(1, 69_999, 1.0)]), [U32; 2], F32);
            spgemm::multiply(device, [0, 0], [a, b], (2, 70_000), ([U16; 2], F32));
        }),
        refused("short_array", &["positions of A take 12 bytes", "only 8"], |device| {
            spmv_of_arrays(device, &[0, 1], &[0], 1)
        }),
        refused("missing_array", &["coordinates of A", "NULL"], |device| {
            spmv_of_arrays(device, &[0, 1, 1], &[], 1)
        }),
    ]
}

fn descriptors() -> Vec<Case> {
    vec![
        refused("destroyed_matrix", &["A: the sparse matrix descriptor", "destroyed"], |device| {
            let product = spmv(device, [F32; 3]);
            calls().destroy_sparse(product.operands[0], 0);
            // A new descriptor must not take the old one's handle.
            sparse(device, (2, 3), F32);
            product.spmv();
        }),
        refused("destroyed_twice", &["mgpuDestroyDnVec", "has been destroyed"], |_| {
            let vector = calls().vector(0, 0, 0, 0);
            (0..2).for_each(|_| calls().destroy_vector(vector, 0));
        }),
        refused("wrong_kind", &["x: ", "not a valid dense vector"], |device| {
            let mut product = spmv(device, [F32; 3]);
            product.operands[1] = dense(device, (3, 1), F32).handle;
            product.spmv();
        }),
        refused("destroyed_product", &["SpGEMM descriptor", "destroyed"], |device| {
            let (a, product) = (sparse(device, (2, 2), F32).handle, calls().product(0));
            calls().destroy_product(product, 0);
            calls().compute(product, 0, 0, a, a, a, 0, 0, 0, 0);
        }),
        refused("copy_before_compute", &["has not been computed"], |device| {
            let a = sparse(device, (2, 2), F32).handle;
            calls().copy_product(calls().product(0), 0, 0, a, a, a, 0, 0);
        }),
        refused(
            "copy_of_other_operands",
            &["not those that the product was computed for"],
            |device| {
                let [a, c] = [(); 2].map(|()| sparse(device, (2, 2), F32).handle);
                let product = calls().product(0);
                calls().compute(product, 0, 0, a, a, c, 0, 64, 0, 0);
                calls().copy_product(product, 1, 0, a, a, c, 0, 0);
            },
        ),
        refused("result_not_csr", &["C is COO, but must be CSR"], |device| {
            let (a, c) =
                (sparse(device, (2, 2), F32).handle, calls().coo(2, 2, 0, 0, 0, 0, 2, 0, 0));
            calls().estimate(calls().product(0), 0, 0, a, a, c, 0, 0, 0, 0);
        }),
        refused("destroyed_two_of_four", &["B: ", "destroyed"], |device| {
            let [a, b, c] = two_of_four(device);
            calls().destroy_lt_dense(b, 0);
            calls().lt_sizes(&mut [0; 3], 0, 0, a, b, c, 0, 2, 0);
        }),
        refused("two_of_four_without_plan", &["mgpuCuSparseLtSpMMBufferSize first"], |device| {
            let [a, b, c] = two_of_four(device);
            calls().lt_spmm(a, b, c, 0, 0, 0, 0);
        }),
    ]
}

fn contents() -> Vec<Case> {
    let misplaced = |format, place| {
        move |device: &mut Device| {
            let matrix =
                Sparse { format, places: vec![place], ..Sparse::csr((2, 3), &[(0, 0, 1.0)]) };
            let operands = [
                dense(device, (2, 1), F32),
                dense(device, (1, 3), F32),
                device.sparse_with(&matrix, [U16; 2], F32),
            ];
            device.product([0, 0], operands).sddmm();
        }
    };
    vec![
        checked(
            "decreasing_positions",
            &["positions of A decrease: position 2 is 1, after 2"],
            |device| spmv_of_arrays(device, &[0, 2, 1], &[0, 1], 2),
        ),
        checked("positions_past_the_end", &["pass its 2 entries: position 2 is 3"], |device| {
            spmv_of_arrays(device, &[0, 2, 3], &[0, 1], 2)
        }),
        checked(
            "csr_coordinate",
            &["A is out of range: entry 1 is in column 3", "3 columns"],
            |device| spmv_of_arrays(device, &[0, 1, 2], &[0, 3], 2),
        ),
        checked("csc_coordinate", &["C is out of range", "row 2"], misplaced(Format::Csc, (2, 0))),
        checked("coo_row", &["row 2", "2 rows"], misplaced(Format::Coo, (2, 0))),
        checked("coo_column", &["column 3"], misplaced(Format::CooPairs, (0, 3))),
        checked("bsr_coordinate", &["block column 3"], misplaced(Format::Bsr, (0, 3))),
        checked("spgemm_coordinate", &["mgpuSpGEMMCompute", "B is out of range"], |device| {
            let a = sparse(device, (2, 2), F32);
            let b = device.sparse_with(&Sparse::csr((2, 2), &[(1, 2, 1.0)]), [U32; 2], F32);
            spgemm::multiply(device, [0, 0], [a, b], (2, 2), ([U32; 2], F32));
        }),
    ]
}
