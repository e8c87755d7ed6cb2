//! Gives a run of registered memory the cheapest backing that the device offers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::ledger::Ledger;
use super::mirror::Mirror;
use super::regions::{Backing, Region};
use super::{Books, Registry, Step};
use crate::backend::{Address, DeviceIndex};
use crate::error::Result;
use crate::runtime::host_pages::{PAGE, is_readable, is_writable, whole_pages};
use crate::runtime::schedule::Fence;
use crate::sync::{Mutex, Rank};

/// Runs that share a page need one mapping. A new one takes in its idle neighbours' runs up to this
/// many, so that a walk along thousands of rows does not map them all again at each step.
const MOST_RUNS_KEPT: usize = 64;
/// On each side, of the runs that have no mapping yet.
const NEIGHBOURS_TAKEN_IN: usize = 24;

impl Registry {
    /// Backs the run around `address` for `device`, if it is still registered.
    pub fn back(&self, Address(address): Address, device: DeviceIndex) -> Result<()> {
        self.change(|books| {
            loop {
                let reach = &books.ledger.reach;
                let run = reach.run_around(address).or(reach.run_around(address.saturating_sub(1)));
                let Some(run) = run else { return Ok(Step::Done) };
                if let Some(step) = self.back_run(books, run, device, false)? {
                    return Ok(step);
                }
            }
        })
    }

    /// Backs every run, for a kernel that follows stored pointers.
    pub fn back_all(&self, device: DeviceIndex) -> Result<()> {
        self.change(|books| {
            // Backing one run can release a neighbour that was passed already.
            while !std::mem::replace(&mut books.is_all_backed, true) {
                let walked = self.back_each(books, device);
                if !matches!(walked, Ok(Step::Done)) {
                    books.is_all_backed = false;
                    return walked;
                }
            }
            Ok(Step::Done)
        })
    }

    fn back_each(&self, books: &mut Books, device: DeviceIndex) -> Result<Step> {
        let mut from = 0;
        while let Some(run) = books.ledger.reach.run_from(from) {
            match self.back_run(books, run.clone(), device, true)? {
                Some(Step::Done) => from = run.end,
                Some(waiting) => return Ok(waiting),
                None => {}
            }
        }
        Ok(Step::Done)
    }

    pub(super) fn maps_for(&self, device: DeviceIndex) -> bool {
        let info = self.devices.info(device);
        info.maps_host_pages && !info.system_memory && !self.force_mirror
    }

    /// `None` if some of the run turned out to be freed, so that the caller has to look again.
    fn back_run(
        &self,
        books: &mut Books,
        run: Range<usize>,
        device: DeviceIndex,
        wants_all: bool,
    ) -> Result<Option<Step>> {
        let info = self.devices.info(device);
        let mut old = self.overlapping(run.clone());
        if old.iter().any(|region| !region.is_outdated() && region.serves(info)) {
            return Ok(Some(Step::Done));
        }
        self.devices.note_block_size(run.len());
        // Only a mirror serves both of two unlike devices.
        let must_mirror = self.force_mirror || old.iter().any(|region| !region.serves(info));
        let is_fit = || {
            !info.quirks.faults_on_read_only_pages
                || books.ledger.data.runs_in(run.clone()).all(is_writable)
        };
        if !must_mirror && info.system_memory && is_fit() {
            return self.back_directly(books, run, &old).map(Some);
        }

        let mut may_map = !must_mirror && self.maps_for(device);
        let mut runs = vec![run.clone()];
        if may_map {
            runs = self.runs_to_map_with(&books.ledger, &run, wants_all);
            let mut neighbours = self.overlapping(whole_pages(&span_of(&runs)));
            neighbours.retain(|it| it.is_mapped() && !old.iter().any(|own| Arc::ptr_eq(own, it)));
            // Two mappings that a mirrored run keeps apart would take a page from each other for ever.
            let (span, now) = (span_of(&runs), self.clock.load(Relaxed));
            may_map = !neighbours.iter().any(|neighbour| {
                let is_wanted = wants_all || neighbour.wanted_at.load(Relaxed) == now;
                is_wanted && !neighbour.is_outdated() && !span.contains(&neighbour.span().start)
            });
            match may_map {
                true => old.append(&mut neighbours),
                false => runs = vec![run.clone()],
            }
        }
        if let Step::WaitFor(users) = self.release(books, &old)? {
            return Ok(Some(Step::WaitFor(users)));
        }
        // No region may outlive its runs, so this comes after the release.
        if runs.iter().filter(|&run| books.ledger.drop_freed(run.clone())).count() > 0 {
            return Ok(None);
        }
        self.make_room(books, &runs, wants_all)?;
        let (runs, backing) = match may_map.then(|| self.map(&books.ledger, &runs)).transpose()? {
            Some(Some(mapped)) => (runs, mapped),
            _ => {
                let ranges = books.ledger.data.runs_in(run.clone()).collect();
                let mirror = Mirror::new(self.devices, &run, ranges)
                    .map_err(|error| error.context("cannot mirror the registered memory"))?;
                (vec![run], Backing::Mirrored(Arc::new(mirror)))
            }
        };
        self.insert(runs, backing, Fence::default());
        Ok(Some(Step::Done))
    }

    /// Kernels that run on the old regions need not end first, unless those had a backing.
    fn back_directly(
        &self,
        books: &mut Books,
        run: Range<usize>,
        old: &[Arc<Region>],
    ) -> Result<Step> {
        let mut uses = Fence::default();
        if old.iter().all(|region| region.is_direct() && region.is_outdated()) {
            if old.iter().any(|region| region.is_pinned()) {
                return Ok(Step::WaitFor(Fence::default()));
            }
            for region in old {
                uses.extend(region.uses().ahead());
                self.regions.write().remove(region);
            }
        } else if let Step::WaitFor(users) = self.release(books, old)? {
            return Ok(Step::WaitFor(users));
        }
        self.insert(vec![run], Backing::Direct, uses);
        Ok(Step::Done)
    }

    fn insert(&self, runs: Vec<Range<usize>>, backing: Backing, uses: Fence) {
        let region = Region::new(runs, backing, self.clock.load(Relaxed), uses);
        self.regions.write().insert(region);
    }

    /// `run`, and the runs that are to stay mapped with it because they share its pages.
    fn runs_to_map_with(
        &self,
        ledger: &Ledger,
        run: &Range<usize>,
        wants_all: bool,
    ) -> Vec<Range<usize>> {
        let now = self.clock.load(Relaxed);
        let mut span = run.clone();
        // Taken in now, a neighbour's first launch need not wait for this one's kernel.
        for _ in 0..if wants_all { usize::MAX } else { NEIGHBOURS_TAKEN_IN } {
            let pages = whole_pages(&span);
            let below = ledger.reach.run_before(span.start).filter(|it| it.end > pages.start);
            let above = ledger.reach.run_from(span.end).filter(|it| it.start < pages.end);
            if below.is_none() && above.is_none() {
                break;
            }
            span = below.map_or(span.start, |it| it.start)..above.map_or(span.end, |it| it.end);
        }
        for neighbour in self.overlapping(whole_pages(&span)) {
            let is_wanted = wants_all || neighbour.wanted_at.load(Relaxed) == now;
            if neighbour.is_mapped() && (is_wanted || neighbour.runs.len() < MOST_RUNS_KEPT) {
                span = span.start.min(neighbour.span().start)..span.end.max(neighbour.span().end);
            }
        }
        // A run that has a mirror keeps it, so the mapping stops there.
        let is_mirrored = |other: &Range<usize>| {
            other != run && self.regions.read().overlapping(other.clone()).any(|it| !it.is_mapped())
        };
        let all: Vec<_> = ledger.reach.runs_in(span).collect();
        all.split(is_mirrored).find(|part| part.contains(run)).unwrap_or(&all).to_vec()
    }

    /// `None` where a mirror has to do: the pages differ in protection, or the driver refuses.
    fn map(&self, ledger: &Ledger, runs: &[Range<usize>]) -> Result<Option<Backing>> {
        let span = span_of(runs);
        let pages = whole_pages(&span);
        self.devices.note_block_size(pages.len());
        let writable = is_writable(pages.clone());
        let is_all_read_only = || {
            let mut each_page = pages.clone().step_by(PAGE);
            is_readable(pages.clone()) && !each_page.any(|page| is_writable(page..page + 1))
        };
        if !writable && !is_all_read_only() {
            return Ok(None);
        }
        let mapping = self.devices.visit()?.context().map_pages(pages, writable);
        let is_shared = ledger.has_several_in(span);
        Ok(mapping
            .map(|it| Backing::Mapped { mapping: Mutex::new(Rank::Table, Some(it)), is_shared }))
    }
}

fn span_of(runs: &[Range<usize>]) -> Range<usize> {
    runs[0].start..runs[runs.len() - 1].end
}
