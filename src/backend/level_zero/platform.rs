use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys as ze;

use super::queue::Queue;
use crate::backend::native::Handle;
use crate::backend::native::level_zero::{Context, Driver, call};
use crate::backend::{self, MemoryKind};
use crate::error::Result;

struct Platform {
    context: Arc<Context>,
}

pub fn open(
    driver: Driver,
    devices: Vec<Handle<ze::_ze_device_handle_t>>,
) -> Result<Box<dyn backend::Platform>> {
    let handle = Handle(context_handle(&driver)?);
    let context = Arc::new(Context::new(driver, handle, devices)?);
    Ok(Box::new(Platform { context }))
}

/// The default context makes other libraries' memory valid here; older drivers have none.
fn context_handle(driver: &Driver) -> Result<ze::ze_context_handle_t> {
    let mut handle = match &driver.loader.zeDriverGetDefaultContext {
        // SAFETY: the driver handle is valid. A driver without the function gives null.
        Ok(default_context) => unsafe { default_context(driver.handle.0) },
        Err(_) => null_mut(),
    };
    if handle.is_null() {
        let description = ze::ze_context_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_CONTEXT_DESC,
            ..Default::default()
        };
        // SAFETY: the description outlives the call.
        unsafe {
            call!(driver.loader, zeContextCreate(driver.handle.0, &description, &mut handle))
        }?;
    }
    Ok(handle)
}

impl backend::Platform for Platform {
    fn create_queue(&self, device: usize, timed: bool) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(&self.context, device, timed)?))
    }

    fn allocate(&self, device: usize, kind: MemoryKind, bytes: usize) -> Result<usize> {
        self.context.allocate(device, kind, bytes)
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: the caller passes an unused block of this context.
        unsafe { self.context.free(address) }
    }

    fn context(&self) -> &dyn backend::Context {
        &*self.context
    }
}
