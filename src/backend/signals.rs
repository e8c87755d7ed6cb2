//! Keeps the program's signal handlers. The LLVM inside a driver installs its own when it starts.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

/// The signals below the real-time ones.
const SIGNALS: Range<c_int> = 1..32;

/// The code that was loaded before any driver, and so is the program's.
static PROGRAM_CODE: LazyLock<Vec<Range<usize>>> = LazyLock::new(loaded_code);

/// Runs `start`, and then undoes what drivers did to the handlers. A handler that another thread
/// of the program installs meanwhile stays.
pub fn keeping_handlers<T>(start: impl FnOnce() -> T) -> T {
    let program_code = &*PROGRAM_CODE;
    let before: Vec<_> = SIGNALS.map(action).collect();
    let outcome = start();
    for (signal, before) in SIGNALS.zip(before) {
        let handler = action(signal).sa_sigaction;
        let is_a_driver_s = ![before.sa_sigaction, libc::SIG_DFL, libc::SIG_IGN].contains(&handler)
            && !program_code.iter().any(|code| code.contains(&handler));
        // PoCL needs its handler to let a kernel divide by zero.
        let is_needed = || match signal {
            libc::SIGFPE => before.sa_sigaction == libc::SIG_DFL,
            libc::SIGSEGV => has_gpu_driver(),
            _ => false,
        };
        if is_a_driver_s && !is_needed() {
            // SAFETY: this is the action that the signal had.
            unsafe { libc::sigaction(signal, &before, null_mut()) };
        }
    }
    outcome
}

/// Intel's GPU driver brings shared memory back to the host from its handler of `SIGSEGV`, and
/// passes other faults on. Another driver's handler may lie on top of it.
fn has_gpu_driver() -> bool {
    let maps = std::fs::read_to_string("/proc/self/maps");
    maps.map_or(true, |maps| ["libze_intel_gpu", "libigdrcl"].iter().any(|it| maps.contains(it)))
}

pub fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: the structure is plain data, and the call only reads the action.
    unsafe {
        let mut action = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    }
}

fn loaded_code() -> Vec<Range<usize>> {
    unsafe extern "C" fn collect(
        object: *mut libc::dl_phdr_info,
        _: usize,
        all: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid object with its headers, and our vector.
        let (object, headers, all) = unsafe {
            let headers =
                std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            (&*object, headers, &mut *all.cast::<Vec<Range<usize>>>())
        };
        for header in headers.iter().filter(|it| it.p_type == libc::PT_LOAD) {
            let start = object.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            all.push(start..start + header.p_memsz as usize);
        }
        0
    }
    let mut all = Vec::new();
    // SAFETY: `all` has the type that `collect` expects.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut all).cast()) };
    all
}
