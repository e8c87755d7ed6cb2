//! Starting the runtime, and what happens at exit and after a fork.

use std::sync::Once;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Release};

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
            libc::atexit(at_exit);
            libc::pthread_atfork(None, None, Some(in_forked_child));
        }
        let observed = settings.log || settings.profile.is_some();
        STATE.store(if observed { OBSERVED } else { PLAIN }, Release);
    });
    Ok(runtime)
}

extern "C" fn at_exit() {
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

/// A panic is reported by the boundary, without Rust's banner. The hook is this shared object's
/// own, so a Rust program that loads the library keeps its hook.
pub fn silence_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| std::panic::set_hook(Box::new(|_| {})));
}
