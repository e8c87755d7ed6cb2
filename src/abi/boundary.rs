//! What every export runs inside: the log, the exit policy, and the end of the process on an
//! error or a panic.

use std::fmt::{Debug, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use super::lifecycle;
use crate::config;
use crate::error::{Error, Result, print_to_stderr};
use crate::runtime::Runtime;

/// What a call does once the process is exiting.
#[derive(Clone, Copy, PartialEq)]
pub enum AfterExit {
    Fail,
    /// For frees, destroys, unloads and waits, which destructors make.
    DoNothing,
}

/// `call!(name(arguments), body)` runs `body`, a closure that takes the runtime, as that export.
macro_rules! call {
    ($($export:tt)*) => { $crate::abi::boundary::with_runtime!(Fail, $($export)*) };
}

/// As `call!`, for the calls that do nothing after exit.
macro_rules! release {
    ($($export:tt)*) => { $crate::abi::boundary::with_runtime!(DoNothing, $($export)*) };
}

/// The body is written out twice, so that the plain path has it inline and keeps its arguments in
/// registers.
macro_rules! with_runtime {
    ($after_exit:ident, $name:ident($($argument:ident),*), $body:expr) => {{
        use $crate::abi::{boundary, lifecycle};
        match lifecycle::plain_runtime() {
            Some(runtime) => boundary::contain(stringify!($name), || boundary::apply(runtime, $body)),
            None => boundary::guard_slowly(
                stringify!($name),
                boundary::AfterExit::$after_exit,
                move || vec![$(format!(concat!(stringify!($argument), "={:?}"), $argument)),*],
                move || boundary::apply(lifecycle::start()?, $body),
            ),
        }
    }};
}

/// As `call!`, with a body that takes nothing and so starts no driver.
macro_rules! guarded {
    ($after_exit:ident, $name:ident($($argument:ident),*), $body:expr) => {{
        use $crate::abi::{boundary, lifecycle};
        match lifecycle::plain_runtime() {
            Some(_) => boundary::contain(stringify!($name), $body),
            None => boundary::guard_slowly(
                stringify!($name),
                boundary::AfterExit::$after_exit,
                move || vec![$(format!(concat!(stringify!($argument), "={:?}"), $argument)),*],
                $body,
            ),
        }
    }};
}

pub(super) use {call, guarded, release, with_runtime};

/// Gives a macro's closure its parameter's type.
#[inline(always)]
pub fn apply<T>(
    runtime: &'static Runtime,
    body: impl FnOnce(&'static Runtime) -> Result<T>,
) -> Result<T> {
    body(runtime)
}

/// Ends the process if `body` fails.
#[inline(always)]
pub fn contain<T>(name: &str, body: impl FnOnce() -> Result<T>) -> T {
    body().unwrap_or_else(|error| fail(name, &error))
}

/// The way through a call at start-up, at exit, and under the log or the profiler.
#[cold]
#[inline(never)]
pub fn guard_slowly<T: Default + Debug>(
    name: &str,
    after_exit: AfterExit,
    arguments: impl FnOnce() -> Vec<String>,
    body: impl FnOnce() -> Result<T>,
) -> T {
    report_panics();
    let log = contain(name, config::settings).log;
    if log {
        print_to_stderr(&format!("mgpu: {name}({})\n", arguments().join(", ")));
    }
    match lifecycle::check_open() {
        Ok(()) => {}
        Err(_) if after_exit == AfterExit::DoNothing => return T::default(),
        Err(error) => fail(name, &error),
    }
    let began = Instant::now();
    let value = contain(name, body);
    if log && size_of::<T>() > 0 {
        print_to_stderr(&format!("mgpu:   {name} = {value:?}\n"));
    }
    if let Some(profiler) = Runtime::started().and_then(Runtime::profiler) {
        profiler.record_call(name, began);
    }
    value
}

/// Makes a panic end the process as an error does, before it can unwind. The hook is this shared
/// object's own, so a Rust program that loads the library keeps its hook.
fn report_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        std::panic::set_hook(Box::new(|panic| {
            let advice = "report this as a bug, with the output of MGPU_LOG=1";
            fail("internal error", &Error::new(panic.to_string(), advice))
        }));
    });
}

/// The ABI has no way to return a failure, and carrying on would give wrong results.
#[cold]
fn fail(name: &str, error: &Error) -> ! {
    static FAILING: AtomicBool = AtomicBool::new(false);
    if FAILING.swap(true, SeqCst) {
        // Another thread is ending the process, with the first cause.
        loop {
            // SAFETY: `pause` has no precondition.
            unsafe { libc::pause() };
        }
    }
    let mut message = format!("mgpu: {name}: {error}\n");
    let current = Runtime::started().map(|it| it.device_info(it.current_device()).to_string());
    if let Some(device) = error.device().or(current.as_deref()) {
        let _ = writeln!(message, "  device: {device}");
    }
    let _ = writeln!(message, "  try: {}", error.advice());
    // SAFETY: `stdout` is C's own stream.
    unsafe { libc::fflush(stdout) };
    print_to_stderr(&message);
    flush_other_streams();
    if config::abort_on_error() {
        std::process::abort();
    }
    // SAFETY: `_exit` has no precondition. `exit` could deadlock, joining the thread that calls it.
    unsafe { libc::_exit(1) }
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// Gives up after a while: a thread that is blocked in a read holds its stream's lock.
fn flush_other_streams() {
    const PATIENCE: Duration = Duration::from_secs(2);
    // SAFETY: a null stream flushes them all.
    let flush = || unsafe { libc::fflush(std::ptr::null_mut()) };
    let Ok(flusher) = thread::Builder::new().spawn(flush) else {
        flush();
        return;
    };
    let began = Instant::now();
    while !flusher.is_finished() && began.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(1));
    }
}
