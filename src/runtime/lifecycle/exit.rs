//! The end of the process: pending work finishes, the drivers go only once no thread is inside
//! them, and the status stays the program's.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::thread;
use std::time::Duration;

use super::failure::{end_now, fail, holds_within};
use super::signal_frame::is_in_signal_handler;
use super::{EXITING, FORKED, STATE, check_open, close, started};
use crate::error::{Result, print_to_stderr};
use crate::runtime::Runtime;
use crate::runtime::programs::check_not_building;

/// How long another thread may take to leave the driver. It may be building a module.
const PATIENCE_WITH_THREADS: Duration = Duration::from_secs(30);
/// How long pending work may take, after a signal has asked for the end.
const PATIENCE_AFTER_SIGNAL: Duration = Duration::from_secs(1);
/// How long the exiting thread may be blocked, before it counts as stuck.
const PATIENCE_WHEN_STUCK: Duration = Duration::from_secs(3);

static STATUS: AtomicI32 = AtomicI32::new(0);
static EXITING_THREAD: AtomicI32 = AtomicI32::new(0);
/// The exit handler has done its waiting.
static IS_SETTLED: AtomicBool = AtomicBool::new(false);
/// The drivers are in a state in which their destructors would hang.
static SKIPS_DESTRUCTORS: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// glibc's `atexit` that tells the handler the exit status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Exit handlers run newest first, so ours finds a driver that was started before still whole.
pub(super) fn install_handlers() {
    // SAFETY: the library is never unloaded, so the handlers stay valid.
    unsafe {
        on_exit(at_exit, null_mut());
        libc::pthread_atfork(None, None, Some(in_forked_child));
    }
}

extern "C" fn in_forked_child() {
    close(FORKED);
    SKIPS_DESTRUCTORS.store(true, Release);
}

extern "C" fn at_exit(status: c_int, _: *mut c_void) {
    STATUS.store(status, Release);
    let (Ok(()), Some(runtime)) = (check_open(), started()) else { return };
    EXITING_THREAD.store(this_thread(), Release);
    close(EXITING);
    let settle = move || finish(runtime).unwrap_or_else(|error| fail("at exit", &error));
    if !is_in_signal_handler() {
        check_not_building().unwrap_or_else(|error| fail("at exit", &error));
        settle();
    } else {
        // The code that the signal interrupted may hold any lock, or be the very kernel that we
        // would wait for. It never goes on, so another thread tries, and only for a moment.
        let helper = thread::Builder::new().spawn(settle);
        if !helper.is_ok_and(|it| holds_within(PATIENCE_AFTER_SIGNAL, || it.is_finished())) {
            abandon_drivers();
        }
    }
    IS_SETTLED.store(true, Release);
}

/// Lets pending work finish, then prints the reports that the settings ask for. Mirrors are not
/// written back: the memory that they stand for may be gone.
fn finish(runtime: &'static Runtime) -> Result<()> {
    runtime.scheduler.close();
    runtime.devices.close();
    runtime.scheduler.finish_all()?;
    let is_quiet = || !runtime.scheduler.has_users() && !runtime.devices.has_visitors();
    if !holds_within(PATIENCE_WITH_THREADS, is_quiet) {
        abandon_drivers();
    }
    // What those threads submitted last.
    runtime.scheduler.finish_all()?;
    let blocks = &runtime.allocator.blocks;
    runtime.checker.inspect(|checker| checker.report_leaks(&blocks.live()));
    runtime.profiler.map_or(Ok(()), |profiler| profiler.finish(blocks.peak_bytes()))
}

/// The program's remaining exit handlers still run. Should the drivers' own hang or crash on the
/// work that is left, the process ends with the program's status all the same.
fn abandon_drivers() {
    extern "C" fn end_on_crash(_: c_int) {
        // SAFETY: `_exit` has no precondition.
        unsafe { libc::_exit(STATUS.load(Acquire)) }
    }
    SKIPS_DESTRUCTORS.store(true, Release);
    let _ = thread::Builder::new().spawn(|| {
        thread::sleep(PATIENCE_WHEN_STUCK);
        end_now(STATUS.load(Acquire))
    });
    // SAFETY: the handler stays valid, and a null stream flushes them all.
    unsafe {
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT] {
            libc::signal(signal, end_on_crash as *const () as usize);
        }
        libc::fflush(null_mut());
    }
}

fn this_thread() -> i32 {
    // SAFETY: the call has no precondition.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

fn is_bystander() -> bool {
    STATE.load(Acquire) == EXITING && EXITING_THREAD.load(Acquire) != this_thread()
}

/// For a release or a wait that does nothing at exit. On another thread than the exiting one, it
/// returns only once that is the truth: all work is done, and the host sees its results.
pub fn let_exit_settle() {
    if is_bystander() {
        holds_within(Duration::MAX, || IS_SETTLED.load(Acquire));
        let is_abandoned = SKIPS_DESTRUCTORS.load(Acquire);
        if is_abandoned || started().is_some_and(|runtime| runtime.registry.has_pending_writes()) {
            stand_aside();
        }
    }
}

/// Stops the calling thread for good, if it is another that is ending the process.
pub(super) fn stand_aside() {
    if !is_bystander() {
        return;
    }
    holds_within(Duration::MAX, || IS_SETTLED.load(Acquire));
    // A destructor may be joining this thread, and then nobody else would end the process.
    let activity = format!("/proc/self/task/{}/syscall", EXITING_THREAD.load(Acquire));
    let blocked_on = || {
        thread::sleep(Duration::from_millis(20));
        let call =
            std::fs::read_to_string(&activity).unwrap_or_else(|_| libc::SYS_futex.to_string());
        (call.split(' ').next() == Some(&libc::SYS_futex.to_string())).then_some(call)
    };
    loop {
        if let Some(call) = blocked_on()
            && !holds_within(PATIENCE_WHEN_STUCK, || blocked_on().as_ref() != Some(&call))
        {
            print_to_stderr(
                "mgpu: the exiting process waits for a thread that still makes GPU calls; ending it now\n",
            );
            end_now(STATUS.load(Acquire));
        }
    }
}

/// Runs after the exit handlers, and before the destructors of the drivers, which were loaded later.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = end_before_drivers;

/// SYCL's destructor waits for threads that a forked child does not have, and for running kernels.
extern "C" fn end_before_drivers() {
    if SKIPS_DESTRUCTORS.load(Acquire) {
        // SAFETY: a null stream flushes them all, which is what `exit` had left to do.
        unsafe {
            libc::fflush(null_mut());
            libc::_exit(STATUS.load(Acquire))
        }
    }
}
