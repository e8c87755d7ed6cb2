//! Picks the build that a launch needs, and checks the launch's sizes against it.

use super::shape::Sizes;
use super::{Launcher, Obstacle, Request};
use crate::error::Result;
use crate::runtime::programs::support::too_much_local_memory;
use crate::runtime::programs::{Configuration, Instance};

/// `gpu.dynamic_shared_memory` is built in powers of two from this size, to bound the rebuilds.
const SMALLEST_DYNAMIC_LOCAL: u64 = 1024;

impl Launcher {
    /// The instance to launch, with its local memory sized. The one used last comes last.
    #[inline(always)]
    pub(super) fn configured<'a>(
        &self,
        instances: &'a mut [Instance],
        request: Request,
    ) -> Result<&'a mut Instance, Obstacle> {
        let Request { shape, parameters, .. } = request;
        let last = instances.last().and_then(|instance| instance.configuration.as_ref());
        let still_fits = last.is_some_and(|last| {
            // The derived comparisons would call `memcmp`.
            let differs = |axis: usize| last.group[axis] ^ shape.group[axis];
            let is_within = |axis: usize| {
                shape.grid[axis].cast_unsigned().wrapping_sub(1) < last.safe_grid[axis]
            };
            differs(0) | differs(1) | differs(2) == 0
                && last.local_bytes == shape.local_bytes
                && last.count == parameters.count
                && last.large_blocks == self.devices.has_large_blocks()
                && !parameters.values.is_null()
                && is_within(0)
                && is_within(1)
                && is_within(2)
        });
        if !still_fits {
            self.configure(instances, request)?;
        }
        // `ok_or` would build an obstacle, and call its destructor, at every launch.
        let [.., instance] = instances else { return Err(Obstacle::WrongBuild) };
        Ok(instance)
    }

    #[inline(never)]
    fn configure(&self, instances: &mut [Instance], request: Request) -> Result<(), Obstacle> {
        let Request { module, function, shape, stream, parameters } = request;
        let (device, large_blocks) =
            (self.devices.info(stream.device), self.devices.has_large_blocks());
        let sizes: Sizes = shape.sizes()?.ok_or(Obstacle::NoThreads)?;
        // `smem` is for the dynamic variable if there is one, and otherwise for a local pointer.
        let (dynamic_bytes, pointer_bytes) = match function.has_dynamic_local_memory {
            true => (self.dynamic_local_bytes(request).map_err(Obstacle::Refused)?, 0),
            false => (0, shape.local_bytes as u64),
        };
        let variant = self.programs.variant(module, function, stream.device, dynamic_bytes);
        let found = instances.iter().position(|instance| instance.variant == variant);
        let (found, last) = (found.ok_or(Obstacle::Unbuilt(variant))?, instances.len() - 1);
        instances.swap(found, last);
        let instance = &mut instances[last];
        instance.configuration = None;
        let passed = instance.passed(parameters)?;
        sizes.check(&instance.limits, device)?;
        instance.xe.check_group(shape.group)?;
        let budget = self.programs.settings.local_memory;
        let shared_out = instance.size_locals(passed, pointer_bytes, budget, device);
        let measure = || module.local_reaches(function, shape.group.map(|size| size as u64));
        // A pointer that the program passes with a size keeps that size.
        let first = if pointer_bytes > 0 { passed } else { 0 };
        let needed = instance
            .fit_attributions(first, shared_out, (shape.group, measure), device)
            .max(pointer_bytes);
        if needed > device.local_memory_bytes {
            return Err(Obstacle::Refused(too_much_local_memory(&function.name, needed, device)));
        }
        instance.configuration = Some(Configuration {
            group: shape.group,
            local_bytes: shape.local_bytes,
            count: parameters.count,
            large_blocks,
            safe_grid: sizes.safe_grid(device),
        });
        Ok(())
    }

    /// The size to build the dynamic variable with.
    fn dynamic_local_bytes(&self, request: Request) -> Result<u32> {
        let device = self.devices.info(request.stream.device);
        let signature = request.module.signature(request.function);
        let fixed = signature.map_or(0, |signature| signature.static_local_bytes);
        let wanted = request.shape.local_bytes as u64;
        let room = device.local_memory_bytes.saturating_sub(fixed);
        if wanted > room {
            return Err(too_much_local_memory(&request.function.name, fixed + wanted, device));
        }
        // Near the limit the size is exact, which leaves the rest to workgroup attributions.
        let rounded = wanted.next_power_of_two().max(SMALLEST_DYNAMIC_LOCAL);
        Ok(if rounded <= room / 2 { rounded } else { wanted } as u32)
    }
}
