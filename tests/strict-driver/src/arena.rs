//! The memory behind every block: one sparse file, shared with the device processes.
//!
//! Its first half is host and shared memory, which the host has mapped. The second is device memory,
//! whose addresses the host has only reserved. No address is used twice, so a stale one is always
//! recognised.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, OnceLock};
use std::{io, mem, ptr};

pub const PAGE: usize = 4096;

/// Far from where Linux puts anything, in this process and in the device's.
const BASE: usize = 0x4000_0000_0000;
const HALF: usize = 1 << 42;
const HOST: Range<usize> = BASE..BASE + HALF;
const DEVICE: Range<usize> = HOST.end..HOST.end + HALF;

/// New memory starts with this much rubbish. Filling all of it would cost time and real pages.
const POISONED_BYTES: usize = 1 << 20;
const POISON: u8 = 0xcd;
/// Each protected hole is a mapping, and Linux allows a process about 65,000.
const PROTECTED_HOLES: usize = 8192;

pub static ARENA: LazyLock<Arena> = LazyLock::new(Arena::new);

pub struct Arena {
    pub file: File,
    /// The driver's own view of the whole file.
    view: usize,
    next_host: AtomicUsize,
    next_device: AtomicUsize,
    holes: AtomicUsize,
}

pub fn memory_file(name: &CStr) -> File {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        violation!("cannot create a memory file: {}", io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    unsafe { File::from_raw_fd(descriptor) }
}

pub fn contains(address: usize) -> bool {
    (HOST.start..DEVICE.end).contains(&address)
}

pub fn offset(address: usize) -> usize {
    address - BASE
}

pub fn pages(start: usize, size: usize) -> Range<usize> {
    start / PAGE * PAGE..(start + size).next_multiple_of(PAGE)
}

impl Arena {
    fn new() -> Self {
        let file = memory_file(c"strict-memory");
        file.set_len(2 * HALF as u64).unwrap();
        let map = |address: usize, length, protection| {
            let fixed = if address == 0 { 0 } else { libc::MAP_FIXED_NOREPLACE };
            let flags = libc::MAP_SHARED | libc::MAP_NORESERVE | fixed;
            // SAFETY: no existing mapping is replaced, and the advice concerns only the new one.
            unsafe {
                let start =
                    libc::mmap(address as _, length, protection, flags, file.as_raw_fd(), 0);
                if start == libc::MAP_FAILED {
                    violation!("cannot reserve addresses: {}", io::Error::last_os_error());
                }
                libc::madvise(start, length, libc::MADV_DONTDUMP);
                start as usize
            }
        };
        map(HOST.start, HALF, libc::PROT_READ | libc::PROT_WRITE);
        map(DEVICE.start, HALF, libc::PROT_NONE);
        let view = map(0, 2 * HALF, libc::PROT_READ | libc::PROT_WRITE);
        catch_host_faults();
        Self {
            file,
            view,
            next_host: HOST.start.into(),
            next_device: DEVICE.start.into(),
            holes: 0.into(),
        }
    }

    /// The block ends as near to a guard page as its alignment allows, and is no better aligned.
    pub fn allocate(&self, on_device: bool, size: usize, alignment: usize) -> Option<usize> {
        let (next, half) =
            if on_device { (&self.next_device, DEVICE) } else { (&self.next_host, HOST) };
        let span = (size + alignment).next_multiple_of(PAGE);
        let end = next.fetch_add(span + PAGE, Ordering::Relaxed) + span;
        (end < half.end).then(|| {
            let start = (end - size) / alignment * alignment;
            // SAFETY: the range is inside the view, and nobody else has it yet.
            unsafe { self.pointer(start).write_bytes(POISON, size.min(POISONED_BYTES)) };
            start
        })
    }

    pub fn release(&self, start: usize, size: usize) {
        let pages = pages(start, size);
        // SAFETY: the pages belonged to this block alone.
        unsafe { libc::madvise(self.pointer(pages.start).cast(), pages.len(), libc::MADV_REMOVE) };
        if HOST.contains(&start) && self.holes.fetch_add(1, Ordering::Relaxed) < PROTECTED_HOLES {
            // SAFETY: as above.
            unsafe { libc::mprotect(pages.start as _, pages.len(), libc::PROT_NONE) };
        }
    }

    /// Where the driver reaches the byte at `address`, of any kind of memory.
    pub fn pointer(&self, address: usize) -> *mut u8 {
        (if contains(address) { self.view + offset(address) } else { address }) as *mut u8
    }
}

thread_local! {
    /// Set while this thread runs a copy.
    pub static COPYING: Cell<bool> = const { Cell::new(false) };
}

static EARLIER_HANDLER: OnceLock<libc::sigaction> = OnceLock::new();

fn catch_host_faults() {
    // SAFETY: a zeroed `sigaction` is valid, and the handler has the type that SA_SIGINFO asks for.
    unsafe {
        let (mut ours, mut earlier): (libc::sigaction, _) = mem::zeroed();
        ours.sa_sigaction = on_fault as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGSEGV, &ours, &mut earlier);
        EARLIER_HANDLER.get_or_init(|| earlier);
    }
}

extern "C" fn on_fault(_: c_int, information: &libc::siginfo_t, _: *mut c_void) {
    // SAFETY: a SIGSEGV carries an address.
    let address = unsafe { information.si_addr() } as usize;
    if DEVICE.contains(&address) {
        violation!("the host touched device memory at {address:#x}");
    } else if HOST.contains(&address) {
        violation!("the host touched freed memory at {address:#x}");
    } else if COPYING.get() {
        violation!("a copy ran after its host memory at {address:#x} had gone");
    } else if let Some(earlier) = EARLIER_HANDLER.get() {
        // SAFETY: this restores what was there. The fault then happens again, and goes to it.
        unsafe { libc::sigaction(libc::SIGSEGV, earlier, ptr::null_mut()) };
    }
}
