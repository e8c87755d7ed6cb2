//! Checks a launch's sizes. Drivers hang on some bad ones, and silently cut others to 32 bits.

use crate::backend::{DeviceInfo, KernelLimits, Launch};
use crate::error::{Error, ErrorKind, Result};

/// A launch's sizes, as the program gave them.
#[derive(Clone, Copy)]
pub struct Shape {
    /// In work-groups.
    pub grid: [isize; 3],
    /// In work-items. MLIR and our messages call it the block.
    pub group: [isize; 3],
    /// `dynamic_shared_memory_size`.
    pub local_bytes: i32,
    /// All work-groups must run at once.
    pub is_cooperative: bool,
}

/// Sizes that a kernel can be launched with, none of them zero.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub grid: [usize; 3],
    pub group: [usize; 3],
}

impl Shape {
    /// `None` if there is no thread to run.
    #[inline]
    pub(super) fn sizes(&self) -> Result<Option<Sizes>> {
        let [grid, group] = [self.grid, self.group];
        if self.local_bytes >= 0 && grid.iter().chain(&group).all(|&size| size > 0) {
            let [grid, group] = [grid, group].map(|sizes| sizes.map(isize::cast_unsigned));
            return Ok(Some(Sizes { grid, group }));
        }
        let is_negative = |sizes: [isize; 3]| sizes.iter().any(|&size| size < 0);
        let cause = if is_negative(grid) {
            format!("the grid {grid:?} has a negative size")
        } else if is_negative(group) {
            format!("the block {group:?} has a negative size")
        } else if self.local_bytes < 0 {
            format!("the dynamic shared memory size {} is negative", self.local_bytes)
        } else {
            return Ok(None);
        };
        Err(Error::new(cause, "check how the launch's sizes are computed"))
    }
}

impl Sizes {
    /// Bounds on each axis within which any grid passes [`Sizes::check`], as this one has.
    pub(super) fn safe_grid(&self, device: &DeviceInfo) -> [usize; 3] {
        // With 2^15 threads to a work-group at most, no such grid overflows.
        const ROOMY: [usize; 3] = [1 << 24, 1 << 12, 1 << 11];
        let roomy: [usize; 3] =
            std::array::from_fn(|axis| ROOMY[axis].min(device.max_grid[axis] as usize));
        let is_small = self.group.iter().product::<usize>() <= 1 << 15;
        if is_small && (0..3).all(|axis| self.grid[axis] <= roomy[axis]) {
            roomy
        } else {
            self.grid
        }
    }

    #[cold]
    pub(super) fn check(&self, kernel: &KernelLimits, device: &DeviceInfo) -> Result<()> {
        let Self { grid, group } = *self;
        let exceeds = |sizes: [usize; 3], limits: [u64; 3]| {
            (0..3).any(|axis| sizes[axis] as u64 > limits[axis])
        };
        if let Some(required) = kernel.required_group
            && required.map(|size| size as usize) != group
        {
            return Err(Error::new(
                format!(
                    "the block {group:?} differs from the kernel's required block {required:?}"
                ),
                "launch with that block, or change known_block_size or spirv.entry_point_abi",
            ));
        }
        let threads = group.into_iter().fold(1, usize::saturating_mul);
        let max_threads = kernel.max_group_threads.min(device.max_block_threads);
        if threads as u64 > max_threads || exceeds(group, device.max_block) {
            return Err(Error::new(
                format!(
                    "the block {group:?} is too large: the limits are {max_threads} threads in \
                     all, and {:?} along the axes",
                    device.max_block
                ),
                "use smaller blocks, and more of them",
            ));
        }
        let total = grid.into_iter().try_fold(threads, usize::checked_mul);
        let problem = if total.is_none_or(|total| isize::try_from(total).is_err()) {
            format!("with blocks of {group:?} the number of threads overflows")
        } else if exceeds(grid, device.max_grid) {
            format!("the limits are {:?}", device.max_grid)
        } else {
            return Ok(());
        };
        Err(Error::new(
            format!("the grid {grid:?} is too large: {problem}"),
            "let each thread loop over several elements",
        ))
    }
}

/// With more work-groups than `most`, those that run would wait for ever for the rest.
pub(super) fn check_cooperation(launch: &Launch, most: u64) -> Result<()> {
    let Launch { grid, group, .. } = launch;
    if grid.iter().product::<usize>() as u64 <= most {
        return Ok(());
    }
    let (limit, advice) = match most {
        ..=1 => (
            "one work-group".into(),
            "split the kernel at each grid-wide barrier, and launch the parts on one stream",
        ),
        _ => (
            format!("{most} work-groups of {group:?}"),
            "use fewer blocks, and let each loop over several tiles",
        ),
    };
    let cause = format!(
        "a cooperative launch of the grid {grid:?} is not supported: the device is sure to run \
         only {limit} at once"
    );
    Err(Error::of(ErrorKind::Unsupported, cause, advice))
}
