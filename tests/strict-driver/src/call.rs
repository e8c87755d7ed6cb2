//! What surrounds every entry point: planted failures, the trace, and the report of a violation.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, ptr, thread};

use level_zero_sys::*;

use crate::settings::SETTINGS;
use crate::state::Handle;

pub type Outcome<T = ()> = Result<T, ze_result_t>;

const VIOLATION_STATUS: i32 = 70;

static LOST: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The entry point that this thread is in.
    static CURRENT: Cell<&'static str> = const { Cell::new("") };
    /// Whether this thread has entered the driver since `refusals` last cleared it.
    pub static REACHED: Cell<bool> = const { Cell::new(false) };
}

pub fn end_process(message: fmt::Arguments) -> ! {
    let line = match CURRENT.get() {
        "" => format!("strict-driver: {message}\n"),
        function => format!("strict-driver: {function}: {message}\n"),
    };
    // SAFETY: `line` outlives the write, and a null stream makes `fflush` flush them all.
    unsafe {
        libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len());
        libc::fflush(ptr::null_mut());
        libc::_exit(VIOLATION_STATUS)
    }
}

/// Runs the entry point `function`, unless it is its turn to fail.
pub fn call(function: &'static str, body: impl FnOnce() -> Outcome) -> ze_result_t {
    REACHED.set(true);
    CURRENT.set(function);
    let outcome = planted_failure(function).and_then(|()| {
        panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| violation!("driver bug"))
    });
    let result = outcome.err().unwrap_or(ZE_RESULT_SUCCESS);
    trace(function, result.into());
    CURRENT.set("");
    result
}

/// Adds a line to `STRICT_TRACE`.
pub fn trace(what: &str, value: u64) {
    if let Some(mut trace) = SETTINGS.trace.as_ref() {
        // One write, so that lines of different threads do not mix.
        let written = trace.write_all(format!("{what} {value:#x}\n").as_bytes());
        written.unwrap_or_else(|error| violation!("cannot write STRICT_TRACE: {error}"));
    }
}

fn planted_failure(function: &'static str) -> Outcome {
    static COUNTS: Mutex<BTreeMap<Option<&str>, u64>> = Mutex::new(BTreeMap::new());
    if SETTINGS.failures.is_empty() {
        return Ok(());
    }
    let mut counts = COUNTS.lock().unwrap();
    let mut outcome = Ok(());
    for counter in [None, Some(function)] {
        let count = counts.entry(counter).or_default();
        *count += 1;
        for failure in &SETTINGS.failures {
            if failure.function.as_deref() == counter && failure.calls.contains(count) {
                LOST.fetch_or(failure.code == ZE_RESULT_ERROR_DEVICE_LOST, Ordering::SeqCst);
                outcome = Err(failure.code);
            }
        }
    }
    outcome
}

/// Once a call has failed with `DEVICE_LOST`, no work runs and everything may be released.
pub fn is_lost() -> bool {
    LOST.load(Ordering::SeqCst)
}

pub fn require_device() -> Outcome {
    require(!is_lost(), ZE_RESULT_ERROR_DEVICE_LOST)
}

pub fn require(condition: bool, error: ze_result_t) -> Outcome {
    if condition { Ok(()) } else { Err(error) }
}

/// Marks a handle that the specification keeps to one thread at a time.
pub struct Exclusive(Handle);

static IN_USE: Mutex<BTreeSet<Handle>> = Mutex::new(BTreeSet::new());

impl Exclusive {
    pub fn enter(handle: Handle, kind: &str) -> Self {
        if !IN_USE.lock().unwrap().insert(handle) {
            violation!("two threads use one {kind} at once");
        }
        Self(handle)
    }

    /// Gives a racing thread the time to arrive.
    pub fn linger(&self) {
        thread::yield_now();
    }
}

impl Drop for Exclusive {
    fn drop(&mut self) {
        if let Ok(mut in_use) = IN_USE.lock() {
            in_use.remove(&self.0);
        }
    }
}
