//! Narrow arguments arrive with garbage in their registers' upper bits, which Rust assumes to be
//! zero. So they are declared as 32 bits, and cut down here.

use super::boundary::{call, release};
use crate::backend::Address;
use crate::runtime::handle::Handle;

#[unsafe(no_mangle)]
extern "C" fn mgpuMemAlloc(bytes: usize, stream: Handle, is_host_shared: u32) -> Address {
    let shared = is_host_shared as u8 != 0;
    call!(mgpuMemAlloc(bytes, stream, shared), |runtime| {
        runtime.allocator.allocate(runtime.scheduler.identify(stream, "stream")?, bytes, shared)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemFree(pointer: Address, stream: Handle) {
    release!(mgpuMemFree(pointer, stream), |runtime| {
        runtime.scheduler.identify(stream, "stream")?;
        runtime.allocator.free(pointer)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemcpy(to: Address, from: Address, bytes: usize, stream: Handle) {
    call!(mgpuMemcpy(to, from, bytes, stream), |runtime| {
        // SAFETY: the caller passes two ranges of `bytes`.
        unsafe { runtime.transfers.copy(to, from, bytes, runtime.scheduler.stream(stream)?) }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemset32(to: Address, value: u32, count: usize, stream: Handle) {
    call!(mgpuMemset32(to, value, count, stream), |runtime| {
        // SAFETY: the caller passes `count` elements.
        unsafe {
            runtime.transfers.fill(
                to,
                &value.to_ne_bytes(),
                count,
                runtime.scheduler.stream(stream)?,
            )
        }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemset16(to: Address, value: u32, count: usize, stream: Handle) {
    let value = value as u16;
    call!(mgpuMemset16(to, value, count, stream), |runtime| {
        // SAFETY: the caller passes `count` elements.
        unsafe {
            runtime.transfers.fill(
                to,
                &value.to_ne_bytes(),
                count,
                runtime.scheduler.stream(stream)?,
            )
        }
    });
}
