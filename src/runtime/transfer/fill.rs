//! Fills, by the host, the driver or a kernel of ours.

use std::ops::Range;

use super::Transfers;
use crate::backend::{Address, Command};
use crate::error::{Error, Result};
use crate::runtime::address_space::{Place, Role};
use crate::runtime::launch::Shape;
use crate::runtime::pieces;
use crate::runtime::profiler::{Direction, Work};
use crate::runtime::programs::Parameters;
use crate::runtime::schedule::Stream;

/// From this size on, a driver that fills slowly is given our kernel.
const KERNEL_FILL_BYTES: usize = 1 << 20;
pub(super) const FILL_MODULE: &[u8] = include_bytes!("../../../kernels/spirv/fill.spv");
const LINE_BYTES: usize = 64;
const LINES_PER_WORK_ITEM: usize = 4096;

impl Transfers {
    /// Stores `count` copies of `pattern`, which has 1, 2 or 4 bytes.
    ///
    /// # Safety
    /// As for [`Transfers::copy`].
    pub unsafe fn fill(
        &self,
        to: Address,
        pattern: &[u8],
        count: usize,
        stream: Stream,
    ) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        let filled = (|| {
            let (width, bytes) = (pattern.len(), count.saturating_mul(pattern.len()));
            let place = self.addresses.place(to, bytes, Role::Destination, stream.device)?;
            if !to.0.is_multiple_of(width) {
                return Err(Error::new(
                    format!("the destination {to} is not aligned to its {width}-byte elements"),
                    "fill from the address of an element",
                ));
            }
            let Some(device) = place.device else {
                self.synchronize(stream)?;
                // SAFETY: the caller's promise; earlier work on the range is done.
                fill_host(unsafe { std::slice::from_raw_parts_mut(to.pointer(), bytes) }, pattern);
                return Ok(());
            };
            // SAFETY: the caller's promise.
            self.on_device(device, stream, |stream| unsafe {
                self.fill_usm(&place, to.0..to.0 + bytes, pattern, stream)
            })
        })();
        filled.map_err(self.devices.blame(stream.device))
    }

    /// # Safety
    /// `range` is USM of the stream's device, and valid until the fill is done.
    unsafe fn fill_usm(
        &self,
        place: &Place,
        range: Range<usize>,
        pattern: &[u8],
        stream: Stream,
    ) -> Result<()> {
        let (quirks, word) = (&self.devices.info(stream.device).quirks, pieces::as_word(pattern));
        let by_driver = |range: Range<usize>| {
            self.on_queue(stream, &[place], |queue| {
                let mut uncounted = range.len();
                pieces::of_fill(range.clone(), pattern.len(), quirks).try_for_each(|piece| {
                    let (to, bytes) = (Address(piece.range.start), piece.range.len());
                    let command = Command::Fill { to, pattern: &word[piece.of_word], bytes };
                    // The first piece stands for all the bytes, since pieces may overlap.
                    let bytes = std::mem::take(&mut uncounted);
                    let work =
                        Work::Transfer { direction: Direction::Fill, bytes, is_first: bytes > 0 };
                    // SAFETY: the caller's promise.
                    let submit =
                        || unsafe { self.scheduler.submit_transfer(queue, &command, None, &work) };
                    self.allocator.with_reclaim(submit)
                })
            })
        };
        if !quirks.fills_slowly || range.len() < KERNEL_FILL_BYTES {
            return by_driver(range);
        }
        let lines = range.start.next_multiple_of(LINE_BYTES)..range.end / LINE_BYTES * LINE_BYTES;
        by_driver(range.start..lines.start)?;
        by_driver(lines.end..range.end)?;

        let count = lines.len() / LINE_BYTES;
        let parameters = [
            (&raw const lines.start).cast(),
            word.as_ptr().cast(),
            (&raw const count).cast(),
            std::ptr::from_ref(&LINES_PER_WORK_ITEM).cast(),
        ];
        let shape = Shape {
            grid: [count.div_ceil(LINES_PER_WORK_ITEM) as isize, 1, 1],
            group: [1; 3],
            local_bytes: 0,
            is_cooperative: false,
        };
        let kernel = self.programs.get_function(
            self.fill_module.handle(self.programs)?,
            c"mgpu_fill",
            stream.device,
        )?;
        // SAFETY: the parameters are those of kernels/fill.cl, and the lines lie in the range.
        unsafe { self.launcher.launch(kernel, &shape, stream, Parameters::of(&parameters)) }
    }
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
