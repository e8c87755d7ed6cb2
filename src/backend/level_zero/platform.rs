use std::ptr::null_mut;
use std::sync::Arc;

use level_zero_sys as ze;

use super::loader::{call, unwrapped};
use super::queue::ListQueue;
use super::{Context, Driver};
use crate::backend::foreign::Handle;
use crate::backend::{self, DeviceIndex, HostQueue, PerDevice};
use crate::error::{Error, Result};

struct Platform {
    context: Arc<Context>,
}

pub fn open(
    driver: Driver,
    devices: PerDevice<Handle<ze::_ze_device_handle_t>>,
) -> Result<Box<dyn backend::Platform>> {
    let handle = Handle(context_handle(&driver)?);
    let context = Arc::new(Context::new(driver, handle, devices)?);
    Ok(Box::new(Platform { context }))
}

/// The default context makes other libraries' memory valid here; older drivers have none.
fn context_handle(driver: &Driver) -> Result<ze::ze_context_handle_t> {
    // A loader that wraps handles forgets to wrap the default context, and then crashes on it.
    let outer = driver.handle.0.cast();
    let wraps_handles = unwrapped(driver.loader, ze::ZEL_HANDLE_DRIVER, outer) != outer;
    let mut handle = match &driver.loader.zeDriverGetDefaultContext {
        // SAFETY: the driver handle is valid. A driver without the function gives null.
        Ok(default_context) if !wraps_handles => unsafe { default_context(driver.handle.0) },
        _ => null_mut(),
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
    fn create_queue(
        &self,
        device: DeviceIndex,
        timed: bool,
    ) -> Result<Box<dyn backend::DriverQueue>> {
        Ok(Box::new(ListQueue::new(&self.context, device, timed, None)?))
    }

    unsafe fn identify_queue(&self, queue: HostQueue) -> Result<(DeviceIndex, u64)> {
        let HostQueue::LevelZero { context, device, list } = queue else {
            return Err(queue.is_of_another_back_end());
        };
        let device = self.context.devices.position(|ours| ours.0.cast() == device);
        let is_ours = context == self.context.handle.0.cast() && !list.is_null();
        let refusal = || {
            Error::new(
                "the list is NULL, or is not of the library's context and one of its devices",
                "create it in the context of zeDriverGetDefaultContext, for a root device",
            )
        };
        device.filter(|_| is_ours).map(|device| (device, list as u64)).ok_or_else(refusal)
    }

    unsafe fn adopt_queue(
        &self,
        queue: HostQueue,
        device: DeviceIndex,
        timed: bool,
    ) -> Result<Box<dyn backend::DriverQueue>> {
        let HostQueue::LevelZero { list, .. } = queue else {
            return Err(queue.is_of_another_back_end());
        };
        Ok(Box::new(ListQueue::new(&self.context, device, timed, Some(Handle(list.cast())))?))
    }

    fn context(&self) -> &dyn backend::Context {
        &*self.context
    }
}
