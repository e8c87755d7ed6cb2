//! Launches. Every launch takes the same steps, and each step checks only what has changed since
//! the kernel's last launch. One whose pointers are all known allocates nothing.

mod bind;
mod configure;
mod shape;
mod timing;

use super::address_space::AddressSpace;
use super::checker::Checker;
use super::devices::Devices;
use super::handle::KernelHandle;
use super::memory::Allocator;
use super::profiler::Work;
use super::programs::{Function, Instance, Module, Parameters, Programs, Variant};
use super::registration::Registry;
use super::schedule::{Queue, Scheduler, Stream, Topic};
use crate::backend::{Address, Command, Launch};
use crate::error::{Error, Result};
use bind::Reached;
pub use shape::Shape;

pub struct Launcher {
    pub(super) devices: &'static Devices,
    pub(super) scheduler: &'static Scheduler,
    pub(super) checker: Option<&'static Checker>,
    pub(super) allocator: &'static Allocator,
    pub(super) registry: &'static Registry,
    pub(super) addresses: &'static AddressSpace,
    pub(super) programs: &'static Programs,
}

/// A launch whose handles have been checked.
#[derive(Clone, Copy)]
struct Request<'a> {
    module: &'a Module,
    function: &'a Function,
    shape: &'a Shape,
    stream: Stream,
    parameters: Parameters,
}

/// Why an attempt submitted nothing. What takes time is done with no lock held, and then the launch
/// starts again.
enum Obstacle {
    Failed(Error),
    /// As `Failed`, with a cause that names the kernel already.
    Refused(Error),
    NoThreads,
    Unbuilt(Variant),
    Unbacked(Address),
    NotAllBacked,
    /// Binding has met the first large block.
    WrongBuild,
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Launcher {
    /// # Safety
    /// Each of `parameters` points at a value of its parameter's type. Memory that the kernel uses
    /// and that is not one of our blocks stays valid until the kernel is done.
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        kernel: KernelHandle,
        shape: &Shape,
        stream: Stream,
        parameters: Parameters,
    ) -> Result<()> {
        let (module, index) = self.programs.modules.of_kernel(kernel)?;
        let function = module.function(index).ok_or_else(|| kernel.0.invalid("function"))?;
        let request = Request { module: &module, function, shape, stream, parameters };
        let mut is_out_of_spares = false;
        // SAFETY: the caller's promise.
        while let Err(obstacle) = unsafe { self.attempt(request) } {
            if !self.overcome(obstacle, request, &mut is_out_of_spares)? {
                break;
            }
        }
        Ok(())
    }

    /// Says whether there is anything left to launch.
    #[cold]
    fn overcome(
        &self,
        obstacle: Obstacle,
        request: Request,
        is_out_of_spares: &mut bool,
    ) -> Result<bool> {
        let Request { module, function, stream: Stream { device, .. }, .. } = request;
        let outcome = match obstacle {
            Obstacle::NoThreads => return Ok(false),
            Obstacle::Refused(error) => return Err(error),
            Obstacle::Unbuilt(variant) => {
                return self.programs.instantiate(module, function, device, variant).map(|()| true);
            }
            Obstacle::Failed(error) => Err(error),
            Obstacle::Unbacked(address) => self.registry.back(address, device),
            Obstacle::NotAllBacked => self.registry.back_all(device),
            Obstacle::WrongBuild => Ok(()),
        };
        match outcome {
            // One more try follows an empty pool, which another thread may just have emptied.
            Err(error) if error.is_worth_retrying() && !*is_out_of_spares => {
                *is_out_of_spares = !self.allocator.reclaim()?;
            }
            Err(error) => {
                let error = error.context(format_args!("kernel `{}`", function.name));
                return Err(error.on(self.devices.info(device)));
            }
            Ok(()) => {}
        }
        Ok(true)
    }

    /// # Safety
    /// As for [`Launcher::launch`].
    #[inline(always)]
    unsafe fn attempt(&self, request: Request) -> Result<(), Obstacle> {
        let Request { function, shape, stream, parameters, .. } = request;
        let mut instances = function.instances[stream.device].lock();
        let instance = self.configured(&mut instances, request)?;
        let mut reached = None;
        // SAFETY: the caller's promise; the configuration has checked the count.
        unsafe { self.bind(instance, parameters, stream.device, &mut reached) }?;
        let launch = Launch {
            kernel: instance.raw,
            grid: shape.grid.map(isize::cast_unsigned),
            group: shape.group.map(isize::cast_unsigned),
            arguments: &instance.arguments,
            is_cooperative: shape.is_cooperative,
        };
        let command = Command::Launch(launch);
        let lease = self.scheduler.lease(stream)?;
        let queue = lease.queue();
        // SAFETY: the caller's promise. Our blocks, backings and modules are released only behind
        // the work that may use them, and the instance is locked.
        unsafe {
            if reached.is_some() || instance.needs_attention || shape.is_cooperative {
                let reached = reached.unwrap_or_default();
                return self.submit_attended(queue, &command, instance, request, reached);
            }
            Ok(queue.submit(&command, Some(Topic::NONE), None)?)
        }
    }

    /// Submits a launch with all that has to come before and after it.
    ///
    /// # Safety
    /// As for [`Queue::submit`].
    #[inline(never)]
    unsafe fn submit_attended(
        &self,
        queue: &'static Queue,
        command: &Command,
        instance: &Instance,
        request: Request,
        mut reached: Reached,
    ) -> Result<(), Obstacle> {
        let (name, roams) = (&request.function.name, instance.follows_stored_pointers);
        if instance
            .configuration
            .is_some_and(|it| it.large_blocks != self.devices.has_large_blocks())
        {
            return Err(Obstacle::WrongBuild);
        }
        if let Command::Launch(launch @ Launch { is_cooperative: true, .. }) = command {
            shape::check_cooperation(launch, instance.kernel.most_cooperating_groups(launch)?)?;
        }
        let _roamer = match roams {
            true => Some(self.registry.admit_roamer(queue.device).ok_or(Obstacle::NotAllBacked)?),
            false => None,
        };
        if roams {
            reached.ready_at.extend(self.scheduler.fence_of(|queue| &queue.readying).ahead());
        }
        reached.ready_at.ahead().try_for_each(|point| queue.wait_for(point))?;
        reached.pins.iter().for_each(|pin| self.registry.before_launch(pin));
        let _pass = self.checker.map(|checker| {
            let starts: Vec<_> = reached.blocks.iter().map(|(_, block)| block.start).collect();
            checker.admit(queue, (!roams).then_some(&starts))
        });

        // Unregistering waits for the launches that may use the range, and for no later ones.
        let is_unbounded = roams || reached.has_other;
        let keys = reached.pins.iter().map(|pin| pin.key());
        let topic = Topic(keys.fold(if is_unbounded { 2 } else { 0 }, usize::wrapping_add));
        let mut watcher =
            self.scheduler.watcher(queue, instance.prints, || Work::Kernel(name.clone()));
        let (mut arguments, with_records): (Vec<_>, _);
        let (reports_faults, checks_locals) =
            (instance.xe.reports_faults, instance.variant.checks_locals);
        let command = match (self.checker, command) {
            (Some(checker), Command::Launch(launch)) if reports_faults || checks_locals => {
                arguments = launch.arguments.to_vec();
                if reports_faults {
                    let (record, both) = checker.watch_rules(name.clone(), watcher)?;
                    arguments.push(record);
                    watcher = Some(both);
                }
                if checks_locals {
                    let (table, both) =
                        checker.watch_locals(name.clone(), launch.arguments, watcher)?;
                    arguments.push(table);
                    watcher = Some(both);
                }
                with_records = Command::Launch(Launch { arguments: &arguments, ..*launch });
                &with_records
            }
            _ => command,
        };
        let first = queue.submitted() + 1;
        // SAFETY: the caller's promise.
        let submitted = unsafe {
            let timed = self.programs.settings.timing.map(|it| self.time(queue, command, it));
            timed.transpose().and_then(|_| queue.submit(command, Some(topic), watcher))
        };
        // Also after a failure, since the driver may have taken the launch all the same.
        let last = queue.end();
        reached.pins.iter().for_each(|pin| self.registry.after_launch(pin, first, last));
        if topic != Topic::NONE {
            queue.host_access.raise_to(last.position);
        }
        if is_unbounded {
            queue.roaming.raise_to(last.position);
        }
        submitted?;
        for (checker, (index, block)) in self.checker.into_iter().cycle().zip(&reached.blocks) {
            let writer = format!("kernel `{name}`, through argument {index},");
            checker.verify_guards(queue, block, &writer).map_err(Error::past_retrying)?;
        }
        Ok(())
    }
}
