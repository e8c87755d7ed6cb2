//! The entry points. A pointer that the validation layer has checked for null is a reference here.
//!
//! Where the specification or Intel's driver answers with an error code, so do these. What is
//! undefined behaviour there is a violation here.

pub mod device;
pub mod driver;
pub mod event;
pub mod kernel;
pub mod list;
pub mod memory;
pub mod module;

use std::ffi::{c_char, c_void};
use std::{iter, ptr, slice};

use level_zero_sys::*;

fn check_type(found: ze_structure_type_t, expected: ze_structure_type_t) {
    if found != expected {
        violation!("a structure has stype {found:#x} instead of {expected:#x}");
    }
}

/// The structures of a `pNext` chain, each with its type.
///
/// # Safety
/// `first` is null, or starts a chain that outlives the iterator.
unsafe fn chain(first: *const c_void) -> impl Iterator<Item = (ze_structure_type_t, *mut c_void)> {
    let mut next = first;
    iter::from_fn(move || {
        // SAFETY: every structure of a chain starts like `ze_base_desc_t`.
        let base = unsafe { next.cast::<ze_base_desc_t>().as_ref() }?;
        Some((base.stype, std::mem::replace(&mut next, base.pNext).cast_mut()))
    })
}

fn unoffered(stype: ze_structure_type_t) -> ! {
    violation!("the chain holds stype {stype:#x}, of an extension that is not offered here")
}

/// The two-step query of a list: a count of 0 or no array asks how many there are.
///
/// # Safety
/// `array` is null, or valid for `count` items.
unsafe fn room<'a, T>(count: &mut u32, array: *mut T, available: usize) -> &'a mut [T] {
    if *count == 0 || array.is_null() {
        *count = available as u32;
        return &mut [];
    }
    *count = (*count).min(available as u32);
    // SAFETY: the count has not grown.
    unsafe { slice::from_raw_parts_mut(array, *count as usize) }
}

/// # Safety
/// `array` is valid for `count` items, unless that is 0.
unsafe fn items<'a, T>(array: *const T, count: usize) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    // SAFETY: as the caller promises.
    unsafe { slice::from_raw_parts(array, count) }
}

/// The two-step query of bytes.
///
/// # Safety
/// `buffer` is null, or valid for `size` bytes.
unsafe fn give_bytes(bytes: &[u8], size: &mut usize, buffer: *mut u8) {
    if !buffer.is_null() {
        if *size < bytes.len() {
            violation!("the buffer has {size} bytes, and {} are written", bytes.len());
        }
        // SAFETY: the buffer is large enough.
        unsafe { ptr::copy(bytes.as_ptr(), buffer, bytes.len()) };
    }
    *size = bytes.len();
}

fn name_field(text: &[u8]) -> [c_char; 256] {
    std::array::from_fn(|at| text.get(at).map_or(0, |&byte| byte as c_char))
}
