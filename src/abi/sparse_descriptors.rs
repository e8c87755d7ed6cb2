//! Sparse descriptors. They are host state, so they take effect at once, whatever the stream.

use super::boundary::{call, guarded, release};
use crate::error::{Error, Result};
use crate::runtime::handle::Handle;
use crate::sparse::descriptors::{MATRICES, SPARSE, VECTORS};
use crate::sparse::matrix::{Address, Compressed, Dense, Format, Indices, Sparse};
use crate::sparse::types::{IndexType, ValueType};

// cuSPARSE needs a library handle. We have none, so these four may come in any order, or never.

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateSparseEnv() {
    guarded!(DoNothing, mgpuCreateSparseEnv(), || Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuDestroySparseEnv() {
    guarded!(DoNothing, mgpuDestroySparseEnv(), || Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateSparseLtEnv() {
    guarded!(DoNothing, mgpuCreateSparseLtEnv(), || Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuDestroySparseLtEnv() {
    guarded!(DoNothing, mgpuDestroySparseLtEnv(), || Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateDnVec(size: i64, values: Address, dtp: i32, stream: Handle) -> Handle {
    call!(mgpuCreateDnVec(size, values, dtp, stream), |_| {
        Ok(VECTORS.create(Dense::new(size, 1, values, ValueType::decode(dtp)?)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateDnMat(
    rows: i64,
    cols: i64,
    values: Address,
    dtp: i32,
    stream: Handle,
) -> Handle {
    call!(mgpuCreateDnMat(rows, cols, values, dtp, stream), |_| {
        Ok(MATRICES.create(Dense::new(rows, cols, values, ValueType::decode(dtp)?)?))
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuDestroyDnVec(vector: Handle, stream: Handle) {
    release!(mgpuDestroyDnVec(vector, stream), |_| { VECTORS.destroy(vector).map(drop) });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuDestroyDnMat(matrix: Handle, stream: Handle) {
    release!(mgpuDestroyDnMat(matrix, stream), |_| { MATRICES.destroy(matrix).map(drop) });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateCoo(
    rows: i64,
    cols: i64,
    nnz: i64,
    row_crd: Address,
    col_crd: Address,
    values: Address,
    itp: i32,
    dtp: i32,
    stream: Handle,
) -> Handle {
    call!(mgpuCreateCoo(rows, cols, nnz, row_crd, col_crd, values, itp, dtp, stream), |_| {
        let format = Format::Coo {
            rows: indices(row_crd, itp)?,
            columns: indices(col_crd, itp)?,
            stride: 1,
        };
        create_sparse([rows, cols, nnz], format, values, dtp)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateCooAoS(
    rows: i64,
    cols: i64,
    nnz: i64,
    pairs: Address,
    values: Address,
    itp: i32,
    dtp: i32,
    stream: Handle,
) -> Handle {
    call!(mgpuCreateCooAoS(rows, cols, nnz, pairs, values, itp, dtp, stream), |_| {
        let format = Format::coo_of_pairs(indices(pairs, itp)?);
        create_sparse([rows, cols, nnz], format, values, dtp)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateCsr(
    rows: i64,
    cols: i64,
    nnz: i64,
    pos: Address,
    crd: Address,
    values: Address,
    ptp: i32,
    itp: i32,
    dtp: i32,
    stream: Handle,
) -> Handle {
    call!(mgpuCreateCsr(rows, cols, nnz, pos, crd, values, ptp, itp, dtp, stream), |_| {
        let format = Format::Csr(compressed(pos, ptp, crd, itp)?);
        create_sparse([rows, cols, nnz], format, values, dtp)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateCsc(
    rows: i64,
    cols: i64,
    nnz: i64,
    pos: Address,
    crd: Address,
    values: Address,
    ptp: i32,
    itp: i32,
    dtp: i32,
    stream: Handle,
) -> Handle {
    call!(mgpuCreateCsc(rows, cols, nnz, pos, crd, values, ptp, itp, dtp, stream), |_| {
        let format = Format::Csc(compressed(pos, ptp, crd, itp)?);
        create_sparse([rows, cols, nnz], format, values, dtp)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuCreateBsr(
    rows: i64,
    cols: i64,
    nnz: i64,
    block_rows: i64,
    block_cols: i64,
    pos: Address,
    crd: Address,
    values: Address,
    ptp: i32,
    itp: i32,
    dtp: i32,
    stream: Handle,
) -> Handle {
    call!(
        mgpuCreateBsr(
            rows, cols, nnz, block_rows, block_cols, pos, crd, values, ptp, itp, dtp, stream
        ),
        |_| {
            let format = Format::bsr(compressed(pos, ptp, crd, itp)?, block_rows, block_cols)?;
            create_sparse([rows, cols, nnz], format, values, dtp)
        }
    )
}

#[unsafe(no_mangle)]
extern "C" fn mgpuDestroySpMat(matrix: Handle, stream: Handle) {
    release!(mgpuDestroySpMat(matrix, stream), |_| { SPARSE.destroy(matrix).map(drop) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSpMatGetSize(
    matrix: Handle,
    rows: *mut i64,
    cols: *mut i64,
    nnz: *mut i64,
    stream: Handle,
) {
    call!(mgpuSpMatGetSize(matrix, rows, cols, nnz, stream), |_| {
        let matrix = SPARSE.get("the matrix", matrix)?;
        for (to, size) in [(rows, matrix.rows), (cols, matrix.columns), (nnz, matrix.entries)] {
            // SAFETY: the caller passes three places for sizes.
            unsafe { not_null("a place for a size", to)?.write_unaligned(size as i64) };
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuSetCsrPointers(
    matrix: Handle,
    pos: Address,
    crd: Address,
    values: Address,
    stream: Handle,
) {
    call!(mgpuSetCsrPointers(matrix, pos, crd, values, stream), |_| {
        SPARSE.change(matrix, |matrix| matrix.set_csr_arrays([pos, crd, values]))?
    });
}

fn indices(address: Address, code: i32) -> Result<Indices> {
    let kind = IndexType::decode(code)?;
    Ok(Indices { address, kind })
}

fn compressed(pos: Address, ptp: i32, crd: Address, itp: i32) -> Result<Compressed> {
    Ok(Compressed { positions: indices(pos, ptp)?, coordinates: indices(crd, itp)? })
}

fn create_sparse(sizes: [i64; 3], format: Format, values: Address, dtp: i32) -> Result<Handle> {
    let matrix = Sparse::new(sizes, format, values, ValueType::decode(dtp)?)?;
    Ok(SPARSE.create(matrix))
}

pub(super) fn not_null<T>(what: &str, pointer: *mut T) -> Result<*mut T> {
    if pointer.is_null() {
        return Err(Error::new(format!("{what} is NULL"), "pass the address of host memory"));
    }
    Ok(pointer)
}
