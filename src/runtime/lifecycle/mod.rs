//! Starting the process's runtime, and what happens at exit and after a fork.

mod exit;
mod failure;
mod signal_frame;

use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU8};

use super::devices::{Devices, exiting};
use super::handle::MAX_DEVICES;
use super::profiler::Profiler;
use super::schedule::MOST_QUEUES;
use super::{Runtime, choice, programs};
use crate::backend::DeviceIndex;
use crate::config;
use crate::error::{Error, ErrorKind, Result, print_to_stderr};
use crate::sync::{Mutex, Rank};
pub use exit::let_exit_settle;
pub use failure::{device_of, fail};

const OPEN: u8 = 0;
const EXITING: u8 = 1;
/// A child of a process that had started the driver, whose threads a fork does not copy.
const FORKED: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(OPEN);
static RUNTIME: OnceLock<Runtime> = OnceLock::new();
/// The runtime, while it is open and runs with neither the log nor the profiler.
static PLAIN: AtomicPtr<Runtime> = AtomicPtr::new(null_mut());

/// The runtime, if a call needs nothing done around it.
#[inline(always)]
pub fn plain_runtime() -> Option<&'static Runtime> {
    // SAFETY: the pointer is null, or from a `&'static Runtime`.
    unsafe { PLAIN.load(Acquire).as_ref() }
}

pub fn started() -> Option<&'static Runtime> {
    RUNTIME.get()
}

pub fn check_open() -> Result<()> {
    match STATE.load(Acquire) {
        EXITING => Err(exiting()),
        FORKED => Err(Error::of(
            ErrorKind::Closed,
            "the driver cannot be used in a forked child",
            "fork before the first GPU call, or exec after the fork",
        )),
        _ => Ok(()),
    }
}

fn close(state: u8) {
    STATE.store(state, Release);
    PLAIN.store(null_mut(), Release);
}

/// Chooses a device and starts its driver, once. After a failure the next call tries again.
pub fn start() -> Result<&'static Runtime> {
    static STARTING: Mutex<()> = Mutex::new(Rank::Start, ());
    if let Some(runtime) = started() {
        return Ok(runtime);
    }
    let _starting = STARTING.lock();
    if let Some(runtime) = started() {
        return Ok(runtime);
    }
    let settings = config::settings()?;
    let mut chosen = choice::choose(settings)?;
    if chosen.default >= MAX_DEVICES {
        let cause = format!("only a platform's first {MAX_DEVICES} devices can be used");
        return Err(Error::of(ErrorKind::NoDevice, cause, "hide some with ZE_AFFINITY_MASK"));
    }
    chosen.devices.truncate(MAX_DEVICES);
    if chosen.fell_back_to_cpu {
        print_to_stderr(&format!(
            "mgpu: no GPU found; running on {}. MGPU_DEVICE=cpu hides this line.\n",
            chosen.devices[chosen.default]
        ));
    }
    let profiler = settings.profile.as_ref().map(Profiler::new).transpose()?;
    let devices = Devices::new(chosen.platform, chosen.devices, DeviceIndex(chosen.default));
    let runtime = Runtime::new(settings, programs::modules(), devices, profiler, MOST_QUEUES);
    exit::install_handlers();
    let runtime = RUNTIME.get_or_init(|| runtime);
    if !settings.log && settings.profile.is_none() {
        PLAIN.store(std::ptr::from_ref(runtime).cast_mut(), Release);
    }
    Ok(runtime)
}
