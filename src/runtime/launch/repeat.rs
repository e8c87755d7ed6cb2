//! The short way for a launch that is like the kernel's last one, and so needs no new checks.

use std::sync::atomic::Ordering::Relaxed;

use super::instance::Slot;
use super::{Parameters, Shape};
use crate::backend::{Command, Launch};
use crate::error::Result;
use crate::runtime::modules::Function;
use crate::runtime::{Runtime, Stream};

/// All that the checks of a launch depend on, its pointers aside.
#[derive(Clone, Copy)]
pub(super) struct Likeness {
    grid: [isize; 3],
    block: [isize; 3],
    local_bytes: i32,
    count: Option<usize>,
    large_blocks: bool,
}

impl Likeness {
    /// The derived comparison would call `memcmp`.
    #[inline(always)]
    fn matches(&self, other: &Self) -> bool {
        let differences = |axis: usize| {
            (self.grid[axis] ^ other.grid[axis]) | (self.block[axis] ^ other.block[axis])
        };
        differences(0) | differences(1) | differences(2) == 0
            && self.local_bytes == other.local_bytes
            && self.count == other.count
            && self.large_blocks == other.large_blocks
    }
}

impl Runtime {
    #[inline(always)]
    pub(super) fn likeness(&self, shape: &Shape, parameters: Parameters) -> Likeness {
        Likeness {
            grid: shape.grid,
            block: shape.block,
            local_bytes: shape.local_bytes,
            count: parameters.count,
            large_blocks: self.memory.has_large_blocks.load(Relaxed),
        }
    }

    /// Returns false, with nothing submitted, if the launch has to go the long way.
    ///
    /// # Safety
    /// As for [`Runtime::launch`].
    #[inline(always)]
    pub(super) unsafe fn repeat_launch(
        &'static self,
        function: &Function,
        shape: &Shape,
        stream: Stream,
        parameters: Parameters,
    ) -> Result<bool> {
        if parameters.values.is_null() || self.registry.is_in_use() {
            return Ok(false);
        }
        let likeness = self.likeness(shape, parameters);
        let mut instances = function.instances[stream.device].lock();
        let Some(instance) = instances.last_mut() else {
            return Ok(false);
        };
        if !instance.repeatable.as_ref().is_some_and(|it| it.matches(&likeness)) {
            return Ok(false);
        }

        let frees = self.memory.blocks.free_count();
        for (index, (slot, argument)) in
            instance.slots.iter().zip(&mut instance.arguments).enumerate()
        {
            // SAFETY: the count is one that has been checked, and this slot is within it.
            let value = || unsafe { *parameters.values.add(index) };
            argument.address = match slot {
                Slot::Pointer { known } if !value().is_null() => {
                    // SAFETY: the caller's promise.
                    let address = unsafe { value().cast::<usize>().read_unaligned() };
                    if *known != (address, frees) && !self.reaches_everything(stream.device) {
                        return Ok(false);
                    }
                    address
                }
                Slot::Value | Slot::Opaque { .. } if !value().is_null() => value() as usize,
                Slot::UnusedPointer | Slot::Local { .. } => continue,
                _ => return Ok(false),
            };
        }
        let command = Command::Launch(Launch {
            kernel: instance.kernel.raw(),
            grid: shape.grid.map(isize::cast_unsigned),
            block: shape.block.map(isize::cast_unsigned),
            arguments: &instance.arguments,
        });
        let submitted = match self.lease(stream) {
            // SAFETY: as on the long way.
            Ok(lease) => unsafe { lease.queue().submit(&command, None) },
            Err(error) => Err(error),
        };
        match submitted {
            Ok(_) => Ok(true),
            Err(error) if error.is_out_of_memory() => Ok(false),
            Err(error) => Err(self.blame_kernel(function, stream)(error)),
        }
    }
}
