//! A copy of registered memory in host USM, for devices that cannot reach the original.
//!
//! A third copy, the shadow, holds each byte as it was when both sides last agreed. Only bytes
//! that differ from it move, so the host and any number of kernels can write different parts at
//! the same time.

use std::ops::Range;

use crate::backend::{MemoryKind, Platform};
use crate::error::{Error, Result};
use crate::runtime::host_pages::{self, PAGE};
use crate::sync::Mutex;

/// A mirrored address keeps the original's alignment up to this, which covers every vector type.
const KEPT_ALIGNMENT: usize = 128;
/// Unchanged memory is skipped in pieces of this size.
const CHUNK: usize = 16 * PAGE;

pub struct Mirror {
    platform: &'static dyn Platform,
    allocation: usize,
    /// The host address of the first byte, and that byte's address in the mirror.
    host_start: usize,
    start: usize,
    contents: Mutex<Contents>,
}

struct Contents {
    shadow: Vec<u8>,
    /// The host ranges that are kept in step: sorted, and not overlapping.
    ranges: Vec<Range<usize>>,
}

impl Mirror {
    pub fn new(platform: &'static dyn Platform, span: &Range<usize>) -> Result<Self> {
        let allocation = platform.allocate(0, MemoryKind::Host, span.len() + KEPT_ALIGNMENT)?;
        let start = allocation + span.start.wrapping_sub(allocation) % KEPT_ALIGNMENT;
        // SAFETY: the allocation is new, is host memory, and has room for the span from `start`.
        unsafe { std::ptr::write_bytes(start as *mut u8, 0, span.len()) };
        let contents = Contents { shadow: vec![0; span.len()], ranges: Vec::new() };
        Ok(Self {
            platform,
            allocation,
            host_start: span.start,
            start,
            contents: Mutex::new(contents),
        })
    }

    /// Adds a host range, within the span, to what is kept in step.
    pub fn cover(&self, range: Range<usize>) {
        let ranges = &mut self.contents.lock().ranges;
        let first = ranges.partition_point(|it| it.end < range.start);
        let end = ranges.partition_point(|it| it.start <= range.end);
        let union = |a: Range<usize>, b: &Range<usize>| a.start.min(b.start)..a.end.max(b.end);
        let merged = ranges[first..end].iter().fold(range, union);
        ranges.splice(first..end, [merged]);
    }

    pub fn redirect(&self, host_address: usize) -> usize {
        self.start + (host_address - self.host_start)
    }

    /// Brings the host's writes into the mirror.
    pub fn upload(&self) {
        let Contents { shadow, ranges } = &mut *self.contents.lock();
        let mut upload = |piece: Range<usize>| {
            let shadow = &mut shadow[piece.start - self.host_start..][..piece.len()];
            // SAFETY: the piece is readable, and lies in the span.
            unsafe {
                if differs(piece.start, shadow) {
                    move_changes(piece.start, self.redirect(piece.start), shadow);
                }
            }
        };
        for range in ranges.iter() {
            // A range that was freed without unregistering may be unmapped by now, in part.
            if host_pages::is_readable(range.clone()) {
                pieces(range, CHUNK).for_each(&mut upload);
            } else {
                let readable = |page: &Range<usize>| host_pages::is_readable(page.clone());
                pieces(range, PAGE).filter(readable).for_each(&mut upload);
            }
        }
    }

    /// Brings the devices' writes out to the host.
    pub fn write_back(&self) -> Result<()> {
        let Contents { shadow, ranges } = &mut *self.contents.lock();
        for chunk in ranges.iter().flat_map(|range| pieces(range, CHUNK)) {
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
                if !all_writable && !host_pages::is_writable(page.clone()) {
                    return Err(unwritable(page.start));
                }
                let shadow = &mut shadow[page.start - self.host_start..][..page.len()];
                // SAFETY: the page is writable, and lies in the span.
                unsafe { move_changes(self.redirect(page.start), page.start, shadow) };
            }
        }
        Ok(())
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        // SAFETY: the registry lets go of a mirror only after waiting for all work.
        let _ = unsafe { self.platform.free(self.allocation) };
    }
}

fn unwritable(address: usize) -> Error {
    Error::new(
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
