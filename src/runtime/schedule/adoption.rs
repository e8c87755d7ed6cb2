//! Streams over queues that the host made, and submits to as well.

use super::queue::Queue;
use super::{Scheduler, Stream};
use crate::backend::{DeviceIndex, HostQueue};
use crate::error::Result;
use crate::runtime::handle::{Handle, Kind};

/// By the device, and by what tells the host's queues apart.
pub type Adopted = Vec<((DeviceIndex, u64), Stream)>;

impl Scheduler {
    /// The same queue gives the same stream.
    ///
    /// # Safety
    /// As for [`crate::backend::Platform::adopt_queue`].
    pub unsafe fn adopt(&'static self, host: HostQueue) -> Result<Stream> {
        let (mut adopted, visit) = (self.adopted.lock(), self.devices.visit()?);
        // SAFETY: the caller's promise.
        let key @ (device, _) = unsafe { visit.identify_queue(host) }?;
        if let Some(&(_, stream)) = adopted.iter().find(|(known, _)| *known == key) {
            return Ok(stream);
        }
        let stream = self.issue(Kind::HostStream, device);
        self.lanes[device].queues.adopt(stream.handle, |number| {
            // SAFETY: the caller's promise.
            let driver = unsafe { visit.adopt_queue(host, device, self.is_timed) }?;
            let quirks = self.devices.info(device).quirks;
            Ok(Queue::new(driver, device, number, quirks.runs_kernels_in_waiting_threads).adopted())
        })?;
        adopted.push((key, stream));
        Ok(stream)
    }

    /// Whenever the program names such a stream, the host may have added work of its own.
    pub(super) fn host_stream(&self, handle: Handle) -> Option<Stream> {
        let stream = self.issued(Kind::HostStream, handle)?;
        self.find(stream)?.queue().count_unseen_work();
        Some(stream)
    }

    /// Afterwards nothing of ours is left on a host's queue, which may then go.
    #[inline(always)]
    pub fn destroy_stream(&self, handle: Handle) -> Result<()> {
        let stream = self.identify(handle, "stream")?;
        if handle.payload(Kind::HostStream).is_some() {
            self.finish_adopted(stream)
        } else {
            Ok(())
        }
    }

    #[cold]
    fn finish_adopted(&self, stream: Stream) -> Result<()> {
        self.finish(stream)
    }
}
