//! The table of the blocks that we hold, in use or not.

use std::collections::BTreeMap;
use std::fmt;

use foldhash::HashMap;

use super::KnownPointers;
use crate::backend::{Address, DeviceIndex, MemoryKind, PerDevice};
use crate::error::{Error, Result};
use crate::runtime::devices::Devices;
use crate::runtime::schedule::{Point, Queue};
use crate::sync::RwLock;

/// What the driver allocated.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub base: Address,
    pub capacity: usize,
    pub kind: MemoryKind,
    pub device: DeviceIndex,
}

/// The part of an allocation that the program was given.
#[derive(Clone, Copy)]
pub struct Block {
    pub allocation: Allocation,
    pub start: Address,
    pub bytes: usize,
    /// Counts the program's allocations from 1, to name them in messages.
    pub number: u64,
    pub freed: bool,
    /// An upload, or work on the block that the allocation held before. The program knows of
    /// neither, so whoever uses the block on another queue waits for it.
    pub ready_at: Option<Point>,
    /// Some of the known pointers may lie behind its start.
    has_inner_pointers: bool,
}

impl Block {
    pub fn end(&self) -> Address {
        self.start + self.bytes
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.allocation.kind {
            MemoryKind::Device => "device",
            MemoryKind::Shared => "shared",
            MemoryKind::Host => "host",
        };
        let Self { number, bytes, start, .. } = self;
        write!(f, "allocation #{number} ({bytes} bytes of {kind} memory at {start})")
    }
}

/// Most look-ups give a block's start, and so cost the same however many blocks there are.
#[derive(Default)]
struct Index {
    by_start: HashMap<Address, Block>,
    /// From an allocation's base to its block's start, which is the same for each block it holds.
    starts: BTreeMap<Address, Address>,
    allocations: u64,
    live_bytes: usize,
    peak_bytes: usize,
}

impl Index {
    fn holding(&self, address: Address) -> Option<&Block> {
        self.by_start.get(&address).or_else(|| {
            let (base, start) = self.starts.range(..=address).next_back()?;
            self.by_start.get(start).filter(|it| address.0 - base.0 < it.allocation.capacity)
        })
    }

    /// The block that `seen` is a copy of, unless it has been freed since.
    fn still_live(&mut self, seen: &Block) -> Option<&mut Block> {
        self.by_start.get_mut(&seen.start).filter(|it| it.number == seen.number && !it.freed)
    }
}

pub struct Blocks {
    index: RwLock<Index>,
    known: PerDevice<KnownPointers>,
}

impl Blocks {
    pub fn new(devices: &Devices) -> Self {
        let known = devices.indices().map(|_| KnownPointers::default()).collect();
        Self { index: RwLock::default(), known }
    }

    /// Records a new block, in place of the one that its allocation last held.
    pub fn insert(
        &self,
        allocation: Allocation,
        start: Address,
        bytes: usize,
        ready_at: Option<Point>,
        may_be_known: bool,
    ) -> Block {
        let mut index = self.index.write();
        index.allocations += 1;
        index.live_bytes += bytes;
        index.peak_bytes = index.peak_bytes.max(index.live_bytes);
        let (number, freed, has_inner_pointers) = (index.allocations, false, false);
        let block = Block { allocation, start, bytes, number, freed, ready_at, has_inner_pointers };
        if index.by_start.insert(start, block).is_none() {
            index.starts.insert(allocation.base, start);
        }
        match ready_at {
            Some(point) => point.queue.readying.raise_to(point.position),
            None if may_be_known => self.known[allocation.device].insert(start),
            None => {}
        }
        block
    }

    /// The block whose allocation holds `address`.
    #[inline]
    pub fn find(&self, address: Address) -> Option<Block> {
        self.index.read().holding(address).copied()
    }

    #[inline(always)]
    pub fn known_to(&self, device: DeviceIndex) -> &KnownPointers {
        &self.known[device]
    }

    /// Lets launches on `device` pass `address`, which lies in `block`, with no further look.
    pub fn make_known(&self, address: Address, block: &Block, device: DeviceIndex) {
        let mut index = self.index.write();
        if let Some(block) = index.still_live(block)
            && address < block.allocation.base + block.allocation.capacity
            && block.ready_at.is_none_or(Point::is_known_reached)
        {
            block.has_inner_pointers |= address != block.start;
            self.known[device].insert(address);
        }
    }

    fn make_unknown(&self, block: &mut Block) {
        let Allocation { base, capacity, .. } = block.allocation;
        for known in self.known.iter() {
            match block.has_inner_pointers {
                true => known.remove_within(base.0..base.0 + capacity),
                false => known.remove(block.start),
            }
        }
        block.has_inner_pointers = false;
    }

    /// Makes the block ready at the end of `queue`, which has waited for the point that the copy
    /// `seen` has. Another thread's upload may have set a point since, and is waited for too.
    pub fn set_ready_at_end(&self, seen: &Block, queue: &'static Queue) -> Result<()> {
        let mut awaited = seen.ready_at;
        loop {
            let mut index = self.index.write();
            let Some(block) = index.still_live(seen) else { return Ok(()) };
            let is_covered = |point: &Point| {
                point.is_on(queue)
                    || point.is_known_reached()
                    || awaited
                        .is_some_and(|it| it.is_on(point.queue) && it.position >= point.position)
            };
            let Some(other) = block.ready_at.filter(|point| !is_covered(point)) else {
                let end = queue.end();
                queue.readying.raise_to(end.position);
                block.ready_at = Some(end);
                self.make_unknown(block);
                return Ok(());
            };
            drop(index);
            queue.wait_for(other)?;
            queue.end().mark()?;
            awaited = Some(other);
        }
    }

    pub fn mark_freed(&self, address: Address) -> Result<Block> {
        let mut index = self.index.write();
        if let Some(block) = index.by_start.get_mut(&address).filter(|block| !block.freed) {
            block.freed = true;
            self.make_unknown(block);
            let block = *block;
            index.live_bytes -= block.bytes;
            return Ok(block);
        }
        let cause = match index.holding(address) {
            Some(block) if block.start == address => format!("double free of {block}"),
            Some(block) => format!("{address} points inside {block}, not at its start"),
            None => format!("{address} was not allocated by mgpuMemAlloc, or is already freed"),
        };
        Err(Error::new(
            cause,
            "free each gpu.alloc result once; host memory goes to memref.dealloc",
        ))
    }

    pub fn forget(&self, allocation: &Allocation) {
        let mut index = self.index.write();
        if let Some(start) = index.starts.remove(&allocation.base) {
            index.by_start.remove(&start);
        }
    }

    pub fn peak_bytes(&self) -> usize {
        self.index.read().peak_bytes
    }

    /// The blocks that have not been freed, oldest first.
    pub fn live(&self) -> Vec<Block> {
        let mut live: Vec<_> = self.index.read().by_start.values().copied().collect();
        live.retain(|block| !block.freed);
        live.sort_by_key(|block| block.number);
        live
    }
}
