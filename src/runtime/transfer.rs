//! Copies and fills. They are queued when all their memory is USM of the stream's device. With
//! host memory, or another device's, they are done when they return.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::OnceLock;

use super::handle::Handle;
use super::profiler::{Direction, Work};
use super::{Parameters, Runtime, Shape, Stream, host_pages, modules};
use crate::backend::{Command, DeviceKind, MemoryKind};
use crate::error::{Error, Result};

/// A copy between two devices goes through the host in pieces of this size.
const STAGING_BYTES: usize = 16 << 20;
/// From this size on, a CPU device fills with our kernel.
const KERNEL_FILL_BYTES: usize = 1 << 20;
const FILL_MODULE: &[u8] = include_bytes!("../../kernels/spirv/fill.spv");
const LINE_BYTES: usize = 64;
const LINES_PER_WORK_ITEM: usize = 4096;

/// One side of a transfer.
#[derive(Clone, Copy)]
struct Place {
    address: usize,
    /// The device whose queues can reach it; `None` for host memory.
    device: Option<usize>,
}

impl Place {
    fn skip(self, bytes: usize) -> Self {
        Self { address: self.address + bytes, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Source,
    Destination,
}

impl Runtime {
    /// # Safety
    /// Memory that is not from [`Runtime::allocate`] is valid for `bytes` until the copy is done,
    /// which after an error may be never.
    pub unsafe fn copy(
        &'static self,
        to: usize,
        from: usize,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let copied = (|| {
            let to = self.place(to, bytes, Role::Destination, stream)?;
            let from = self.place(from, bytes, Role::Source, stream)?;
            match to.address.abs_diff(from.address) {
                0 if to.device.is_some() => Ok(()),
                distance if distance < bytes && to.device.is_some() => Err(Error::new(
                    format!("the source and the destination of {bytes} bytes overlap"),
                    "copy through a second buffer",
                )),
                // SAFETY: the caller's promise.
                _ => unsafe { self.copy_between(to, from, bytes, stream) },
            }
        })();
        copied.map_err(self.blame(stream.device))
    }

    /// Stores `count` copies of `pattern`, which has 1, 2 or 4 bytes.
    ///
    /// # Safety
    /// As for [`Runtime::copy`].
    pub unsafe fn fill(
        &'static self,
        to: usize,
        pattern: &[u8],
        count: usize,
        stream: Stream,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let filled = (|| {
            let (width, bytes) = (pattern.len(), count.saturating_mul(pattern.len()));
            let place = self.place(to, bytes, Role::Destination, stream)?;
            if !to.is_multiple_of(width) {
                return Err(Error::new(
                    format!("the destination {to:#x} is not aligned to its {width}-byte elements"),
                    "fill from the address of an element",
                ));
            }
            match place.device {
                // SAFETY: the caller's promise.
                Some(device) => self.on_device(device, stream, |stream| unsafe {
                    self.fill_usm(to..to + bytes, pattern, stream)
                }),
                None => {
                    self.synchronize(stream)?;
                    // SAFETY: the caller's promise; earlier work on the range is done.
                    let memory = unsafe { std::slice::from_raw_parts_mut(to as *mut u8, bytes) };
                    fill_host(memory, pattern);
                    Ok(())
                }
            }
        })();
        filled.map_err(self.blame(stream.device))
    }

    /// Finds out what memory a range is, and refuses one that is clearly wrong.
    fn place(&self, address: usize, bytes: usize, role: Role, stream: Stream) -> Result<Place> {
        let refuse = |problem: String| {
            let role = if role == Role::Source { "source" } else { "destination" };
            Err(Error::new(
                format!("the {role}, {bytes} bytes at {address:#x}, {problem}"),
                "check the memref's size, and that it is allocated at this point",
            ))
        };
        let end = address.saturating_add(bytes);
        if let Some(block) = self.memory.blocks.find(address) {
            return if block.freed {
                refuse(format!("lies in {block}, which has been freed"))
            } else if address < block.start {
                refuse(format!("starts before {block}"))
            } else if end > block.end() {
                refuse(format!("runs past the end of {block}"))
            } else {
                Ok(Place { address, device: Some(block.allocation.device) })
            };
        }
        // Host USM counts as host memory, since pages that we have mapped look the same.
        let foreign = self.locate(address)?.filter(|usm| usm.kind != MemoryKind::Host);
        if let Some(usm) = foreign {
            if end > usm.base + usm.bytes {
                return refuse("runs past the end of another library's allocation".to_owned());
            }
            return Ok(Place { address, device: usm.device.or(Some(stream.device)) });
        }
        let (test, ability): (fn(Range<usize>) -> bool, _) = match role {
            Role::Source => (host_pages::is_readable, "readable"),
            Role::Destination => (host_pages::is_writable, "writable"),
        };
        if end == address || !test(address..address + 1) || !test(end - 1..end) {
            return refuse(format!("is neither device memory nor {ability} host memory"));
        }
        Ok(Place { address, device: None })
    }

    /// # Safety
    /// Both places are valid for `bytes` until the copy is done.
    unsafe fn copy_between(
        &'static self,
        to: Place,
        from: Place,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: the caller's promise, throughout.
        unsafe {
            match (to.device, from.device) {
                (None, None) => {
                    self.synchronize(stream)?;
                    std::ptr::copy(from.address as *const u8, to.address as *mut u8, bytes);
                    Ok(())
                }
                (Some(device), None) | (None, Some(device)) => {
                    self.on_device(device, stream, |stream| {
                        self.copy_with_host(to, from, bytes, stream)
                    })
                }
                (Some(device), Some(other)) if device == other => {
                    self.on_device(device, stream, |stream| {
                        self.with_reclaim(|| self.submit_copy(to, from, bytes, stream))
                    })
                }
                (Some(_), Some(_)) => {
                    // Leaked on an error, after which the device may still be writing to it.
                    let mut staging = ManuallyDrop::new(vec![0u8; bytes.min(STAGING_BYTES)]);
                    let host = Place { address: staging.as_mut_ptr() as usize, device: None };
                    (0..bytes).step_by(STAGING_BYTES).try_for_each(|offset| {
                        let piece = STAGING_BYTES.min(bytes - offset);
                        self.copy_between(host, from.skip(offset), piece, stream)?;
                        self.copy_between(to.skip(offset), host, piece, stream)
                    })?;
                    drop(ManuallyDrop::into_inner(staging));
                    Ok(())
                }
            }
        }
    }

    /// Runs `submit` on a stream of `device`, in the order of `stream`.
    fn on_device(
        &'static self,
        device: usize,
        stream: Stream,
        submit: impl FnOnce(Stream) -> Result<()>,
    ) -> Result<()> {
        if device == stream.device {
            return submit(stream);
        }
        self.synchronize(stream)?;
        let local = self.create_stream(device);
        submit(local)?;
        self.synchronize(local)
    }

    /// # Safety
    /// As for [`Runtime::copy_between`]. Exactly one place is host memory.
    unsafe fn copy_with_host(
        &'static self,
        to: Place,
        from: Place,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        // Brings earlier kernels' writes out of the mirrors. It also keeps the wait out of the
        // submission, which holds locks: Intel's GPU driver does small copies there, on the host.
        self.synchronize(stream)?;
        let host = if to.device.is_none() { to.address } else { from.address };
        let submit = |piece: Range<usize>| {
            let offset = piece.start - host;
            // SAFETY: the caller's promise, and we wait below.
            unsafe { self.submit_copy(to.skip(offset), from.skip(offset), piece.len(), stream) }
        };
        // A retry may copy a piece twice, which does no harm.
        self.with_reclaim(|| self.registry.for_each_piece(host..host + bytes, submit))?;
        self.synchronize(stream)
    }

    /// # Safety
    /// As for [`Runtime::copy_between`].
    unsafe fn submit_copy(
        &'static self,
        to: Place,
        from: Place,
        bytes: usize,
        stream: Stream,
    ) -> Result<()> {
        let direction = match (from.device, to.device) {
            (None, _) => Direction::ToDevice,
            (_, None) => Direction::ToHost,
            _ => Direction::OnDevice,
        };
        let command = Command::Copy { to: to.address, from: from.address, bytes };
        let (lease, work) = (self.lease(stream)?, || Work::Transfer(direction, bytes));
        // SAFETY: the caller's promise; a free of one of our blocks waits for the copy.
        unsafe { self.submit(lease.queue(), &command, false, work) }.map(drop)
    }

    /// # Safety
    /// `range` is USM of the stream's device, and valid until the fill is done.
    unsafe fn fill_usm(
        &'static self,
        range: Range<usize>,
        pattern: &[u8],
        stream: Stream,
    ) -> Result<()> {
        let by_driver = |range: Range<usize>| {
            if range.is_empty() {
                return Ok(());
            }
            let command = Command::Fill { to: range.start, pattern, bytes: range.len() };
            let work = || Work::Transfer(Direction::Fill, range.len());
            self.with_reclaim(|| {
                // SAFETY: the caller's promise.
                unsafe { self.submit(self.lease(stream)?.queue(), &command, false, work) }.map(drop)
            })
        };
        let is_cpu = self.device_info(stream.device).kind == DeviceKind::Cpu;
        if !is_cpu || range.len() < KERNEL_FILL_BYTES {
            return by_driver(range);
        }
        let lines = range.start.next_multiple_of(LINE_BYTES)..range.end / LINE_BYTES * LINE_BYTES;
        by_driver(range.start..lines.start)?;
        by_driver(lines.end..range.end)?;

        let word: [u8; 4] = std::array::from_fn(|index| pattern[index % pattern.len()]);
        let count = lines.len() / LINE_BYTES;
        let parameters = [
            (&raw const lines.start).cast(),
            word.as_ptr().cast(),
            (&raw const count).cast(),
            std::ptr::from_ref(&LINES_PER_WORK_ITEM).cast(),
        ];
        let shape = Shape {
            grid: [count.div_ceil(LINES_PER_WORK_ITEM) as isize, 1, 1],
            block: [1; 3],
            local_bytes: 0,
        };
        let function = self.get_function(fill_module()?, c"mgpu_fill", stream.device)?;
        // SAFETY: the parameters are those of kernels/fill.cl, and the lines lie in the range.
        unsafe { self.launch(function, &shape, stream, Parameters::of(&parameters)) }
    }
}

fn fill_module() -> Result<Handle> {
    static MODULE: OnceLock<Result<Handle>> = OnceLock::new();
    MODULE.get_or_init(|| modules::load(FILL_MODULE)).clone()
}

/// Stores the pattern once, then doubles the filled part.
fn fill_host(memory: &mut [u8], pattern: &[u8]) {
    let mut filled = pattern.len();
    memory[..filled].copy_from_slice(pattern);
    while filled < memory.len() {
        // The source stays small enough for the first-level cache.
        let piece = filled.min(memory.len() - filled).min(16 << 10);
        memory.copy_within(..piece, filled);
        filled += piece;
    }
}
