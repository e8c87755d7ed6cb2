//! Copies between host memory and a device.

use std::collections::VecDeque;
use std::ops::Range;

use super::Transfers;
use super::staging::{CHUNK_BYTES, CHUNKS_IN_FLIGHT, Slot};
use crate::backend::{Address, Command, MemoryKind};
use crate::error::{Error, Result};
use crate::runtime::address_space::Place;
use crate::runtime::pieces;
use crate::runtime::profiler::{Direction, Work};
use crate::runtime::schedule::{Point, Queue, SmallCopy, Topic};

/// A driver that cannot tell this often whether a copy has ended has lost its device.
const WAITS_TRIED: usize = 3;

impl Transfers {
    /// Returns as soon as the source has been read, if only a queue could see the difference.
    ///
    /// # Safety
    /// `from` is host memory, and both sides are valid for `bytes`.
    pub(super) unsafe fn upload(
        &self,
        queue: &'static Queue,
        to: &Place,
        from: Address,
        bytes: usize,
    ) -> Result<()> {
        // An earlier kernel may be writing the source.
        if queue.unfinished(&queue.host_access).is_some() {
            queue.finish()?;
        }
        self.addresses.after_host_wait()?;
        let queued = pieces::of_at_most(CHUNK_BYTES, 0..bytes).try_for_each(|piece| {
            let stage = || self.lane(queue).ring.for_upload(self.devices, queue, piece.len());
            let slot = self.allocator.with_reclaim(stage)?;
            // SAFETY: the caller's promise. The slot has room for the piece, and the ring keeps it
            // until the queue has passed the copy.
            unsafe {
                copy_on_host(slot.address, from + piece.start, piece.len());
                self.submit_staged(
                    queue,
                    to.address + piece.start,
                    slot.address,
                    &piece,
                    Direction::ToDevice,
                )?;
            }
            let is_full = slot.fills_its_chunk();
            drop(slot);
            if is_full { queue.end().mark() } else { Ok(()) }
        });
        match to.block.filter(|block| block.allocation.kind == MemoryKind::Device) {
            Some(block) => queued.and(self.allocator.blocks.set_ready_at_end(&block, queue)),
            // The host, or another library's queue, may read it next.
            None => queued.and(self.finish(queue)),
        }
    }

    /// # Safety
    /// `to` is host memory, and both sides are valid for `bytes`.
    pub(super) unsafe fn download(
        &self,
        queue: &'static Queue,
        to: Address,
        from: Address,
        bytes: usize,
    ) -> Result<()> {
        let start = |piece: &Range<usize>| {
            let slot = self
                .allocator
                .with_reclaim(|| self.lane(queue).ring.for_download(self.devices, queue))?;
            // SAFETY: the caller's promise; the slot has room for any piece.
            unsafe {
                self.submit_staged(
                    queue,
                    slot.address,
                    from + piece.start,
                    piece,
                    Direction::ToHost,
                )
            }?;
            Ok::<_, Error>(slot)
        };
        // SAFETY: the caller's promise. It is called once the queue has filled the slot.
        let deliver = |slot: Slot, piece: Range<usize>| unsafe {
            copy_on_host(to + piece.start, slot.address, piece.len());
        };
        let mut in_flight: VecDeque<(Slot, Range<usize>, Point)> = VecDeque::new();
        for piece in pieces::of_at_most(CHUNK_BYTES, 0..bytes) {
            let (slot, end) = (start(&piece)?, queue.end());
            let is_last = piece.end == bytes;
            if !is_last {
                end.mark()?;
            }
            while (is_last || in_flight.len() >= CHUNKS_IN_FLIGHT - 1)
                && let Some((slot, piece, end)) = in_flight.pop_front()
            {
                end.wait()?;
                // An earlier kernel's writes to a mirror must not land on top of the copy.
                self.addresses.after_host_wait()?;
                deliver(slot, piece);
            }
            if is_last {
                self.finish(queue)?;
                deliver(slot, piece);
            } else {
                in_flight.push_back((slot, piece, end));
            }
        }
        Ok(())
    }

    /// # Safety
    /// Both sides are USM, valid for the piece's length until the copy is done.
    unsafe fn submit_staged(
        &self,
        queue: &'static Queue,
        to: Address,
        from: Address,
        piece: &Range<usize>,
        direction: Direction,
    ) -> Result<()> {
        let bytes = piece.len();
        let command = Command::Copy { to, from, bytes, crosses_bus: true };
        let work = Work::Transfer { direction, bytes, is_first: piece.start == 0 };
        let topic = (direction == Direction::ToDevice).then_some(Topic::UPLOAD);
        let is_batched = self.may_batch(queue, bytes);
        // SAFETY: the caller's promise.
        self.allocator.with_reclaim(|| unsafe {
            match is_batched {
                true => queue.hold_back(SmallCopy { to, from, bytes }, topic),
                false => self.scheduler.submit_transfer(queue, &command, topic, &work),
            }
        })
    }

    /// For a device whose memory is the host's, where staging would only copy twice.
    ///
    /// # Safety
    /// Both sides are valid for `bytes`, and one is host memory.
    pub(super) unsafe fn copy_in_place(
        &self,
        queue: &'static Queue,
        to: Address,
        from: Address,
        bytes: usize,
        direction: Direction,
    ) -> Result<()> {
        // Brings earlier kernels' writes out of the mirrors.
        self.finish(queue)?;
        // SAFETY: the caller's promise, and we wait below.
        let queued = unsafe { self.submit_copy(queue, to, from, bytes, direction) };
        let Err(error) = queued.and_then(|()| queue.finish()) else { return Ok(()) };
        // The driver must be done with the program's memory before the program hears of a failure.
        match (0..WAITS_TRIED).any(|_| queue.finish().is_ok()) {
            true => Err(error),
            false => Err(Error::device_lost(format!("a copy may still be running: {error}"))),
        }
    }
}

/// # Safety
/// Both sides are host memory, valid for `bytes`.
pub(super) unsafe fn copy_on_host(to: Address, from: Address, bytes: usize) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy(from.pointer::<u8>(), to.pointer(), bytes) }
}
