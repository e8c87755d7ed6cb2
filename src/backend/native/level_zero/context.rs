//! A Level Zero context.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::{null, null_mut};

use level_zero_sys as ze;

use super::program::Program;
use super::{Driver, call, properties};
use crate::backend::native::Handle;
use crate::backend::{self, ALIGNMENT, MemoryKind, Source, Usm};
use crate::error::Result;

/// Borrows its handles, which live as long as the process.
pub struct Context {
    pub driver: Driver,
    pub handle: Handle<ze::_ze_context_handle_t>,
    pub devices: Vec<Handle<ze::_ze_device_handle_t>>,
    /// Each device's ordinary limit on one allocation.
    block_limits: Vec<u64>,
}

impl Context {
    pub fn new(
        driver: Driver,
        handle: Handle<ze::_ze_context_handle_t>,
        devices: Vec<Handle<ze::_ze_device_handle_t>>,
    ) -> Result<Self> {
        let limit = |device: &Handle<_>| Ok(properties(&driver, device.0)?.0.maxMemAllocSize);
        let block_limits = devices.iter().map(limit).collect::<Result<_>>()?;
        Ok(Self { driver, handle, devices, block_limits })
    }

    pub fn exceeds_block_limit(&self, device: usize, bytes: usize) -> bool {
        bytes as u64 > self.block_limits[device]
    }

    /// As [`backend::Platform::allocate`].
    pub fn allocate(&self, device: usize, kind: MemoryKind, bytes: usize) -> Result<usize> {
        let driver = &self.driver;
        let is_large = self.exceeds_block_limit(device, bytes);
        let relaxed = is_large.then(|| driver.relaxed_limits(null())).flatten();
        let extension = relaxed.as_ref().map_or(null(), |it| std::ptr::from_ref(it).cast());
        let on_device = ze::ze_device_mem_alloc_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
            pNext: extension,
            ..Default::default()
        };
        let on_host = ze::ze_host_mem_alloc_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
            pNext: if kind == MemoryKind::Host { extension } else { null() },
            ..Default::default()
        };
        let (loader, context) = (driver.loader, self.handle.0);
        let (device, mut address) = (self.devices[device].0, null_mut());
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
                MemoryKind::Host => {
                    call!(loader, zeMemAllocHost(context, &on_host, bytes, ALIGNMENT, &mut address))
                }
            }
        }?;
        Ok(address as usize)
    }

    /// # Safety
    /// `address` came from [`Context::allocate`], and no queued work uses it.
    pub unsafe fn free(&self, address: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.driver.loader, zeMemFree(self.handle.0, address as _)) }
    }
}

impl backend::Context for Context {
    fn build(
        &self,
        device: usize,
        source: Source,
        flags: &CStr,
    ) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(Program::build(self, device, source, flags)?))
    }

    fn locate(&self, address: usize) -> Result<Option<Usm>> {
        let (loader, context, pointer) = (self.driver.loader, self.handle.0, address as _);
        let mut properties = ze::ze_memory_allocation_properties_t {
            stype: ze::ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
            ..Default::default()
        };
        let (mut owner, mut base, mut bytes) = (null_mut(), null_mut(), 0);
        // SAFETY: any address may be asked about.
        unsafe {
            call!(loader, zeMemGetAllocProperties(context, pointer, &mut properties, &mut owner))
        }?;
        let kind = match properties.type_ {
            ze::ZE_MEMORY_TYPE_DEVICE => MemoryKind::Device,
            ze::ZE_MEMORY_TYPE_SHARED => MemoryKind::Shared,
            ze::ZE_MEMORY_TYPE_HOST => MemoryKind::Host,
            // Imported host memory only speeds up copies: kernels fault on it.
            _ => return Ok(None),
        };
        // SAFETY: the address lies in an allocation of this context.
        unsafe { call!(loader, zeMemGetAddressRange(context, pointer, &mut base, &mut bytes)) }?;
        let device = self.devices.iter().position(|device| device.0 == owner);
        Ok(Some(Usm { kind, device, base: base as usize, bytes }))
    }

    fn map_pages(&self, pages: Range<usize>, writable: bool) -> Option<Box<dyn Send + Sync>> {
        let (loader, context, bytes) = (self.driver.loader, self.handle, pages.len());
        let external = ze::ze_external_memmap_sysmem_ext_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_EXTERNAL_MEMMAP_SYSMEM_EXT_DESC,
            pSystemMemory: pages.start as _,
            size: bytes as u64,
            ..Default::default()
        };
        // Intel's driver looks for the relaxed limits only at the head of the chain.
        let relaxed = self.driver.relaxed_limits((&raw const external).cast());
        let description = ze::ze_host_mem_alloc_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC,
            pNext: match &relaxed {
                Some(relaxed) => std::ptr::from_ref(relaxed).cast(),
                None => (&raw const external).cast(),
            },
            flags: if writable { 0 } else { ze::ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY },
        };
        let mut address = null_mut();
        // SAFETY: the descriptors outlive the call; the driver checks the pages.
        unsafe { call!(loader, zeMemAllocHost(context.0, &description, bytes, 0, &mut address)) }
            .ok()?;
        let mapping = Mapping { loader, context, address: address as usize };
        // A driver that ignored the extension has made an ordinary allocation elsewhere.
        (mapping.address == pages.start).then(|| Box::new(mapping) as _)
    }

    fn reaches_peer(&self, device: usize, owner: usize, kind: MemoryKind) -> bool {
        let loader = self.driver.loader;
        let (device, owner) = (self.devices[device].0, self.devices[owner].0);
        let mut peer = 0;
        let mut access = ze::ze_device_memory_access_properties_t {
            stype: ze::ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES,
            ..Default::default()
        };
        // SAFETY: both devices are the driver's. A failed query leaves its answer at "no".
        unsafe {
            let _ = call!(loader, zeDeviceCanAccessPeer(device, owner, &mut peer));
            let _ = call!(loader, zeDeviceGetMemoryAccessProperties(device, &mut access));
        }
        let shares = access.sharedCrossDeviceAllocCapabilities & ze::ZE_MEMORY_ACCESS_CAP_FLAG_RW;
        match kind {
            MemoryKind::Host => true,
            MemoryKind::Device => peer != 0,
            MemoryKind::Shared => peer != 0 && shares != 0,
        }
    }
}

struct Mapping {
    loader: &'static ze::Loader,
    context: Handle<ze::_ze_context_handle_t>,
    address: usize,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the address is this mapping's, and the owner has waited for its users.
        let _ = unsafe { call!(self.loader, zeMemFree(self.context.0, self.address as _)) };
    }
}
