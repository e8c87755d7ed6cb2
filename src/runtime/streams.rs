//! Streams: ids that borrow a queue while they have work.

use std::sync::atomic::Ordering::Relaxed;

use super::Runtime;
use super::handle::{Handle, Kind};
use super::profiler::Work;
use super::queue::{Lease, Queue, Watcher};
use crate::backend::{Command, DeviceKind, Event};
use crate::error::{Error, Result};

/// A checked stream handle. Destroying the stream does not end its validity, because compiled
/// programs use streams after destroying them.
#[derive(Clone, Copy)]
pub struct Stream {
    pub handle: Handle,
    pub device: usize,
}

impl Runtime {
    #[inline]
    pub fn create_stream(&self, device: usize) -> Stream {
        self.issue(Kind::Stream, device)
    }

    #[inline]
    pub(super) fn issue(&self, kind: Kind, device: usize) -> Stream {
        let serial = self.devices[device].issued.fetch_add(1, Relaxed);
        Stream { handle: Handle::on_device(kind, device, serial), device }
    }

    #[inline(always)]
    fn issued(&self, kind: Kind, handle: Handle) -> Option<Stream> {
        let (device, serial) = handle.device_and_serial(kind)?;
        let is_issued = serial < self.devices.get(device)?.issued.load(Relaxed);
        is_issued.then_some(Stream { handle, device })
    }

    /// Checks a stream or event handle; `what` is what the caller expects it to be.
    #[inline(always)]
    pub fn identify(&self, handle: Handle, what: &str) -> Result<Stream> {
        if let Some(stream) = self.issued(Kind::Stream, handle) {
            return Ok(stream);
        }
        if handle == Handle::NULL {
            let device = self.current_device();
            return Ok(Stream { handle: Handle::on_device(Kind::Stream, device, 0), device });
        }
        self.issued(Kind::Event, handle).ok_or_else(|| handle.invalid(what))
    }

    /// The stream to submit to. An event stands for a stream that starts by waiting for it.
    #[inline(always)]
    pub fn stream(&'static self, handle: Handle) -> Result<Stream> {
        match self.issued(Kind::Stream, handle) {
            Some(stream) => Ok(stream),
            None => self.unusual_stream(handle),
        }
    }

    #[inline(never)]
    fn unusual_stream(&'static self, handle: Handle) -> Result<Stream> {
        let stream = self.identify(handle, "stream")?;
        if handle.payload(Kind::Event).is_some() {
            self.wait_for_record(stream, handle)?;
        }
        Ok(stream)
    }

    /// Blocks until the stream's work is done, and its writes are visible to the host.
    #[inline(always)]
    pub fn synchronize(&'static self, stream: Stream) -> Result<()> {
        if let Some(lease) = self.devices[stream.device].queues.find(stream.handle) {
            lease.queue().finish().map_err(self.blame(stream.device))?;
        }
        self.registry.after_host_wait()
    }

    #[inline(always)]
    pub(super) fn lease(&'static self, stream: Stream) -> Result<Lease> {
        let device = &self.devices[stream.device];
        device.queues.lease(stream.handle, |number| {
            let driver = self.platform.create_queue(device.index, self.profiler.is_some())?;
            let is_cpu = device.info.kind == DeviceKind::Cpu;
            Ok(Queue::new(driver, device.index, number, is_cpu))
        })
    }

    /// Submits a command of the program's, and returns its position. `prints` asks for its printf
    /// output by the end of any wait behind it. `work` describes it to the profiler.
    ///
    /// # Safety
    /// As for [`crate::backend::Queue::submit`].
    #[inline(always)]
    pub(super) unsafe fn submit(
        &'static self,
        queue: &'static Queue,
        command: &Command,
        prints: bool,
        work: impl FnOnce() -> Work,
    ) -> Result<u64> {
        let watcher: Option<Watcher> = match &self.profiler {
            Some(profiler) => Some(profiler.watcher(queue, work())),
            None => prints.then(|| Box::new(|_: &dyn Event| Ok(())) as _),
        };
        // SAFETY: the caller's promise.
        unsafe { queue.submit(command, watcher) }
    }

    /// Names `device` in an error, for `map_err`.
    #[inline]
    pub(super) fn blame(&self, device: usize) -> impl Fn(Error) -> Error {
        move |error| error.on(self.device_info(device))
    }
}
