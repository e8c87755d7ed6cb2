//! Blocks that have been freed, and that earlier work may still use.

use std::collections::VecDeque;

use super::blocks::Allocation;
use crate::backend::MemoryKind;
use crate::runtime::schedule::{Fence, Point, Queue};

/// Beyond either of these, the program is running far ahead of the device.
const BACKLOG_BYTES: usize = 64 << 20;
const BACKLOG_BLOCKS: usize = 1024;

/// In the order of their fences.
#[derive(Default)]
pub struct Pending {
    frees: VecDeque<(Fence, Allocation)>,
    bytes: usize,
}

impl Pending {
    pub fn push(&mut self, fence: Fence, allocation: Allocation) {
        self.bytes += allocation.capacity;
        self.frees.push_back((fence, allocation));
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_backlog(&self) -> bool {
        self.bytes >= BACKLOG_BYTES || self.frees.len() >= BACKLOG_BLOCKS
    }

    pub fn oldest_fence(&self) -> Option<Fence> {
        self.frees.front().map(|(fence, _)| fence.clone())
    }

    pub fn all_fences(&self) -> Fence {
        self.frees.iter().flat_map(|(fence, _)| fence.ahead()).collect()
    }

    /// The oldest allocation, if no work can use it any more.
    pub fn pop_known_passed(&mut self) -> Option<Allocation> {
        self.frees.front().filter(|(fence, _)| fence.is_known_passed())?;
        self.remove(0).map(|(_, allocation)| allocation)
    }

    /// Device memory of this capacity that only `queue` may still use, and the end of that use.
    /// Shared memory will not do, since the host could touch it at once.
    pub fn take_behind(
        &mut self,
        queue: &'static Queue,
        capacity: usize,
    ) -> Option<(Allocation, Option<Point>)> {
        let fits = |(fence, it): &(Fence, Allocation)| {
            (it.kind, it.device, it.capacity) == (MemoryKind::Device, queue.device, capacity)
                && fence.ahead().all(|point| point.is_on(queue))
        };
        let from_newest = self.frees.iter().rev().take(2 * BACKLOG_BLOCKS).position(fits)?;
        let (fence, allocation) = self.remove(self.frees.len() - 1 - from_newest)?;
        Some((allocation, fence.ahead().next()))
    }

    fn remove(&mut self, index: usize) -> Option<(Fence, Allocation)> {
        self.frees.remove(index).inspect(|(_, allocation)| self.bytes -= allocation.capacity)
    }
}
