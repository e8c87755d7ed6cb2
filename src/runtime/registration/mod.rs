//! Registered host memory, by the first mechanism that all devices offer: system USM, mapping the
//! pages, or a mirror.
//!
//! A launch or copy holds the regions for reading until it has been submitted. To change a region,
//! a thread swaps in a placeholder, which later launches on it wait for, and then waits for all
//! earlier work with no lock held.

mod mirror;
mod regions;
mod write_back;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, RwLockReadGuard};
use std::time::Duration;

use foldhash::HashMap;

use super::Runtime;
use super::host_pages::{is_readable, is_writable, whole_pages};
use crate::backend::DeviceInfo;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::sync::{Mutex, RwLock};
pub use mirror::Mirror;
pub use regions::{Backing, Regions};
use regions::{Region, Registration, add_member, group, remove_member};
use write_back::PendingWrites;

/// Host memory to register.
#[derive(Clone, Copy, PartialEq)]
pub struct HostRange {
    pub start: usize,
    pub bytes: usize,
    /// The address that kernels are given: a memref's `aligned`, which an offset puts outside.
    pub base: usize,
}

impl HostRange {
    fn addresses(&self) -> Range<usize> {
        self.start..self.start.saturating_add(self.bytes)
    }

    /// The addresses that a kernel's argument may hold. Never empty.
    pub fn reach(&self) -> Range<usize> {
        let last = self.base.max(self.start).saturating_add(1);
        self.base.min(self.start)..self.addresses().end.max(last)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mechanism {
    SystemUsm,
    MapPages,
    Mirror,
}

pub struct Registry {
    mechanism: Mechanism,
    /// Whether a launch or a copy has to look at the regions.
    in_use: AtomicBool,
    regions: RwLock<Regions>,
    /// Counts, by start, the registrations that need no backing: of USM, or of unmapped memory.
    inert: Mutex<HashMap<usize, u64>>,
    pub pending_writes: PendingWrites,
}

/// Gives a thread that is changing a region time to finish.
pub fn pause() {
    std::thread::sleep(Duration::from_micros(50));
}

impl Registry {
    pub fn new(settings: &Settings, devices: &[DeviceInfo]) -> Self {
        let mechanism = if settings.force_mirror {
            Mechanism::Mirror
        } else if devices.iter().all(|device| device.system_memory) {
            Mechanism::SystemUsm
        } else if devices.iter().all(|device| device.maps_host_pages) {
            Mechanism::MapPages
        } else {
            Mechanism::Mirror
        };
        Self {
            mechanism,
            in_use: AtomicBool::new(false),
            regions: RwLock::default(),
            inert: Mutex::default(),
            pending_writes: PendingWrites::default(),
        }
    }

    #[inline]
    pub fn is_in_use(&self) -> bool {
        self.in_use.load(Acquire)
    }

    /// The regions, unless they cannot matter. None of them changes while the guard lives.
    #[inline]
    pub fn regions(&self) -> Option<RwLockReadGuard<'_, Regions>> {
        self.is_in_use().then(|| self.regions.read())
    }

    #[inline]
    pub fn has_pending_writes(&self) -> bool {
        self.pending_writes.any()
    }

    #[inline]
    pub fn after_host_wait(&self) -> Result<()> {
        match self.has_pending_writes() {
            true => self.pending_writes.write_back_finished(),
            false => Ok(()),
        }
    }

    /// Calls `submit` for pieces of a host range that are each wholly mapped or wholly not: to the
    /// driver, a mapping is an allocation that a copy must not run out of.
    pub fn for_each_piece(
        &self,
        range: Range<usize>,
        mut submit: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        if self.mechanism != Mechanism::MapPages {
            return submit(range);
        }
        let regions = self.settled(|| self.regions.read(), &range);
        let mut end = range.end;
        let spans = regions.overlapping(range.clone()).map(|region| &region.span);
        for cut in spans.flat_map(|span| [span.end, span.start]).chain([range.start]) {
            let start = cut.max(range.start);
            if start < end {
                submit(start..end)?;
                end = start;
            }
        }
        Ok(())
    }

    /// Takes `lock` at a moment when no region that overlaps `span` is changing.
    fn settled<Guard: std::ops::Deref<Target = Regions>>(
        &self,
        lock: impl Fn() -> Guard,
        span: &Range<usize>,
    ) -> Guard {
        loop {
            let regions = lock();
            let changing = |region: &Region| matches!(region.backing, Backing::Changing);
            if !regions.overlapping(span.clone()).any(changing) {
                return regions;
            }
            drop(regions);
            pause();
        }
    }

    fn span_of(&self, range: &HostRange) -> Range<usize> {
        match self.mechanism {
            Mechanism::MapPages => whole_pages(&range.reach()),
            _ => range.reach(),
        }
    }

    fn add_inert(&self, start: usize, count: u64) {
        *self.inert.lock().entry(start).or_default() += count;
    }

    fn remove_inert(&self, start: usize) -> bool {
        let mut inert = self.inert.lock();
        let count = inert.remove(&start);
        inert.extend(count.filter(|&count| count > 1).map(|count| (start, count - 1)));
        count.is_some()
    }
}

impl Runtime {
    pub fn register(&'static self, range: HostRange) -> Result<()> {
        let registry = &self.registry;
        let span = registry.span_of(&range);
        let mut regions = registry.settled(|| registry.regions.write(), &span);
        // Pages that we have mapped look like USM too, so the regions are asked first.
        if self.memory.blocks.find(range.start).is_some()
            || regions.holding(range.start).is_none() && self.locate(range.start)?.is_some()
        {
            registry.add_inert(range.start, 1);
            return Ok(());
        }
        if !span.contains(&range.start) || !is_readable(range.addresses()) {
            return Err(Error::new(
                format!("the {} bytes at {:#x} are not readable memory", range.bytes, range.start),
                "check the memref's size, and that it is allocated at this point",
            ));
        }
        if registry.mechanism != Mechanism::SystemUsm || self.settings.check {
            registry.in_use.store(true, Release);
        }

        // A mapping is always made anew, since the same addresses may now hold other pages.
        if let Some(region) = regions.holding_mut(span.start)
            && span.end <= region.span.end
            && !matches!(region.backing, Backing::Mapped { .. })
        {
            if let Backing::Mirrored(mirror) = &region.backing {
                mirror.cover(range.addresses());
            }
            add_member(&mut region.members, range);
            return Ok(());
        }
        let (placeholder, old) = begin_change(&mut regions, span);
        drop(regions);
        if old.iter().any(|region| !matches!(region.backing, Backing::Direct)) {
            self.wait_for_all_work()?;
        }
        let mut members = take_members(old);
        add_member(&mut members, range);
        self.end_change(placeholder, members)
    }

    /// Undoes the newest registration from `start`; `bytes` tells apart those that start together.
    ///
    /// Waits for all earlier work, since a kernel may reach the range through a stored pointer.
    pub fn unregister(&'static self, start: usize, bytes: Option<usize>) -> Result<()> {
        let registry = &self.registry;
        let address = start..start.saturating_add(1);
        let mut regions = registry.settled(|| registry.regions.write(), &address);
        let holder = regions.holding_mut(start);
        if holder.is_some_and(|region| remove_member(&mut region.members, start, bytes)) {
            let (placeholder, old) = begin_change(&mut regions, address);
            drop(regions);
            self.wait_for_all_work()?;
            return self.end_change(placeholder, take_members(old));
        }
        drop(regions);
        if registry.remove_inert(start) {
            return self.wait_for_all_work();
        }
        Err(Error::new(
            format!("the memory at {start:#x} is not registered"),
            "unregister a memref once, and with the offset that it was registered with",
        ))
    }

    fn wait_for_all_work(&'static self) -> Result<()> {
        self.fence()?.wait()?;
        self.registry.after_host_wait()
    }

    /// Puts regions for `members` where the placeholder stands.
    fn end_change(
        &'static self,
        placeholder: Range<usize>,
        members: Vec<Registration>,
    ) -> Result<()> {
        let registry = &self.registry;
        // Memory that was freed without unregistering must not stand in a new mapping's way.
        let (present, gone): (Vec<_>, Vec<_>) = members.into_iter().partition(|member| {
            registry.mechanism == Mechanism::SystemUsm || is_readable(member.range.addresses())
        });
        for member in gone {
            registry.add_inert(member.range.start, member.count);
        }
        let mut new = Vec::new();
        for (span, members) in group(present, |range| registry.span_of(range)) {
            let backing = self.back(&span, &members)?;
            new.push(Region { span, members, backing });
        }
        let mut regions = registry.regions.write();
        regions.remove_overlapping(placeholder);
        new.into_iter().for_each(|region| regions.insert(region));
        Ok(())
    }

    fn back(&'static self, span: &Range<usize>, members: &[Registration]) -> Result<Backing> {
        self.memory.note_block_size(span.len());
        let mapping = match self.registry.mechanism {
            Mechanism::SystemUsm => return Ok(Backing::Direct),
            Mechanism::MapPages => self.map(span, members),
            Mechanism::Mirror => None,
        };
        if let Some(_mapping) = mapping {
            return Ok(Backing::Mapped { _mapping });
        }
        let mirror = self.with_reclaim(|| Mirror::new(&*self.platform, span));
        let mirror =
            mirror.map_err(|error| error.context("cannot mirror the registered memory"))?;
        for member in members {
            mirror.cover(member.range.addresses());
        }
        Ok(Backing::Mirrored(Arc::new(mirror)))
    }

    /// `None` where a mirror has to do: the pages differ in protection, or the driver refuses.
    fn map(&self, span: &Range<usize>, members: &[Registration]) -> Option<Box<dyn Send + Sync>> {
        let writable = is_writable(span.clone());
        let read_only = || {
            let needs_writes = |it: &Registration| is_writable(it.range.reach());
            is_readable(span.clone()) && !members.iter().any(needs_writes)
        };
        let context = self.platform.context();
        (writable || read_only()).then(|| context.map_pages(span.clone(), writable))?
    }
}

/// Replaces the regions that overlap `span` by one placeholder. Returns its span, and them.
fn begin_change(regions: &mut Regions, span: Range<usize>) -> (Range<usize>, Vec<Region>) {
    let old = regions.remove_overlapping(span.clone());
    let span = old
        .iter()
        .fold(span, |all, region| all.start.min(region.span.start)..all.end.max(region.span.end));
    regions.insert(Region { span: span.clone(), members: Vec::new(), backing: Backing::Changing });
    (span, old)
}

/// Drops the regions' backings, so no queued work may use them.
fn take_members(regions: Vec<Region>) -> Vec<Registration> {
    regions.into_iter().flat_map(|region| region.members).collect()
}
