//! Everything that is the same for all back ends. This file only wires the owners together: each
//! borrows some of those that are made before it, and none of those after.

mod address_space;
mod checker;
pub mod choice;
mod devices;
pub mod handle;
mod host_pages;
mod launch;
pub mod lifecycle;
mod memory;
mod pieces;
mod probes;
mod profiler;
pub mod programs;
mod registration;
mod schedule;
#[cfg(test)]
mod tests;
mod transfer;

use crate::config::Settings;
use crate::error::Result;
use address_space::AddressSpace;
use checker::Checker;
use devices::Devices;
use launch::Launcher;
pub use launch::Shape;
use memory::Allocator;
use profiler::Profiler;
pub use programs::Parameters;
use programs::{Modules, Programs};
pub use registration::HostRange;
use registration::Registry;
use schedule::Scheduler;
pub use schedule::{Event, Stream};
use transfer::Transfers;

/// The owners are never dropped: drivers cannot be shut down safely.
pub struct Runtime {
    pub devices: &'static Devices,
    pub profiler: Option<&'static Profiler>,
    pub scheduler: &'static Scheduler,
    pub checker: Option<&'static Checker>,
    pub allocator: &'static Allocator,
    pub registry: &'static Registry,
    pub addresses: &'static AddressSpace,
    pub programs: &'static Programs,
    pub launcher: &'static Launcher,
    pub transfers: &'static Transfers,
}

impl Runtime {
    fn new(
        settings: &'static Settings,
        modules: &'static Modules,
        devices: Devices,
        profiler: Option<Profiler>,
        most_queues: usize,
    ) -> Self {
        let (devices, profiler) = (forever(devices), profiler.map(forever));
        let scheduler =
            forever(Scheduler::new(devices, profiler, settings.timing.is_some(), most_queues));
        let checker = settings.check.then(|| forever(Checker::new(devices, scheduler)));
        let allocator = forever(Allocator::new(devices, scheduler, checker, settings.force_shared));
        let registry = forever(Registry::new(devices, scheduler, settings.force_mirror));
        let addresses = forever(AddressSpace::new(devices, &allocator.blocks, registry, checker));
        let programs =
            forever(Programs::new(settings, modules, devices, scheduler, allocator, profiler));
        let launcher = forever(Launcher {
            devices,
            scheduler,
            checker,
            allocator,
            registry,
            addresses,
            programs,
        });
        let transfers = forever(Transfers::new(
            devices, scheduler, checker, allocator, addresses, programs, launcher,
        ));
        Self {
            devices,
            profiler,
            scheduler,
            checker,
            allocator,
            registry,
            addresses,
            programs,
            launcher,
            transfers,
        }
    }

    /// Blocks until the stream's work is done, and its writes are visible to the host.
    #[inline(always)]
    pub fn synchronize(&self, stream: Stream) -> Result<()> {
        self.scheduler.finish(stream)?;
        self.addresses.after_host_wait()
    }

    /// As [`Runtime::synchronize`], for the work before the event's latest record.
    pub fn synchronize_event(&self, event: Event) -> Result<()> {
        self.scheduler.finish_event(event)?;
        self.addresses.after_host_wait()
    }
}

fn forever<T>(owner: T) -> &'static T {
    Box::leak(Box::new(owner))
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
