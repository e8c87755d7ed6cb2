use std::ops::Range;

use super::shim::{Shim, check, mgpu_sycl_event};
use crate::backend::foreign::Handle;
use crate::backend::{self, RawEvent};
use crate::error::Result;

pub struct Event {
    shim: &'static Shim,
    handle: Handle<mgpu_sycl_event>,
}

impl Event {
    /// Takes over `handle`.
    pub fn boxed(shim: &'static Shim, handle: *mut mgpu_sycl_event) -> Box<dyn backend::Event> {
        Box::new(Self { shim, handle: Handle(handle) })
    }
}

impl backend::Event for Event {
    fn raw(&self) -> RawEvent {
        RawEvent(self.handle.0.cast())
    }

    fn is_complete(&self) -> Result<bool> {
        let mut done = false;
        // SAFETY: the event is ours.
        unsafe {
            check("query an event", self.shim.mgpu_sycl_is_complete(self.handle.0, &mut done))
        }?;
        Ok(done)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the event is ours.
        unsafe { check("wait for an event", self.shim.mgpu_sycl_wait(self.handle.0)) }
    }

    fn device_times(&self) -> Result<Range<u64>> {
        let (mut start, mut end) = (0, 0);
        // SAFETY: the event is ours.
        unsafe {
            let message = self.shim.mgpu_sycl_device_times(self.handle.0, &mut start, &mut end);
            check("read an event's times", message)?;
        }
        Ok(start..end)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { self.shim.mgpu_sycl_release_event(self.handle.0) }
    }
}
