//! Allocation. A freed block waits behind all earlier work, then becomes a spare; spares beyond
//! the bound go back to the driver.

mod blocks;
mod spares;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::checker::GUARD_BYTES;
use super::fence::Fence;
use super::{Runtime, byte_size};
use crate::backend::{DeviceInfo, LARGE_BLOCK, MemoryKind};
use crate::error::{Error, Result};
use crate::sync::Mutex;
pub use blocks::Block;
use blocks::{Allocation, Blocks};
use spares::{Spares, size_class};

/// A device keeps this much for reuse, or a quarter of its memory if that is less.
const MAX_SPARE_BYTES: u64 = 1 << 30;

pub struct Memory {
    pub blocks: Blocks,
    pool: Mutex<Pool>,
    /// A block beyond [`LARGE_BLOCK`] has been seen, so kernels must be built for such blocks.
    pub has_large_blocks: AtomicBool,
}

struct Pool {
    /// Freed, but perhaps still in use. In the order of their fences.
    pending: VecDeque<(Fence, Allocation)>,
    pending_bytes: usize,
    /// One for each device.
    spares: Vec<Spares>,
}

impl Memory {
    pub fn new(devices: &[DeviceInfo]) -> Self {
        let limit = |device: &DeviceInfo| (device.memory_bytes / 4).min(MAX_SPARE_BYTES) as usize;
        Self {
            blocks: Blocks::default(),
            pool: Mutex::new(Pool {
                pending: VecDeque::new(),
                pending_bytes: 0,
                spares: devices.iter().map(limit).map(Spares::new).collect(),
            }),
            has_large_blocks: AtomicBool::new(false),
        }
    }

    /// Called for all memory that kernels may reach, before any is launched on it.
    pub fn note_block_size(&self, bytes: usize) {
        if bytes > LARGE_BLOCK {
            self.has_large_blocks.store(true, Relaxed);
        }
    }

    pub fn peak_bytes(&self) -> usize {
        self.blocks.peak_bytes()
    }
}

impl Pool {
    /// Turns the pending frees whose work is done into spares. Returns those that do not fit.
    fn collect(&mut self) -> Result<Vec<Allocation>> {
        let mut surplus = Vec::new();
        while let Some((fence, allocation)) = self.pending.front_mut()
            && fence.is_passed()?
        {
            self.pending_bytes -= allocation.capacity;
            self.spares[allocation.device].put(*allocation, &mut surplus);
            self.pending.pop_front();
        }
        Ok(surplus)
    }
}

impl Runtime {
    /// Zero bytes give a null address.
    pub fn allocate(&'static self, device: usize, bytes: usize, shared: bool) -> Result<usize> {
        if bytes == 0 {
            return Ok(0);
        }
        let (kind, name) = match shared || self.settings.force_shared {
            true => (MemoryKind::Shared, "shared"),
            false => (MemoryKind::Device, "device"),
        };
        let guard = if self.settings.check { GUARD_BYTES } else { 0 };
        let obtained = self.obtain(device, kind, bytes.saturating_add(2 * guard));
        let allocation = obtained.map_err(|error| {
            let info = self.device_info(device);
            let (wanted, total) = (byte_size(bytes as u64), byte_size(info.memory_bytes));
            let context = format!(
                "cannot allocate {bytes} bytes ({wanted}) of {name} memory on a device with {total}"
            );
            error.context(context).on(info)
        })?;
        let block = self.memory.blocks.insert(allocation, allocation.base + guard, bytes);
        if self.settings.check {
            self.poison_new(&block)?;
        }
        Ok(block.start)
    }

    /// Never blocks: the block is kept until all work so far, on any stream, is done.
    pub fn free(&'static self, address: usize) -> Result<()> {
        if address == 0 {
            return Ok(());
        }
        let block = self.memory.blocks.mark_freed(address)?;
        if self.settings.check {
            self.poison_freed(&block)?;
        }
        let fence = self.fence()?;
        let mut pool = self.memory.pool.lock();
        pool.pending.push_back((fence, block.allocation));
        pool.pending_bytes += block.allocation.capacity;
        let surplus = pool.collect()?;
        drop(pool);
        self.release(&surplus)
    }

    /// The bytes from `address` to the end of its block, if that is a live one of ours.
    pub fn room(&self, address: usize) -> Option<usize> {
        let block = self.memory.blocks.find(address)?;
        (!block.freed && address >= block.start).then(|| block.end().saturating_sub(address))
    }

    fn obtain(&'static self, device: usize, kind: MemoryKind, bytes: usize) -> Result<Allocation> {
        let info = self.device_info(device);
        let class = size_class(bytes).filter(|&class| isize::try_from(class).is_ok());
        let class = class.ok_or_else(|| {
            Error::new("no address space is that large", "check for a negative size")
        })?;
        // Rounding must not be what makes a block large.
        let class = if class > LARGE_BLOCK { bytes } else { class };

        let mut pool = self.memory.pool.lock();
        let surplus = pool.collect()?;
        // The checker reuses nothing, so that a stale pointer stays recognisable.
        let reuse = !self.settings.check;
        let spare = reuse.then(|| pool.spares[device].take(kind, class)).flatten();
        let backlog = pool.pending_bytes as u64;
        drop(pool);
        self.release(&surplus)?;
        if let Some(spare) = spare {
            return Ok(spare);
        }

        // Memory that is the host's is overcommitted: no error comes, the process just gets killed.
        if backlog > info.memory_bytes / 2 {
            self.reclaim_memory()?;
        }
        let attempt = |capacity| {
            let base = self.platform.allocate(device, kind, capacity)?;
            Ok(Allocation { base, capacity, kind, device })
        };
        let allocation = attempt(class).or_else(|error: Error| match error.is_out_of_memory() {
            true => self.with_reclaim(|| attempt(bytes)),
            false => Err(error),
        })?;
        self.memory.note_block_size(allocation.capacity);
        Ok(allocation)
    }

    /// Repeats `attempt` while it runs out of memory and there is some to give back.
    #[inline]
    pub(super) fn with_reclaim<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut exhausted = false;
        loop {
            match attempt() {
                // One more try follows an empty pool, which another thread may just have emptied.
                Err(error) if error.is_out_of_memory() && !exhausted => {
                    exhausted = !self.reclaim_memory()?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Waits for the pending frees and empties the pool. Says whether that released anything.
    #[cold]
    fn reclaim_memory(&self) -> Result<bool> {
        let pool = self.memory.pool.lock();
        let fences: Vec<_> = pool.pending.iter().map(|it| it.0.clone()).collect();
        drop(pool);
        fences.iter().try_for_each(Fence::wait)?;

        let mut pool = self.memory.pool.lock();
        let mut surplus = pool.collect()?;
        for spares in &mut pool.spares {
            spares.shrink_to(0, &mut surplus);
        }
        drop(pool);
        self.release(&surplus)?;
        Ok(!surplus.is_empty() || !fences.is_empty())
    }

    fn release(&self, allocations: &[Allocation]) -> Result<()> {
        for allocation in allocations {
            // Forgotten first, because the driver may give the address to another thread.
            self.memory.blocks.forget(allocation);
            // SAFETY: the allocation has left the pool, after its fence was passed.
            unsafe { self.platform.free(allocation.base) }?;
        }
        Ok(())
    }
}
