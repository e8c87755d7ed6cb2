use std::ptr::{null, null_mut};
use std::sync::Arc;

use level_zero_sys as ze;

use super::queue::Queue;
use crate::backend::native::Handle;
use crate::backend::native::level_zero::{Context, Driver, call, properties};
use crate::backend::{self, ALIGNMENT, MemoryKind};
use crate::error::Result;

struct Platform {
    context: Arc<Context>,
    /// Each device's ordinary limit on one allocation.
    block_limits: Vec<u64>,
}

pub fn open(
    driver: Driver,
    devices: Vec<Handle<ze::_ze_device_handle_t>>,
) -> Result<Box<dyn backend::Platform>> {
    let limit = |device: &Handle<_>| Ok(properties(&driver, device.0)?.0.maxMemAllocSize);
    Ok(Box::new(Platform {
        block_limits: devices.iter().map(limit).collect::<Result<_>>()?,
        context: Arc::new(Context {
            handle: Handle(context_handle(&driver)?),
            driver,
            devices,
        }),
    }))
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
            call!(
                driver.loader,
                zeContextCreate(driver.handle.0, &description, &mut handle)
            )
        }?;
    }
    Ok(handle)
}

impl backend::Platform for Platform {
    fn create_queue(&self, device: usize, timed: bool) -> Result<Box<dyn backend::Queue>> {
        Ok(Box::new(Queue::new(&self.context, device, timed)?))
    }

    fn allocate(&self, device: usize, kind: MemoryKind, bytes: usize) -> Result<usize> {
        let driver = &self.context.driver;
        let is_large = bytes as u64 > self.block_limits[device];
        let relaxed = is_large.then(|| driver.relaxed_limits(null())).flatten();
        let extension = relaxed
            .as_ref()
            .map_or(null(), |it| std::ptr::from_ref(it).cast());
        let on_device = ze::ze_device_mem_alloc_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
            pNext: extension,
            ..Default::default()
        };
        let on_host = ze::ze_host_mem_alloc_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
            pNext: if kind == MemoryKind::Host {
                extension
            } else {
                null()
            },
            ..Default::default()
        };
        let (loader, context) = (driver.loader, self.context.handle.0);
        let (device, mut address) = (self.context.devices[device].0, null_mut());
        // SAFETY: the descriptions outlive the call, and the size is not zero.
        unsafe {
            match kind {
                MemoryKind::Device => call!(
                    loader,
                    zeMemAllocDevice(context, &on_device, bytes, ALIGNMENT, device, &mut address)
                ),
                MemoryKind::Shared => call!(
                    loader,
                    zeMemAllocShared(
                        context,
                        &on_device,
                        &on_host,
                        bytes,
                        ALIGNMENT,
                        device,
                        &mut address
                    )
                ),
                MemoryKind::Host => call!(
                    loader,
                    zeMemAllocHost(context, &on_host, bytes, ALIGNMENT, &mut address)
                ),
            }
        }?;
        Ok(address as usize)
    }

    unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: the caller passes an unused block of this context.
        unsafe {
            call!(
                self.context.driver.loader,
                zeMemFree(self.context.handle.0, address as _)
            )
        }
    }

    fn context(&self) -> &dyn backend::Context {
        &*self.context
    }
}
