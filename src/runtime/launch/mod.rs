//! Launches. Once a kernel has run, launching it again allocates nothing.

mod instance;
mod reach;
mod repeat;
mod shape;

use super::handle::Handle;
use super::modules::support::too_much_local_memory;
use super::modules::{self, Function, Module};
use super::profiler::Work;
use super::registration::{Regions, pause};
use super::{Runtime, Stream};
use crate::backend::{Command, Launch};
use crate::error::{Error, Result};
use instance::Slot;
pub use instance::{Instance, Parameters};
use reach::Reach;
pub use shape::Shape;
use shape::Sizes;

/// `gpu.dynamic_shared_memory` is built in powers of two from this size, to bound the rebuilds.
const SMALLEST_DYNAMIC_LOCAL: u64 = 1024;

/// A launch whose handles and sizes have been checked.
struct Request<'a> {
    module: &'a Module,
    function: &'a Function,
    sizes: Sizes,
    likeness: repeat::Likeness,
    /// What `smem` asks for a local pointer.
    local_bytes: u64,
    /// What `smem` asks for `gpu.dynamic_shared_memory`'s variable.
    dynamic_local_bytes: u32,
    stream: Stream,
    parameters: Parameters,
}

impl Runtime {
    /// # Safety
    /// Each of `parameters` points at a value of its parameter's type. Memory that the kernel uses
    /// and that is not from [`Runtime::allocate`] stays valid until the kernel is done.
    #[inline(always)]
    pub unsafe fn launch(
        &'static self,
        handle: Handle,
        shape: &Shape,
        stream: Stream,
        parameters: Parameters,
    ) -> Result<()> {
        let (module, index) = modules::module_of_function(handle)?;
        let function = module.function(index).ok_or_else(|| handle.invalid("function"))?;
        // SAFETY: the caller's promise.
        unsafe {
            match self.repeat_launch(function, shape, stream, parameters)? {
                true => Ok(()),
                false => self.launch_anew(&module, function, *shape, stream, parameters),
            }
        }
    }

    /// # Safety
    /// As for [`Runtime::launch`].
    #[inline(never)]
    unsafe fn launch_anew(
        &'static self,
        module: &Module,
        function: &Function,
        shape: Shape,
        stream: Stream,
        parameters: Parameters,
    ) -> Result<()> {
        let Some(sizes) = shape.sizes().map_err(self.blame_kernel(function, stream))? else {
            return Ok(());
        };
        let mut request = Request {
            module,
            likeness: self.likeness(&shape, parameters),
            function,
            sizes,
            local_bytes: shape.local_bytes as u64,
            dynamic_local_bytes: 0,
            stream,
            parameters,
        };
        if function.has_dynamic_local_memory {
            request.dynamic_local_bytes = self.dynamic_local_bytes(&request)?;
            request.local_bytes = 0;
        }
        // SAFETY: the caller's promise.
        while !self.with_reclaim(|| unsafe { self.try_launch(&request) })? {}
        Ok(())
    }

    /// The size to build the dynamic variable with.
    fn dynamic_local_bytes(&self, request: &Request) -> Result<u32> {
        let device = self.device_info(request.stream.device);
        let signature = request.module.signature(request.function);
        let fixed = signature.map_or(0, |signature| signature.static_local_bytes);
        let (wanted, room) = (request.local_bytes, device.local_memory_bytes.saturating_sub(fixed));
        if wanted > room {
            return Err(too_much_local_memory(&request.function.name, fixed + wanted, device));
        }
        // Near the limit the size is exact, which leaves the rest to workgroup attributions.
        let rounded = wanted.next_power_of_two().max(SMALLEST_DYNAMIC_LOCAL);
        Ok(if rounded <= room / 2 { rounded } else { wanted } as u32)
    }

    /// Returns false if the launch has to start again.
    ///
    /// # Safety
    /// As for [`Runtime::launch`].
    unsafe fn try_launch(&'static self, request: &Request) -> Result<bool> {
        let &Request { module, function, stream, .. } = request;
        let variant = self.variant(module, stream.device, request.dynamic_local_bytes);
        let mut instances = function.instances[stream.device].lock();
        let Some(instance) = instances.iter_mut().find(|it| it.variant == variant) else {
            drop(instances);
            return self.instantiate(module, function, stream.device, variant).map(|()| false);
        };
        let blame = self.blame_kernel(function, stream);
        let passed = instance.passed(request.parameters).map_err(&blame)?;
        instance.repeatable = None;
        let device = self.device_info(stream.device);
        request.sizes.check(&instance.limits, device).map_err(&blame)?;
        self.size_locals(instance, request, passed)?;

        let regions = self.registry.regions();
        // SAFETY: the caller's promise; `passed` has checked the count.
        let bound = unsafe { self.bind(instance, request, regions.as_deref()) }.map_err(&blame)?;
        // Binding may have met the first large block.
        if !bound || variant != self.variant(module, stream.device, request.dynamic_local_bytes) {
            instance.reached.mirrors.clear();
            drop((regions, instances));
            pause();
            return Ok(false);
        }
        // SAFETY: the caller's promise, and the arguments are bound.
        unsafe { self.submit_launch(instance, request) }.map_err(&blame)?;
        if !(instance.prints || self.settings.check || self.profiler.is_some()) {
            instance.repeatable = Some(request.likeness);
        }
        Ok(true)
    }

    fn size_locals(&self, instance: &mut Instance, request: &Request, passed: usize) -> Result<()> {
        let device = self.device_info(request.stream.device);
        let budget = self.settings.local_memory;
        let total = instance.size_locals(passed, request.local_bytes, budget, device);
        let needed = total.max(request.local_bytes);
        if needed > device.local_memory_bytes {
            return Err(too_much_local_memory(&request.function.name, needed, device));
        }
        Ok(())
    }

    /// Fills in the instance's arguments. Returns false if a registration is being changed.
    ///
    /// # Safety
    /// The request has a valid value for each parameter that is not a local pointer.
    unsafe fn bind(
        &self,
        instance: &mut Instance,
        request: &Request,
        regions: Option<&Regions>,
    ) -> Result<bool> {
        let Instance { slots, arguments, reached, .. } = instance;
        let device = request.stream.device;
        let trusted = regions.is_none() && self.reaches_everything(device);
        let frees = self.memory.blocks.free_count();
        reached.mirrors.clear();
        reached.blocks.clear();
        for (index, (slot, argument)) in slots.iter_mut().zip(arguments).enumerate() {
            if matches!(slot, Slot::Local { .. } | Slot::UnusedPointer) {
                continue;
            }
            // SAFETY: the caller's promise.
            let value = unsafe { *request.parameters.values.add(index) };
            if value.is_null() {
                return Err(no_value(index));
            }
            // SAFETY: only called for parameters of eight bytes.
            let read_address = || unsafe { value.cast::<usize>().read_unaligned() };
            argument.address = match slot {
                Slot::Pointer { known } => {
                    let address = read_address();
                    if trusted || address == 0 || *known == (address, frees) {
                        argument.address = address;
                        continue;
                    }
                    let reach = self.reach(address, device, regions);
                    match reach.map_err(|error| error.context(format_args!("argument {index}")))? {
                        Reach::Ours(block) if self.settings.check => {
                            reached.add_block(index, block)
                        }
                        Reach::Ours(_) => *known = (address, frees),
                        Reach::Mirrored(mirror) => {
                            reached.add_mirror(mirror);
                            argument.address = mirror.redirect(address);
                            continue;
                        }
                        Reach::Other => {}
                        Reach::Later => return Ok(false),
                    }
                    address
                }
                Slot::Opaque { value } => {
                    *value = read_address();
                    // An empty memref may be registered at NULL, and a zero must stay one.
                    let regions = regions.filter(|_| *value > 1);
                    match regions.map(|regions| self.registered(regions, *value)).transpose()? {
                        Some(Some(Reach::Later)) => return Ok(false),
                        Some(Some(Reach::Mirrored(mirror))) => {
                            reached.add_mirror(mirror);
                            *value = mirror.redirect(*value);
                        }
                        _ => {}
                    }
                    std::ptr::from_ref(value) as usize
                }
                Slot::Padded { host_bytes, buffer } => {
                    // SAFETY: the value has `host_bytes`, and the buffer more.
                    unsafe { buffer.as_mut_ptr().copy_from(value.cast(), *host_bytes) };
                    buffer.as_ptr() as usize
                }
                _ => value as usize,
            };
        }
        Ok(true)
    }

    /// # Safety
    /// As for [`Runtime::launch`], with the instance's arguments bound.
    unsafe fn submit_launch(
        &'static self,
        instance: &mut Instance,
        request: &Request,
    ) -> Result<()> {
        let (reached, name) = (&mut instance.reached, &request.function.name);
        reached.mirrors.iter().for_each(|mirror| mirror.upload());
        let command = Command::Launch(Launch {
            kernel: instance.kernel.raw(),
            grid: request.sizes.grid,
            block: request.sizes.block,
            arguments: &instance.arguments,
        });
        let lease = self.lease(request.stream)?;
        let (queue, work) = (lease.queue(), || Work::Kernel(name.clone()));
        // SAFETY: the caller's promise. Our blocks, mirrors and modules are released only behind
        // a fence, and the instance is locked.
        let position = unsafe { self.submit(queue, &command, instance.prints, work) }?;
        while let Some(mirror) = reached.mirrors.pop() {
            self.registry.pending_writes.add(mirror, queue, position);
        }
        for (index, block) in &reached.blocks {
            let writer = format!("kernel `{name}`, through argument {index},");
            self.verify_guards(queue, block, &writer).map_err(Error::past_retrying)?;
        }
        Ok(())
    }

    #[inline]
    fn blame_kernel(&self, function: &Function, stream: Stream) -> impl Fn(Error) -> Error {
        move |error| {
            let error = error.context(format_args!("kernel `{}`", function.name));
            error.on(self.device_info(stream.device))
        }
    }
}

#[cold]
fn no_value(index: usize) -> Error {
    Error::new(
        format!("the address of argument {index} is NULL"),
        "each entry of the argument array points at a value, also when that value is a pointer",
    )
}
