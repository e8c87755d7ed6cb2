use std::ptr;

use opencl_sys as cl;

use super::Context;
use super::loader::failed;
use super::queue::CommandQueue;
use crate::backend::foreign::Handle;
use crate::backend::{self, DeviceIndex, PerDevice};
use crate::error::Result;

struct Platform {
    context: Context,
}

pub fn open(platform: Handle, devices: PerDevice<Handle>) -> Result<Box<dyn backend::Platform>> {
    let ids: Vec<_> = devices.iter().map(|device| device.0).collect();
    let properties = [cl::CL_CONTEXT_PLATFORM, platform.0 as isize, 0];
    let handle = cl3::context::create_context(&ids, properties.as_ptr(), None, ptr::null_mut())
        .map_err(failed("clCreateContext"))?;
    let context = Context::new(platform, Handle(handle), devices)?;
    Ok(Box::new(Platform { context }))
}

impl backend::Platform for Platform {
    fn create_queue(
        &self,
        device: DeviceIndex,
        timed: bool,
    ) -> Result<Box<dyn backend::DriverQueue>> {
        Ok(Box::new(CommandQueue::new(&self.context, device, timed)?))
    }

    fn context(&self) -> &dyn backend::Context {
        &self.context
    }
}
