//! Asks the kernel whether host memory can be touched, so that a bad pointer is an error and not a
//! segmentation fault.

use std::ops::Range;
use std::sync::LazyLock;

pub const PAGE: usize = 4096;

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
        // SAFETY: an asynchronous `msync` changes nothing, and fails on unmapped pages.
        unsafe { libc::msync(pages.start as _, pages.len(), libc::MS_ASYNC) == 0 }
    }
}

fn populate(pages: Range<usize>, advice: i32) -> bool {
    // SAFETY: populating faults pages in without changing what they hold.
    unsafe { libc::madvise(pages.start as _, pages.len(), advice) == 0 }
}
