//! Sparse products. A size query rehearses the product, so it makes the same checks of shapes and
//! types.

use std::sync::Arc;

use super::boundary::{call, release};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::runtime::handle::Handle;
use crate::sparse::descriptors::{MATRICES, PRODUCTS, SPARSE, VECTORS};
use crate::sparse::matrix::Address;
use crate::sparse::spgemm::{Counted, Operands};
use crate::sparse::types::{Mode, ValueType};
use crate::sparse::{Job, products};

/// What SpGEMM's compute step asks for. It uses none of it, but a buffer of no bytes would make the
/// real call look like another size query.
const TOKEN_BUFFER_BYTES: u64 = 64;

/// # Safety
/// As for [`Job::new`].
pub(super) unsafe fn job(runtime: &'static Runtime, stream: Handle) -> Result<Job> {
    let stream = runtime.scheduler.stream(stream)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { Job::new(runtime, stream) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSpMVBufferSize(
    mode: i32,
    a: Handle,
    x: Handle,
    y: Handle,
    ctp: i32,
    stream: Handle,
) -> u64 {
    call!(mgpuSpMVBufferSize(mode, a, x, y, ctp, stream), |runtime| {
        // SAFETY: the caller vouches for its descriptors.
        let job = unsafe { job(runtime, stream) }?;
        job.rehearse(|job| spmv(job, mode, [a, x, y], ctp))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSpMV(
    mode: i32,
    a: Handle,
    x: Handle,
    y: Handle,
    ctp: i32,
    buffer: Address,
    stream: Handle,
) {
    call!(mgpuSpMV(mode, a, x, y, ctp, buffer, stream), |runtime| {
        // SAFETY: the caller vouches for its descriptors.
        let job = unsafe { job(runtime, stream) }?;
        spmv(&mut job.with_buffer(buffer), mode, [a, x, y], ctp)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSpMMBufferSize(
    mode_a: i32,
    mode_b: i32,
    a: Handle,
    b: Handle,
    c: Handle,
    ctp: i32,
    stream: Handle,
) -> u64 {
    call!(mgpuSpMMBufferSize(mode_a, mode_b, a, b, c, ctp, stream), |runtime| {
        // SAFETY: the caller vouches for its descriptors.
        let job = unsafe { job(runtime, stream) }?;
        job.rehearse(|job| spmm(job, [mode_a, mode_b], [a, b, c], ctp))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSpMM(
    mode_a: i32,
    mode_b: i32,
    a: Handle,
    b: Handle,
    c: Handle,
    ctp: i32,
    buffer: Address,
    stream: Handle,
) {
    call!(mgpuSpMM(mode_a, mode_b, a, b, c, ctp, buffer, stream), |runtime| {
        // SAFETY: the caller vouches for its descriptors.
        let job = unsafe { job(runtime, stream) }?;
        spmm(&mut job.with_buffer(buffer), [mode_a, mode_b], [a, b, c], ctp)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSDDMMBufferSize(
    mode_a: i32,
    mode_b: i32,
    a: Handle,
    b: Handle,
    c: Handle,
    ctp: i32,
    stream: Handle,
) -> u64 {
    call!(mgpuSDDMMBufferSize(mode_a, mode_b, a, b, c, ctp, stream), |runtime| {
        // SAFETY: the caller vouches for its descriptors.
        let job = unsafe { job(runtime, stream) }?;
        job.rehearse(|job| sddmm(job, [mode_a, mode_b], [a, b, c], ctp))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSDDMM(
    mode_a: i32,
    mode_b: i32,
    a: Handle,
    b: Handle,
    c: Handle,
    ctp: i32,
    buffer: Address,
    stream: Handle,
) {
    call!(mgpuSDDMM(mode_a, mode_b, a, b, c, ctp, buffer, stream), |runtime| {
        // SAFETY: the caller vouches for its descriptors.
        let job = unsafe { job(runtime, stream) }?;
        sddmm(&mut job.with_buffer(buffer), [mode_a, mode_b], [a, b, c], ctp)
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuSpGEMMCreateDescr(stream: Handle) -> Handle {
    call!(mgpuSpGEMMCreateDescr(stream), |_| { Ok(PRODUCTS.create(None)) })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuSpGEMMDestroyDescr(product: Handle, stream: Handle) {
    release!(mgpuSpGEMMDestroyDescr(product, stream), |_| { PRODUCTS.destroy(product).map(drop) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSpGEMMWorkEstimation(
    product: Handle,
    mode_a: i32,
    mode_b: i32,
    a: Handle,
    b: Handle,
    c: Handle,
    ctp: i32,
    bytes: u64,
    buffer: Address,
    stream: Handle,
) -> u64 {
    call!(
        mgpuSpGEMMWorkEstimation(product, mode_a, mode_b, a, b, c, ctp, bytes, buffer, stream),
        |runtime| {
            // SAFETY: the caller vouches for its descriptors.
            let job = unsafe { job(runtime, stream) }?;
            PRODUCTS.get("the product", product)?;
            spgemm_operands(&job, [mode_a, mode_b], [a, b, c], ctp)?;
            Ok(0)
        }
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSpGEMMCompute(
    product: Handle,
    mode_a: i32,
    mode_b: i32,
    a: Handle,
    b: Handle,
    c: Handle,
    ctp: i32,
    bytes: u64,
    buffer: Address,
    stream: Handle,
) -> u64 {
    call!(
        mgpuSpGEMMCompute(product, mode_a, mode_b, a, b, c, ctp, bytes, buffer, stream),
        |runtime| {
            // SAFETY: the caller vouches for its descriptors.
            let job = unsafe { job(runtime, stream) }?;
            // An earlier result goes first, so that its memory can be reused.
            PRODUCTS.change(product, Option::take)?;
            let operands = spgemm_operands(&job, [mode_a, mode_b], [a, b, c], ctp)?;
            if bytes > 0 {
                let counted = Arc::new(Counted::new(job, operands)?);
                SPARSE.change(c, |c| counted.give_size_to(c))??;
                PRODUCTS.change(product, |slot| slot.replace(counted))?;
            }
            Ok(TOKEN_BUFFER_BYTES)
        }
    )
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuSpGEMMCopy(
    product: Handle,
    mode_a: i32,
    mode_b: i32,
    a: Handle,
    b: Handle,
    c: Handle,
    ctp: i32,
    stream: Handle,
) {
    call!(mgpuSpGEMMCopy(product, mode_a, mode_b, a, b, c, ctp, stream), |runtime| {
        // SAFETY: the caller vouches for its descriptors.
        let mut job = unsafe { job(runtime, stream) }?;
        let counted = PRODUCTS.get("the product", product)?.ok_or_else(|| {
            Error::new(
                "the product has not been computed",
                "call mgpuSpGEMMCompute twice first: for a size, then with a buffer of that size",
            )
        })?;
        let operands = spgemm_operands(&job, [mode_a, mode_b], [a, b, c], ctp)?;
        counted.write(&mut job, operands, &SPARSE.get("C", c)?)
    });
}

fn spmv(job: &mut Job, mode: i32, [a, x, y]: [Handle; 3], ctp: i32) -> Result<()> {
    let a = (&SPARSE.get("A", a)?, Mode::decode(mode)?);
    let (x, y) = (VECTORS.get("x", x)?, VECTORS.get("y", y)?);
    products::spmv(job, a, &x, &y, ValueType::decode(ctp)?)
}

fn spmm(job: &mut Job, modes: [i32; 2], [a, b, c]: [Handle; 3], ctp: i32) -> Result<()> {
    let a = (&SPARSE.get("A", a)?, Mode::decode(modes[0])?);
    let b = (&MATRICES.get("B", b)?, Mode::decode(modes[1])?);
    products::spmm(job, a, b, &MATRICES.get("C", c)?, ValueType::decode(ctp)?)
}

fn sddmm(job: &mut Job, modes: [i32; 2], [a, b, c]: [Handle; 3], ctp: i32) -> Result<()> {
    let a = (&MATRICES.get("A", a)?, Mode::decode(modes[0])?);
    let b = (&MATRICES.get("B", b)?, Mode::decode(modes[1])?);
    products::sddmm(job, a, b, &SPARSE.get("C", c)?, ValueType::decode(ctp)?)
}

fn spgemm_operands(
    job: &Job,
    modes: [i32; 2],
    [a, b, c]: [Handle; 3],
    ctp: i32,
) -> Result<Operands> {
    let a = (SPARSE.get("A", a)?, Mode::decode(modes[0])?);
    let b = (SPARSE.get("B", b)?, Mode::decode(modes[1])?);
    Operands::new(job, a, b, &SPARSE.get("C", c)?, ValueType::decode(ctp)?)
}
