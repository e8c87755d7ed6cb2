//! A copy of registered memory in host USM, for devices that cannot reach the original.
//!
//! A third copy, the shadow, holds each byte as it was when both sides last agreed. Only bytes
//! that differ from it move, so the host and any number of kernels can write different parts at
//! the same time.

use std::ops::Range;

use crate::backend::{Address, DeviceIndex, MemoryKind};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::devices::Devices;
use crate::runtime::host_pages::{self, PAGE};
use crate::sync::{Mutex, Rank};

/// A mirrored address keeps the original's alignment up to this, which covers every vector type.
const KEPT_ALIGNMENT: usize = 128;
/// Unchanged memory is skipped in pieces of this size.
const CHUNK: usize = 16 * PAGE;

pub struct Mirror {
    devices: &'static Devices,
    allocation: Address,
    /// The host address of the first byte, and that byte's address in the mirror.
    host_start: usize,
    start: usize,
    /// The host ranges that are kept in step.
    ranges: Vec<Range<usize>>,
    shadow: Mutex<Vec<u8>>,
}

impl Mirror {
    /// `ranges` lie in `span`, and are readable.
    pub fn new(
        devices: &'static Devices,
        span: &Range<usize>,
        ranges: Vec<Range<usize>>,
    ) -> Result<Self> {
        let bytes = span.len() + KEPT_ALIGNMENT;
        let allocation = devices.allocate(DeviceIndex::FIRST, MemoryKind::Host, bytes)?;
        let start = allocation.0 + span.start.wrapping_sub(allocation.0) % KEPT_ALIGNMENT;
        let mut shadow = vec![0u8; span.len()];
        for range in &ranges {
            let offset = range.start - span.start;
            let shadow = shadow[offset..][..range.len()].as_mut_ptr().cast();
            // SAFETY: the range is readable. The allocation is new host memory, with room for the
            // span from `start`.
            unsafe {
                libc::memcpy(shadow, range.start as _, range.len());
                libc::memcpy((start + offset) as _, shadow, range.len());
            }
        }
        let shadow = Mutex::new(Rank::Mirror, shadow);
        Ok(Self { devices, allocation, host_start: span.start, start, ranges, shadow })
    }

    pub fn redirect(&self, host_address: usize) -> usize {
        self.start + (host_address - self.host_start)
    }

    /// False if the program has freed some of the memory without unregistering it.
    pub fn is_intact(&self) -> bool {
        self.ranges.iter().cloned().all(host_pages::is_readable)
    }

    /// Brings the host's writes into a mirror that has just been seen to be intact.
    pub fn upload(&self) {
        let shadow = &mut *self.shadow.lock();
        for piece in self.ranges.iter().flat_map(|range| pieces(range, CHUNK)) {
            let shadow = &mut shadow[piece.start - self.host_start..][..piece.len()];
            // SAFETY: the piece is readable, and lies in the span.
            unsafe {
                if differs(piece.start, shadow) {
                    move_changes(piece.start, self.redirect(piece.start), shadow);
                }
            }
        }
    }

    /// Brings the devices' writes out to the host. Those that it cannot take are undone.
    pub fn write_back(&self) -> Result<()> {
        let (shadow, mut outcome) = (&mut *self.shadow.lock(), Ok(()));
        for chunk in self.ranges.iter().flat_map(|range| pieces(range, CHUNK)) {
            let is_changed = |shadow: &[u8], piece: &Range<usize>| {
                let shadow = &shadow[piece.start - self.host_start..][..piece.len()];
                // SAFETY: the piece lies in the span.
                unsafe { differs(self.redirect(piece.start), shadow) }
            };
            if !is_changed(shadow, &chunk) {
                continue;
            }
            let all_writable = host_pages::is_writable(chunk.clone());
            for page in pieces(&chunk, PAGE) {
                if !is_changed(shadow, &page) {
                    continue;
                }
                let mirrored = self.redirect(page.start);
                let shadow = &mut shadow[page.start - self.host_start..][..page.len()];
                if all_writable || host_pages::is_writable(page.clone()) {
                    // SAFETY: the page is writable, and lies in the span.
                    unsafe { move_changes(mirrored, page.start, shadow) };
                } else {
                    // SAFETY: the page lies in the span.
                    unsafe { libc::memcpy(mirrored as _, shadow.as_ptr().cast(), page.len()) };
                    outcome = outcome.and_then(|()| Err(unwritable(page.start)));
                }
            }
        }
        outcome
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        // SAFETY: the registry lets go of a mirror only after the work that uses it.
        let _ = unsafe { self.devices.free(self.allocation) };
    }
}

fn unwritable(address: usize) -> Error {
    Error::of(
        ErrorKind::MemoryFault,
        format!("a kernel wrote to registered memory near {address:#x} that is read-only or freed"),
        "do not write to constants, and wait for a kernel before freeing its memory",
    )
}

/// Splits `range` at the multiples of `size`.
fn pieces(range: &Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let Range { start, end } = *range;
    let boundaries = (start / size * size..end).step_by(size);
    boundaries.map(move |at| at.max(start)..(at + size).min(end))
}

/// # Safety
/// `memory` is readable for the length of `shadow`. Others may write to it meanwhile.
unsafe fn differs(memory: usize, shadow: &[u8]) -> bool {
    // SAFETY: the caller's promise.
    unsafe { libc::memcmp(memory as _, shadow.as_ptr().cast(), shadow.len()) != 0 }
}

/// Copies the bytes of `from` that differ from `shadow` into `to` and `shadow`. No other byte of
/// `to` is written, and each byte of `from` is read once, as others may be writing both.
///
/// # Safety
/// `from` is readable and `to` is writable for the length of `shadow`.
unsafe fn move_changes(from: usize, to: usize, shadow: &mut [u8]) {
    let store_changed = |offset: usize, new: &[u8], old: &mut [u8]| {
        for (index, (new, old)) in new.iter().zip(old).enumerate() {
            if new != old {
                *old = *new;
                // SAFETY: the caller's promise.
                unsafe { ((to + offset + index) as *mut u8).write_volatile(*new) };
            }
        }
    };
    // Small enough to stay in the first-level cache between the read and the comparison.
    let mut snapshot = [0u8; 256];
    let step = snapshot.len();
    for (offset, old) in (0..).step_by(step).zip(shadow.chunks_mut(step)) {
        let new = &mut snapshot[..old.len()];
        // SAFETY: the caller's promise.
        unsafe { libc::memcpy(new.as_mut_ptr().cast(), (from + offset) as _, new.len()) };
        if new != old {
            store_changed(offset, new, old);
        }
    }
}
