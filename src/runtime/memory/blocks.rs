//! The table of the blocks that we hold, in use or not.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use foldhash::HashMap;

use crate::backend::MemoryKind;
use crate::error::{Error, Result};
use crate::sync::RwLock;

/// What the driver allocated.
#[derive(Clone, Copy)]
pub struct Allocation {
    pub base: usize,
    pub capacity: usize,
    pub kind: MemoryKind,
    pub device: usize,
}

/// The part of an allocation that the program was given.
#[derive(Clone, Copy)]
pub struct Block {
    pub allocation: Allocation,
    pub start: usize,
    pub bytes: usize,
    /// Counts the program's allocations from 1, to name them in messages.
    pub number: u64,
    pub freed: bool,
}

impl Block {
    pub fn end(&self) -> usize {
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
        write!(f, "allocation #{number} ({bytes} bytes of {kind} memory at {start:#x})")
    }
}

/// Most look-ups give a block's start, and so cost the same however many blocks there are.
#[derive(Default)]
struct Index {
    by_start: HashMap<usize, Block>,
    /// From an allocation's base to its block's start, which is the same for each block it holds.
    starts: BTreeMap<usize, usize>,
}

impl Index {
    fn holding(&self, address: usize) -> Option<&Block> {
        self.by_start.get(&address).or_else(|| {
            let (base, start) = self.starts.range(..=address).next_back()?;
            self.by_start.get(start).filter(|it| address - base < it.allocation.capacity)
        })
    }
}

#[derive(Default)]
pub struct Blocks {
    index: RwLock<Index>,
    allocations: AtomicU64,
    frees: AtomicU64,
    live_bytes: AtomicUsize,
    peak_bytes: AtomicUsize,
}

impl Blocks {
    /// Records a new block, in place of the one that its allocation last held.
    pub fn insert(&self, allocation: Allocation, start: usize, bytes: usize) -> Block {
        let number = self.allocations.fetch_add(1, Relaxed) + 1;
        let block = Block { allocation, start, bytes, number, freed: false };
        let mut index = self.index.write();
        if index.by_start.insert(start, block).is_none() {
            index.starts.insert(allocation.base, start);
        }
        let live = self.live_bytes.fetch_add(bytes, Relaxed) + bytes;
        self.peak_bytes.fetch_max(live, Relaxed);
        block
    }

    /// The block whose allocation holds `address`.
    #[inline]
    pub fn find(&self, address: usize) -> Option<Block> {
        self.index.read().holding(address).copied()
    }

    pub fn mark_freed(&self, address: usize) -> Result<Block> {
        let mut index = self.index.write();
        if let Some(block) = index.by_start.get_mut(&address).filter(|block| !block.freed) {
            block.freed = true;
            self.frees.fetch_add(1, Release);
            self.live_bytes.fetch_sub(block.bytes, Relaxed);
            return Ok(*block);
        }
        let cause = match index.holding(address) {
            Some(block) if block.start == address => format!("double free of {block}"),
            Some(block) => format!("{address:#x} points inside {block}, not at its start"),
            None => format!("{address:#x} was not allocated by mgpuMemAlloc, or is already freed"),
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

    /// Changes with each free. While it stays the same, a block that was live still is.
    #[inline]
    pub fn free_count(&self) -> u64 {
        self.frees.load(Acquire)
    }

    pub fn peak_bytes(&self) -> usize {
        self.peak_bytes.load(Relaxed)
    }

    /// The blocks that have not been freed, oldest first.
    pub fn live(&self) -> Vec<Block> {
        let mut live: Vec<_> = self.index.read().by_start.values().copied().collect();
        live.retain(|block| !block.freed);
        live.sort_by_key(|block| block.number);
        live
    }
}
