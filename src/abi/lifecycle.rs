//! Starting the runtime, and what happens at exit and after a fork.

use std::ffi::{c_int, c_void};
use std::sync::Once;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicI32, AtomicU8};

use super::boundary::contain;
use crate::error::{Error, Result};
use crate::runtime::Runtime;

const NOT_STARTED: u8 = 0;
/// Running, with neither the log nor the profiler.
const PLAIN: u8 = 1;
const OBSERVED: u8 = 2;
const EXITED: u8 = 3;
/// A child of a process that had started the driver, whose threads a fork does not copy.
const FORKED: u8 = 4;

static STATE: AtomicU8 = AtomicU8::new(NOT_STARTED);
static EXIT_STATUS: AtomicI32 = AtomicI32::new(0);

#[inline(always)]
pub fn is_plain() -> bool {
    STATE.load(Acquire) == PLAIN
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

#[inline(always)]
pub fn with_runtime<T>(body: impl FnOnce(&'static Runtime) -> Result<T>) -> Result<T> {
    body(Runtime::started().map_or_else(start, Ok)?)
}

#[cold]
fn start() -> Result<&'static Runtime> {
    static HANDLERS: Once = Once::new();
    let runtime = Runtime::start()?;
    let settings = crate::config::settings()?;
    HANDLERS.call_once(|| {
        // Exit handlers run newest first, so ours finds the driver, started above, still whole.
        // SAFETY: the library is never unloaded, so the handlers stay valid.
        unsafe {
            on_exit(at_exit, std::ptr::null_mut());
            libc::pthread_atfork(None, None, Some(in_forked_child));
        }
        let observed = settings.log || settings.profile.is_some();
        STATE.store(if observed { OBSERVED } else { PLAIN }, Release);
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
    STATE.store(EXITED, Release);
    if let Some(runtime) = Runtime::started() {
        contain("at exit", || runtime.finish());
    }
}

extern "C" fn in_forked_child() {
    STATE.store(FORKED, Release);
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
            libc::fflush(std::ptr::null_mut());
            libc::_exit(EXIT_STATUS.load(Acquire))
        }
    }
}

/// A panic is reported by the boundary, without Rust's banner. The hook is this shared object's
/// own, so a Rust program that loads the library keeps its hook.
pub fn silence_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| std::panic::set_hook(Box::new(|_| {})));
}
