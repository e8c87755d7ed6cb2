use std::ffi::c_void;

use super::boundary::{call, release};
use crate::backend::Address;
use crate::error::{Error, Result};
use crate::runtime::HostRange;

/// Far above any real rank; a larger one means that the arguments are mixed up.
const MAX_RANK: i64 = 1024;

/// The start of a ranked memref's descriptor. The sizes follow it, then the strides.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
struct Descriptor {
    allocated: *mut c_void,
    aligned: *mut c_void,
    offset: isize,
}

#[derive(Debug, Default)]
#[repr(C)]
struct MemRef1d {
    head: Descriptor,
    size: isize,
    stride: isize,
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemHostRegister(pointer: *mut c_void, bytes: usize) {
    call!(mgpuMemHostRegister(pointer, bytes), |runtime| {
        let start = pointer as usize;
        runtime.addresses.register(HostRange { start, bytes, base: start })
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemHostUnregister(pointer: *mut c_void) {
    release!(mgpuMemHostUnregister(pointer), |runtime| runtime
        .registry
        .unregister(Address::of(pointer), None));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemHostRegisterMemRef(
    rank: i64,
    descriptor: *const Descriptor,
    element_bytes: i64,
) {
    call!(mgpuMemHostRegisterMemRef(rank, descriptor, element_bytes), |runtime| {
        // SAFETY: the caller passes a descriptor of this rank.
        runtime.addresses.register(unsafe { decode(rank, descriptor, element_bytes) }?)
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuMemHostUnregisterMemRef(
    rank: i64,
    descriptor: *const Descriptor,
    element_bytes: i64,
) {
    release!(mgpuMemHostUnregisterMemRef(rank, descriptor, element_bytes), |runtime| {
        // SAFETY: the caller passes a descriptor of this rank.
        let range = unsafe { decode(rank, descriptor, element_bytes) }?;
        runtime.registry.unregister(Address(range.start), Some(range.bytes))
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemGetDeviceMemRef1dFloat(
    allocated: *mut c_void,
    aligned: *mut c_void,
    offset: isize,
    size: isize,
    stride: isize,
) -> MemRef1d {
    call!(mgpuMemGetDeviceMemRef1dFloat(allocated, aligned, offset, size, stride), |_| {
        Ok(device_view(aligned, offset, size, stride))
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuMemGetDeviceMemRef1dInt32(
    allocated: *mut c_void,
    aligned: *mut c_void,
    offset: isize,
    size: isize,
    stride: isize,
) -> MemRef1d {
    call!(mgpuMemGetDeviceMemRef1dInt32(allocated, aligned, offset, size, stride), |_| {
        Ok(device_view(aligned, offset, size, stride))
    })
}

/// Kernels are given registered memory at its host address.
fn device_view(aligned: *mut c_void, offset: isize, size: isize, stride: isize) -> MemRef1d {
    MemRef1d { head: Descriptor { allocated: aligned, aligned, offset }, size, stride }
}

/// # Safety
/// `descriptor` is null, or is followed by `rank` sizes and `rank` strides.
unsafe fn decode(
    rank: i64,
    descriptor: *const Descriptor,
    element_bytes: i64,
) -> Result<HostRange> {
    let malformed = |what: String| {
        let advice = "pass the rank, the ranked descriptor and the size of an element";
        Error::new(format!("the memref is malformed: {what}"), advice)
    };
    if descriptor.is_null() || !(0..=MAX_RANK).contains(&rank) || element_bytes <= 0 {
        let what =
            format!("rank {rank}, descriptor {descriptor:?}, elements of {element_bytes} bytes");
        return Err(malformed(what));
    }
    // SAFETY: the caller's promise.
    let (head, (sizes, strides)) = unsafe {
        let tail = std::slice::from_raw_parts(descriptor.add(1).cast::<isize>(), 2 * rank as usize);
        (*descriptor, tail.split_at(rank as usize))
    };

    let is_empty = sizes.contains(&0);
    let mut elements = 1isize;
    for (&size, &stride) in sizes.iter().zip(strides).rev() {
        // The stride of a dimension that is never stepped along means nothing.
        if size > 1 && stride != elements && !is_empty {
            return Err(Error::new(
                format!(
                    "the memref is not contiguous: its sizes are {sizes:?} and its strides {strides:?}"
                ),
                "register the whole buffer that it is a view of",
            ));
        }
        let product = elements.checked_mul(size).filter(|_| size >= 0);
        elements = product.ok_or_else(|| malformed(format!("its sizes are {sizes:?}")))?;
    }
    let base = head.aligned as usize;
    let in_bytes = |count: isize| count.checked_mul(element_bytes as isize);
    let start = in_bytes(head.offset).and_then(|offset| base.checked_add_signed(offset));
    let (start, bytes) = start.zip(in_bytes(elements)).ok_or_else(|| {
        malformed(format!("the offset {} with the sizes {sizes:?} overflows", head.offset))
    })?;
    Ok(HostRange { start, bytes: bytes as usize, base })
}
