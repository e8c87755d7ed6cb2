//! Cases on the copy of the library that is linked into the test executable. It shares our
//! allocator, which the drivers do not, and our panic hook.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_char;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::fixtures::read;
use crate::support::{Case, Handle, kernels};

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

unsafe extern "C" {
    fn mgpuModuleLoad(data: *const u8, size: usize) -> Handle;
    fn mgpuModuleUnload(module: Handle);
    fn mgpuModuleGetFunction(module: Handle, name: *const c_char) -> Handle;
    fn mgpuMemAlloc(bytes: usize, stream: Handle, shared: u32) -> usize;
    fn mgpuMemset32(to: usize, value: u32, count: usize, stream: Handle);
    fn mgpuStreamCreate() -> Handle;
    fn mgpuStreamSynchronize(stream: Handle);
    fn mgpuStreamDestroy(stream: Handle);
    fn mgpuLaunchKernel(
        function: Handle,
        gx: isize,
        gy: isize,
        gz: isize,
        bx: isize,
        by: isize,
        bz: isize,
        smem: i32,
        stream: Handle,
        params: *const usize,
        extra: usize,
        count: usize,
    );
}

pub fn cases() -> Vec<Case> {
    vec![
        Case::new("the_launch_sequence_allocates_nothing", |_| count_allocations()),
        Case::new("the_program_keeps_its_panic_hook", |_| {
            static HOOKED: AtomicUsize = AtomicUsize::new(0);
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(|_| _ = HOOKED.fetch_add(1, SeqCst)));
            // SAFETY: the call takes nothing.
            unsafe { mgpuStreamCreate() };
            let caught = std::panic::catch_unwind(|| panic!("planted"));
            std::panic::set_hook(report);
            assert!(caught.is_err() && HOOKED.load(SeqCst) == 1);
        }),
    ]
}

fn count_allocations() {
    let spirv = kernels::spirv("basic.cl");
    // SAFETY: the calls are those that the compiler emits, with the kernel's own arguments.
    unsafe {
        let (cell, amount) = (mgpuMemAlloc(4, 0, 1), 1u32);
        mgpuMemset32(cell, 0, 1, 0);
        mgpuStreamSynchronize(0);
        let params = [&raw const cell as usize, &raw const amount as usize];
        let sequence = || {
            let module = mgpuModuleLoad(spirv.as_ptr(), spirv.len());
            let function = mgpuModuleGetFunction(module, c"step".as_ptr());
            let stream = mgpuStreamCreate();
            mgpuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, params.as_ptr(), 0, 2);
            mgpuStreamSynchronize(stream);
            mgpuStreamDestroy(stream);
            mgpuModuleUnload(module);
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
}
