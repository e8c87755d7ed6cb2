//! The order of work: streams and events, which are ids, and the driver's queues that they borrow.

mod adoption;
mod batch;
mod events;
mod fence;
mod lent_thread;
mod mark;
mod queue;
mod queue_pool;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::devices::Devices;
use super::handle::{Handle, Kind};
use super::profiler::{Profiler, Work};
use crate::backend::{self, Command, DeviceIndex, PerDevice};
use crate::error::Result;
use crate::sync::{Mutex, Rank};
pub use batch::{CopyKernels, LARGEST_BATCHED_COPY, SmallCopy};
pub use events::Event;
pub use fence::{Fence, Point};
pub use queue::{Latest, Lease, Queue, Topic, Watcher};
use queue_pool::QueuePool;

/// Busy streams beyond this many on one device share queues.
pub const MOST_QUEUES: usize = 64;

/// A checked stream handle. Destroying the stream does not end its validity, because compiled
/// programs use streams after destroying them.
#[derive(Clone, Copy)]
pub struct Stream {
    pub handle: Handle,
    pub device: DeviceIndex,
}

pub struct Scheduler {
    devices: &'static Devices,
    profiler: Option<&'static Profiler>,
    /// Whether events carry device times.
    is_timed: bool,
    lanes: PerDevice<Lane>,
    records: Mutex<events::Records>,
    adopted: Mutex<adoption::Adopted>,
}

struct Lane {
    queues: QueuePool,
    /// How many streams and events have been given out. Serial 0 is the NULL stream.
    issued: AtomicU64,
}

impl Scheduler {
    pub fn new(
        devices: &'static Devices,
        profiler: Option<&'static Profiler>,
        times_launches: bool,
        most_queues: usize,
    ) -> Self {
        let lane = |_| Lane { queues: QueuePool::new(most_queues), issued: AtomicU64::new(1) };
        let lanes = devices.indices().map(lane).collect();
        let is_timed = times_launches || profiler.is_some();
        let adopted = Mutex::new(Rank::Adoption, Vec::new());
        Self { devices, profiler, is_timed, lanes, records: Mutex::default(), adopted }
    }

    #[inline]
    pub fn create_stream(&self, device: DeviceIndex) -> Stream {
        self.issue(Kind::Stream, device)
    }

    #[inline]
    fn issue(&self, kind: Kind, device: DeviceIndex) -> Stream {
        let serial = self.lanes[device].issued.fetch_add(1, Relaxed);
        Stream { handle: Handle::on_device(kind, device, serial), device }
    }

    #[inline(always)]
    fn issued(&self, kind: Kind, handle: Handle) -> Option<Stream> {
        let (device, serial) = handle.device_and_serial(kind)?;
        let is_issued = serial < self.lanes.get(device)?.issued.load(Relaxed);
        is_issued.then_some(Stream { handle, device })
    }

    /// Checks a stream or event handle; `what` is what the caller expects it to be.
    #[inline(always)]
    pub fn identify(&self, handle: Handle, what: &str) -> Result<Stream> {
        if let Some(stream) = self.issued(Kind::Stream, handle) {
            return Ok(stream);
        }
        self.identify_unusual(handle, what)
    }

    #[inline(never)]
    fn identify_unusual(&self, handle: Handle, what: &str) -> Result<Stream> {
        if handle == Handle::NULL {
            let device = self.devices.current();
            return Ok(Stream { handle: Handle::on_device(Kind::Stream, device, 0), device });
        }
        self.issued(Kind::Event, handle)
            .or_else(|| self.host_stream(handle))
            .ok_or_else(|| handle.invalid(what))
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
            self.queue_wait(stream, self.record_of(handle))?;
        }
        Ok(stream)
    }

    /// The queue that holds the stream's pending work, if it may have any.
    #[inline(always)]
    pub fn find(&self, stream: Stream) -> Option<Lease> {
        self.lanes[stream.device].queues.find(stream.handle)
    }

    /// The queue for the stream's next command.
    #[inline(always)]
    pub fn lease(&'static self, Stream { handle, device }: Stream) -> Result<Lease> {
        self.lanes[device].queues.lease(handle, move |number| {
            let driver = self.devices.visit()?.create_queue(device, self.is_timed)?;
            let quirks = self.devices.info(device).quirks;
            Ok(Queue::new(driver, device, number, quirks.runs_kernels_in_waiting_threads))
        })
    }

    /// Blocks until the stream's work is done.
    #[inline(always)]
    pub fn finish(&self, stream: Stream) -> Result<()> {
        let Some(lease) = self.find(stream) else { return Ok(()) };
        lease.queue().finish().map_err(self.devices.blame(stream.device))
    }

    /// What watches a command of the program's. `prints` asks for its printf output by the end of
    /// any wait behind it. `work` describes it to the profiler.
    #[inline(always)]
    pub fn watcher(
        &self,
        queue: &'static Queue,
        prints: bool,
        work: impl FnOnce() -> Work,
    ) -> Option<Watcher> {
        match self.profiler {
            Some(profiler) => Some(profiler.watcher(queue, work())),
            None => prints.then(|| Box::new(|_: &dyn backend::Event| Ok(())) as _),
        }
    }

    /// Submits a copy or a fill of the program's.
    ///
    /// # Safety
    /// As for [`backend::DriverQueue::submit`].
    pub unsafe fn submit_transfer(
        &self,
        queue: &'static Queue,
        command: &Command,
        topic: Option<Topic>,
        work: &Work,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { queue.submit(command, topic, self.watcher(queue, false, || work.clone())) }
    }

    pub fn is_profiled(&self) -> bool {
        self.profiler.is_some()
    }

    pub fn is_known_idle_but_for(&self, queue: &Queue) -> bool {
        let mut all = self.lanes.iter().flat_map(|lane| lane.queues.all());
        all.all(|other| std::ptr::eq(other, queue) || other.is_known_idle())
    }

    /// The queues, of all devices, that may have work.
    fn active(&'static self) -> impl Iterator<Item = &'static Queue> {
        self.lanes.iter().flat_map(|lane| lane.queues.active())
    }

    /// Behind all work so far.
    pub fn fence(&'static self) -> Fence {
        let ends = self.active().filter_map(|queue| queue.end().unless_reached());
        // Without its mark a point is only less exact, and the wait for it meets the failure again.
        ends.inspect(|end| drop(end.mark())).collect()
    }

    /// Behind the commands of one kind, on every queue.
    pub fn fence_of(&'static self, kind: fn(&Queue) -> &Latest) -> Fence {
        self.active().filter_map(|queue| queue.unfinished(kind(queue))).collect()
    }

    /// Refuses all later submissions.
    pub fn close(&self) {
        self.lanes.iter().for_each(|lane| lane.queues.close());
    }

    /// Waits for all work, and returns any error that no call has reported.
    pub fn finish_all(&'static self) -> Result<()> {
        self.fence().wait()?;
        self.lanes.iter().flat_map(|lane| lane.queues.all()).try_for_each(Queue::report)
    }

    /// Whether a thread is submitting or waiting.
    pub fn has_users(&'static self) -> bool {
        self.lanes.iter().flat_map(|lane| lane.queues.all()).any(|queue| {
            queue.lease_alone().is_none()
                || queue.lent_thread.as_ref().is_some_and(|it| it.is_out())
        })
    }
}
