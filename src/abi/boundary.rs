//! What every export runs inside: the log, the exit policy, and the end of the process on an
//! error or a panic.

use std::fmt::{Debug, Write};
use std::panic::{self, AssertUnwindSafe};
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
    ($name:ident($($argument:ident),*), $body:expr) => {
        $crate::abi::boundary::guarded!(Fail, $name($($argument),*), || {
            $crate::abi::lifecycle::with_runtime($body)
        })
    };
}

/// As `call!`, for the calls that do nothing after exit.
macro_rules! release {
    ($name:ident($($argument:ident),*), $body:expr) => {
        $crate::abi::boundary::guarded!(DoNothing, $name($($argument),*), || {
            $crate::abi::lifecycle::with_runtime($body)
        })
    };
}

/// As `call!`, with a body that takes nothing and so starts no driver.
macro_rules! guarded {
    ($after_exit:ident, $name:ident($($argument:ident),*), $body:expr) => {
        $crate::abi::boundary::guard(
            stringify!($name),
            $crate::abi::boundary::AfterExit::$after_exit,
            move || vec![$(format!(concat!(stringify!($argument), "={:?}"), $argument)),*],
            $body,
        )
    };
}

pub(super) use {call, guarded, release};

#[inline(always)]
pub fn guard<T: Default + Debug>(
    name: &'static str,
    after_exit: AfterExit,
    arguments: impl FnOnce() -> Vec<String>,
    body: impl FnOnce() -> Result<T>,
) -> T {
    let mut observed = None;
    if !lifecycle::is_plain() {
        match enter(name, after_exit, arguments) {
            Some(began) => observed = Some(began),
            None => return T::default(),
        }
    }
    let value = contain(name, body);
    if let Some(began) = observed {
        leave(name, began, (size_of::<T>() > 0).then_some(&value));
    }
    value
}

/// Ends the process if `body` fails or panics.
#[inline(always)]
pub fn contain<T>(name: &str, body: impl FnOnce() -> Result<T>) -> T {
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(value)) => value,
        Ok(Err(error)) => fail(name, &error),
        Err(payload) => {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let text = text
                .or(payload.downcast_ref::<&str>().copied())
                .unwrap_or("a panic");
            let advice = "report this as a bug, with the output of MGPU_LOG=1";
            fail(name, &Error::new(format!("internal error: {text}"), advice))
        }
    }
}

/// The way into a call at start-up, at exit, and under the log or the profiler. `None` skips it.
#[cold]
fn enter(
    name: &str,
    after_exit: AfterExit,
    arguments: impl FnOnce() -> Vec<String>,
) -> Option<Instant> {
    contain(name, || {
        lifecycle::silence_panics();
        if config::settings()?.log {
            print_to_stderr(&format!("mgpu: {name}({})\n", arguments().join(", ")));
        }
        match lifecycle::check_open() {
            Ok(()) => Ok(Some(Instant::now())),
            Err(_) if after_exit == AfterExit::DoNothing => Ok(None),
            Err(error) => Err(error),
        }
    })
}

#[cold]
fn leave<T: Debug>(name: &str, began: Instant, result: Option<&T>) {
    contain(name, || {
        if let Some(result) = result.filter(|_| config::settings().is_ok_and(|it| it.log)) {
            print_to_stderr(&format!("mgpu:   {name} = {result:?}\n"));
        }
        if let Some(profiler) = Runtime::started().and_then(Runtime::profiler) {
            profiler.record_call(name, began);
        }
        Ok(())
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
