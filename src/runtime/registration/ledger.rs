//! What the program has registered. It says nothing of how devices reach that memory.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use super::coverage::Coverage;
use crate::runtime::host_pages::{is_readable, readable_bytes};

/// Host memory to register.
#[derive(Clone, Copy, PartialEq)]
pub struct HostRange {
    pub start: usize,
    pub bytes: usize,
    /// The address that kernels are given: a memref's `aligned`, which an offset puts outside.
    pub base: usize,
}

impl HostRange {
    pub fn addresses(&self) -> Range<usize> {
        self.start..self.start.saturating_add(self.bytes)
    }

    /// The addresses that a kernel's argument may hold. Never empty, unless it overflows.
    pub fn reach(&self) -> Range<usize> {
        let last = self.base.max(self.start).saturating_add(1);
        self.base.min(self.start)..self.addresses().end.max(last)
    }
}

#[derive(Clone, Copy)]
pub struct Registration {
    range: HostRange,
    /// The part of the range that the program has not been seen to free.
    pub live: HostRange,
    /// How often this very range has been registered, less how often unregistered.
    pub count: u64,
}

/// Why a registration needs nothing done for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Inert {
    /// Devices reach the memory anyway.
    Usm,
    /// The program has freed the memory without unregistering it.
    Freed,
}

#[derive(Default)]
pub struct Ledger {
    /// Oldest first.
    by_start: BTreeMap<usize, Vec<Registration>>,
    inert: HashMap<(usize, Inert), u64>,
    /// Where a kernel's argument may point. A kernel may run across all of a run of it.
    pub reach: Coverage,
    /// The bytes that kernels may touch.
    pub data: Coverage,
}

impl Ledger {
    /// Makes `range` the newest registration from its start.
    pub fn add(&mut self, range: HostRange) {
        let all = self.by_start.entry(range.start).or_default();
        let earlier = all.iter().position(|it| it.range == range).map(|at| all.remove(at));
        all.reserve_exact(1);
        all.push(Registration { range, live: range, count: earlier.map_or(0, |it| it.count) + 1 });
        self.cover(range);
        earlier.into_iter().for_each(|it| self.uncover(it.live));
    }

    /// The newest registration from `start`, preferring one of `bytes`.
    pub fn newest(&self, start: usize, bytes: Option<usize>) -> Option<Registration> {
        let all = self.by_start.get(&start)?;
        all.iter().rfind(|it| Some(it.range.bytes) == bytes).or(all.last()).copied()
    }

    /// Undoes one count of a registration that [`Ledger::newest`] has just given.
    pub fn remove(&mut self, registration: Registration) {
        let start = registration.range.start;
        let Some(all) = self.by_start.get_mut(&start) else { return };
        all.retain_mut(|it| {
            it.count -= u64::from(it.range == registration.range);
            it.count > 0
        });
        if all.is_empty() {
            self.by_start.remove(&start);
        }
        if registration.count == 1 {
            self.uncover(registration.live);
        }
    }

    pub fn add_inert(&mut self, start: usize, why: Inert, count: u64) {
        *self.inert.entry((start, why)).or_default() += count;
    }

    pub fn inert_at(&self, start: usize) -> Option<Inert> {
        [Inert::Usm, Inert::Freed].into_iter().find(|&why| self.inert.contains_key(&(start, why)))
    }

    pub fn remove_inert(&mut self, start: usize, why: Inert) {
        if let Some(count @ 2..) = self.inert.remove(&(start, why)) {
            self.inert.insert((start, why), count - 1);
        }
    }

    pub fn has_several_in(&self, run: Range<usize>) -> bool {
        self.by_start.range(run).flat_map(|(_, all)| all).nth(1).is_some()
    }

    /// Cuts each registration in `run` off where its memory has been freed. Says whether any was.
    pub fn drop_freed(&mut self, run: Range<usize>) -> bool {
        if self.data.runs_in(run.clone()).all(is_readable) {
            return false;
        }
        let starts: Vec<_> = self.by_start.range(run).map(|(&start, _)| start).collect();
        let mut found = false;
        for start in starts {
            let mut all = self.by_start.remove(&start).unwrap_or_default();
            all.retain_mut(|it| {
                let bytes = readable_bytes(it.live.addresses());
                if bytes == it.live.bytes {
                    return true;
                }
                found = true;
                self.uncover(it.live);
                it.live.bytes = bytes;
                match bytes {
                    0 => self.add_inert(start, Inert::Freed, it.count),
                    _ => self.cover(it.live),
                }
                bytes > 0
            });
            self.by_start.extend((!all.is_empty()).then_some((start, all)));
        }
        found
    }

    fn cover(&mut self, range: HostRange) {
        self.reach.add(range.reach());
        self.data.add(range.addresses());
    }

    fn uncover(&mut self, range: HostRange) {
        self.reach.remove(range.reach());
        self.data.remove(range.addresses());
    }
}
