//! Modules, their builds for each device, and their kernels.

mod build;
pub mod disk_cache;
mod emulation;
mod extent;
mod function;
mod image;
mod instance;
mod modules;
mod own;
mod serials;
pub mod support;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::devices::Devices;
use super::memory::Allocator;
use super::profiler::Profiler;
use super::schedule::{Fence, Scheduler};
use crate::config::Settings;
use crate::error::Result;
use crate::sync::Mutex;
pub use build::{Variant, check_not_building};
pub use emulation::{Adapted, XeLaunch};
pub use extent::measure;
pub use function::Function;
pub use image::Image;
pub use instance::{Configuration, Instance, Parameters, Slot};
pub use modules::{Module, Modules, modules};
pub use own::OwnModule;

/// A kernel's handle is its module's serial number, then this many bits of index.
const INDEX_BITS: u32 = 20;
/// With more than this in evicted modules that wait for their work, an unload waits too.
const BACKLOG_BYTES: usize = 32 << 20;
/// Only so long, since a kernel may be waiting for the host.
const LONGEST_BRAKING: Duration = Duration::from_millis(250);

pub struct Programs {
    pub settings: &'static Settings,
    pub modules: &'static Modules,
    devices: &'static Devices,
    scheduler: &'static Scheduler,
    allocator: &'static Allocator,
    profiler: Option<&'static Profiler>,
    /// Each kept until the work that may use it is done. In the order of their fences.
    evicted: Mutex<VecDeque<(Fence, Arc<Module>)>>,
}

impl Programs {
    pub fn new(
        settings: &'static Settings,
        modules: &'static Modules,
        devices: &'static Devices,
        scheduler: &'static Scheduler,
        allocator: &'static Allocator,
        profiler: Option<&'static Profiler>,
    ) -> Self {
        Self {
            settings,
            modules,
            devices,
            scheduler,
            allocator,
            profiler,
            evicted: Mutex::default(),
        }
    }

    /// Takes over what [`Modules::unload`] has evicted.
    pub fn retire(&self, modules: Vec<Arc<Module>>) -> Result<()> {
        if modules.is_empty() {
            return Ok(());
        }
        let (fence, deadline) = (self.scheduler.fence(), Instant::now() + LONGEST_BRAKING);
        self.evicted.lock().extend(modules.into_iter().map(|module| (fence.clone(), module)));
        let _visit = self.devices.visit()?;
        loop {
            let mut evicted = self.evicted.lock();
            let done = evicted.iter().take_while(|(fence, _)| fence.is_known_passed()).count();
            let done: Vec<_> = evicted.drain(..done).collect();
            let oldest = evicted.front().map(|(fence, _)| fence.clone());
            let backlog: usize = evicted.iter().map(|(_, module)| module.bytes()).sum();
            drop(evicted);
            drop(done);
            let Some(oldest) = oldest else { return Ok(()) };
            if !oldest.wait_until(if backlog > BACKLOG_BYTES {
                deadline
            } else {
                Instant::now()
            })? {
                return Ok(());
            }
        }
    }
}
