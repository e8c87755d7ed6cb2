//! An OpenCL context, with Intel's USM extension.

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr;

use opencl_sys as cl;

use super::program::Program;
use super::{check, failed, loader};
use crate::backend::native::Handle;
use crate::backend::{self, MemoryKind, Source, Usm};
use crate::error::{Error, Result};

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
    pub devices: Vec<Handle>,
    pub usm: UsmFunctions,
}

impl Context {
    pub fn new(platform: Handle, handle: Handle, devices: Vec<Handle>) -> Result<Self> {
        Ok(Self { handle, devices, usm: UsmFunctions::resolve(platform.0)? })
    }

    fn query<T: Default>(&self, address: usize, property: u32) -> Result<T> {
        let mut value = T::default();
        let (size, out) = (size_of::<T>(), (&raw mut value).cast());
        let status = self.usm.query.map(|query| {
            // SAFETY: any address may be asked about, and `out` has `size` bytes.
            unsafe { query(self.handle.0, address as _, property, size, out, ptr::null_mut()) }
        });
        check("clGetMemAllocInfoINTEL", status)?;
        Ok(value)
    }
}

impl backend::Context for Context {
    fn build(
        &self,
        device: usize,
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
            Source::Native(_) => Err(Error::new(
                "the module is a native GPU binary, which only a Level Zero driver can load",
                "use a Level Zero device, or compile the kernels to SPIR-V (format=isa)",
            )),
        };
        Ok(Box::new(Program::build(Handle(created?), device, flags)?))
    }

    fn locate(&self, address: usize) -> Result<Option<Usm>> {
        let kind = match self.query(address, cl::CL_MEM_ALLOC_TYPE_INTEL)? {
            cl::CL_MEM_TYPE_DEVICE_INTEL => MemoryKind::Device,
            cl::CL_MEM_TYPE_SHARED_INTEL => MemoryKind::Shared,
            cl::CL_MEM_TYPE_HOST_INTEL => MemoryKind::Host,
            _ => return Ok(None),
        };
        let owner: usize = self.query(address, cl::CL_MEM_ALLOC_DEVICE_INTEL)?;
        Ok(Some(Usm {
            kind,
            device: self.devices.iter().position(|it| it.0 as usize == owner),
            base: self.query(address, cl::CL_MEM_ALLOC_BASE_PTR_INTEL)?,
            bytes: self.query(address, cl::CL_MEM_ALLOC_SIZE_INTEL)?,
        }))
    }

    fn map_pages(&self, _: Range<usize>, _: bool) -> Option<Box<dyn Send + Sync>> {
        None
    }

    fn reaches_peer(&self, _: usize, _: usize, kind: MemoryKind) -> bool {
        kind == MemoryKind::Host
    }
}
