//! `MGPU_CHECK`: guard bands, poison, and the list of leaks. Launches check their pointers in
//! `launch::reach`.
//!
//! Guards are read by copies in stream order, so checking adds no wait to a launch or a free.

use std::fmt::Write;

use super::memory::Block;
use super::queue::{Queue, Watcher};
use super::{Runtime, byte_size};
use crate::backend::{Command, MemoryKind};
use crate::error::{Error, Result, print_to_stderr};

/// On each side of a block. The one behind it starts at the block's exact end.
pub const GUARD_BYTES: usize = 1024;
const GUARD: u8 = 0xa5;
/// A NaN in every float type, and -1 in every integer type.
const NEW_POISON: u8 = 0xff;
const FREED_POISON: u8 = 0xdd;
const BUFFERS_PER_SLAB: usize = 256;
const LEAKS_LISTED: usize = 20;

impl Runtime {
    pub(super) fn poison_new(&'static self, block: &Block) -> Result<()> {
        let lease = self.lease(self.create_stream(block.allocation.device))?;
        let queue = lease.queue();
        // SAFETY: the block and its guards are ours, and are not handed out before the wait.
        unsafe {
            fill(queue, block.start - GUARD_BYTES, GUARD, GUARD_BYTES)?;
            fill(queue, block.start, NEW_POISON, block.bytes)?;
            fill(queue, block.end(), GUARD, GUARD_BYTES)?;
        }
        queue.finish()
    }

    /// Queues, behind all work so far, a last look at the guards and then the poison.
    pub(super) fn poison_freed(&'static self, block: &Block) -> Result<()> {
        let mut earlier = self.fence()?;
        let nothing_pending = earlier.is_passed()?;
        let lease = self.lease(self.create_stream(block.allocation.device))?;
        let queue = lease.queue();
        earlier.0.into_iter().try_for_each(|mark| queue.wait_for(mark))?;
        self.verify_guards(queue, block, "the host, or a kernel through a stored pointer,")?;
        // SAFETY: the caller's fence comes after this, and keeps the block.
        unsafe { fill(queue, block.start, FREED_POISON, block.bytes) }?;
        // With nothing else to wait for, the poison can be there when the free returns.
        if nothing_pending { queue.finish() } else { Ok(()) }
    }

    /// Queues a look at both guards. If one has changed, the wait that learns of it blames `writer`.
    pub(super) fn verify_guards(
        &'static self,
        queue: &'static Queue,
        block: &Block,
        writer: &str,
    ) -> Result<()> {
        for from in [block.start - GUARD_BYTES, block.end()] {
            let (to, block, writer) = (self.take_guard_buffer()?, *block, writer.to_owned());
            let watcher: Watcher = Box::new(move |_| {
                // SAFETY: the copy is done, and the buffer is ours until it is put back.
                let seen = unsafe { std::slice::from_raw_parts(to as *const u8, GUARD_BYTES) };
                let found = trespass(seen, from < block.start);
                self.guard_buffers.lock().push(to);
                let Some(place) = found else { return Ok(()) };
                Err(Error::new(
                    format!("{writer} wrote out of bounds: {place} of {block}"),
                    "check the kernel's indices against the memref's size, for every thread",
                ))
            });
            let copy = Command::Copy { to, from, bytes: GUARD_BYTES };
            // SAFETY: a free of the block is ordered behind the copy.
            unsafe { queue.submit(&copy, Some(watcher)) }?;
        }
        Ok(())
    }

    /// Host USM, because a driver may do a small copy to plain memory at once, after a wait.
    fn take_guard_buffer(&self) -> Result<usize> {
        let mut buffers = self.guard_buffers.lock();
        if let Some(buffer) = buffers.pop() {
            return Ok(buffer);
        }
        let slab = self.platform.allocate(0, MemoryKind::Host, BUFFERS_PER_SLAB * GUARD_BYTES)?;
        buffers.extend((1..BUFFERS_PER_SLAB).map(|index| slab + index * GUARD_BYTES));
        Ok(slab)
    }

    pub(super) fn report_leaks(&self) {
        let leaks = self.memory.blocks.live();
        if leaks.is_empty() {
            return;
        }
        let total = byte_size(leaks.iter().map(|block| block.bytes as u64).sum());
        let mut report = format!("mgpu: {} leaked block(s) at exit, {total} in all\n", leaks.len());
        for block in leaks.iter().take(LEAKS_LISTED) {
            let _ = writeln!(report, "  {block}");
        }
        if leaks.len() > LEAKS_LISTED {
            let _ = writeln!(report, "  and {} more", leaks.len() - LEAKS_LISTED);
        }
        print_to_stderr(&report);
    }
}

/// Where the changed byte nearest to the block lies.
fn trespass(guard: &[u8], is_before_block: bool) -> Option<String> {
    let changed = |byte: &u8| *byte != GUARD;
    Some(if is_before_block {
        let distance = guard.iter().rev().position(changed)? + 1;
        format!("{distance} byte(s) before the start")
    } else {
        let distance = guard.iter().position(changed)? + 1;
        format!("byte {distance} past the end")
    })
}

/// # Safety
/// The range stays allocated until the queue has passed the fill.
unsafe fn fill(queue: &'static Queue, to: usize, byte: u8, bytes: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { queue.submit(&Command::Fill { to, pattern: &[byte], bytes }, None) }.map(drop)
}
