//! `MGPU_CHECK`: guard bands, poison, closed pages, and the list of leaks.
//!
//! Guards are read by copies in stream order, so checking adds no wait to a launch or a free.

mod shield;

use std::fmt::Write;
use std::sync::Arc;

use mgpu_xe::Fault;

use super::devices::Devices;
use super::host_pages::PAGE;
use super::memory::{Allocation, Block};
use super::schedule::{Queue, Scheduler, Watcher};
use super::{byte_size, pieces};
use crate::backend::{Address, Argument, ArgumentKind, Command, DeviceIndex, MemoryKind};
use crate::error::{Error, ErrorKind, Result, print_to_stderr};
use crate::sync::Mutex;
use shield::{Pass, Shield};

/// On each side of a block. The one behind it starts at the block's exact end.
const GUARD_BYTES: usize = 1024;
const GUARD: u8 = 0xa5;
/// A NaN in every float type, and -1 in every integer type.
const NEW_POISON: u8 = 0xff;
const FREED_POISON: u8 = 0xdd;
const BUFFERS_PER_SLAB: usize = 256;
/// The table of a kernel that checks its local pointers has two words, and one for each parameter.
pub const MOST_CHECKED_PARAMETERS: usize = GUARD_BYTES / 4 - 2;
const LEAKS_LISTED: usize = 20;

pub struct Checker {
    devices: &'static Devices,
    scheduler: &'static Scheduler,
    shield: Shield,
    /// Unused buffers for copies of guard bands.
    guard_buffers: Mutex<Vec<Address>>,
}

impl Checker {
    pub fn new(devices: &'static Devices, scheduler: &'static Scheduler) -> Self {
        Self { devices, scheduler, shield: Shield::default(), guard_buffers: Mutex::default() }
    }

    fn shields(&self, device: DeviceIndex, kind: MemoryKind) -> bool {
        kind == MemoryKind::Device && self.devices.info(device).quirks.runs_in_this_process
    }

    /// What an allocation needs beyond its block: the guards, and pages of its own for the shield.
    pub fn margins(&self, device: DeviceIndex, kind: MemoryKind) -> usize {
        2 * GUARD_BYTES + if self.shields(device, kind) { 2 * PAGE } else { 0 }
    }

    pub fn start_in(&self, allocation: &Allocation) -> Address {
        let alignment = if self.shields(allocation.device, allocation.kind) { PAGE } else { 1 };
        Address(allocation.base.0.next_multiple_of(alignment) + GUARD_BYTES)
    }

    /// Poisons a new block, and sets its guards.
    pub fn prepare(&'static self, block: &Block) -> Result<()> {
        let Allocation { device, kind, .. } = block.allocation;
        let lease = self.scheduler.lease(self.scheduler.create_stream(device))?;
        let (queue, low) = (lease.queue(), block.start - GUARD_BYTES);
        // SAFETY: the block and its guards are ours, and are not handed out before the wait.
        unsafe {
            self.fill(queue, low, GUARD, GUARD_BYTES)?;
            self.fill(queue, block.start, NEW_POISON, block.bytes)?;
            self.fill(queue, block.end(), GUARD, GUARD_BYTES)?;
        }
        queue.finish()?;
        if self.shields(device, kind) {
            self.shield.add(block, low.0..block.end().0 + GUARD_BYTES);
        }
        Ok(())
    }

    /// Lets a command on `queue` use the blocks at `addresses`, or any block.
    pub fn admit(&self, queue: &'static Queue, addresses: Option<&[Address]>) -> Pass<'_> {
        self.shield.open(queue, addresses)
    }

    #[cold]
    pub fn after_host_wait(&self) {
        self.shield.close_unused();
    }

    /// Queues, behind all work so far, a last look at the guards and then the poison.
    pub fn poison_freed(&'static self, block: &Block) -> Result<()> {
        self.shield.remove(block);
        let earlier = self.scheduler.fence();
        let nothing_pending = earlier.is_passed()?;
        let lease = self.scheduler.lease(self.scheduler.create_stream(block.allocation.device))?;
        let queue = lease.queue();
        earlier.ahead().try_for_each(|point| queue.wait_for(point))?;
        self.verify_guards(queue, block, "the host, or a kernel through a stored pointer,")?;
        // SAFETY: the caller's fence comes after this, and keeps the block.
        unsafe { self.fill(queue, block.start, FREED_POISON, block.bytes) }?;
        // With nothing else to wait for, the poison can be there when the free returns.
        if nothing_pending { queue.finish() } else { Ok(()) }
    }

    /// # Safety
    /// The range stays allocated until the queue has passed the fill.
    unsafe fn fill(
        &self,
        queue: &'static Queue,
        to: Address,
        byte: u8,
        bytes: usize,
    ) -> Result<()> {
        let (quirks, word) = (&self.devices.info(queue.device).quirks, [byte; 4]);
        pieces::of_fill(to.0..to.0 + bytes, 1, quirks).try_for_each(|piece| {
            let (to, bytes) = (Address(piece.range.start), piece.range.len());
            let command = Command::Fill { to, pattern: &word[piece.of_word], bytes };
            // SAFETY: the caller's promise.
            unsafe { queue.submit(&command, None, None) }
        })
    }

    /// Queues a look at both guards. If one has changed, the wait that learns of it blames `writer`.
    pub fn verify_guards(
        &'static self,
        queue: &'static Queue,
        block: &Block,
        writer: &str,
    ) -> Result<()> {
        for from in [block.start - GUARD_BYTES, block.end()] {
            let (to, block, writer) = (self.take_guard_buffer()?, *block, writer.to_owned());
            let watcher: Watcher = Box::new(move |_| {
                // SAFETY: the copy is done, and the buffer is ours until it is put back.
                let seen = unsafe { std::slice::from_raw_parts(to.pointer(), GUARD_BYTES) };
                let found = trespass(seen, from < block.start);
                self.guard_buffers.lock().push(to);
                let Some(place) = found else { return Ok(()) };
                Err(Error::of(
                    ErrorKind::MemoryFault,
                    format!("{writer} wrote out of bounds: {place} of {block}"),
                    "check the kernel's indices against the memref's size, for every thread",
                ))
            });
            let copy = Command::Copy { to, from, bytes: GUARD_BYTES, crosses_bus: false };
            // SAFETY: a free of the block is ordered behind the copy.
            unsafe { queue.submit(&copy, None, Some(watcher)) }?;
        }
        Ok(())
    }

    /// The record in which a kernel reports a broken rule of the Xe built-ins, as its last
    /// argument, and a watcher for the launch that reads it after `other` has run.
    pub fn watch_rules(
        &'static self,
        kernel: Arc<str>,
        other: Option<Watcher>,
    ) -> Result<(Argument, Watcher)> {
        let record = self.take_guard_buffer()?;
        // SAFETY: the buffer is ours until it is put back.
        unsafe { record.pointer::<u64>().write(0) };
        let watcher: Watcher = Box::new(move |event| {
            other.map_or(Ok(()), |other| other(event))?;
            // SAFETY: as above, and the kernel is done.
            let fault = Fault::decode(unsafe { record.pointer::<u64>().read() });
            self.guard_buffers.lock().push(record);
            let Some(fault) = fault else { return Ok(()) };
            let cause = format!("kernel `{kernel}` {fault}");
            Err(Error::of(ErrorKind::MemoryFault, cause, fault.advice()))
        });
        let (kind, bytes) = (ArgumentKind::Pointer, size_of::<Address>());
        Ok((Argument { kind, bytes, address: record.0 }, watcher))
    }

    /// As `watch_rules`, for the table by which a kernel checks its accesses through local pointers.
    pub fn watch_locals(
        &'static self,
        kernel: Arc<str>,
        arguments: &[Argument],
        other: Option<Watcher>,
    ) -> Result<(Argument, Watcher)> {
        let table = self.take_guard_buffer()?;
        let sizes = arguments.iter().take(MOST_CHECKED_PARAMETERS).map(|it| it.bytes as u32);
        let words: Vec<u32> = [0, 0].into_iter().chain(sizes).collect();
        // SAFETY: the buffer has the room, and is ours until it is put back.
        unsafe { table.pointer::<u32>().copy_from(words.as_ptr(), words.len()) };
        let watcher: Watcher = Box::new(move |event| {
            other.map_or(Ok(()), |other| other(event))?;
            // SAFETY: as above, and the kernel is done.
            let fault = unsafe { table.pointer::<u32>().read() } as usize;
            self.guard_buffers.lock().push(table);
            let Some(index) = fault.checked_sub(1) else { return Ok(()) };
            let bytes = words.get(2 + index).copied().unwrap_or_default();
            Err(Error::of(
                ErrorKind::MemoryFault,
                format!(
                    "kernel `{kernel}` went out of bounds of the {bytes} bytes of workgroup memory behind argument {index}"
                ),
                "a workgroup attribution's size is not in the module: raise MGPU_LOCAL_MEMORY, use a \
                 memref.global in address space 3, or lower the program with `mgpu run`",
            ))
        });
        let (kind, bytes) = (ArgumentKind::Pointer, size_of::<Address>());
        Ok((Argument { kind, bytes, address: table.0 }, watcher))
    }

    /// Host USM, because a driver may do a small copy to plain memory at once, after a wait.
    fn take_guard_buffer(&self) -> Result<Address> {
        if let Some(buffer) = self.guard_buffers.lock().pop() {
            return Ok(buffer);
        }
        let bytes = BUFFERS_PER_SLAB * GUARD_BYTES;
        let slab = self.devices.allocate(DeviceIndex::FIRST, MemoryKind::Host, bytes)?;
        self.guard_buffers
            .lock()
            .extend((1..BUFFERS_PER_SLAB).map(|index| slab + index * GUARD_BYTES));
        Ok(slab)
    }

    pub fn report_leaks(&self, leaks: &[Block]) {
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
