//! NVIDIA's tensor-map calls, exported so that programs that never reach them still link.
//! Their arguments are never read, so they are not declared.

use std::ffi::c_void;

use super::boundary::guarded;
use crate::error::{Error, ErrorKind, Result};

#[unsafe(no_mangle)]
extern "C" fn mgpuTensorMapEncodeTiled() {
    guarded!(Fail, mgpuTensorMapEncodeTiled(), refuse::<()>);
}

#[unsafe(no_mangle)]
extern "C" fn mgpuTensorMapEncodeTiledMemref() -> *mut c_void {
    guarded!(Fail, mgpuTensorMapEncodeTiledMemref(), refuse)
}

fn refuse<T>() -> Result<T> {
    Err(Error::of(
        ErrorKind::Unsupported,
        "tensor maps (TMA) are not supported: only NVIDIA devices have them",
        "replace the nvgpu.tma operations, for example with xegpu's block loads",
    ))
}
