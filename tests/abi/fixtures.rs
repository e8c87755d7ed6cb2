//! Kernels and memory that many cases use.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use crate::support::{Case, Child, Handle, Mgpu, NULL, Target, kernels};

/// Makes a kernel of `tests/kernels` take some tens of milliseconds.
pub const SLOW_ROUNDS: u32 = 20_000_000;
/// Bounds a spinning kernel to some tens of seconds.
pub const SPINS: u64 = 8_000_000_000;

/// A kernel of `basic.cl`.
pub fn basic(mgpu: &Mgpu, name: &str) -> Handle {
    static MODULE: OnceLock<Handle> = OnceLock::new();
    mgpu.function(*MODULE.get_or_init(|| mgpu.load(&kernels::spirv("basic.cl"))), name)
}

/// Queues `values[i] = values[i] * 3 + amount` for `count` words.
pub fn step(mgpu: &Mgpu, values: usize, count: usize, amount: u32, stream: Handle) {
    mgpu.launch(basic(mgpu, "step"), count, stream, &[&values, &amount]);
}

/// Queues a slow store of `value` to the first of two words.
pub fn store_slowly(mgpu: &Mgpu, to: usize, value: u32, stream: Handle) {
    mgpu.launch(basic(mgpu, "store_slowly"), 1, stream, &[&to, &value, &SLOW_ROUNDS]);
}

/// A shared block of zeroed words.
pub fn shared_words(mgpu: &Mgpu, count: usize) -> usize {
    let block = mgpu.alloc(count * 4, NULL, 1);
    (0..count).for_each(|index| write(block, index, 0));
    block
}

/// Reads a word of host-accessible memory, with no call to the library.
pub fn read(address: usize, index: usize) -> u32 {
    // SAFETY: cases pass memory that the host may read.
    unsafe { (address as *const u32).add(index).read_volatile() }
}

pub fn write(address: usize, index: usize, value: u32) {
    // SAFETY: cases pass memory that the host may write.
    unsafe { (address as *mut u32).add(index).write_volatile(value) }
}

/// Zeroed pages of plain host memory.
pub fn host_pages(count: usize) -> usize {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping disturbs nothing.
    let pages = unsafe { libc::mmap(std::ptr::null_mut(), count * 4096, access, kind, -1, 0) };
    assert_ne!(pages, libc::MAP_FAILED);
    pages as usize
}

pub fn protect(pages: usize, count: usize, access: i32) {
    // SAFETY: cases pass pages of their own, and then keep to the protection.
    let status = unsafe { libc::mprotect(pages as _, count * 4096, access) };
    assert_eq!(status, 0);
}

/// A kernel that runs until the host opens it. What returns while it is closed has not waited
/// for it, which a test can so show without a clock.
pub struct Gate(&'static [AtomicI32; 4]);

impl Gate {
    pub fn close(mgpu: &Mgpu, stream: Handle) -> Self {
        let flags = shared_words(mgpu, 4);
        mgpu.launch(basic(mgpu, "meet"), 1, stream, &[&flags, &0i32, &1i32, &SPINS]);
        Self::at(flags)
    }

    /// The gate of a `meet` kernel that was given `flags`.
    pub fn at(flags: usize) -> Self {
        // SAFETY: the block has four words, is never freed, and is only used atomically.
        Self(unsafe { &*(flags as *const _) })
    }

    /// Must precede a wait for other work: on the CPU device, a waiting thread picks up any kernel
    /// that has not started. The strict driver starts none unasked.
    pub fn wait_until_running(&self) {
        while !on_strict_driver() && self.0[0].load(SeqCst) == 0 {
            std::thread::yield_now();
        }
    }

    /// Fails if the kernel has given up, which means that something waited for it.
    #[track_caller]
    pub fn open(&self) {
        assert_eq!(self.0[2].load(SeqCst), 0, "a call blocked until the gate timed out");
        self.0[1].store(1, SeqCst);
    }
}

/// For a case with a [`Gate`]. Real GPUs do not promise that a running kernel sees the host's
/// writes, and the strict driver must not start the kernel just because it is polled.
pub fn gated(case: Case) -> Case {
    let has_gates = |target: &Target| target.is_cpu() || target.is_strict();
    case.only(has_gates).env("STRICT_POLLS", "4000000000")
}

pub fn on_strict_driver() -> bool {
    std::env::var_os("ZE_ENABLE_ALT_DRIVERS").is_some()
}

pub fn resident_bytes() -> usize {
    let statm = std::fs::read_to_string("/proc/self/statm").unwrap();
    statm.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * 4096
}

/// Runs the child with a trace, and returns the trace's events.
pub fn traced(child: &Child) -> Vec<serde_json::Value> {
    let path = child.scratch().join("a trace.json");
    child.run_with(&[("MGPU_PROFILE", path.to_str().unwrap())]).assert_success();
    events_of(&path)
}

pub fn events_of(path: &std::path::Path) -> Vec<serde_json::Value> {
    let mut trace: serde_json::Value =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    serde_json::from_value(trace["traceEvents"].take()).unwrap()
}

/// The distinct queues that ran the kernel `name`.
pub fn queues_of(events: &[serde_json::Value], name: &str) -> usize {
    let spans = events.iter().filter(|event| event["name"] == name);
    let tracks = spans.map(|span| (span["pid"].as_u64(), span["tid"].as_u64()));
    tracks.collect::<std::collections::BTreeSet<_>>().len()
}
