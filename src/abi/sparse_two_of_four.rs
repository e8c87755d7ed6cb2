//! 2:4 SpMM. Its descriptors live in the caller's storage, at whose start we keep a handle.

use super::boundary::{call, release};
use super::sparse_descriptors::not_null;
use super::sparse_products::job;
use crate::error::{Error, Result};
use crate::runtime::handle::Handle;
use crate::sparse::descriptors::{BESIDE_TWO_OF_FOUR, TWO_OF_FOUR};
use crate::sparse::matrix::{Address, Dense};
use crate::sparse::two_of_four::Plan;
use crate::sparse::types::{Mode, ValueType};

type Storage = *mut Handle;

const STORAGE: &str = "the descriptor's storage";

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuCusparseLtCreate2To4SpMat(
    storage: Storage,
    rows: i64,
    cols: i64,
    values: Address,
    dtp: i32,
    stream: Handle,
) {
    call!(mgpuCusparseLtCreate2To4SpMat(storage, rows, cols, values, dtp, stream), |_| {
        let matrix = Dense::new(rows, cols, values, ValueType::decode(dtp)?)?;
        let handle = TWO_OF_FOUR.create((matrix, None));
        // SAFETY: the caller passes storage for a descriptor.
        unsafe { not_null(STORAGE, storage)?.write_unaligned(handle) };
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuCreateCuSparseLtDnMat(
    storage: Storage,
    rows: i64,
    cols: i64,
    values: Address,
    dtp: i32,
    stream: Handle,
) {
    call!(mgpuCreateCuSparseLtDnMat(storage, rows, cols, values, dtp, stream), |_| {
        let matrix = Dense::new(rows, cols, values, ValueType::decode(dtp)?)?;
        let handle = BESIDE_TWO_OF_FOUR.create(matrix);
        // SAFETY: the caller passes storage for a descriptor.
        unsafe { not_null(STORAGE, storage)?.write_unaligned(handle) };
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuDestroyCuSparseLtSpMat(storage: Storage, stream: Handle) {
    release!(mgpuDestroyCuSparseLtSpMat(storage, stream), |_| {
        // SAFETY: the caller passes a descriptor's storage.
        TWO_OF_FOUR.destroy(unsafe { handle_in(storage) }?).map(drop)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuDestroyCuSparseLtDnMat(storage: Storage, stream: Handle) {
    release!(mgpuDestroyCuSparseLtDnMat(storage, stream), |_| {
        // SAFETY: the caller passes a descriptor's storage.
        BESIDE_TWO_OF_FOUR.destroy(unsafe { handle_in(storage) }?).map(drop)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuCuSparseLtSpMMBufferSize(
    sizes: *mut [u64; 3],
    mode_a: i32,
    mode_b: i32,
    a: Storage,
    b: Storage,
    c: Storage,
    ctp: i32,
    prune: i32,
    stream: Handle,
) {
    call!(
        mgpuCuSparseLtSpMMBufferSize(sizes, mode_a, mode_b, a, b, c, ctp, prune, stream),
        |runtime| {
            // SAFETY: the caller passes three descriptors' storage, and vouches for them.
            let (job, a, b, c) =
                unsafe { (job(runtime, stream)?, handle_in(a)?, handle_in(b)?, handle_in(c)?) };
            let (matrix, _) = TWO_OF_FOUR.get("A", a)?;
            let (b, c) = (BESIDE_TWO_OF_FOUR.get("B", b)?, BESIDE_TWO_OF_FOUR.get("C", c)?);
            let plan = Plan::new(Mode::decode(mode_a)?, Mode::decode(mode_b)?, ctp)?;
            let workspace = job.rehearse(|job| plan.multiply(job, &matrix, &b, &c))?;
            // SAFETY: the caller passes a place for three sizes.
            unsafe {
                not_null("the place for the sizes", sizes)?.write_unaligned([workspace, 0, 0])
            };
            plan.prune(&job, &matrix, prune)?;
            TWO_OF_FOUR.change(a, |descriptor| descriptor.1 = Some(plan))
        }
    );
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuCuSparseLtSpMM(
    a: Storage,
    b: Storage,
    c: Storage,
    workspace: Address,
    compressed: Address,
    scratch: Address,
    stream: Handle,
) {
    call!(mgpuCuSparseLtSpMM(a, b, c, workspace, compressed, scratch, stream), |runtime| {
        // SAFETY: the caller passes three descriptors' storage, and vouches for them.
        let (job, a, b, c) =
            unsafe { (job(runtime, stream)?, handle_in(a)?, handle_in(b)?, handle_in(c)?) };
        let (a, plan) = TWO_OF_FOUR.get("A", a)?;
        let (b, c) = (BESIDE_TWO_OF_FOUR.get("B", b)?, BESIDE_TWO_OF_FOUR.get("C", c)?);
        let plan = plan.ok_or_else(|| {
            Error::new(
                "A has no transpose modes and compute type yet",
                "call mgpuCuSparseLtSpMMBufferSize first, which sets them",
            )
        })?;
        plan.multiply(&mut job.with_buffer(workspace), &a, &b, &c)
    });
}

/// # Safety
/// `storage` is NULL or readable.
unsafe fn handle_in(storage: Storage) -> Result<Handle> {
    // SAFETY: the caller's promise.
    Ok(unsafe { not_null(STORAGE, storage)?.read_unaligned() })
}
