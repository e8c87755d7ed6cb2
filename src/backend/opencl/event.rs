use std::ops::Range;

use cl3::event;
use opencl_sys as cl;

use super::loader::failed;
use crate::backend::foreign::Handle;
use crate::backend::{self, RawEvent};
use crate::error::Result;

pub struct Event(Handle);

impl Event {
    /// Takes over `handle`.
    pub fn boxed(handle: cl::cl_event) -> Box<dyn backend::Event> {
        Box::new(Self(Handle(handle)))
    }
}

impl backend::Event for Event {
    fn raw(&self) -> RawEvent {
        RawEvent(self.0.0)
    }

    fn is_complete(&self) -> Result<bool> {
        let status = event::get_event_info(self.0.0, cl::CL_EVENT_COMMAND_EXECUTION_STATUS);
        match status.map_err(failed("clGetEventInfo"))?.to_int() {
            status if status < 0 => Err(failed("a queued command")(status)),
            status => Ok(status == cl::CL_COMPLETE),
        }
    }

    fn wait(&self) -> Result<()> {
        event::wait_for_events(&[self.0.0]).map_err(failed("clWaitForEvents"))
    }

    fn device_times(&self) -> Result<Range<u64>> {
        let time = |property| {
            let time = event::get_event_profiling_info(self.0.0, property);
            time.map(u64::from).map_err(failed("clGetEventProfilingInfo"))
        };
        Ok(time(cl::CL_PROFILING_COMMAND_START)?..time(cl::CL_PROFILING_COMMAND_END)?)
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        let _ = unsafe { event::release_event(self.0.0) };
    }
}
