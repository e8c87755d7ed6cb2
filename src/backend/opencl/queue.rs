use std::ptr::{null, null_mut};

use opencl_sys as cl;

use super::context::{Context, UsmFunctions};
use super::event::Event;
use super::loader::{check, failed, loader};
use crate::backend::foreign::Handle;
use crate::backend::{self, ArgumentKind, Command, DeviceIndex, Launch};
use crate::error::{Error, Result};

/// Lives as long as the process.
pub struct CommandQueue {
    handle: Handle,
    loader: &'static cl3::OpenCl,
    usm: UsmFunctions,
}

impl CommandQueue {
    pub fn new(context: &Context, device: DeviceIndex, timed: bool) -> Result<Self> {
        let flags = if timed { cl::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        let properties = [cl::CL_QUEUE_PROPERTIES.into(), flags, 0];
        // SAFETY: the device belongs to the context, and the properties end in 0.
        let handle = unsafe {
            cl3::command_queue::create_command_queue_with_properties(
                context.handle.0,
                context.devices[device].0,
                properties.as_ptr(),
            )
        };
        Ok(Self {
            handle: Handle(handle.map_err(failed("clCreateCommandQueueWithProperties"))?),
            loader: loader()?,
            usm: context.usm,
        })
    }

    /// # Safety
    /// As for [`backend::DriverQueue::submit`].
    unsafe fn launch(&self, launch: &Launch, event: *mut cl::cl_event) -> Result<()> {
        let kernel = launch.kernel.0;
        for (index, argument) in (0..).zip(launch.arguments) {
            let (bytes, address) = (argument.bytes, argument.address as _);
            let status = match argument.kind {
                ArgumentKind::Value => self.loader.clSetKernelArg(kernel, index, bytes, address),
                ArgumentKind::Local => self.loader.clSetKernelArg(kernel, index, bytes, null()),
                // SAFETY: the caller has the kernel to itself.
                ArgumentKind::Pointer => unsafe {
                    self.usm.set_pointer.map(|set| set(kernel, index, address))
                },
            };
            check("clSetKernelArg", status)
                .map_err(|error| error.context(format_args!("argument {index}")))?;
        }
        let global: [usize; 3] = std::array::from_fn(|axis| launch.grid[axis] * launch.group[axis]);
        let status = self.loader.clEnqueueNDRangeKernel(
            self.handle.0,
            kernel,
            3,
            null(),
            global.as_ptr(),
            launch.group.as_ptr(),
            0,
            null(),
            event,
        );
        check("clEnqueueNDRangeKernel", status)
    }

    /// Unflushed work may never start, and another queue may not wait for it.
    fn flush(&self) -> Result<()> {
        check("clFlush", self.loader.clFlush(self.handle.0)).map_err(Error::past_retrying)
    }
}

impl backend::DriverQueue for CommandQueue {
    unsafe fn submit(
        &self,
        command: &Command,
        watch: bool,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        let (queue, mut handle) = (self.handle.0, null_mut());
        let event = if watch { &raw mut handle } else { null_mut() };
        match *command {
            // SAFETY: the caller's promise.
            Command::Launch(ref launch) => unsafe { self.launch(launch, event) }?,
            Command::Copy { to, from, bytes, .. } => {
                // SAFETY: the caller keeps both ranges valid.
                let status = self.usm.copy.map(|copy| unsafe {
                    copy(queue, cl::CL_FALSE, to.pointer(), from.pointer(), bytes, 0, null(), event)
                });
                check("clEnqueueMemcpyINTEL", status)?;
            }
            Command::Fill { to, pattern, bytes } => {
                let (value, width) = (pattern.as_ptr().cast(), pattern.len());
                // SAFETY: the caller keeps the range valid; the driver copies the pattern.
                let status = self.usm.fill.map(|fill| unsafe {
                    fill(queue, to.pointer(), value, width, bytes, 0, null(), event)
                });
                check("clEnqueueMemFillINTEL", status)?;
            }
        }
        let event = watch.then(|| Event::boxed(handle));
        self.flush().map(|()| event)
    }

    fn mark(&self) -> Result<Box<dyn backend::Event>> {
        let mut handle = null_mut();
        let status =
            (self.loader).clEnqueueMarkerWithWaitList(self.handle.0, 0, null(), &raw mut handle);
        check("clEnqueueMarkerWithWaitList", status)?;
        let event = Event::boxed(handle);
        self.flush().map(|()| event)
    }

    unsafe fn wait_for(&self, event: &dyn backend::Event) -> Result<()> {
        let status = (self.loader).clEnqueueBarrierWithWaitList(
            self.handle.0,
            1,
            &event.raw().0,
            null_mut(),
        );
        check("clEnqueueBarrierWithWaitList", status)
    }

    fn finish(&self) -> Result<()> {
        check("clFinish", self.loader.clFinish(self.handle.0))
    }

    fn is_idle(&self) -> Result<Option<bool>> {
        Ok(None)
    }
}
