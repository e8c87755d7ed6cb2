//! Tests a transfer's host memory, so that a bad pointer is an error and not a crash.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::host_pages::{PAGE, WHOLLY_TESTED_BYTES, is_readable, is_writable, whole_pages};

/// A test costs as much as a small copy. A page that has passed this many is taken to be a buffer
/// that the program keeps.
const PASSES_UNTIL_TRUSTED: usize = 32;
const PAGES_REMEMBERED: usize = 64;

/// For reading and for writing: pages, each with the count of its passes in its low bits.
pub struct Probes([[AtomicUsize; PAGES_REMEMBERED]; 2]);

impl Default for Probes {
    fn default() -> Self {
        Self([(); 2].map(|()| std::array::from_fn(|_| AtomicUsize::new(0))))
    }
}

impl Probes {
    /// `range` is not empty.
    pub fn allow(&self, range: Range<usize>, writing: bool) -> bool {
        let test = if writing { is_writable } else { is_readable };
        if range.len() > WHOLLY_TESTED_BYTES {
            return test(range.start..range.start + 1) && test(range.end - 1..range.end);
        }
        let entry = |page: usize| &self.0[usize::from(writing)][page / PAGE % PAGES_REMEMBERED];
        let passes = |page: usize| {
            Some(entry(page).load(Relaxed) ^ page).filter(|&it| it < PAGE).unwrap_or(0)
        };
        let pages = || whole_pages(&range).step_by(PAGE);
        if pages().next().is_some() && pages().all(|page| passes(page) >= PASSES_UNTIL_TRUSTED) {
            return true;
        }
        let is_fit = test(range.clone());
        for page in pages() {
            let count = if is_fit { PASSES_UNTIL_TRUSTED.min(passes(page) + 1) } else { 0 };
            entry(page).store(page | count, Relaxed);
        }
        is_fit
    }
}
