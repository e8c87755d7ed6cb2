//! Ends the process on an error that has nowhere to be returned to.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use crate::config;
use crate::error::{Error, ErrorKind, print_to_stderr};

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// The device that an error names, or else the calling thread's.
pub fn device_of(error: &Error) -> Option<String> {
    let current = || super::started().map(|it| it.devices.info(it.devices.current()).to_string());
    error.device().map(str::to_owned).or_else(current)
}

/// Reports that `call` failed. Carrying on would give wrong results.
#[cold]
pub fn fail(call: &str, error: &Error) -> ! {
    static FAILING: AtomicBool = AtomicBool::new(false);
    if error.kind() == ErrorKind::Closed {
        super::exit::stand_aside();
    }
    if FAILING.swap(true, SeqCst) {
        // Another thread is ending the process, with the first cause.
        loop {
            // SAFETY: `pause` has no precondition.
            unsafe { libc::pause() };
        }
    }
    let mut message = format!("mgpu: {call}: {error}\n");
    if let Some(device) = device_of(error) {
        let _ = writeln!(message, "  device: {device}");
    }
    let _ = writeln!(message, "  try: {}", error.advice());
    // SAFETY: `stdout` is C's own stream.
    unsafe { libc::fflush(stdout) };
    print_to_stderr(&message);
    if config::abort_on_error() {
        flush_streams();
        std::process::abort();
    }
    end_now(1)
}

/// Skips the exit handlers: `exit` could deadlock, joining the thread that calls it.
pub(super) fn end_now(status: i32) -> ! {
    flush_streams();
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(status) }
}

/// Gives up after a while: a thread that is blocked in a read holds its stream's lock.
fn flush_streams() {
    const PATIENCE: Duration = Duration::from_secs(2);
    let flush = || {
        // SAFETY: a null stream flushes them all.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        // A forked child shares its parent's file.
        if super::STATE.load(SeqCst) != super::FORKED
            && let Some(profiler) = super::started().and_then(|runtime| runtime.profiler)
        {
            // The process is ending with its own cause already.
            let _ = profiler.close_trace();
        }
    };
    let Ok(flusher) = thread::Builder::new().spawn(flush) else {
        flush();
        return;
    };
    holds_within(PATIENCE, || flusher.is_finished());
}

/// Whether `condition` came true in time.
pub(super) fn holds_within(time: Duration, condition: impl Fn() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > time {
            return false;
        }
        thread::sleep(Duration::from_micros(200));
    }
    true
}
