//! Host USM through which a queue's copies pass, so that the driver never sees the program's own
//! memory. That memory may then be read-only, mapped, or gone as soon as the call returns.

use std::collections::VecDeque;

use crate::backend::{Address, MemoryKind};
use crate::error::Result;
use crate::runtime::devices::Devices;
use crate::runtime::schedule::{Point, Queue};
use crate::sync::Mutex;

pub const CHUNK_BYTES: usize = 1 << 20;
/// The host works on one of these while the device works on the others.
pub const CHUNKS_IN_FLIGHT: usize = 4;
const SLOT_ALIGNMENT: usize = 256;

/// The chunks of one queue that no thread has taken, the longest unused first.
#[derive(Default)]
pub struct Ring(Mutex<VecDeque<Chunk>>);

#[derive(Clone, Copy)]
struct Chunk {
    base: Address,
    /// The bytes at its start that the queue may use, until it has passed `last_use`.
    used: usize,
    last_use: u64,
}

/// Room in a chunk. Dropping it gives the chunk back, as in use by the queue's work so far.
pub struct Slot<'a> {
    ring: &'a Ring,
    queue: &'static Queue,
    chunk: Chunk,
    pub address: Address,
}

impl Ring {
    /// Room that the host may write now. Blocks only if the queue has every chunk in use.
    pub fn for_upload(
        &self,
        devices: &Devices,
        queue: &'static Queue,
        bytes: usize,
    ) -> Result<Slot<'_>> {
        let mut chunks = self.0.lock();
        let is_done = |chunk: &Chunk| chunk.last_use <= queue.completed();
        let taken = if chunks.back().is_some_and(|it| is_done(it) || it.used + bytes <= CHUNK_BYTES)
        {
            chunks.pop_back()
        } else if chunks.len() >= CHUNKS_IN_FLIGHT || chunks.front().is_some_and(is_done) {
            chunks.pop_front()
        } else {
            None
        };
        drop(chunks);
        let chunk = taken.map_or_else(|| new_chunk(devices, queue), Ok)?;
        let mut slot = Slot { ring: self, queue, chunk, address: chunk.base };
        if is_done(&chunk) || chunk.used + bytes > CHUNK_BYTES {
            Point { queue, position: chunk.last_use }.wait()?;
            slot.chunk.used = 0;
        }
        slot.address = chunk.base + slot.chunk.used;
        slot.chunk.used += bytes.next_multiple_of(SLOT_ALIGNMENT);
        Ok(slot)
    }

    /// Room that the queue may write next. Being in order, it has read any upload there by then.
    pub fn for_download(&self, devices: &Devices, queue: &'static Queue) -> Result<Slot<'_>> {
        let taken = self.0.lock().pop_back();
        let chunk = taken.map_or_else(|| new_chunk(devices, queue), Ok)?;
        let chunk = Chunk { used: CHUNK_BYTES, ..chunk };
        Ok(Slot { ring: self, queue, chunk, address: chunk.base })
    }
}

fn new_chunk(devices: &Devices, queue: &Queue) -> Result<Chunk> {
    let base = devices.allocate(queue.device, MemoryKind::Host, CHUNK_BYTES);
    let base = base.map_err(|error| error.context("cannot allocate a staging buffer"))?;
    Ok(Chunk { base, used: 0, last_use: 0 })
}

impl Slot<'_> {
    /// The next upload will need another chunk, and one day a wait for this one.
    pub fn fills_its_chunk(&self) -> bool {
        self.chunk.used >= CHUNK_BYTES
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.ring.0.lock().push_back(Chunk { last_use: self.queue.submitted(), ..self.chunk });
    }
}
