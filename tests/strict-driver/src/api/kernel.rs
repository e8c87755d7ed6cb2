//! Kernels and their arguments.

use std::ffi::CStr;

use level_zero_sys::*;

use super::device::{LOCAL_MEMORY, MAX_GROUP_SIZE};
use super::{chain, check_type, items, unoffered};
use crate::call::{Exclusive, Outcome, call, is_lost, require};
use crate::protocol::Argument;
use crate::settings::{Feature, SETTINGS};
use crate::spirv::Parameter;
use crate::state::{self, Bound, Handle, Kernel, Launch, Place, State};

impl Kernel {
    fn name(&self) -> String {
        self.signature.name.to_string_lossy().into_owned()
    }

    fn declared_local_memory(&self) -> u32 {
        let (name, sizes) = (self.name(), &self.module.binary.local_memory);
        sizes.iter().find(|entry| entry.0 == name).map_or(0, |entry| entry.1)
    }

    /// The mock checks a cooperative launch against this, but runs its work-groups as any others.
    pub fn most_cooperating_groups(&self) -> u32 {
        const RESIDENT_THREADS: u32 = 4096;
        let Some(size) = self.group_size else {
            violation!("kernel {} has no group size", self.name())
        };
        RESIDENT_THREADS / size.iter().product::<u32>().next_multiple_of(16)
    }

    fn parameter(&self, index: u32) -> Outcome<Parameter> {
        let parameter = self.signature.parameters.get(index as usize);
        parameter.copied().ok_or(ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX)
    }

    /// A launch uses whatever was set last, so one thread must own the kernel until it appends.
    fn claim(&mut self) {
        // SAFETY: the call has no preconditions.
        let thread = unsafe { libc::gettid() };
        if self.preparer.replace(thread).is_some_and(|other| other != thread) {
            violation!("another thread is setting up a launch of kernel {}", self.name());
        }
    }
}

/// Takes the kernel's state for one launch, with the blocks that its arguments point into.
pub fn capture(
    state: &mut State,
    handle: Handle,
    place: Place,
    group_count: [u32; 3],
) -> Outcome<(Launch, Vec<usize>)> {
    let kernel = state.kernels.get(handle);
    kernel.claim();
    kernel.preparer = None;
    let name = kernel.name();
    if kernel.module.place != place {
        violation!("kernel {name} was built for another device or context");
    }
    if group_count.contains(&0) {
        violation!("kernel {name} is launched with no work-groups");
    }
    let Some(group_size) = kernel.group_size else { violation!("kernel {name} has no group size") };

    let (mut arguments, mut blocks) = (Vec::new(), Vec::new());
    let mut local_memory = kernel.declared_local_memory() as usize;
    for (index, bound) in kernel.arguments.iter().enumerate() {
        let Some(Bound { value, block }) = bound else {
            violation!("argument {index} of kernel {name} was never set")
        };
        if let Some(block) = block {
            if state.blocks.get(&block.start).is_none_or(|live| live.id != block.id) {
                violation!("argument {index} of kernel {name} was freed after it was set");
            }
            blocks.push(block.start);
        }
        if let Argument::Local(size) = value {
            local_memory += size;
        }
        arguments.push(value.clone());
    }
    require(local_memory <= LOCAL_MEMORY as usize, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)?;
    kernel.users += 1;
    let launch = Launch {
        kernel: handle,
        module: kernel.module.clone(),
        name,
        arguments,
        group_size,
        group_count,
        indirect_access: kernel.indirect_access,
    };
    Ok((launch, blocks))
}

pub unsafe extern "C" fn zeKernelCreate(
    module: Handle,
    description: &ze_kernel_desc_t,
    kernel: &mut Handle,
) -> ze_result_t {
    call("zeKernelCreate", || {
        check_type(description.stype, ZE_STRUCTURE_TYPE_KERNEL_DESC);
        // SAFETY: the name is a C string.
        let name = unsafe { CStr::from_ptr(description.pKernelName) };
        let mut state = state::lock();
        let module = state.modules.get(module).clone();
        let signature = module.kernels.iter().find(|kernel| *kernel.name == *name).cloned();
        let signature = signature.ok_or(ZE_RESULT_ERROR_INVALID_KERNEL_NAME)?;
        *kernel = state.kernels.add(Kernel {
            module,
            arguments: vec![None; signature.parameters.len()],
            group_size: signature.required_group_size,
            signature,
            indirect_access: 0,
            preparer: None,
            users: 0,
        });
        Ok(())
    })
}

pub extern "C" fn zeKernelDestroy(kernel: Handle) -> ze_result_t {
    call("zeKernelDestroy", || {
        let _alone = Exclusive::enter(kernel, "kernel");
        let kernel = state::lock().kernels.remove(kernel);
        if kernel.users != 0 && !is_lost() {
            violation!("kernel {} is destroyed while unfinished work uses it", kernel.name());
        }
        Ok(())
    })
}

pub extern "C" fn zeKernelSetGroupSize(kernel: Handle, x: u32, y: u32, z: u32) -> ze_result_t {
    call("zeKernelSetGroupSize", || {
        let size = [x, y, z];
        let mut state = state::lock();
        let kernel = state.kernels.get(kernel);
        require(!size.contains(&0), ZE_RESULT_ERROR_INVALID_ARGUMENT)?;
        let allowed = x.saturating_mul(y).saturating_mul(z) <= MAX_GROUP_SIZE
            && kernel.signature.required_group_size.is_none_or(|required| required == size);
        require(allowed, ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION)?;
        kernel.claim();
        kernel.group_size = Some(size);
        Ok(())
    })
}

pub extern "C" fn zeKernelSuggestMaxCooperativeGroupCount(
    kernel: Handle,
    most: &mut u32,
) -> ze_result_t {
    call("zeKernelSuggestMaxCooperativeGroupCount", || {
        let mut state = state::lock();
        let kernel = state.kernels.get(kernel);
        *most = kernel.most_cooperating_groups();
        // The caller may give up, and another thread prepare the next launch.
        kernel.preparer = None;
        Ok(())
    })
}

pub unsafe extern "C" fn zeKernelSetArgumentValue(
    handle: Handle,
    index: u32,
    size: usize,
    value: *const u8,
) -> ze_result_t {
    call("zeKernelSetArgumentValue", || {
        // SAFETY: a value has that size.
        let bytes = (!value.is_null()).then(|| unsafe { items(value, size) });
        let mut state = state::lock();
        let kernel = state.kernels.get(handle);
        let wrong = |what: &str| -> ! {
            violation!("argument {index} of kernel {} needs {what}", kernel.name())
        };
        let value = match (kernel.parameter(index)?, bytes) {
            (Parameter::Local, None) if size != 0 => Argument::Local(size),
            (Parameter::Local, _) => wrong("a size of local memory and no value"),
            (Parameter::Pointer, None) => Argument::Pointer(0),
            (Parameter::Pointer, Some(bytes)) => Argument::Pointer(usize::from_ne_bytes(
                bytes.try_into().unwrap_or_else(|_| wrong("a pointer of 8 bytes")),
            )),
            // Intel's driver copies at most the declared size, and accepts less without a word.
            (Parameter::Value { size: declared, .. }, Some(bytes)) if size >= declared => {
                Argument::Value(bytes[..declared].to_vec())
            }
            (Parameter::Value { size, .. }, _) => wrong(&format!("a value of {size} bytes")),
        };
        kernel.claim();
        let block = match value {
            Argument::Pointer(address) => state.block_at(address).copied(),
            _ => None,
        };
        state.kernels.get(handle).arguments[index as usize] = Some(Bound { value, block });
        Ok(())
    })
}

pub extern "C" fn zeKernelSetIndirectAccess(kernel: Handle, flags: u32) -> ze_result_t {
    call("zeKernelSetIndirectAccess", || {
        let _alone = Exclusive::enter(kernel, "kernel");
        state::lock().kernels.get(kernel).indirect_access = flags;
        Ok(())
    })
}

pub unsafe extern "C" fn zeKernelGetProperties(
    kernel: Handle,
    properties: &mut ze_kernel_properties_t,
) -> ze_result_t {
    call("zeKernelGetProperties", || {
        check_type(properties.stype, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
        let mut state = state::lock();
        let kernel = state.kernels.get(kernel);
        let [x, y, z] = kernel.signature.required_group_size.unwrap_or_default();
        *properties = ze_kernel_properties_t {
            stype: properties.stype,
            pNext: properties.pNext,
            numKernelArgs: kernel.arguments.len() as u32,
            requiredGroupSizeX: x,
            requiredGroupSizeY: y,
            requiredGroupSizeZ: z,
            maxSubgroupSize: 16,
            maxNumSubgroups: MAX_GROUP_SIZE / 16,
            localMemSize: kernel.declared_local_memory(),
            ..Default::default()
        };
        // SAFETY: the chain is the caller's, and a structure is what its type says.
        unsafe {
            for (stype, extension) in chain(properties.pNext) {
                if stype != ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES {
                    unoffered(stype);
                } else if SETTINGS.has(Feature::KernelGroupSize) {
                    let limit = extension.cast::<ze_kernel_max_group_size_properties_ext_t>();
                    (*limit).maxGroupSize = MAX_GROUP_SIZE;
                }
            }
        }
        Ok(())
    })
}

pub extern "C" fn zexKernelGetArgumentSize(
    kernel: Handle,
    index: u32,
    size: &mut u32,
) -> ze_result_t {
    call("zexKernelGetArgumentSize", || {
        *size = match state::lock().kernels.get(kernel).parameter(index)? {
            Parameter::Value { size, .. } => size as u32,
            Parameter::Pointer => 8,
            Parameter::Local => 0,
        };
        Ok(())
    })
}
