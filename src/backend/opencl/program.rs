//! Builds OpenCL programs and their kernels.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::Arc;

use cl3::{kernel, program};
use opencl_sys as cl;

use super::loader::failed;
use crate::backend::foreign::{Handle, build_failure};
use crate::backend::{self, KernelLimits, RawKernel};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Program {
    owned: Arc<OwnedProgram>,
    device: Handle,
}

struct OwnedProgram(Handle);

impl Drop for OwnedProgram {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        let _ = unsafe { program::release_program(self.0.0) };
    }
}

impl Program {
    /// Takes over `handle`.
    pub fn build(handle: Handle, device: Handle, flags: &CStr) -> Result<Self> {
        let owned = Arc::new(OwnedProgram(handle));
        program::build_program(handle.0, &[device.0], flags, None, ptr::null_mut()).map_err(
            |status| {
                let log =
                    program::get_program_build_info(handle.0, device.0, cl::CL_PROGRAM_BUILD_LOG);
                let log = log.map(String::from).unwrap_or_default();
                build_failure(failed("clBuildProgram")(status), log.trim())
            },
        )?;
        Ok(Self { owned, device })
    }

    fn info(&self, property: u32) -> Result<cl3::info_type::InfoType> {
        program::get_program_info(self.owned.0.0, property).map_err(failed("clGetProgramInfo"))
    }
}

impl backend::Program for Program {
    fn binary(&self) -> Result<Vec<u8>> {
        // The program has a binary for each device of the context; only ours is built.
        let devices = self.info(cl::CL_PROGRAM_DEVICES)?.to_vec_intptr();
        let binaries = self.info(cl::CL_PROGRAM_BINARIES)?.to_vec_vec_uchar();
        let mut pairs = devices.into_iter().zip(binaries);
        let ours = pairs.find(|(device, _)| *device == self.device.0 as isize);
        Ok(ours.map(|(_, binary)| binary).unwrap_or_default())
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let names = String::from(self.info(cl::CL_PROGRAM_KERNEL_NAMES)?);
        Ok(names.split_terminator(';').map(str::to_owned).collect())
    }

    fn kernel(
        &self,
        name: &CStr,
        follows_stored_pointers: bool,
    ) -> Result<Box<dyn backend::Kernel>> {
        let handle = kernel::create_kernel(self.owned.0.0, name);
        let kernel = Kernel {
            handle: Handle(handle.map_err(failed("clCreateKernel"))?),
            program: self.clone(),
        };
        // The first two move nothing, so no kernel needs to be denied them.
        let accesses = [
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
            cl::CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
        ];
        for &access in &accesses[..if follows_stored_pointers { 3 } else { 2 }] {
            let on: *const cl::cl_bool = &cl::CL_TRUE;
            let size = size_of::<cl::cl_bool>();
            // SAFETY: these properties take a `cl_bool`.
            unsafe { kernel::set_kernel_exec_info(kernel.handle.0, access, size, on.cast()) }
                .map_err(failed("clSetKernelExecInfo"))?;
        }
        Ok(Box::new(kernel))
    }
}

struct Kernel {
    handle: Handle,
    program: Program,
}

impl backend::Kernel for Kernel {
    fn raw(&self) -> RawKernel {
        RawKernel(self.handle.0)
    }

    fn raw_program(&self) -> *mut c_void {
        self.program.owned.0.0
    }

    fn limits(&self) -> Result<KernelLimits> {
        let info = |property| {
            kernel::get_kernel_work_group_info(self.handle.0, self.program.device.0, property)
                .map_err(failed("clGetKernelWorkGroupInfo"))
        };
        let required = info(cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?.to_vec_size();
        Ok(KernelLimits {
            max_group_threads: info(cl::CL_KERNEL_WORK_GROUP_SIZE)?.to_size() as u64,
            required_group: match required[..] {
                [x, y, z] if x > 0 => Some([x as u32, y as u32, z as u32]),
                _ => None,
            },
            static_local_bytes: info(cl::CL_KERNEL_LOCAL_MEM_SIZE)?.to_ulong(),
        })
    }

    fn parameter_sizes(&self) -> Result<Vec<u32>> {
        Err(Error::driver("OpenCL does not report parameter sizes"))
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: this is our one reference.
        let _ = unsafe { kernel::release_kernel(self.handle.0) };
    }
}
