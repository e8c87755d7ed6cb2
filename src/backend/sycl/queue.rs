use std::mem::offset_of;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use super::event::Event;
use super::shim::{self, Shim, check, mgpu_sycl_argument};
use crate::backend::native::Handle;
use crate::backend::{self, Argument, ArgumentKind, Command};
use crate::error::Result;

// Arguments cross to the shim without conversion.
const _: () = {
    assert!(size_of::<Argument>() == size_of::<mgpu_sycl_argument>());
    assert!(offset_of!(Argument, bytes) == offset_of!(mgpu_sycl_argument, bytes));
    assert!(offset_of!(Argument, address) == offset_of!(mgpu_sycl_argument, address));
    assert!(ArgumentKind::Value as u32 == shim::MGPU_SYCL_VALUE);
    assert!(ArgumentKind::Pointer as u32 == shim::MGPU_SYCL_POINTER);
    assert!(ArgumentKind::Local as u32 == shim::MGPU_SYCL_LOCAL);
};

/// Beside a wait longer than this, an event costs nothing.
const BRIEF_WAIT: Duration = Duration::from_millis(1);

pub struct Queue {
    pub shim: &'static Shim,
    pub handle: Handle<shim::mgpu_sycl_queue>,
    /// Over OpenCL, SYCL's own test would enqueue a marker each time it is asked.
    pub answers_idle: bool,
}

impl backend::Queue for Queue {
    unsafe fn submit(
        &self,
        command: &Command,
        watch: bool,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        let (shim, queue, mut handle) = (self.shim, self.handle.0, null_mut());
        let event = if watch { &raw mut handle } else { null_mut() };
        // SAFETY: the caller keeps the memory and the kernel valid; SYCL copies the rest.
        unsafe {
            match *command {
                Command::Launch(ref launch) => {
                    let message = shim.mgpu_sycl_launch(
                        queue,
                        launch.kernel.cast(),
                        launch.grid.as_ptr(),
                        launch.block.as_ptr(),
                        launch.arguments.as_ptr().cast(),
                        launch.arguments.len(),
                        event,
                    );
                    check("launch", message)
                }
                Command::Copy { to, from, bytes } => {
                    check("copy", shim.mgpu_sycl_copy(queue, to as _, from as _, bytes, event))
                }
                Command::Fill { to, pattern, bytes } => {
                    let (value, width) = (pattern.as_ptr().cast(), pattern.len());
                    check("fill", shim.mgpu_sycl_fill(queue, to as _, value, width, bytes, event))
                }
            }
        }?;
        Ok(watch.then(|| Event::boxed(shim, handle)))
    }

    fn mark(&self) -> Result<Box<dyn backend::Event>> {
        let mut handle = null_mut();
        // SAFETY: the queue is the shim's.
        unsafe { check("record an event", self.shim.mgpu_sycl_mark(self.handle.0, &mut handle)) }?;
        Ok(Event::boxed(self.shim, handle))
    }

    unsafe fn wait_for(&self, event: &dyn backend::Event) -> Result<()> {
        // SAFETY: an event of the same platform is one of the shim's.
        unsafe {
            let message = self.shim.mgpu_sycl_wait_for(self.handle.0, event.raw().cast());
            check("queue a wait", message)
        }
    }

    fn finish(&self) -> Result<()> {
        // Over Level Zero, SYCL's wait for a queue holds a lock that submissions need, so it comes
        // only once the queue is idle, to let SYCL release what it has kept.
        let began = Instant::now();
        while self.is_idle()? == Some(false) {
            if began.elapsed() > BRIEF_WAIT {
                // SYCL itself lets this race with submissions.
                self.mark()?.wait()?;
                if self.is_idle()? == Some(false) {
                    return Ok(());
                }
            }
        }
        // SAFETY: the queue is the shim's.
        unsafe { check("wait for a queue", self.shim.mgpu_sycl_finish(self.handle.0)) }
    }

    fn is_idle(&self) -> Result<Option<bool>> {
        if !self.answers_idle {
            return Ok(None);
        }
        let mut idle = false;
        // SAFETY: the queue is the shim's.
        unsafe { check("query a queue", self.shim.mgpu_sycl_is_idle(self.handle.0, &mut idle)) }?;
        Ok(Some(idle))
    }
}
