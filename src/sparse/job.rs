//! The stream that one sparse call works on, and its scratch memory. All of the unsafe code of the
//! sparse calls is here.

use std::ffi::CStr;
use std::ops::Range;

use super::arguments::{Arguments, MOST_ARGUMENTS};
use super::matrix::{Address, Indices};
use crate::backend::{DeviceInfo, DeviceKind};
use crate::error::Result;
use crate::runtime::programs::OwnModule;
use crate::runtime::{Parameters, Runtime, Shape, Stream};

const SCRATCH_ALIGNMENT: u64 = 64;

pub type Kernel<'a> = (&'a OwnModule, &'a CStr);

pub struct Job {
    runtime: &'static Runtime,
    stream: Stream,
    /// What is left of the caller's buffer.
    buffer: Range<usize>,
    blocks: Blocks,
    /// In a rehearsal nothing runs, and this adds up the scratch memory that a real run would take.
    rehearsed_bytes: Option<u64>,
}

/// Scratch memory of our own. Dropping it frees it, behind the work that is queued by then.
pub struct Blocks {
    runtime: &'static Runtime,
    addresses: Vec<Address>,
}

impl Drop for Blocks {
    fn drop(&mut self) {
        for &address in &self.addresses {
            // The block is freed even if this fails, and the next call meets the cause again.
            let _ = self.runtime.allocator.free(address);
        }
    }
}

impl Job {
    /// # Safety
    /// The descriptors used with this job tell the truth: their arrays are as long as they say,
    /// hold valid positions and coordinates, and stay valid until the queued work is done.
    pub unsafe fn new(runtime: &'static Runtime, stream: Stream) -> Self {
        Self {
            runtime,
            stream,
            buffer: 0..0,
            blocks: Blocks { runtime, addresses: Vec::new() },
            rehearsed_bytes: None,
        }
    }

    /// Takes scratch memory from the block at `buffer`. What does not fit there, or everything if
    /// the block is not one of ours, is allocated instead: a wrong buffer is never overrun.
    pub fn with_buffer(mut self, buffer: Address) -> Self {
        let end = buffer.0 + self.room(buffer).unwrap_or(0) as usize;
        let start = buffer.0.checked_next_multiple_of(SCRATCH_ALIGNMENT as usize);
        self.buffer = start.unwrap_or(end)..end;
        self
    }

    /// The buffer size that `work` needs. It is found by the same code that later uses the buffer.
    pub fn rehearse(&self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<u64> {
        let mut rehearsal = self.sibling();
        rehearsal.rehearsed_bytes = Some(0);
        work(&mut rehearsal)?;
        Ok(rehearsal.rehearsed_bytes.unwrap_or(0))
    }

    pub fn is_rehearsal(&self) -> bool {
        self.rehearsed_bytes.is_some()
    }

    /// The same stream, for scratch memory that can go sooner.
    pub fn sibling(&self) -> Self {
        // SAFETY: the promise that `self` was made with.
        unsafe { Self::new(self.runtime, self.stream) }
    }

    /// Keeps the scratch memory beyond this call.
    pub fn into_blocks(self) -> Blocks {
        self.blocks
    }

    pub fn device(&self) -> &DeviceInfo {
        self.runtime.devices.info(self.stream.device)
    }

    pub fn is_cpu(&self) -> bool {
        self.device().kind == DeviceKind::Cpu
    }

    pub fn compute_units(&self) -> u64 {
        self.device().compute_units.max(1).into()
    }

    /// The largest power of two, up to `wanted`, that the device allows in a work-group.
    pub fn group_size(&self, wanted: u64) -> u64 {
        let device = self.device();
        let most = device.max_block_threads.min(device.max_block[0]);
        1 << wanted.min(most).max(1).ilog2()
    }

    /// How many of `count` consecutive items one work-item should take.
    pub fn span(&self, count: u64) -> u64 {
        match self.is_cpu() {
            true => count.div_ceil(8 * self.compute_units()).max(4096),
            false => 4,
        }
    }

    /// The bytes from `address` to the end of its block, if that is one of ours.
    pub fn room(&self, address: Address) -> Option<u64> {
        self.runtime.allocator.room(address).map(|bytes| bytes as u64)
    }

    pub fn scratch(&mut self, bytes: u64) -> Result<Address> {
        let bytes = bytes.next_multiple_of(SCRATCH_ALIGNMENT);
        if let Some(total) = &mut self.rehearsed_bytes {
            *total = total.saturating_add(bytes);
            return Ok(Address::NULL);
        }
        if bytes > 0 && bytes <= self.buffer.len() as u64 {
            let address = Address(self.buffer.start);
            self.buffer.start += bytes as usize;
            return Ok(address);
        }
        let address = self.runtime.allocator.allocate(self.stream, bytes as usize, false);
        let address = address.map_err(|error| error.context("scratch memory"))?;
        self.blocks.addresses.push(address);
        Ok(address)
    }

    pub fn zeroed_scratch(&mut self, bytes: u64) -> Result<Address> {
        let address = self.scratch(bytes)?;
        self.zero(address, bytes)?;
        Ok(address)
    }

    pub fn zero(&self, to: Address, bytes: u64) -> Result<()> {
        if self.is_rehearsal() {
            return Ok(());
        }
        let width = 1 << (to.0 | bytes as usize).trailing_zeros().min(2);
        let (pattern, count) = (&[0; 4][..width], bytes as usize / width);
        // SAFETY: the range is scratch memory or a descriptor's array; see `new`.
        unsafe { self.runtime.transfers.fill(to, pattern, count, self.stream) }
    }

    pub fn copy(&self, to: Address, from: Address, bytes: u64) -> Result<()> {
        if self.is_rehearsal() {
            return Ok(());
        }
        // SAFETY: each range is scratch memory or a descriptor's array; see `new`.
        unsafe { self.runtime.transfers.copy(to, from, bytes as usize, self.stream) }
    }

    /// Brings some of an array to the host, after the stream's earlier work.
    pub fn read(&self, indices: Indices, range: Range<u64>) -> Result<Vec<u64>> {
        let width = indices.kind.bytes();
        let mut bytes = vec![0u8; ((range.end - range.start) * width) as usize];
        let from = indices.address.plus(range.start * width);
        // A copy to host memory is done when it returns.
        self.copy(Address(bytes.as_mut_ptr() as usize), from, bytes.len() as u64)?;
        let widen = |index: &[u8]| index.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
        Ok(bytes.chunks_exact(width as usize).map(widen).collect())
    }

    /// Launches `groups` work-groups, each a line of `group_size` work-items.
    pub fn launch(
        &self,
        (module, name): Kernel,
        groups: [u64; 2],
        group_size: u64,
        arguments: Arguments,
    ) -> Result<()> {
        if self.is_rehearsal() || groups.contains(&0) {
            return Ok(());
        }
        let (runtime, stream) = (self.runtime, self.stream);
        let function =
            runtime.programs.get_function(module.handle(runtime.programs)?, name, stream.device)?;
        let shape = Shape {
            grid: [groups[0] as isize, groups[1] as isize, 1],
            group: [group_size as isize, 1, 1],
            local_bytes: 0,
            is_cooperative: false,
        };
        let slots = arguments.slots();
        let pointers: [_; MOST_ARGUMENTS] =
            std::array::from_fn(|index| slots.as_ptr().wrapping_add(index).cast());
        let parameters = Parameters::of(&pointers[..slots.len()]);
        // SAFETY: no parameter of our kernels is wider than a slot, the runtime checks their
        // number, and the kernels stay within scratch memory and the descriptors' arrays.
        unsafe { runtime.launcher.launch(function, &shape, stream, parameters) }
    }

    /// Launches at least `count` work-items. The kernel ignores the surplus.
    pub fn launch_items(&self, kernel: Kernel, count: u64, arguments: Arguments) -> Result<()> {
        let size = self.group_size(128);
        self.launch(kernel, [count.div_ceil(size), 1], size, arguments)
    }

    /// Launches a work-item for each `span` of `count` items, with `span` as a last argument.
    pub fn launch_spans(
        &self,
        kernel: Kernel,
        (count, span): (u64, u64),
        arguments: Arguments,
    ) -> Result<()> {
        let size = self.group_size(if self.is_cpu() { 1 } else { 64 });
        let groups = count.div_ceil(span).div_ceil(size);
        self.launch(kernel, [groups, 1], size, arguments.with(span))
    }
}
