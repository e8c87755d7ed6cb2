use std::ffi::CString;
use std::fmt;
use std::sync::Arc;

use super::arguments::Class;
use super::runtime;
use crate::error::{Error, Result};
use crate::runtime::handle::{KernelHandle, ModuleHandle};
use crate::runtime::programs::modules;
use crate::runtime::{self, lifecycle};

/// Kernels in SPIR-V, SPIR-V text or a native binary. Each device builds them when it needs them.
#[derive(Clone, Debug)]
pub struct Module(Arc<Loaded>);

#[derive(Debug)]
struct Loaded(ModuleHandle);

/// A kernel of a [`Module`], which it keeps loaded. Any thread can launch it, on any device.
#[derive(Clone)]
pub struct Kernel {
    _module: Module,
    name: Arc<str>,
    pub(super) handle: KernelHandle,
    parameters: Arc<[Class]>,
}

impl Module {
    /// Checks the module, and needs no device.
    pub fn load(content: impl AsRef<[u8]>) -> Result<Self> {
        modules().load(content.as_ref()).map(|handle| Self(Arc::new(Loaded(handle))))
    }

    /// Finds a kernel, and builds it for the preferred device so that faults show early.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let runtime = runtime()?;
        let c_name = CString::new(name)
            .map_err(|_| Error::new("a kernel's name cannot hold a NUL", "pass the plain name"))?;
        let handle = runtime.programs.get_function(self.0.0, &c_name, runtime.devices.current())?;
        let (module, index) = runtime.programs.modules.of_kernel(handle)?;
        let function = module.function(index).ok_or_else(|| handle.0.invalid("function"))?;
        let parameters = match module.signature(function) {
            Some(signature) => signature.parameters.iter().map(Class::of).collect(),
            None => {
                let sizes = runtime.programs.native_parameter_sizes(&module, function)?;
                sizes.into_iter().map(Class::Unknown).collect()
            }
        };
        Ok(Kernel { _module: self.clone(), name: name.into(), handle, parameters })
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let evicted = modules().unload(self.0).unwrap_or_default();
        match lifecycle::check_open().map(|()| lifecycle::started()) {
            // The next call meets the cause of any failure again.
            Ok(Some(runtime)) => drop(runtime.programs.retire(evicted)),
            Ok(None) => {}
            // The driver may be gone.
            Err(_) => std::mem::forget(evicted),
        }
    }
}

impl Kernel {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The runtime checks the count.
    #[inline(always)]
    pub(super) fn check(&self, arguments: &[Class]) -> Result<()> {
        let mut pairs = self.parameters.iter().zip(arguments);
        match pairs.position(|(parameter, &argument)| !parameter.takes(argument)) {
            Some(index) => Err(self.mismatch(index, arguments[index])),
            None => Ok(()),
        }
    }

    #[cold]
    fn mismatch(&self, index: usize, argument: Class) -> Error {
        let (name, parameter) = (&self.name, self.parameters[index]);
        Error::new(
            format!(
                "kernel `{name}`: argument {index} is {argument}, and the kernel takes {parameter}"
            ),
            "`mgpu inspect` prints the signature; a literal needs its suffix, as in 1u64 or 2.5f32",
        )
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Class::to_string).collect();
        write!(f, "{}({})", self.name, parameters.join(", "))
    }
}

/// The sizes of a launch. Index 0 is X.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// In work-groups.
    pub grid: [usize; 3],
    /// In work-items.
    pub group: [usize; 3],
    /// For `gpu.dynamic_shared_memory`, or a pointer to workgroup memory.
    pub local_bytes: usize,
}

impl Shape {
    pub const fn new(grid: [usize; 3], group: [usize; 3]) -> Self {
        Self { grid, group, local_bytes: 0 }
    }

    /// `groups` work-groups of `group_size` work-items, along X.
    pub const fn linear(groups: usize, group_size: usize) -> Self {
        Self::new([groups, 1, 1], [group_size, 1, 1])
    }

    pub const fn with_local_bytes(self, local_bytes: usize) -> Self {
        Self { local_bytes, ..self }
    }

    /// A size that does not fit stays too large, and is refused as that.
    #[inline(always)]
    pub(super) fn for_runtime(&self) -> runtime::Shape {
        let signed = |size: usize| isize::try_from(size).unwrap_or(isize::MAX);
        runtime::Shape {
            grid: self.grid.map(signed),
            group: self.group.map(signed),
            local_bytes: self.local_bytes.try_into().unwrap_or(i32::MAX),
            is_cooperative: false,
        }
    }
}
