//! Which memory a device may touch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::slice;

use level_zero_sys::*;

use crate::arena::{self, ARENA, PAGE};
use crate::protocol::Grant;
use crate::settings::SETTINGS;
use crate::state::{self, Block, Kind, Launch, Place};

/// Mapped host pages are lent to the device process in pieces of this size.
const PIECE: usize = 1 << 20;
const LARGE_BUFFER_FLAGS: [&str; 2] =
    ["-ze-opt-greater-than-4GB-buffer-required", "-cl-intel-greater-than-4GB-buffer-required"];

/// The error says what the block is, as the end of a sentence.
pub fn check_reach(block: &Block, from: Place, write: bool) -> Result<(), &'static str> {
    if block.context != from.context {
        Err("memory of another context")
    } else if block.device().is_some_and(|owner| owner != from.device) && !SETTINGS.peer_access {
        Err("memory of another device, with no peer access")
    } else if matches!(block.kind, Kind::Mapped { .. }) && from.device != 0 {
        Err("host pages that are mapped, which only the first device reaches")
    } else if write && block.kind == (Kind::Mapped { writable: false }) {
        Err("host pages that are mapped read-only")
    } else {
        Ok(())
    }
}

/// Linux answers a GPU's fault only on pages that it could write, even when the GPU reads.
pub fn check_system_usm(range: Range<usize>) -> Result<(), &'static str> {
    host_permits(&range, true)
        .then_some(())
        .ok_or("host memory that is read-only or absent, under system USM")
}

pub fn host_permits(pages: &Range<usize>, write: bool) -> bool {
    let needed = if write { "rw" } else { "r" };
    let mut covered = pages.start;
    for line in std::fs::read_to_string("/proc/self/maps").unwrap().lines() {
        let mut fields = line.split(['-', ' ']);
        let [start, end] = [(); 2].map(|()| usize::from_str_radix(fields.next().unwrap(), 16));
        let area = start.unwrap()..end.unwrap();
        if area.contains(&covered) && fields.next().unwrap().starts_with(needed) {
            covered = area.end;
        }
    }
    covered >= pages.end
}

/// The memory of one running kernel.
pub struct Access<'a> {
    launch: &'a Launch,
    /// The blocks that its arguments point into.
    named: &'a [usize],
    /// By host address.
    loans: BTreeMap<usize, Loan>,
}

/// The private pages of a process cannot be shared, so the device works on a copy of them.
struct Loan {
    copy: usize,
    before: Vec<u8>,
    grant: Grant,
}

impl<'a> Access<'a> {
    pub fn new(launch: &'a Launch, named: &'a [usize]) -> Self {
        Self { launch, named, loans: BTreeMap::new() }
    }

    /// What the kernel will surely be allowed, granted at once to save faults.
    pub fn first_grants(&self) -> Vec<Grant> {
        let state = state::lock();
        let blocks = self.named.iter().filter_map(|&start| state.block_at(start));
        blocks
            .filter(|block| arena::contains(block.start) && self.check(block, true).is_ok())
            .map(whole_block)
            .collect()
    }

    pub fn on_fault(&mut self, address: usize, write: bool) -> Grant {
        let block = state::lock().block_at(address).copied();
        let grant = match block {
            Some(block) => self.check(&block, write).and_then(|()| match block.kind {
                Kind::Mapped { writable } => self.lend(block.start..block.end(), address, writable),
                _ => Ok(whole_block(&block)),
            }),
            None if arena::contains(address) => Err("freed memory, or past the end of a block"),
            None if SETTINGS.system_usm => {
                let start = address / PAGE * PAGE;
                check_system_usm(start..start + PAGE)
                    .and_then(|()| self.lend(start..start + PAGE, address, true))
            }
            None => Err("memory that the driver does not know, such as plain host memory"),
        };
        grant.unwrap_or_else(|what| {
            let verb = if write { "wrote" } else { "read" };
            violation!("kernel {} {verb} {address:#x}: {what}", self.launch.name)
        })
    }

    fn check(&self, block: &Block, write: bool) -> Result<(), &'static str> {
        check_reach(block, self.launch.module.place, write)?;
        let needed = match block.kind {
            Kind::Device(_) => ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE,
            Kind::Shared(_) => ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED,
            Kind::Host | Kind::Mapped { .. } => ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST,
        };
        if self.launch.indirect_access & needed == 0 && !self.named.contains(&block.start) {
            return Err("a block that no argument points into, with no indirect access");
        }
        let mut flags = self.launch.module.binary.flags.split_whitespace();
        if block.size > 4 << 30 && !flags.any(|flag| LARGE_BUFFER_FLAGS.contains(&flag)) {
            return Err("a block over 4 GB, from a module that was not built for one");
        }
        Ok(())
    }

    fn lend(
        &mut self,
        pages: Range<usize>,
        fault: usize,
        writable: bool,
    ) -> Result<Grant, &'static str> {
        let piece = fault / PIECE * PIECE;
        let (start, end) = (piece.max(pages.start), (piece + PIECE).min(pages.end));
        // Several threads of the device may have faulted on one piece.
        if let Some(loan) = self.loans.get(&start) {
            return Ok(loan.grant);
        }
        let length = end - start;
        let copy = ARENA.allocate(true, length, PAGE).ok_or("no room is left for its copy")?;
        let offset = arena::offset(copy);
        // SAFETY: the kernel checks the source, and fails the call where pages have gone.
        let copied =
            unsafe { libc::pwrite(ARENA.file.as_raw_fd(), start as _, length, offset as _) };
        if copied != length as isize {
            return Err("a mapping whose host memory has been released");
        }
        // SAFETY: the copy was allocated with this length, and the device does not have it yet.
        let before = unsafe { slice::from_raw_parts(ARENA.pointer(copy), length) }.to_vec();
        let grant = Grant { address: start, length, offset, writable };
        self.loans.insert(start, Loan { copy, before, grant });
        Ok(grant)
    }

    /// Brings the bytes that the finished kernel changed back to the host's pages.
    pub fn return_loans(self) {
        for (start, Loan { copy, before, .. }) in self.loans {
            // SAFETY: the copy has this length, and the kernel has finished with it.
            let after = unsafe { slice::from_raw_parts(ARENA.pointer(copy), before.len()) };
            if after != before {
                for (index, (&new, &old)) in after.iter().zip(&before).enumerate() {
                    if new != old {
                        // SAFETY: the caller keeps mapped memory valid, and it was mapped writable.
                        unsafe { ((start + index) as *mut u8).write(new) };
                    }
                }
            }
            ARENA.release(copy, before.len());
        }
    }
}

fn whole_block(block: &Block) -> Grant {
    let pages = arena::pages(block.start, block.size);
    let offset = arena::offset(pages.start);
    Grant { address: pages.start, length: pages.len(), offset, writable: true }
}
