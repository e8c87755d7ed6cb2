//! Allocation. A freed block waits behind all earlier work, then becomes a spare; spares beyond
//! the bound go back to the driver.
//!
//! Once the waiting blocks pile up, an allocation takes one that only its own stream may still use.
//! If there is none, it waits for the device to catch up.

mod blocks;
mod known_pointers;
mod pending;
mod spares;

use std::time::{Duration, Instant};

use super::byte_size;
use super::checker::Checker;
use super::devices::Devices;
use super::schedule::{Point, Scheduler, Stream};
use crate::backend::{
    ALIGNMENT, Address, DeviceIndex, DeviceInfo, LARGE_BLOCK, MemoryKind, PerDevice,
};
use crate::error::{Error, Result};
use crate::sync::{Mutex, Rank};
pub use blocks::{Allocation, Block, Blocks};
pub use known_pointers::KnownPointers;
use pending::Pending;
use spares::{Spares, size_class};

/// A device keeps this much for reuse, or a quarter of its memory if that is less.
const MAX_SPARE_BYTES: u64 = 1 << 30;
/// While there is a backlog of frees, this much is still allocated without a wait.
const GROWTH_BEFORE_BRAKING: usize = 32 << 20;
/// The brake must not hold for ever, since a kernel may be waiting for the host. So memory grows
/// by this much a second behind work that does not end.
const BRAKED_BYTES_PER_SECOND: f64 = (16 << 20) as f64;
const LONGEST_BRAKING: Duration = Duration::from_secs(10);

pub struct Allocator {
    devices: &'static Devices,
    scheduler: &'static Scheduler,
    checker: Option<&'static Checker>,
    force_shared: bool,
    pub blocks: Blocks,
    pool: Mutex<Pool>,
}

struct Pool {
    pending: Pending,
    spares: PerDevice<Spares>,
    /// Left the spares, and are to go back to the driver.
    surplus: Vec<Allocation>,
    /// What the driver has been asked for since the backlog began.
    growth: usize,
}

/// An allocation, and the point before which only one queue may use it.
type Obtained = (Allocation, Option<Point>);

impl Allocator {
    pub fn new(
        devices: &'static Devices,
        scheduler: &'static Scheduler,
        checker: Option<&'static Checker>,
        force_shared: bool,
    ) -> Self {
        let limit = |device: &DeviceInfo| (device.memory_bytes / 4).min(MAX_SPARE_BYTES) as usize;
        let spares = devices.all().iter().map(limit).map(Spares::new).collect();
        let pool = Pool { pending: Pending::default(), spares, surplus: Vec::new(), growth: 0 };
        let (blocks, pool) = (Blocks::new(devices), Mutex::new(Rank::Table, pool));
        Self { devices, scheduler, checker, force_shared, blocks, pool }
    }

    /// The block is fit for any stream. Zero bytes give a null address.
    pub fn allocate(&self, stream: Stream, bytes: usize, shared: bool) -> Result<Address> {
        if bytes == 0 {
            return Ok(Address::NULL);
        }
        let (kind, name) = match shared || self.force_shared {
            true => (MemoryKind::Shared, "shared"),
            false => (MemoryKind::Device, "device"),
        };
        let margins = self.checker.map_or(0, |checker| checker.margins(stream.device, kind));
        let obtained = self.obtain(stream, kind, bytes.saturating_add(margins));
        let (allocation, ready_at) = obtained.map_err(|error| {
            let info = self.devices.info(stream.device);
            let (wanted, total) = (byte_size(bytes as u64), byte_size(info.memory_bytes));
            let context = format!(
                "cannot allocate {bytes} bytes ({wanted}) of {name} memory on a device with {total}"
            );
            error.context(context).on(info)
        })?;
        let Some(checker) = self.checker else {
            return Ok(self
                .blocks
                .insert(allocation, allocation.base, bytes, ready_at, true)
                .start);
        };
        let block =
            self.blocks.insert(allocation, checker.start_in(&allocation), bytes, None, false);
        let prepared = checker.prepare(&block);
        prepared
            .inspect_err(|_| drop(self.blocks.mark_freed(block.start).map(|it| self.retire(it))))?;
        Ok(block.start)
    }

    /// Never blocks: the block is kept until all work so far, on any stream, is done. It is freed
    /// even if the driver then fails.
    pub fn free(&self, address: Address) -> Result<()> {
        if address == Address::NULL {
            return Ok(());
        }
        let block = self.blocks.mark_freed(address)?;
        let checked = self.checker.map_or(Ok(()), |checker| checker.poison_freed(&block));
        checked.and(self.retire(block))
    }

    fn retire(&self, block: Block) -> Result<()> {
        let fence = self.scheduler.fence();
        self.pool.lock().pending.push(fence, block.allocation);
        self.collect()
    }

    /// The bytes from `address` to the end of its block, if that is a live one of ours.
    pub fn room(&self, address: Address) -> Option<usize> {
        let block = self.blocks.find(address)?;
        (!block.freed && address >= block.start).then(|| block.end().0.saturating_sub(address.0))
    }

    fn obtain(&self, stream: Stream, kind: MemoryKind, bytes: usize) -> Result<Obtained> {
        let class = size_class(bytes).filter(|&class| isize::try_from(class).is_ok());
        let class = class.ok_or_else(|| {
            Error::new("no address space is that large", "check for a negative size")
        })?;
        // Rounding must not be what makes a block large.
        let class = if class > LARGE_BLOCK { bytes } else { class };
        // A GPU's driver moves a shared block only if an argument points into it, so one that
        // points just past the end must still do so.
        let padding = if kind == MemoryKind::Shared && bytes >= ALIGNMENT { ALIGNMENT } else { 0 };
        let (class, bytes) = (class + padding, bytes + padding);
        if let Some(spare) = self.take_spare(stream.device, kind, class) {
            return Ok((spare, None));
        }
        if let Some(obtained) = self.catch_up(stream, kind, class)? {
            return Ok(obtained);
        }
        let device = stream.device;
        let attempt = |capacity: usize| {
            let base = self.devices.allocate(device, kind, capacity)?;
            Ok(Allocation { base, capacity, kind, device })
        };
        let allocation =
            attempt(class).or_else(|error: Error| match error.is_worth_retrying() {
                true => self.with_reclaim(|| attempt(bytes)),
                false => Err(error),
            })?;
        self.devices.note_block_size(allocation.capacity);
        Ok((allocation, None))
    }

    /// The checker reuses nothing, so that a stale pointer stays recognisable.
    fn take_spare(
        &self,
        device: DeviceIndex,
        kind: MemoryKind,
        class: usize,
    ) -> Option<Allocation> {
        self.checker.is_none().then(|| self.pool.lock().spares[device].take(kind, class))?
    }

    /// Looks among the pending frees, and holds the program back while they are too many.
    fn catch_up(&self, stream: Stream, kind: MemoryKind, class: usize) -> Result<Option<Obtained>> {
        let patience = Duration::from_secs_f64(class as f64 / BRAKED_BYTES_PER_SECOND);
        let deadline = Instant::now() + patience.min(LONGEST_BRAKING);
        loop {
            self.collect()?;
            if let Some(spare) = self.take_spare(stream.device, kind, class) {
                return Ok(Some((spare, None)));
            }
            let reusable = self.checker.is_none() && kind == MemoryKind::Device;
            let own = reusable.then(|| self.scheduler.find(stream)).flatten();
            let mut pool = self.pool.lock();
            if !pool.pending.is_backlog() {
                pool.growth = 0;
                return Ok(None);
            }
            if let Some(obtained) = own.and_then(|it| pool.pending.take_behind(it.queue(), class)) {
                return Ok(Some(obtained));
            }
            let (backlog, oldest) = (pool.pending.bytes() as u64, pool.pending.oldest_fence());
            let is_allowed = pool.growth + class <= GROWTH_BEFORE_BRAKING;
            pool.growth += if is_allowed { class } else { 0 };
            drop(pool);
            // Memory that is the host's is overcommitted: no error comes, the process gets killed.
            if backlog > self.devices.info(stream.device).memory_bytes / 2 {
                return self.reclaim().map(|_| None);
            }
            if is_allowed || !oldest.unwrap_or_default().wait_until(deadline)? {
                return Ok(None);
            }
        }
    }

    /// Turns the pending frees whose work is done into spares, and releases those that do not fit.
    fn collect(&self) -> Result<()> {
        loop {
            let mut locked = self.pool.lock();
            let pool = &mut *locked;
            while let Some(allocation) = pool.pending.pop_known_passed() {
                pool.spares[allocation.device].put(allocation, &mut pool.surplus);
            }
            let (oldest, surplus) =
                (pool.pending.oldest_fence(), std::mem::take(&mut pool.surplus));
            drop(locked);
            self.release(&surplus)?;
            if !oldest.map_or(Ok(false), |fence| fence.is_passed())? {
                return Ok(());
            }
        }
    }

    /// Repeats `attempt` while it runs out of memory and there is some to give back.
    #[inline]
    pub fn with_reclaim<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut exhausted = false;
        loop {
            match attempt() {
                // One more try follows an empty pool, which another thread may just have emptied.
                Err(error) if error.is_worth_retrying() && !exhausted => {
                    exhausted = !self.reclaim()?;
                }
                outcome => return outcome,
            }
        }
    }

    /// Waits for the pending frees and empties the pool. Says whether there was anything in it.
    #[cold]
    pub fn reclaim(&self) -> Result<bool> {
        let pool = self.pool.lock();
        let (had_pending, fence) = (pool.pending.bytes() > 0, pool.pending.all_fences());
        drop(pool);
        fence.wait()?;
        self.collect()?;
        let mut surplus = Vec::new();
        self.pool.lock().spares.iter_mut().for_each(|spares| spares.shrink_to(0, &mut surplus));
        self.release(&surplus)?;
        Ok(had_pending || !surplus.is_empty())
    }

    /// Goes on past a failure, so that one does not lose them all.
    fn release(&self, allocations: &[Allocation]) -> Result<()> {
        let mut outcome = Ok(());
        for allocation in allocations {
            // Forgotten first, because the driver may give the address to another thread.
            self.blocks.forget(allocation);
            // SAFETY: the allocation has left the pool, after its fence was passed.
            outcome = outcome.and(unsafe { self.devices.free(allocation.base) });
        }
        outcome
    }
}
