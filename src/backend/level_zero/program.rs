//! Builds Level Zero modules and their kernels.

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;

use level_zero_sys as ze;

use super::lists::{compute_engines, queue_groups};
use super::loader::{call, check, enumerate, status, unwrapped};
use super::{Context, Driver};
use crate::backend::foreign::{Handle, build_failure, text};
use crate::backend::{self, ArgumentKind, DeviceIndex, KernelLimits, Launch, RawKernel, Source};
use crate::error::{Error, ErrorKind, Result};

pub struct Program(Arc<Module>);

struct Module {
    driver: Driver,
    device: Handle<ze::_ze_device_handle_t>,
    handle: Handle<ze::_ze_module_handle_t>,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: each kernel holds the module, so all of them are destroyed by now.
        let _ = unsafe { call!(self.driver.loader, zeModuleDestroy(self.handle.0)) };
    }
}

impl Program {
    pub fn build(
        context: &Context,
        device: DeviceIndex,
        source: Source,
        flags: &CStr,
    ) -> Result<Self> {
        let (format, bytes) = match source {
            Source::Spirv(words) => (ze::ZE_MODULE_FORMAT_IL_SPIRV, bytemuck::cast_slice(words)),
            Source::Saved(bytes) | Source::Native(bytes) => (ze::ZE_MODULE_FORMAT_NATIVE, bytes),
        };
        let description = ze::ze_module_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_MODULE_DESC,
            format,
            inputSize: bytes.len(),
            pInputModule: bytes.as_ptr(),
            pBuildFlags: flags.as_ptr(),
            ..Default::default()
        };
        let (loader, device) = (context.driver.loader, context.devices[device].0);
        let (mut handle, mut log) = (null_mut(), null_mut());
        // SAFETY: the description's pointers outlive the call.
        let status = unsafe {
            status!(
                loader,
                zeModuleCreate(context.handle.0, device, &description, &mut handle, &mut log)
            )
        };
        let log = take_log(loader, log);
        check("zeModuleCreate", status).map_err(|cause| explain(cause, status, source, &log))?;
        Ok(Self(Arc::new(Module {
            driver: context.driver.clone(),
            device: Handle(device),
            handle: Handle(handle),
        })))
    }
}

/// Blames the module only where it is at fault: a lost device or full memory keeps its own error.
fn explain(cause: Error, status: ze::ze_result_t, source: Source, log: &str) -> Error {
    let is_refused = matches!(
        status,
        ze::ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
            | ze::ZE_RESULT_ERROR_MODULE_LINK_FAILURE
            | ze::ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
            | ze::ZE_RESULT_ERROR_INVALID_ARGUMENT
    );
    match source {
        _ if !is_refused && log.is_empty() => cause,
        Source::Native(_) => Error::of(
            ErrorKind::BuildFailed,
            format!("the driver refused the native binary ({cause})\n{log}").trim_end(),
            "compile it for this device with a current ocloc, or use SPIR-V (format=isa)",
        ),
        _ => build_failure(cause, log),
    }
}

/// Reads and destroys a build log, which a failed call may have left null.
fn take_log(loader: &ze::Loader, log: ze::ze_module_build_log_handle_t) -> String {
    if log.is_null() {
        return String::new();
    }
    let read = || -> Result<String> {
        let mut size = 0;
        // SAFETY: the log is ours, and the buffer has the size that the driver asked for.
        unsafe {
            call!(loader, zeModuleBuildLogGetString(log, &mut size, null_mut()))?;
            let mut bytes = vec![0u8; size + 1];
            let buffer = bytes.as_mut_ptr().cast();
            call!(loader, zeModuleBuildLogGetString(log, &mut size, buffer))?;
            Ok(text(&bytes))
        }
    };
    let text = read().unwrap_or_default();
    // SAFETY: the log is ours.
    let _ = unsafe { call!(loader, zeModuleBuildLogDestroy(log)) };
    text
}

impl backend::Program for Program {
    fn binary(&self) -> Result<Vec<u8>> {
        let (loader, module, mut size) = (self.0.driver.loader, self.0.handle.0, 0);
        // SAFETY: the buffer has the size that the driver asked for.
        unsafe {
            call!(loader, zeModuleGetNativeBinary(module, &mut size, null_mut()))?;
            let mut binary = vec![0; size];
            call!(loader, zeModuleGetNativeBinary(module, &mut size, binary.as_mut_ptr()))?;
            Ok(binary)
        }
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: `enumerate` passes room for `count` items.
        let names = enumerate(null(), |count, names| unsafe {
            call!(self.0.driver.loader, zeModuleGetKernelNames(self.0.handle.0, count, names))
        })?;
        // SAFETY: the names are C strings that live as long as the module.
        let owned = |name| text(unsafe { CStr::from_ptr(name) }.to_bytes());
        Ok(names.into_iter().map(owned).collect())
    }

    fn kernel(
        &self,
        name: &CStr,
        follows_stored_pointers: bool,
    ) -> Result<Box<dyn backend::Kernel>> {
        let description = ze::ze_kernel_desc_t {
            stype: ze::ZE_STRUCTURE_TYPE_KERNEL_DESC,
            pKernelName: name.as_ptr(),
            ..Default::default()
        };
        let (loader, mut handle) = (self.0.driver.loader, null_mut());
        // SAFETY: the name outlives the call.
        unsafe { call!(loader, zeKernelCreate(self.0.handle.0, &description, &mut handle)) }?;
        let kernel = Kernel { handle: Handle(handle), module: self.0.clone() };
        // These two move nothing, so no kernel needs to be denied them.
        let mut access =
            ze::ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ze::ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
        if follows_stored_pointers {
            access |= ze::ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        }
        // SAFETY: no other thread has the new kernel.
        unsafe { call!(loader, zeKernelSetIndirectAccess(handle, access)) }?;
        Ok(Box::new(kernel))
    }
}

struct Kernel {
    handle: Handle<ze::_ze_kernel_handle_t>,
    module: Arc<Module>,
}

impl Kernel {
    /// The properties, and the largest work-group (0 if the driver does not say).
    fn properties(&self) -> Result<(ze::ze_kernel_properties_t, u32)> {
        let driver = &self.module.driver;
        let mut largest = ze::ze_kernel_max_group_size_properties_ext_t {
            stype: ze::ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES,
            ..Default::default()
        };
        let mut properties = ze::ze_kernel_properties_t {
            stype: ze::ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES,
            ..Default::default()
        };
        if driver.has(ze::ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME) {
            properties.pNext = (&raw mut largest).cast();
        }
        // SAFETY: both structures outlive the call.
        unsafe { call!(driver.loader, zeKernelGetProperties(self.handle.0, &mut properties)) }?;
        properties.pNext = null_mut();
        Ok((properties, largest.maxGroupSize))
    }
}

impl backend::Kernel for Kernel {
    fn raw(&self) -> RawKernel {
        RawKernel(self.handle.0.cast())
    }

    fn raw_program(&self) -> *mut c_void {
        self.module.handle.0.cast()
    }

    fn limits(&self) -> Result<KernelLimits> {
        let (it, largest) = self.properties()?;
        let required = [it.requiredGroupSizeX, it.requiredGroupSizeY, it.requiredGroupSizeZ];
        Ok(KernelLimits {
            max_group_threads: if largest == 0 { u64::MAX } else { largest.into() },
            required_group: (required[0] > 0).then_some(required),
            static_local_bytes: it.localMemSize.into(),
        })
    }

    fn most_cooperating_groups(&self, launch: &Launch) -> Result<u64> {
        let (loader, kernel, mut most) = (self.module.driver.loader, self.handle.0, 0);
        let flag = ze::ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
        if compute_engines(&queue_groups(loader, self.module.device.0)?)?.1 & flag == 0 {
            return Ok(1);
        }
        let [x, y, z] = launch.group.map(|size| size as u32);
        // SAFETY: the caller has the kernel to itself. The answer depends on these sizes.
        unsafe {
            for (index, it) in
                (0..).zip(launch.arguments).filter(|it| it.1.kind == ArgumentKind::Local)
            {
                call!(loader, zeKernelSetArgumentValue(kernel, index, it.bytes, null()))?;
            }
            call!(loader, zeKernelSetGroupSize(kernel, x, y, z))?;
            call!(loader, zeKernelSuggestMaxCooperativeGroupCount(kernel, &mut most))?;
        }
        Ok(most.into())
    }

    fn parameter_sizes(&self) -> Result<Vec<u32>> {
        let driver = &self.module.driver;
        let (name, mut address) = (c"zexKernelGetArgumentSize".as_ptr(), null_mut());
        // SAFETY: the type is the extension's own for this name; a failure leaves it `None`.
        let size_of_argument = unsafe {
            let _ = call!(
                driver.loader,
                zeDriverGetExtensionFunctionAddress(driver.handle.0, name, &mut address)
            );
            std::mem::transmute::<*mut c_void, ze::zex_pfnKernelGetArgumentSize_t>(address)
        };
        let size_of_argument = size_of_argument.ok_or_else(|| {
            Error::of(
                ErrorKind::Unsupported,
                "the driver cannot report the argument sizes of a native binary",
                "update the GPU driver, or compile the kernels to SPIR-V (format=isa)",
            )
        })?;
        let kernel = unwrapped(driver.loader, ze::ZEL_HANDLE_KERNEL, self.handle.0.cast()).cast();
        let size = |index| {
            let mut size = 0;
            // SAFETY: the index is below the kernel's argument count.
            let status = unsafe { size_of_argument(kernel, index, &mut size) };
            check("zexKernelGetArgumentSize", status).map(|()| size)
        };
        (0..self.properties()?.0.numKernelArgs).map(size).collect()
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        // SAFETY: the owner has waited for the kernel's launches.
        let _ = unsafe { call!(self.module.driver.loader, zeKernelDestroy(self.handle.0)) };
    }
}
