//! A module's kernels, found by name.

use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;

use super::instance::follows_stored_pointers;
use super::{INDEX_BITS, Image, Instance, Module, Programs, Variant, support};
use crate::backend::{Argument, ArgumentKind, DeviceIndex, PerDevice, Program};
use crate::error::{Error, Result};
use crate::runtime::checker::MOST_CHECKED_PARAMETERS;
use crate::runtime::handle::{Handle, KernelHandle, Kind, ModuleHandle};
use crate::spirv;
use crate::sync::{Mutex, Rank};

const NAMES_LISTED: usize = 50;

pub struct Functions {
    by_name: HashMap<Box<[u8]>, usize>,
    /// For SPIR-V, in the order of the module's kernels.
    all: Vec<Function>,
}

pub struct Function {
    pub name: Arc<str>,
    index: usize,
    /// The kernel's `gpu.dynamic_shared_memory` makes the build depend on the launch.
    pub has_dynamic_local_memory: bool,
    /// It has other kernels beside it, and shares no variable with them.
    can_be_built_alone: bool,
    checks_locals: bool,
    /// A bit for each device on which `get_function` has nothing left to do.
    prepared: AtomicU64,
    /// For each device, the driver's kernels. The lock is held from the first argument until the
    /// launch is submitted, because a driver's kernel holds its arguments.
    pub instances: PerDevice<Mutex<Vec<Instance>>>,
}

impl Module {
    #[inline]
    pub fn function(&self, index: usize) -> Option<&Function> {
        self.functions.get()?.all.get(index)
    }

    /// `None` for a native binary.
    pub fn signature(&self, function: &Function) -> Option<&spirv::Kernel> {
        match &self.image {
            Image::Spirv(module) => module.kernels().get(function.index),
            Image::Native(_) => None,
        }
    }

    /// How far the kernel reaches through each local pointer, in a block of these sizes.
    pub fn local_reaches(&self, function: &Function, block: [u64; 3]) -> Vec<spirv::Reach> {
        match &self.image {
            Image::Spirv(module) => module.local_reaches(function.index, block).unwrap_or_default(),
            Image::Native(_) => Vec::new(),
        }
    }

    #[inline]
    fn handle_of(&self, function: &Function) -> KernelHandle {
        KernelHandle(Handle::new(Kind::Function, self.serial << INDEX_BITS | function.index as u64))
    }
}

fn can_check_locals(module: &spirv::Module, index: usize) -> bool {
    let parameters = &module.kernels()[index].parameters;
    parameters.len() <= MOST_CHECKED_PARAMETERS
        && parameters.iter().any(|it| it.used && it.kind == spirv::ParameterKind::LocalPointer)
        && matches!(module.with_local_checks(index), Ok(Some(_)))
}

impl Functions {
    #[inline(always)]
    fn named(&self, name: &CStr) -> Option<&Function> {
        // Most modules have a few kernels, and comparing is cheaper than hashing.
        let name = name.to_bytes();
        if self.all.len() <= 4 {
            return self.all.iter().find(|it| it.name.as_bytes() == name);
        }
        self.all.get(*self.by_name.get(name)?)
    }

    fn unknown(&self, name: &CStr) -> Error {
        let listed = self.all.iter().take(NAMES_LISTED);
        let mut names: Vec<_> = listed.map(|function| format!("`{}`", function.name)).collect();
        if self.all.len() > NAMES_LISTED {
            names.push(format!("and {} more", self.all.len() - NAMES_LISTED));
        }
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Error::new(
            format!("the module has no kernel `{}`; its kernels: {known}", name.to_string_lossy()),
            "use the plain name of a gpu.func that is marked `kernel`",
        )
    }
}

impl Programs {
    /// Finds a kernel, and builds it for `device` so that faults show early.
    #[inline(always)]
    pub fn get_function(
        &self,
        ModuleHandle(module): ModuleHandle,
        name: &CStr,
        device: DeviceIndex,
    ) -> Result<KernelHandle> {
        let table = self.modules.0.read();
        let module = table.loaded(module.payload(Kind::Module), module, "module")?;
        if let Some(function) = module.functions.get().and_then(|all| all.named(name))
            && function.prepared.load(Relaxed) >> device.0 & 1 == 1
        {
            return Ok(module.handle_of(function));
        }
        let module = module.clone();
        drop(table);
        self.prepare_function(&module, name, device)
    }

    #[cold]
    fn prepare_function(
        &self,
        module: &Module,
        name: &CStr,
        device: DeviceIndex,
    ) -> Result<KernelHandle> {
        let functions = match module.functions.get() {
            Some(functions) => functions,
            None => {
                let listed = self.list_functions(module, device)?;
                module.functions.get_or_init(|| listed)
            }
        };
        let function = functions.named(name).ok_or_else(|| functions.unknown(name))?;
        let prepared = match function.has_dynamic_local_memory {
            true => self.check_support(module, function, device),
            false => self.instantiate(
                module,
                function,
                device,
                self.variant(module, function, device, 0),
            ),
        };
        // The launch may come on a stream of a different device, and then it is the judge.
        if self.devices.all().iter().all(|it| it.model == self.devices.info(device).model) {
            prepared?;
        }
        function.prepared.fetch_or(1 << device.0, Relaxed);
        Ok(module.handle_of(function))
    }

    fn list_functions(&self, module: &Module, device: DeviceIndex) -> Result<Functions> {
        let kernels: Vec<(String, bool)> = match &module.image {
            Image::Spirv(spirv) => {
                let facts = |it: &spirv::Kernel| (it.name.clone(), it.uses_dynamic_local_memory);
                spirv.kernels().iter().map(facts).collect()
            }
            Image::Native(_) => {
                // Any device that the binary was made for can tell.
                let on = |device| self.program(module, device, Variant::default());
                let elsewhere =
                    |error| self.devices.indices().find_map(|it| on(it).ok()).ok_or(error);
                let names = on(device).or_else(elsewhere)?.kernel_names()?;
                names.into_iter().map(|name| (name, false)).collect()
            }
        };
        if kernels.len() >> INDEX_BITS != 0 {
            return Err(Error::new("the module has over a million kernels", "split it"));
        }
        let separable = match &module.image {
            Image::Spirv(spirv) if kernels.len() == 1 || spirv.shares_variables() == Ok(false) => {
                Some(spirv)
            }
            _ => None,
        };
        let can_be_built_alone = separable.is_some() && kernels.len() > 1;
        let function =
            |(index, (name, has_dynamic_local_memory)): (usize, (String, bool))| Function {
                name: name.into(),
                index,
                has_dynamic_local_memory,
                can_be_built_alone,
                checks_locals: self.settings.check
                    && separable.is_some_and(|it| can_check_locals(it, index)),
                prepared: AtomicU64::new(0),
                instances: self
                    .devices
                    .indices()
                    .map(|_| Mutex::new(Rank::Kernel, Vec::new()))
                    .collect(),
            };
        let all: Vec<_> = kernels.into_iter().enumerate().map(function).collect();
        let by_name = all.iter().map(|it| (it.name.as_bytes().into(), it.index)).collect();
        Ok(Functions { by_name, all })
    }

    /// From the first device that takes the native binary. A local pointer's is 0.
    pub fn native_parameter_sizes(
        &self,
        module: &Module,
        function: &Function,
    ) -> Result<Vec<usize>> {
        let on = |device| {
            self.instantiate(module, function, device, Variant::default())?;
            let instances = function.instances[device].lock();
            let size = |argument: &Argument| {
                if argument.kind == ArgumentKind::Local { 0 } else { argument.bytes }
            };
            Ok(instances.iter().take(1).flat_map(|it| &it.arguments).map(size).collect())
        };
        let elsewhere = |error| self.devices.indices().find_map(|it| on(it).ok()).ok_or(error);
        on(self.devices.current()).or_else(elsewhere)
    }

    /// The build that a launch needs now.
    #[inline]
    pub fn variant(
        &self,
        module: &Module,
        function: &Function,
        device: DeviceIndex,
        dynamic_local_bytes: u32,
    ) -> Variant {
        let large_blocks = self.devices.has_large_blocks()
            && self.devices.info(device).quirks.large_block_flag.is_some()
            && matches!(module.image, Image::Spirv(_));
        let checks_locals = function.checks_locals;
        let is_alone =
            function.can_be_built_alone && self.devices.info(device).quirks.mixes_up_kernels;
        let kernel = (is_alone || checks_locals).then_some(function.index);
        Variant { dynamic_local_bytes, large_blocks, kernel, checks_locals }
    }

    fn check_support(
        &self,
        module: &Module,
        function: &Function,
        device: DeviceIndex,
    ) -> Result<()> {
        let Image::Spirv(spirv) = &module.image else {
            return Ok(());
        };
        let adapted = self.adapted(module, device)?;
        let spirv = adapted.as_ref().map_or(spirv, |it| it.module_or(spirv));
        let kernel = &spirv.kernels()[function.index];
        let obstacles = support::obstacles(spirv, kernel, self.devices.info(device));
        obstacles.into_iter().next().map_or(Ok(()), Err)
    }

    /// Adds the instance for `variant`, if it is missing.
    #[cold]
    pub fn instantiate(
        &self,
        module: &Module,
        function: &Function,
        device: DeviceIndex,
        variant: Variant,
    ) -> Result<()> {
        self.check_support(module, function, device)?;
        let xe =
            self.adapted(module, device)?.map(|it| it.launch(&function.name)).unwrap_or_default();
        let create = |program: Arc<dyn Program>| {
            let mut instances = function.instances[device].lock();
            if !instances.iter().any(|instance| instance.variant == variant) {
                // A name from the module or the driver holds no NUL.
                let name = CString::new(function.name.as_bytes()).unwrap_or_default();
                let (signature, prints) =
                    (module.signature(function), module.image.may_print(function.index));
                let visit = self.devices.visit()?;
                let kernel =
                    visit.adopt(program.kernel(&name, follows_stored_pointers(signature))?)?;
                instances.push(Instance::new(
                    kernel,
                    signature,
                    variant,
                    prints,
                    self.profiler.is_some() || self.settings.timing.is_some(),
                    xe,
                )?);
            }
            Ok(())
        };
        let created = self
            .program(module, device, variant)
            .and_then(|program| self.allocator.with_reclaim(|| create(program.clone())));
        created.map_err(|error: Error| {
            error.context(format_args!("kernel `{}`", function.name)).on(self.devices.info(device))
        })
    }
}
