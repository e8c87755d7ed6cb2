use std::ptr;

use opencl_sys as cl;

use super::queue::Queue;
use crate::backend::native::Handle;
use crate::backend::native::opencl::{Context, check, failed};
use crate::backend::{self, ALIGNMENT, LARGE_BLOCK, MemoryKind};
use crate::error::{Error, Result};

/// Lets Intel's GPU driver exceed `CL_DEVICE_MAX_MEM_ALLOC_SIZE`.
const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: u64 = 1 << 23;

struct Platform {
    context: Context,
}

pub fn open(platform: Handle, devices: Vec<Handle>) -> Result<Box<dyn backend::Platform>> {
    let ids: Vec<_> = devices.iter().map(|device| device.0).collect();
    let properties = [cl::CL_CONTEXT_PLATFORM, platform.0 as isize, 0];
    let handle = cl3::context::create_context(&ids, properties.as_ptr(), None, ptr::null_mut())
        .map_err(failed("clCreateContext"))?;
    let context = Context::new(platform, Handle(handle), devices)?;
    Ok(Box::new(Platform { context }))
}

impl Platform {
    fn allocate_with(
        &self,
        properties: *const u64,
        device: usize,
        kind: MemoryKind,
        bytes: usize,
    ) -> Result<usize> {
        let (usm, context) = (&self.context.usm, self.context.handle.0);
        let device = self.context.devices[device].0;
        let (align, mut status) = (ALIGNMENT as u32, 0);
        // SAFETY: the device belongs to the context, and `properties` is null or ends in 0.
        let address = unsafe {
            match kind {
                MemoryKind::Host => (usm.allocate_host)
                    .map(|call| call(context, properties, bytes, align, &mut status)),
                MemoryKind::Device => (usm.allocate_device)
                    .map(|call| call(context, device, properties, bytes, align, &mut status)),
                MemoryKind::Shared => (usm.allocate_shared)
                    .map(|call| call(context, device, properties, bytes, align, &mut status)),
            }
        };
        if status == cl::CL_INVALID_BUFFER_SIZE {
            return Err(Error::out_of_memory("the driver has no block that large"));
        }
        check("the USM allocation", address.map(|_| status))?;
        match address {
            Some(address) if !address.is_null() => Ok(address as usize),
            _ => Err(Error::out_of_memory("the driver is out of memory")),
        }
    }
}

impl backend::Platform for Platform {
    fn create_queue(&self, device: usize, timed: bool) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(&self.context, device, timed)?))
    }

    fn allocate(&self, device: usize, kind: MemoryKind, bytes: usize) -> Result<usize> {
        let ordinary = self.allocate_with(ptr::null(), device, kind, bytes);
        if ordinary.is_ok() || bytes <= LARGE_BLOCK {
            return ordinary;
        }
        let relaxed = [cl::CL_MEM_FLAGS.into(), CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL, 0];
        // Other drivers reject the flag, and their first answer says more.
        self.allocate_with(relaxed.as_ptr(), device, kind, bytes).or(ordinary)
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        let status = self.context.usm.free.map(|free| {
            // SAFETY: the caller passes an unused block of this context.
            unsafe { free(self.context.handle.0, address as _) }
        });
        check("clMemFreeINTEL", status)
    }

    fn context(&self) -> &dyn backend::Context {
        &self.context
    }
}
