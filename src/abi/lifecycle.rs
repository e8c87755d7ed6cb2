//! Starting the runtime, and what happens at exit and after a fork.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8};

use super::boundary::contain;
use crate::error::{Error, Result};
use crate::runtime::Runtime;

const OPEN: u8 = 0;
const EXITED: u8 = 1;
/// A child of a process that had started the driver, whose threads a fork does not copy.
const FORKED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(OPEN);
/// The runtime, while it is open and runs with neither the log nor the profiler.
static PLAIN: AtomicPtr<Runtime> = AtomicPtr::new(null_mut());
static EXIT_STATUS: AtomicI32 = AtomicI32::new(0);

/// The runtime, if a call needs nothing done around it.
#[inline(always)]
pub fn plain_runtime() -> Option<&'static Runtime> {
    // SAFETY: the pointer is null, or from a `&'static Runtime`.
    unsafe { PLAIN.load(Acquire).as_ref() }
}

fn close(state: u8) {
    STATE.store(state, Release);
    PLAIN.store(null_mut(), Release);
}

pub fn check_open() -> Result<()> {
    match STATE.load(Acquire) {
        EXITED => Err(Error::new(
            "the process is exiting, and the driver may be gone",
            "finish GPU work before main returns, not in a destructor or an exit handler",
        )),
        FORKED => Err(Error::new(
            "the driver cannot be used in a forked child",
            "fork before the first GPU call, or exec after the fork",
        )),
        _ => Ok(()),
    }
}

pub fn start() -> Result<&'static Runtime> {
    static HANDLERS: Once = Once::new();
    let runtime = Runtime::start()?;
    let settings = crate::config::settings()?;
    HANDLERS.call_once(|| {
        // Exit handlers run newest first, so ours finds the driver, started above, still whole.
        // SAFETY: the library is never unloaded, so the handlers stay valid.
        unsafe {
            on_exit(at_exit, null_mut());
            libc::pthread_atfork(None, None, Some(in_forked_child));
        }
        if !settings.log && settings.profile.is_none() {
            PLAIN.store(std::ptr::from_ref(runtime).cast_mut(), Release);
        }
    });
    Ok(runtime)
}

unsafe extern "C" {
    /// glibc's `atexit` that tells the handler the exit status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    EXIT_STATUS.store(status, Release);
    if check_open().is_err() {
        return;
    }
    close(EXITED);
    if let Some(runtime) = Runtime::started() {
        contain("at exit", || runtime.finish());
    }
}

extern "C" fn in_forked_child() {
    close(FORKED);
}

/// Runs after the exit handlers, and before the destructors of the drivers, which were loaded later.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = end_forked_child;

/// SYCL's destructor waits for threads that a forked child does not have.
extern "C" fn end_forked_child() {
    if STATE.load(Acquire) == FORKED {
        // SAFETY: a null stream flushes them all, which is what `exit` had left to do.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(EXIT_STATUS.load(Acquire))
        }
    }
}
