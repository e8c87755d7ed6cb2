//! Copies and fills. Each follows its stream's earlier work, and is done with the program's host
//! memory when it returns, also when it fails.

mod batching;
mod fill;
mod staging;
mod with_host;

use std::sync::atomic::{AtomicBool, AtomicU32};

use super::address_space::{AddressSpace, Place, Role};
use super::checker::Checker;
use super::devices::Devices;
use super::launch::Launcher;
use super::memory::Allocator;
use super::pieces;
use super::profiler::{Direction, Work};
use super::programs::{OwnModule, Programs};
use super::schedule::{MOST_QUEUES, Queue, Scheduler, Stream};
use crate::backend::{Address, Command, DeviceIndex, PerDevice};
use crate::error::{Error, Result};
use staging::Ring;
use with_host::copy_on_host;

/// A copy between two devices goes through the host in pieces of this size.
const RELAY_BYTES: usize = 16 << 20;

pub struct Transfers {
    devices: &'static Devices,
    scheduler: &'static Scheduler,
    checker: Option<&'static Checker>,
    allocator: &'static Allocator,
    addresses: &'static AddressSpace,
    programs: &'static Programs,
    launcher: &'static Launcher,
    /// By the queue's number.
    lanes: PerDevice<[Lane; MOST_QUEUES]>,
    small_copies: AtomicU32,
    fill_module: OwnModule,
    copy_module: OwnModule,
}

/// What transfers keep for one queue.
#[derive(Default)]
struct Lane {
    ring: Ring,
    has_asked_for_kernels: AtomicBool,
}

impl Transfers {
    pub fn new(
        devices: &'static Devices,
        scheduler: &'static Scheduler,
        checker: Option<&'static Checker>,
        allocator: &'static Allocator,
        addresses: &'static AddressSpace,
        programs: &'static Programs,
        launcher: &'static Launcher,
    ) -> Self {
        let lanes = devices.indices().map(|_| std::array::from_fn(|_| Lane::default())).collect();
        Self {
            devices,
            scheduler,
            checker,
            allocator,
            addresses,
            programs,
            launcher,
            lanes,
            small_copies: AtomicU32::new(0),
            fill_module: OwnModule::new(fill::FILL_MODULE),
            copy_module: OwnModule::new(batching::COPY_MODULE),
        }
    }

    fn lane(&self, queue: &Queue) -> &Lane {
        &self.lanes[queue.device][queue.number]
    }

    /// # Safety
    /// Host memory is valid for `bytes` during the call, and another library's USM until the copy
    /// is done.
    pub unsafe fn copy(
        &self,
        to: Address,
        from: Address,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let copied = (|| {
            let to = self.addresses.place(to, bytes, Role::Destination, stream.device)?;
            let from = self.addresses.place(from, bytes, Role::Source, stream.device)?;
            match to.address.0.abs_diff(from.address.0) {
                0 if to.device.is_some() => Ok(()),
                distance if distance < bytes && to.device.is_some() => Err(Error::new(
                    format!("the source and the destination of {bytes} bytes overlap"),
                    "copy through a second buffer",
                )),
                // SAFETY: the caller's promise.
                _ => unsafe { self.copy_between(&to, &from, bytes, stream) },
            }
        })();
        copied.map_err(self.devices.blame(stream.device))
    }

    /// # Safety
    /// As for [`Transfers::copy`].
    unsafe fn copy_between(
        &self,
        to: &Place,
        from: &Place,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let (device, direction) = match (to.device, from.device) {
            (None, None) => {
                self.synchronize(stream)?;
                // SAFETY: the caller's promise.
                unsafe { copy_on_host(to.address, from.address, bytes) };
                return Ok(());
            }
            (Some(device), None) => (device, Direction::ToDevice),
            (None, Some(device)) => (device, Direction::ToHost),
            (Some(device), Some(other)) if device == other => (device, Direction::OnDevice),
            // SAFETY: the caller's promise.
            (Some(_), Some(_)) => return unsafe { self.relay(to, from, bytes, stream) },
        };
        let is_in_place = self.devices.info(device).quirks.runs_in_this_process;
        let (target, source) = (to.address, from.address);
        // SAFETY: the caller's promise; a free of one of our blocks waits for the copy.
        let submit = |queue| unsafe {
            match direction {
                Direction::OnDevice => self.submit_copy(queue, target, source, bytes, direction),
                _ if is_in_place => self.copy_in_place(queue, target, source, bytes, direction),
                Direction::ToDevice => self.upload(queue, to, source, bytes),
                _ => self.download(queue, target, source, bytes),
            }
        };
        self.on_device(device, stream, |stream| self.on_queue(stream, &[to, from], submit))?;
        // The blocks that the copy kept open have only now been let go.
        self.checker.inspect(|checker| checker.after_host_wait());
        Ok(())
    }

    /// Copies from one device to another through the host, and waits.
    ///
    /// # Safety
    /// As for [`Transfers::copy`].
    unsafe fn relay(&self, to: &Place, from: &Place, bytes: usize, stream: Stream) -> Result<()> {
        let mut buffer = vec![0u8; bytes.min(RELAY_BYTES)];
        let host = Place { address: Address::of(buffer.as_mut_ptr()), device: None, block: None };
        for piece in pieces::of_at_most(RELAY_BYTES, 0..bytes) {
            let [to, from] =
                [to, from].map(|it| Place { address: it.address + piece.start, ..*it });
            // SAFETY: the caller's promise, and the buffer has room for the piece.
            unsafe {
                self.copy_between(&host, &from, piece.len(), stream)?;
                self.copy_between(&to, &host, piece.len(), stream)?;
            }
        }
        self.synchronize(stream)
    }

    /// Runs `submit` on a stream of `device`, in the order of `stream`.
    fn on_device(
        &self,
        device: DeviceIndex,
        stream: Stream,
        submit: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<()> {
        if device == stream.device {
            return submit(stream);
        }
        self.synchronize(stream)?;
        let local = self.scheduler.create_stream(device);
        // Also after a failure, since `stream` cannot be made to wait for what was submitted.
        submit(local).and(self.synchronize(local))
    }

    /// Runs `submit` with the stream's queue, once that may use `places`.
    fn on_queue(
        &self,
        stream: Stream,
        places: &[&Place],
        submit: impl FnOnce(&'static Queue) -> Result<()>,
    ) -> Result<()> {
        let lease = self.allocator.with_reclaim(|| self.scheduler.lease(stream))?;
        let queue = lease.queue();
        for point in places.iter().filter_map(|place| place.block.as_ref()?.ready_at) {
            queue.wait_for(point)?;
        }
        let _pass = self.checker.map(|checker| {
            let addresses: Vec<_> = places.iter().map(|place| place.address).collect();
            checker.admit(queue, Some(&addresses))
        });
        submit(queue)
    }

    /// # Safety
    /// The queue's device reaches both sides, which are valid for `bytes` until the copy is done.
    unsafe fn submit_copy(
        &self,
        queue: &'static Queue,
        to: Address,
        from: Address,
        bytes: usize,
        direction: Direction,
    ) -> Result<()> {
        pieces::of_copy(bytes).try_for_each(|piece| {
            let (to, from, bytes) = (to + piece.start, from + piece.start, piece.len());
            let command = Command::Copy { to, from, bytes, crosses_bus: false };
            let work = Work::Transfer { direction, bytes, is_first: piece.start == 0 };
            // SAFETY: the caller's promise.
            let submit = || unsafe { self.scheduler.submit_transfer(queue, &command, None, &work) };
            self.allocator.with_reclaim(submit)
        })
    }

    fn synchronize(&self, stream: Stream) -> Result<()> {
        self.scheduler.finish(stream)?;
        self.addresses.after_host_wait()
    }

    fn finish(&self, queue: &'static Queue) -> Result<()> {
        queue.finish()?;
        self.addresses.after_host_wait()
    }
}
