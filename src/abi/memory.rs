//! Narrow arguments arrive with garbage in their registers' upper bits, which Rust assumes to be
//! zero. So they are declared as 32 bits, and cut down here.

use std::ffi::c_void;

use super::boundary::{call, release};
use crate::runtime::handle::Handle;

#[unsafe(no_mangle)]
extern "C" fn mgpuMemAlloc(bytes: usize, stream: Handle, is_host_shared: u32) -> *mut c_void {
    let shared = is_host_shared as u8 != 0;
    call!(mgpuMemAlloc(bytes, stream, shared), |runtime| {
        let device = runtime.identify(stream, "stream")?.device;
        Ok(runtime.allocate(device, bytes, shared)? as *mut c_void)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemFree(pointer: *mut c_void, stream: Handle) {
    release!(mgpuMemFree(pointer, stream), |runtime| {
        runtime.identify(stream, "stream")?;
        runtime.free(pointer as usize)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemcpy(
    to: *mut c_void,
    from: *const c_void,
    bytes: usize,
    stream: Handle,
) {
    call!(mgpuMemcpy(to, from, bytes, stream), |runtime| {
        // SAFETY: the caller passes two ranges of `bytes`.
        unsafe { runtime.copy(to as usize, from as usize, bytes, runtime.stream(stream)?) }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemset32(to: *mut c_void, value: u32, count: usize, stream: Handle) {
    call!(mgpuMemset32(to, value, count, stream), |runtime| {
        // SAFETY: the caller passes `count` elements.
        unsafe { runtime.fill(to as usize, &value.to_ne_bytes(), count, runtime.stream(stream)?) }
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemset16(to: *mut c_void, value: u32, count: usize, stream: Handle) {
    let value = value as u16;
    call!(mgpuMemset16(to, value, count, stream), |runtime| {
        // SAFETY: the caller passes `count` elements.
        unsafe { runtime.fill(to as usize, &value.to_ne_bytes(), count, runtime.stream(stream)?) }
    });
}
