//! Checks a launch's sizes. Drivers hang on some bad ones, and silently cut others to 32 bits.

use crate::backend::{DeviceInfo, KernelLimits};
use crate::error::{Error, Result};

/// A launch's sizes, as the program gave them.
#[derive(Clone, Copy)]
pub struct Shape {
    /// In work-groups.
    pub grid: [isize; 3],
    pub block: [isize; 3],
    /// `dynamic_shared_memory_size`.
    pub local_bytes: i32,
}

/// Sizes that a kernel can be launched with, none of them zero.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub grid: [usize; 3],
    pub block: [usize; 3],
}

impl Shape {
    /// `None` if there is no thread to run.
    #[inline]
    pub(super) fn sizes(&self) -> Result<Option<Sizes>> {
        let [grid, block] = [self.grid, self.block];
        if self.local_bytes >= 0 && grid.iter().chain(&block).all(|&size| size > 0) {
            let [grid, block] = [grid, block].map(|sizes| sizes.map(isize::cast_unsigned));
            return Ok(Some(Sizes { grid, block }));
        }
        let is_negative = |sizes: [isize; 3]| sizes.iter().any(|&size| size < 0);
        let cause = if is_negative(grid) {
            format!("the grid {grid:?} has a negative size")
        } else if is_negative(block) {
            format!("the block {block:?} has a negative size")
        } else if self.local_bytes < 0 {
            format!("the dynamic shared memory size {} is negative", self.local_bytes)
        } else {
            return Ok(None);
        };
        Err(Error::new(cause, "check how the launch's sizes are computed"))
    }
}

impl Sizes {
    #[cold]
    pub(super) fn check(&self, kernel: &KernelLimits, device: &DeviceInfo) -> Result<()> {
        let Self { grid, block } = *self;
        let exceeds = |sizes: [usize; 3], limits: [u64; 3]| {
            (0..3).any(|axis| sizes[axis] as u64 > limits[axis])
        };
        if let Some(required) = kernel.required_block
            && required.map(|size| size as usize) != block
        {
            return Err(Error::new(
                format!(
                    "the block {block:?} differs from the kernel's required block {required:?}"
                ),
                "launch with that block, or change known_block_size or spirv.entry_point_abi",
            ));
        }
        let threads = block.into_iter().fold(1, usize::saturating_mul);
        let max_threads = kernel.max_block_threads.min(device.max_block_threads);
        if threads as u64 > max_threads || exceeds(block, device.max_block) {
            return Err(Error::new(
                format!(
                    "the block {block:?} is too large: the limits are {max_threads} threads in \
                     all, and {:?} along the axes",
                    device.max_block
                ),
                "use smaller blocks, and more of them",
            ));
        }
        let total = grid.into_iter().try_fold(threads, usize::checked_mul);
        let problem = if total.is_none_or(|total| isize::try_from(total).is_err()) {
            format!("with blocks of {block:?} the number of threads overflows")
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
