//! Small copies that a queue holds back, to give them to the driver as one launch.

use crate::backend::{Address, Argument, ArgumentKind, Command, DriverQueue, Kernel, Launch};
use crate::error::Result;

/// The kernel has one work-group, which is quick only for so much.
pub const LARGEST_BATCHED_COPY: usize = 8 << 10;
const MOST_COPIES: usize = 4;

/// Both sides are USM.
#[derive(Clone, Copy, Default)]
pub struct SmallCopy {
    pub to: Address,
    pub from: Address,
    pub bytes: usize,
}

/// The kernels of `kernels/copy.cl`, for one queue alone.
pub struct CopyKernels {
    pub of_two: Box<dyn Kernel>,
    pub of_four: Box<dyn Kernel>,
    pub group_size: usize,
}

#[derive(Default)]
pub struct Batch {
    copies: [SmallCopy; MOST_COPIES],
    count: usize,
    pub kernels: Option<CopyKernels>,
}

impl Batch {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn is_full(&self) -> bool {
        self.count == MOST_COPIES
    }

    pub fn push(&mut self, copy: SmallCopy) {
        self.copies[self.count] = copy;
        self.count += 1;
    }

    /// After a failure all the copies are still held. Repeating some of them does no harm.
    ///
    /// # Safety
    /// Their memory stays valid until they have run, and no other submission races with this one.
    #[inline(never)]
    pub unsafe fn submit(&mut self, driver: &dyn DriverQueue) -> Result<()> {
        let copies = &self.copies[..self.count];
        // SAFETY: the caller's promise.
        let by_kernel =
            self.kernels.as_ref().map(|kernels| unsafe { kernels.launch(driver, copies) });
        if !matches!(by_kernel, Some(Ok(()))) {
            for &SmallCopy { to, from, bytes } in copies {
                // SAFETY: the caller's promise.
                unsafe {
                    driver.submit(&Command::Copy { to, from, bytes, crosses_bus: true }, false)
                }?;
            }
        }
        self.count = 0;
        Ok(())
    }
}

impl CopyKernels {
    /// # Safety
    /// As for [`Batch::submit`].
    unsafe fn launch(&self, driver: &dyn DriverQueue, copies: &[SmallCopy]) -> Result<()> {
        let (kernel, places) =
            if copies.len() <= 2 { (&self.of_two, 2) } else { (&self.of_four, 4) };
        let sizes = copies.iter().rfold(0u64, |sizes, copy| sizes << 16 | copy.bytes as u64);
        let mut arguments =
            [Argument { kind: ArgumentKind::Pointer, bytes: 8, address: 0 }; 1 + 2 * MOST_COPIES];
        arguments[0] =
            Argument { kind: ArgumentKind::Value, bytes: 8, address: &raw const sizes as usize };
        for (pair, copy) in arguments[1..].chunks_mut(2).zip(copies) {
            (pair[0].address, pair[1].address) = (copy.to.0, copy.from.0);
        }
        let launch = Launch {
            kernel: kernel.raw(),
            grid: [1; 3],
            group: [self.group_size, 1, 1],
            arguments: &arguments[..1 + 2 * places],
            is_cooperative: false,
        };
        // SAFETY: the caller's promise; the arguments are those of the kernel.
        unsafe { driver.submit(&Command::Launch(launch), false) }.map(drop)
    }
}
