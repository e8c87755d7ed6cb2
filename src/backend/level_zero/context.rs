//! A Level Zero context.

use std::ffi::CStr;
use std::ops::Range;
use std::ptr::{null, null_mut};

use level_zero_sys as ze;

use super::device::{Driver, properties};
use super::loader::call;
use super::program::Program;
use crate::backend::foreign::Handle;
use crate::backend::{self, ALIGNMENT, Address, DeviceIndex, MemoryKind, PerDevice, Source, Usm};
use crate::error::Result;

/// Borrows its handles, which live as long as the process.
pub struct Context {
    pub driver: Driver,
    pub handle: Handle<ze::_ze_context_handle_t>,
    pub devices: PerDevice<Handle<ze::_ze_device_handle_t>>,
    /// Each device's ordinary limit on one allocation.
    block_limits: PerDevice<u64>,
}

impl Context {
    pub fn new(
        driver: Driver,
        handle: Handle<ze::_ze_context_handle_t>,
        devices: PerDevice<Handle<ze::_ze_device_handle_t>>,
    ) -> Result<Self> {
        let limit = |device: &Handle<_>| Ok(properties(&driver, device.0)?.0.maxMemAllocSize);
        let block_limits = devices.iter().map(limit).collect::<Result<_>>()?;
        Ok(Self { driver, handle, devices, block_limits })
    }
}

impl backend::Context for Context {
    fn exceeds_block_limit(&self, device: DeviceIndex, bytes: usize) -> bool {
        bytes as u64 > self.block_limits[device]
    }

    fn allocate(&self, device: DeviceIndex, kind: MemoryKind, bytes: usize) -> Result<Address> {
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
        Ok(Address::of(address))
    }

    unsafe fn free(&self, address: Address) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.driver.loader, zeMemFree(self.handle.0, address.pointer())) }
    }

    fn build(
        &self,
        device: DeviceIndex,
        source: Source,
        flags: &CStr,
    ) -> Result<Box<dyn backend::Program>> {
        Ok(Box::new(Program::build(self, device, source, flags)?))
    }

    fn locate(&self, address: Address) -> Result<Option<Usm>> {
        let (loader, context, pointer) = (self.driver.loader, self.handle.0, address.pointer());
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
        let device = self.devices.position(|device| device.0 == owner);
        Ok(Some(Usm { kind, device, base: Address::of(base), bytes }))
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
        let mapping = Mapping { loader, context, address: Address::of(address) };
        // A driver that ignored the extension has made an ordinary allocation elsewhere.
        (mapping.address.0 == pages.start).then(|| Box::new(mapping) as _)
    }

    fn reaches_peer(&self, device: DeviceIndex, owner: DeviceIndex, kind: MemoryKind) -> bool {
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
    address: Address,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the address is this mapping's, and the owner has waited for its users.
        let _ = unsafe { call!(self.loader, zeMemFree(self.context.0, self.address.pointer())) };
    }
}
