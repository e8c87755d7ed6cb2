use std::ffi::c_void;
use std::ptr::null_mut;

use foldhash::HashSet;

use super::queue::SyclQueue;
use super::shim::{self, Shim, check};
use crate::backend::foreign::Handle;
use crate::backend::{
    self, ALIGNMENT, Address, DeviceIndex, HostQueue, KernelLimits, MemoryKind, PerDevice,
    RawKernel, level_zero, opencl,
};
use crate::error::{Error, Result};
use crate::sync::Mutex;

struct Platform {
    shim: &'static Shim,
    handle: Handle<shim::mgpu_sycl_platform>,
    /// The shim's index of each of our devices.
    indices: PerDevice<usize>,
    context: Box<dyn backend::Context>,
    is_level_zero: bool,
    /// The blocks that SYCL does not know, because they came straight from that context.
    large_blocks: Mutex<HashSet<Address>>,
}

/// `devices` is not empty, and all are of one platform.
pub fn open(
    shim: &'static Shim,
    devices: &[shim::mgpu_sycl_device],
) -> Result<Box<dyn backend::Platform>> {
    let (first, mut context) = (devices[0], null_mut());
    // SAFETY: the platform is the shim's.
    unsafe { check("create a context", shim.mgpu_sycl_open(first.platform, &mut context)) }?;
    let natives = devices.iter().map(|device| device.native_device);
    let context: Box<dyn backend::Context> = if first.is_level_zero {
        let driver = level_zero::Driver::new(first.native_platform.cast())?;
        let devices = natives.map(|device| Handle(device.cast())).collect();
        let context = level_zero::Context::new(driver, Handle(context.cast()), devices)?;
        Box::new(context)
    } else {
        let (platform, devices) = (Handle(first.native_platform), natives.map(Handle).collect());
        Box::new(opencl::Context::new(platform, Handle(context), devices)?)
    };
    Ok(Box::new(Platform {
        shim,
        handle: Handle(first.platform),
        indices: devices.iter().map(|device| device.index).collect(),
        context,
        is_level_zero: first.is_level_zero,
        large_blocks: Mutex::default(),
    }))
}

impl backend::Platform for Platform {
    fn create_queue(
        &self,
        device: DeviceIndex,
        timed: bool,
    ) -> Result<Box<dyn backend::DriverQueue>> {
        let (shim, device, mut queue) = (self.shim, self.indices[device], null_mut());
        // SAFETY: the platform is open, and the index is its own.
        unsafe {
            let message = shim.mgpu_sycl_create_queue(self.handle.0, device, timed, &mut queue);
            check("create a queue", message)?;
        }
        Ok(Box::new(SyclQueue::new(shim, queue, self.is_level_zero)?))
    }

    unsafe fn identify_queue(&self, queue: HostQueue) -> Result<(DeviceIndex, u64)> {
        let HostQueue::Sycl(queue) = queue else { return Err(queue.is_of_another_back_end()) };
        let mut facts = shim::mgpu_sycl_queue_facts {
            identity: 0,
            device: 0,
            is_ours: false,
            is_in_order: false,
        };
        if !queue.is_null() {
            // SAFETY: the caller passes a `sycl::queue`.
            unsafe {
                check(
                    "look at a queue",
                    self.shim.mgpu_sycl_describe_queue(self.handle.0, queue, &mut facts),
                )
            }?;
        }
        match self.indices.position(|&index| index == facts.device) {
            Some(device) if facts.is_ours && facts.is_in_order => Ok((device, facts.identity)),
            Some(_) if facts.is_ours => Err(Error::new(
                "the queue is not in-order, as a stream must be",
                "create it with sycl::property::queue::in_order",
            )),
            _ => Err(Error::new(
                "the queue is NULL, or is not of the library's context and one of its devices",
                "create it in its platform's default context, and choose that platform with MGPU_DEVICE",
            )),
        }
    }

    unsafe fn adopt_queue(
        &self,
        queue: HostQueue,
        _: DeviceIndex,
        timed: bool,
    ) -> Result<Box<dyn backend::DriverQueue>> {
        let HostQueue::Sycl(host) = queue else { return Err(queue.is_of_another_back_end()) };
        let mut queue = null_mut();
        // SAFETY: the caller passes a `sycl::queue`, which the shim copies.
        unsafe {
            check("adopt a queue", self.shim.mgpu_sycl_adopt_queue(host, timed, &mut queue))
        }?;
        Ok(Box::new(SyclQueue::new(self.shim, queue, self.is_level_zero)?.shared_with_the_host()))
    }

    fn allocate(&self, device: DeviceIndex, kind: MemoryKind, bytes: usize) -> Result<Address> {
        // SYCL relaxes the driver's limit only if the user has set a variable of its adapter.
        if self.context.exceeds_block_limit(device, bytes) {
            let address = self.context.allocate(device, kind, bytes)?;
            self.large_blocks.lock().insert(address);
            return Ok(address);
        }
        let kind = match kind {
            MemoryKind::Device => shim::MGPU_SYCL_DEVICE,
            MemoryKind::Shared => shim::MGPU_SYCL_SHARED,
            MemoryKind::Host => shim::MGPU_SYCL_HOST,
        };
        let (platform, device, mut address) = (self.handle.0, self.indices[device], null_mut());
        // SAFETY: the platform is open, and the index is its own.
        unsafe {
            let message = (self.shim).mgpu_sycl_allocate(
                platform,
                device,
                kind,
                bytes,
                ALIGNMENT,
                &mut address,
            );
            check("allocate", message)?;
        }
        match address as usize {
            0 => Err(Error::out_of_memory("the driver has no block that large")),
            address => Ok(Address(address)),
        }
    }

    unsafe fn free(&self, address: Address) -> Result<()> {
        let is_large = self.large_blocks.lock().remove(&address);
        if is_large {
            // SAFETY: the caller passes an unused block, and this context allocated it.
            return unsafe { self.context.free(address) };
        }
        // SAFETY: the caller passes an unused block of this context.
        unsafe { check("free", self.shim.mgpu_sycl_free(self.handle.0, address.pointer())) }
    }

    fn context(&self) -> &dyn backend::Context {
        &*self.context
    }

    fn adopt(&self, native: Box<dyn backend::Kernel>) -> Result<Box<dyn backend::Kernel>> {
        let (shim, mut handle) = (self.shim, null_mut());
        let (program, kernel) = (native.raw_program(), native.raw().0);
        // SAFETY: the native kernel is of this context, and the wrapper keeps it.
        unsafe {
            let message = shim.mgpu_sycl_wrap_kernel(self.handle.0, program, kernel, &mut handle);
            check("wrap a kernel", message)?;
        }
        Ok(Box::new(Kernel { shim, handle: Handle(handle), native }))
    }
}

struct Kernel {
    shim: &'static Shim,
    handle: Handle<shim::mgpu_sycl_kernel>,
    /// Dropped after the wrapper.
    native: Box<dyn backend::Kernel>,
}

impl backend::Kernel for Kernel {
    fn raw(&self) -> RawKernel {
        RawKernel(self.handle.0.cast())
    }

    fn raw_program(&self) -> *mut c_void {
        self.native.raw_program()
    }

    fn limits(&self) -> Result<KernelLimits> {
        self.native.limits()
    }

    fn most_cooperating_groups(&self, launch: &backend::Launch) -> Result<u64> {
        self.native.most_cooperating_groups(launch)
    }

    fn parameter_sizes(&self) -> Result<Vec<u32>> {
        self.native.parameter_sizes()
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the wrapper is ours.
        unsafe { self.shim.mgpu_sycl_release_kernel(self.handle.0) }
    }
}
