//! Regions: runs of registered memory with the one backing through which devices reach them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::mirror::Mirror;
use crate::backend::{Address, DeviceInfo};
use crate::runtime::host_pages::{is_mapped, is_readable, whole_pages};
use crate::runtime::schedule::{Fence, Point};
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use crate::sync::{Mutex, Rank};

/// Up to this size, a launch can afford to test each page of a mapping.
const PROBED_BYTES: usize = 4 << 20;

pub enum Backing {
    /// The device reaches all host memory.
    Direct,
    Mapped {
        /// Taken when the region is released, since a launch may hold the region a little longer.
        mapping: Mutex<Option<Box<dyn Send + Sync>>>,
        /// It holds several registrations, so a launch on one says nothing of the others.
        is_shared: bool,
    },
    Mirrored(Arc<Mirror>),
}

pub struct Region {
    /// Sorted. Only a mapping has several, which then share pages.
    pub runs: Vec<Range<usize>>,
    pub backing: Backing,
    /// No new launch may use it. Set under the table's write lock.
    is_outdated: AtomicBool,
    /// Launches that have looked it up, and have yet to record their use.
    pins: AtomicUsize,
    /// The registry's clock at the last look-up.
    pub wanted_at: AtomicU64,
    uses: Mutex<Fence>,
}

impl Region {
    pub fn new(runs: Vec<Range<usize>>, backing: Backing, now: u64, uses: Fence) -> Self {
        Self {
            runs,
            backing,
            is_outdated: AtomicBool::new(false),
            pins: AtomicUsize::new(0),
            wanted_at: AtomicU64::new(now),
            uses: Mutex::new(Rank::Table, uses),
        }
    }

    pub fn span(&self) -> Range<usize> {
        self.runs[0].start..self.runs[self.runs.len() - 1].end
    }

    /// What the backing holds on to.
    pub fn bytes(&self) -> usize {
        if self.is_direct() { 0 } else { whole_pages(&self.span()).len() }
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.backing, Backing::Direct)
    }

    pub fn is_mapped(&self) -> bool {
        matches!(self.backing, Backing::Mapped { .. })
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Relaxed)
    }

    pub fn serves(&self, device: &DeviceInfo) -> bool {
        match self.backing {
            Backing::Direct => device.system_memory,
            Backing::Mapped { .. } => device.maps_host_pages,
            Backing::Mirrored(_) => true,
        }
    }

    /// False if the program has freed some of the memory without unregistering it.
    pub fn is_intact(&self) -> bool {
        match &self.backing {
            Backing::Direct | Backing::Mapped { is_shared: false, .. } => true,
            Backing::Mapped { .. } if self.bytes() <= PROBED_BYTES => is_readable(self.span()),
            Backing::Mapped { .. } => is_mapped(self.span()),
            Backing::Mirrored(mirror) => mirror.is_intact(),
        }
    }

    /// A launch is about to add to [`Region::uses`].
    pub fn is_pinned(&self) -> bool {
        self.pins.load(Acquire) > 0
    }

    /// Behind the launches that were given a pointer into the region.
    pub fn uses(&self) -> Fence {
        self.uses.lock().ahead().collect()
    }
}

/// Keeps a region's backing from the look-up of a launch until it has been submitted.
pub struct Pin(Arc<Region>);

impl Pin {
    pub fn region(&self) -> &Arc<Region> {
        &self.0
    }

    /// Tells regions apart.
    pub fn key(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    /// The address to give a kernel for the one that was looked up.
    pub fn translate(&self, address: Address) -> Address {
        match &self.0.backing {
            Backing::Mirrored(mirror) => Address(mirror.redirect(address.0)),
            _ => address,
        }
    }

    pub fn add_use(&self, point: Point) {
        self.0.uses.lock().add(point);
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.0.pins.fetch_sub(1, Release);
    }
}

/// By the start of each run, with its end. Runs do not overlap.
#[derive(Default)]
pub struct Regions {
    by_run: BTreeMap<usize, (usize, Arc<Region>)>,
    /// The sum of [`Region::bytes`].
    pub bytes: usize,
}

impl Regions {
    pub fn insert(&mut self, region: Region) {
        let region = Arc::new(region);
        self.bytes += region.bytes();
        self.by_run.extend(region.runs.iter().map(|run| (run.start, (run.end, region.clone()))));
    }

    /// The caller still holds the region, so nothing is released under the table's lock.
    pub fn remove(&mut self, region: &Arc<Region>) {
        self.bytes -= region.bytes();
        region.runs.iter().for_each(|run| _ = self.by_run.remove(&run.start));
    }

    pub fn outdate(&mut self, region: &Region) {
        region.is_outdated.store(true, Relaxed);
    }

    /// The regions with a run that overlaps `span`, highest first. One may come more than once.
    pub fn overlapping(&self, span: Range<usize>) -> impl Iterator<Item = &Arc<Region>> {
        let below_end = self.by_run.range(..span.end).rev().map(|(_, entry)| entry);
        below_end.take_while(move |(end, _)| *end > span.start).map(|(_, region)| region)
    }

    /// Each region once, in the order of addresses from `address` on, and round again.
    pub fn all_from(&self, address: usize) -> impl Iterator<Item = &Arc<Region>> {
        let entries = self.by_run.range(address..).chain(self.by_run.range(..address));
        entries.filter(|(start, it)| it.1.runs[0].start == **start).map(|(_, it)| &it.1)
    }

    /// Pins the region that holds `address`, if that is fit for `device`.
    pub fn pin(&self, address: usize, device: &DeviceInfo, now: u64) -> Option<Pin> {
        // A pointer may stand just past its run's end, as that of an empty tail does.
        let region =
            self.overlapping(address.saturating_sub(1)..address.saturating_add(1)).next()?;
        region.wanted_at.store(now, Relaxed);
        (!region.is_outdated() && region.serves(device)).then(|| {
            region.pins.fetch_add(1, AcqRel);
            Pin(region.clone())
        })
    }
}
