//! Cases on the copy of the library that is linked into the test executable. It shares our
//! allocator, which the drivers do not, and our panic hook.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::fixtures::read;
use crate::support::{Case, Mgpu, kernels};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, SeqCst);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("the_launch_sequence_allocates_nothing", |_| count_allocations()),
        Case::new("the_program_keeps_its_panic_hook", |_| {
            static HOOKED: AtomicUsize = AtomicUsize::new(0);
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(|_| _ = HOOKED.fetch_add(1, SeqCst)));
            Mgpu::linked().stream();
            let caught = std::panic::catch_unwind(|| panic!("planted"));
            std::panic::set_hook(report);
            assert!(caught.is_err() && HOOKED.load(SeqCst) == 1);
        }),
    ]
}

fn count_allocations() {
    let (mgpu, spirv) = (Mgpu::linked(), kernels::spirv("basic.cl"));
    let (cell, amount) = (mgpu.alloc(4, 0, 1), 1u32);
    mgpu.fill32(cell, 0, 1, 0);
    mgpu.sync(0);
    let params = [&raw const cell as usize, &raw const amount as usize];
    let sequence = || {
        let module = mgpu.load(&spirv);
        let (function, stream) = (mgpu.function_raw(module, c"step".as_ptr()), mgpu.stream());
        mgpu.launch_raw(function, 1, 1, 1, 1, 1, 1, 0, stream, params.as_ptr(), 0, 2);
        mgpu.sync(stream);
        mgpu.destroy_stream(stream);
        mgpu.unload(module);
    };
    let cold = ALLOCATIONS.load(SeqCst);
    sequence();
    let warm = ALLOCATIONS.load(SeqCst);
    (0..200).for_each(|_| sequence());
    assert!(warm > cold, "the allocator is not the library's");
    assert_eq!(ALLOCATIONS.load(SeqCst), warm);
    let expected = (0..201).fold(0u32, |value, _| value.wrapping_mul(3) + 1);
    assert_eq!(read(cell, 0), expected);
}
