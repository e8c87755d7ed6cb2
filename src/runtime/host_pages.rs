//! Asks the kernel whether host memory can be touched, so that a bad pointer is an error and not a
//! segmentation fault.

use std::ops::Range;
use std::sync::LazyLock;

pub const PAGE: usize = 4096;
/// Up to this size, a quick test takes every page. Beyond it, the two ends.
pub const WHOLLY_TESTED_BYTES: usize = 64 << 10;

/// Linux 5.14 can test a range's protection. Before it, we learn only whether it is mapped.
static TESTS_PROTECTION: LazyLock<bool> = LazyLock::new(|| {
    let on_the_stack = 0u8;
    let address = &raw const on_the_stack as usize;
    populate(whole_pages(&(address..address + 1)), libc::MADV_POPULATE_WRITE)
});

/// The pages that hold `range`.
pub fn whole_pages(range: &Range<usize>) -> Range<usize> {
    range.start & !(PAGE - 1)..range.end.saturating_add(PAGE - 1) & !(PAGE - 1)
}

pub fn is_readable(range: Range<usize>) -> bool {
    allows(range, libc::MADV_POPULATE_READ)
}

pub fn is_writable(range: Range<usize>) -> bool {
    allows(range, libc::MADV_POPULATE_WRITE)
}

fn allows(range: Range<usize>, advice: i32) -> bool {
    if range.is_empty() {
        return true;
    }
    let pages = whole_pages(&range);
    if pages.end < range.end {
        false
    } else if *TESTS_PROTECTION {
        populate(pages, advice)
    } else {
        is_mapped(pages)
    }
}

/// Says less than [`is_readable`], at a cost that does not grow with the range.
pub fn is_mapped(range: Range<usize>) -> bool {
    let pages = whole_pages(&range);
    // SAFETY: an asynchronous `msync` changes nothing, and fails on unmapped pages.
    unsafe { libc::msync(pages.start as _, pages.len(), libc::MS_ASYNC) == 0 }
}

/// As [`is_readable`], but of a large range it tests only the ends, and that the rest is mapped.
/// Testing a page that was never touched costs as much as touching it.
pub fn seems_readable(range: Range<usize>) -> bool {
    if range.len() <= WHOLLY_TESTED_BYTES {
        return is_readable(range);
    }
    is_readable(range.start..range.start + 1)
        && is_readable(range.end - 1..range.end)
        && is_mapped(range)
}

/// How many bytes from the start of `range` are readable.
pub fn readable_bytes(range: Range<usize>) -> usize {
    let pages = whole_pages(&range);
    // The first page that is not readable lies between these.
    let (mut low, mut high) = (pages.start / PAGE, pages.end / PAGE);
    while low < high {
        let middle = low.midpoint(high);
        match is_readable(low * PAGE..(middle + 1) * PAGE) {
            true => low = middle + 1,
            false => high = middle,
        }
    }
    (low * PAGE).clamp(range.start, range.end) - range.start
}

fn populate(pages: Range<usize>, advice: i32) -> bool {
    // SAFETY: populating faults pages in without changing what they hold.
    unsafe { libc::madvise(pages.start as _, pages.len(), advice) == 0 }
}
