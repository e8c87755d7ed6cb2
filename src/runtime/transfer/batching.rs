//! Decides when a small copy may be held back in its queue's batch.

use std::sync::atomic::Ordering::Relaxed;

use super::Transfers;
use crate::error::Result;
use crate::runtime::schedule::{CopyKernels, LARGEST_BATCHED_COPY, Queue};

pub(super) const COPY_MODULE: &[u8] = include_bytes!("../../../kernels/spirv/copy.spv");
/// A program with fewer small copies never pays for building the kernels.
const COPIES_BEFORE_BATCHING: u32 = 128;
const GROUP_SIZE: u64 = 256;

impl Transfers {
    pub(super) fn may_batch(&self, queue: &'static Queue, bytes: usize) -> bool {
        // A profile has a time for each copy, and the host's work would overtake a held one.
        if bytes > LARGEST_BATCHED_COPY || queue.is_adopted || self.scheduler.is_profiled() {
            return false;
        }
        if self.small_copies.load(Relaxed) < COPIES_BEFORE_BATCHING {
            self.small_copies.fetch_add(1, Relaxed);
            return false;
        }
        let has_asked = &self.lane(queue).has_asked_for_kernels;
        // Without the kernels, a batch goes to the driver copy by copy.
        if !has_asked.load(Relaxed)
            && !has_asked.swap(true, Relaxed)
            && let Ok(kernels) = self.copy_kernels(queue)
        {
            queue.set_copy_kernels(kernels);
        }
        // A kernel that is running elsewhere may be watching for the copy.
        self.scheduler.is_known_idle_but_for(queue)
    }

    #[cold]
    fn copy_kernels(&self, queue: &Queue) -> Result<CopyKernels> {
        let kernel = |name| self.programs.own_kernel(&self.copy_module, name, queue.device);
        let (of_two, of_four) = (kernel(c"mgpu_copy2")?, kernel(c"mgpu_copy4")?);
        let device = self.devices.info(queue.device);
        let limits = [of_two.limits()?, of_four.limits()?].map(|it| it.max_group_threads);
        let most =
            limits.into_iter().fold(device.max_block_threads.min(device.max_block[0]), u64::min);
        Ok(CopyKernels { of_two, of_four, group_size: GROUP_SIZE.min(most) as usize })
    }
}
