//! Everything that is the same for all back ends.
//!
//! Locks are taken in this order, and none is held while waiting for a device: a kernel's
//! instances, the registrations, the memory pool or the event records, a device's queue pool, a
//! queue's state.

mod checker;
pub mod choice;
mod cpu_wait;
mod device;
pub mod disk_cache;
mod events;
mod fence;
pub mod handle;
mod host_pages;
mod launch;
mod memory;
pub mod modules;
mod profiler;
mod queue;
mod queue_pool;
mod registration;
mod streams;
mod transfer;

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::backend::{DeviceInfo, Platform};
use crate::config::{self, Settings};
use crate::error::{Error, Result, print_to_stderr};
use crate::sync::Mutex;
use device::Device;
use handle::MAX_DEVICES;
pub use launch::{Parameters, Shape};
pub use profiler::Profiler;
pub use registration::HostRange;
pub use streams::Stream;

pub struct Runtime {
    settings: &'static Settings,
    platform: Box<dyn Platform>,
    devices: Vec<Device>,
    /// The device of threads that never chose one.
    latest_choice: AtomicUsize,
    events: events::Records,
    memory: memory::Memory,
    registry: registration::Registry,
    profiler: Option<Profiler>,
    /// The checker's unused buffers for copies of guard bands.
    guard_buffers: Mutex<Vec<usize>>,
}

static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();

thread_local! {
    // Has no destructor, so exit handlers may read it.
    static CHOSEN_DEVICE: Cell<Option<usize>> = const { Cell::new(None) };
}

impl Runtime {
    /// Chooses a device and starts its driver, once.
    pub fn start() -> Result<&'static Self> {
        RUNTIME.get_or_init(Self::new).as_ref().map_err(Error::clone)
    }

    #[inline]
    pub fn started() -> Option<&'static Self> {
        RUNTIME.get()?.as_ref().ok()
    }

    fn new() -> Result<Self> {
        let settings = config::settings()?;
        let mut chosen = choice::choose(settings)?;
        if chosen.default >= MAX_DEVICES {
            let cause = format!("only a platform's first {MAX_DEVICES} devices can be used");
            return Err(Error::new(cause, "hide some with ZE_AFFINITY_MASK"));
        }
        chosen.devices.truncate(MAX_DEVICES);
        if chosen.fell_back_to_cpu {
            print_to_stderr(&format!(
                "mgpu: no GPU found; running on {}. MGPU_DEVICE=cpu hides this line.\n",
                chosen.devices[chosen.default]
            ));
        }
        Ok(Self {
            settings,
            platform: chosen.platform,
            latest_choice: AtomicUsize::new(chosen.default),
            events: events::Records::default(),
            guard_buffers: Mutex::default(),
            memory: memory::Memory::new(&chosen.devices),
            registry: registration::Registry::new(settings, &chosen.devices),
            profiler: settings.profile.as_ref().map(Profiler::new).transpose()?,
            devices: (0..).zip(chosen.devices).map(Device::new).collect(),
        })
    }

    pub fn profiler(&self) -> Option<&Profiler> {
        self.profiler.as_ref()
    }

    /// The calling thread's device.
    #[inline]
    pub fn current_device(&self) -> usize {
        // In a shared object, reading a thread-local is a call.
        if self.devices.len() == 1 {
            return 0;
        }
        let chosen = CHOSEN_DEVICE.get();
        chosen.unwrap_or_else(|| self.latest_choice.load(Relaxed))
    }

    pub fn device_info(&self, device: usize) -> &DeviceInfo {
        &self.devices[device].info
    }

    pub fn set_default_device(&self, index: i32) -> Result<()> {
        let count = self.devices.len();
        let Some(device) = usize::try_from(index).ok().filter(|&it| it < count) else {
            return Err(Error::new(
                format!("device index {index} is out of range: the platform has {count} device(s)"),
                format!("use an index from 0 to {}; `mgpu devices` lists them", count - 1),
            ));
        };
        CHOSEN_DEVICE.set(Some(device));
        self.latest_choice.store(device, Relaxed);
        Ok(())
    }

    /// Lets pending work finish, then prints the reports that the settings ask for. Mirrors are
    /// not written back: the memory that they stand for may be gone.
    pub fn finish(&'static self) -> Result<()> {
        modules::check_not_building()?;
        self.fence()?.wait()?;
        let queues = self.devices.iter().flat_map(|device| device.queues.all());
        queues.for_each(|queue| queue.lent_thread.recall());
        if self.settings.check {
            self.report_leaks();
        }
        let peak_bytes = self.memory.peak_bytes();
        self.profiler().map_or(Ok(()), |it| it.finish(peak_bytes))
    }
}

/// A byte count as people read it.
pub fn byte_size(bytes: u64) -> String {
    let units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{bytes} B"),
        power => {
            let scaled = bytes as f64 / 1024f64.powi(power as i32);
            format!("{scaled:.1} {}", units[power as usize - 1])
        }
    }
}
