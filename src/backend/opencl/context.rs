//! An OpenCL context, with Intel's USM extension.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr;

use opencl_sys as cl;

use super::loader::{check, failed, loader};
use super::program::Program;
use crate::backend::foreign::Handle;
use crate::backend::{self, ALIGNMENT, Address, DeviceIndex, MemoryKind, PerDevice, Source, Usm};
use crate::error::{Error, ErrorKind, Result};

/// Lets Intel's GPU driver exceed `CL_DEVICE_MAX_MEM_ALLOC_SIZE`.
const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: u64 = 1 << 23;

/// The extension's functions belong to the platform, not to the loader.
#[derive(Clone, Copy)]
pub struct UsmFunctions {
    pub allocate_host: cl::clHostMemAllocINTEL_fn,
    pub allocate_device: cl::clDeviceMemAllocINTEL_fn,
    pub allocate_shared: cl::clSharedMemAllocINTEL_fn,
    pub free: cl::clMemFreeINTEL_fn,
    pub set_pointer: cl::clSetKernelArgMemPointerINTEL_fn,
    pub copy: cl::clEnqueueMemcpyINTEL_fn,
    pub fill: cl::clEnqueueMemFillINTEL_fn,
    query: cl::clGetMemAllocInfoINTEL_fn,
}

impl UsmFunctions {
    fn resolve(platform: cl::cl_platform_id) -> Result<Self> {
        let loader = loader()?;
        macro_rules! function {
            ($name:literal as $type:ty) => {{
                let address =
                    loader.clGetExtensionFunctionAddressForPlatform(platform, $name.as_ptr());
                let address = address.unwrap_or(ptr::null_mut());
                // SAFETY: the type is the extension's own for this name, and null becomes `None`.
                unsafe { std::mem::transmute::<*mut c_void, $type>(address) }
            }};
        }
        Ok(Self {
            allocate_host: function!(c"clHostMemAllocINTEL" as cl::clHostMemAllocINTEL_fn),
            allocate_device: function!(c"clDeviceMemAllocINTEL" as cl::clDeviceMemAllocINTEL_fn),
            allocate_shared: function!(c"clSharedMemAllocINTEL" as cl::clSharedMemAllocINTEL_fn),
            free: function!(c"clMemFreeINTEL" as cl::clMemFreeINTEL_fn),
            set_pointer: function!(
                c"clSetKernelArgMemPointerINTEL" as cl::clSetKernelArgMemPointerINTEL_fn
            ),
            copy: function!(c"clEnqueueMemcpyINTEL" as cl::clEnqueueMemcpyINTEL_fn),
            fill: function!(c"clEnqueueMemFillINTEL" as cl::clEnqueueMemFillINTEL_fn),
            query: function!(c"clGetMemAllocInfoINTEL" as cl::clGetMemAllocInfoINTEL_fn),
        })
    }
}

/// Borrows its handles, which live as long as the process.
pub struct Context {
    pub handle: Handle,
    pub devices: PerDevice<Handle>,
    pub usm: UsmFunctions,
    /// Each device's ordinary limit on one allocation.
    block_limits: PerDevice<u64>,
}

impl Context {
    pub fn new(platform: Handle, handle: Handle, devices: PerDevice<Handle>) -> Result<Self> {
        let limit = |device: &Handle| {
            let limit = opencl3::device::Device::new(device.0).max_mem_alloc_size();
            limit.map_err(|error| failed("clGetDeviceInfo")(error.0))
        };
        let block_limits = devices.iter().map(limit).collect::<Result<_>>()?;
        Ok(Self { handle, devices, usm: UsmFunctions::resolve(platform.0)?, block_limits })
    }

    fn allocate_with(
        &self,
        properties: *const u64,
        device: DeviceIndex,
        kind: MemoryKind,
        bytes: usize,
    ) -> Result<Address> {
        let (usm, context) = (&self.usm, self.handle.0);
        let device = self.devices[device].0;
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
            Some(address) if !address.is_null() => Ok(Address::of(address)),
            _ => Err(Error::out_of_memory("the driver is out of memory")),
        }
    }

    fn query<T: Default>(&self, address: Address, property: u32) -> Result<T> {
        let mut value = T::default();
        let (size, out) = (size_of::<T>(), (&raw mut value).cast());
        let status = self.usm.query.map(|query| {
            // SAFETY: any address may be asked about, and `out` has `size` bytes.
            unsafe { query(self.handle.0, address.pointer(), property, size, out, ptr::null_mut()) }
        });
        check("clGetMemAllocInfoINTEL", status)?;
        Ok(value)
    }
}

impl backend::Context for Context {
    fn allocate(&self, device: DeviceIndex, kind: MemoryKind, bytes: usize) -> Result<Address> {
        let ordinary = self.allocate_with(ptr::null(), device, kind, bytes);
        // Host memory is held to the smallest limit in the context.
        let is_large = self.block_limits.iter().any(|&limit| bytes as u64 > limit);
        if ordinary.is_ok() || !is_large {
            return ordinary;
        }
        let relaxed = [cl::CL_MEM_FLAGS.into(), CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL, 0];
        // Other drivers reject the flag, and their first answer says more.
        self.allocate_with(relaxed.as_ptr(), device, kind, bytes).or(ordinary)
    }

    unsafe fn free(&self, address: Address) -> Result<()> {
        // SAFETY: the caller passes an unused block of this context.
        let status = self.usm.free.map(|free| unsafe { free(self.handle.0, address.pointer()) });
        check("clMemFreeINTEL", status)
    }

    fn exceeds_block_limit(&self, device: DeviceIndex, bytes: usize) -> bool {
        bytes as u64 > self.block_limits[device]
    }

    fn build(
        &self,
        device: DeviceIndex,
        source: Source,
        flags: &CStr,
    ) -> Result<Box<dyn backend::Program>> {
        let device = self.devices[device];
        let created = match source {
            Source::Spirv(words) => {
                cl3::program::create_program_with_il(self.handle.0, bytemuck::cast_slice(words))
                    .map_err(failed("clCreateProgramWithIL"))
            }
            Source::Saved(binary) => {
                // SAFETY: the device belongs to the context.
                unsafe {
                    cl3::program::create_program_with_binary(self.handle.0, &[device.0], &[binary])
                }
                .map_err(failed("clCreateProgramWithBinary"))
            }
            Source::Native(_) => Err(Error::of(
                ErrorKind::Unsupported,
                "the module is a native GPU binary, which only a Level Zero driver can load",
                "use a Level Zero device, or compile the kernels to SPIR-V (format=isa)",
            )),
        };
        Ok(Box::new(Program::build(Handle(created?), device, flags)?))
    }

    fn locate(&self, address: Address) -> Result<Option<Usm>> {
        let kind = match self.query(address, cl::CL_MEM_ALLOC_TYPE_INTEL)? {
            cl::CL_MEM_TYPE_DEVICE_INTEL => MemoryKind::Device,
            cl::CL_MEM_TYPE_SHARED_INTEL => MemoryKind::Shared,
            cl::CL_MEM_TYPE_HOST_INTEL => MemoryKind::Host,
            _ => return Ok(None),
        };
        let owner: usize = self.query(address, cl::CL_MEM_ALLOC_DEVICE_INTEL)?;
        Ok(Some(Usm {
            kind,
            device: self.devices.position(|it| it.0 as usize == owner),
            base: self.query(address, cl::CL_MEM_ALLOC_BASE_PTR_INTEL)?,
            bytes: self.query(address, cl::CL_MEM_ALLOC_SIZE_INTEL)?,
        }))
    }

    fn map_pages(&self, _: Range<usize>, _: bool) -> Option<Box<dyn Send + Sync>> {
        None
    }

    fn reaches_peer(&self, _: DeviceIndex, _: DeviceIndex, kind: MemoryKind) -> bool {
        kind == MemoryKind::Host
    }
}
