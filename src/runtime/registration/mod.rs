//! Registered host memory.
//!
//! Registering only writes in the ledger. A launch that is given a pointer into a run of ranges
//! gets the run a backing: system USM, a mapping of its pages, or a mirror. Backings are a cache:
//! any that is idle may go, and is made again when a launch wants it.
//!
//! To replace one, a thread marks it as outdated, which sends later launches to replace it too, and
//! waits with no lock for those that use it. So a failure leaves nothing half done.

mod backing;
mod coverage;
mod eviction;
mod ledger;
mod mirror;
mod regions;
mod write_back;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::devices::Devices;
use super::host_pages::{seems_readable, whole_pages};
use super::schedule::{Fence, Point, Scheduler};
use crate::backend::{Address, DeviceIndex};
use crate::error::{Error, Result};
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use crate::sync::{Mutex, Rank, RwLock, pause};
pub use ledger::HostRange;
use ledger::{Inert, Ledger};
pub use regions::Pin;
use regions::{Backing, Region, Regions};
use write_back::PendingWrites;

pub struct Registry {
    devices: &'static Devices,
    scheduler: &'static Scheduler,
    force_mirror: bool,
    is_used: AtomicBool,
    /// Held for every change, and never while waiting for a device.
    books: Mutex<Books>,
    regions: RwLock<Regions>,
    /// Counts the launches that used a region.
    clock: AtomicU64,
    /// Launches that count on every mapping, and have yet to record their use.
    roamers: AtomicUsize,
    pending_writes: PendingWrites,
}

#[derive(Default)]
struct Books {
    ledger: Ledger,
    budget: eviction::Budget,
    /// Every run has its backing, as kernels that follow stored pointers need.
    is_all_backed: bool,
}

/// How far a change has come.
enum Step {
    Done,
    /// It starts again once this is passed. An empty fence stands for a launch in progress.
    WaitFor(Fence),
}

pub enum Lookup {
    Unregistered,
    /// [`Registry::back`] has to come first.
    Unbacked,
    Pinned(Pin),
}

/// Keeps all mappings until a kernel that follows stored pointers has been submitted.
pub struct Roamer<'a>(Option<&'a AtomicUsize>);

impl Drop for Roamer<'_> {
    fn drop(&mut self) {
        self.0.inspect(|roamers| _ = roamers.fetch_sub(1, Release));
    }
}

impl Registry {
    pub fn new(
        devices: &'static Devices,
        scheduler: &'static Scheduler,
        force_mirror: bool,
    ) -> Self {
        Self {
            devices,
            scheduler,
            force_mirror,
            is_used: AtomicBool::new(false),
            books: Mutex::new(Rank::Registration, Books::default()),
            regions: RwLock::default(),
            clock: AtomicU64::new(0),
            roamers: AtomicUsize::new(0),
            pending_writes: PendingWrites::default(),
        }
    }

    #[inline]
    pub fn is_used(&self) -> bool {
        self.is_used.load(Acquire)
    }

    /// Never waits for a device.
    pub fn register(&self, range: HostRange) -> Result<()> {
        let reach = range.reach();
        if !reach.contains(&range.start) || !seems_readable(range.addresses()) {
            return Err(Error::new(
                format!("the {} bytes at {:#x} are not readable memory", range.bytes, range.start),
                "check the memref's size, and that it is allocated at this point",
            ));
        }
        self.devices.note_block_size(reach.len());
        let books = &mut *self.books.lock();
        self.is_used.store(true, Release);
        let ledger = &books.ledger;
        let is_known = ledger.reach.covers(reach.clone()) && ledger.data.covers(range.addresses());
        // The same addresses may now hold other pages, which only a mirror does not mind.
        let stays =
            |region: &Arc<Region>| is_known && matches!(region.backing, Backing::Mirrored(_));
        let mut touched =
            self.overlapping(reach.start.saturating_sub(1)..reach.end.saturating_add(1));
        touched.retain(|region| !stays(region));
        self.outdate(books, &touched);
        books.is_all_backed = false;
        books.budget.forget(reach);
        books.ledger.add(range);
        Ok(())
    }

    /// Counts a registration of memory that devices reach anyway.
    pub fn register_usm(&self, start: Address) {
        self.books.lock().ledger.add_inert(start.0, Inert::Usm, 1);
    }

    /// Undoes the newest registration from `start`; `bytes` tells apart those that start together.
    /// Waits for the kernels that may use the range.
    pub fn unregister(&self, Address(start): Address, bytes: Option<usize>) -> Result<()> {
        let mut has_waited = false;
        self.change(|books| {
            let (registration, inert) =
                (books.ledger.newest(start, bytes), books.ledger.inert_at(start));
            let regions = registration.map_or(Vec::new(), |it| self.overlapping(it.live.reach()));
            if !std::mem::replace(&mut has_waited, true) {
                let mut users = self.scheduler.fence_of(|queue| &queue.roaming);
                regions.iter().for_each(|region| users.extend(region.uses().ahead()));
                // Nothing records which work uses a block.
                if inert == Some(Inert::Usm) {
                    users = self.scheduler.fence();
                }
                if !users.is_known_passed() && (registration.is_some() || inert.is_some()) {
                    return Ok(Step::WaitFor(users));
                }
            }
            self.after_host_wait()?;
            match (registration, inert) {
                (Some(registration), _) => {
                    // The program may free the memory next, so no backing may keep hold of it.
                    if registration.count == 1
                        && let Step::WaitFor(users) = self.release(books, &regions)?
                    {
                        return Ok(Step::WaitFor(users));
                    }
                    books.ledger.remove(registration);
                    books.budget.forget(registration.live.reach());
                }
                (None, Some(why)) => books.ledger.remove_inert(start, why),
                (None, None) => return Err(not_registered(start)),
            }
            Ok(Step::Done)
        })
    }

    /// How `device` can use `address`, which is not USM.
    pub fn look_up(&self, Address(address): Address, device: DeviceIndex) -> Lookup {
        if !self.is_used() {
            return Lookup::Unregistered;
        }
        let now = self.clock.load(Relaxed);
        let pin = self.regions.read().pin(address, self.devices.info(device), now);
        if let Some(pin) = pin {
            if pin.region().is_intact() {
                return Lookup::Pinned(pin);
            }
            self.outdate(&mut self.books.lock(), std::slice::from_ref(pin.region()));
        }
        let reach = &self.books.lock().ledger.reach;
        match reach.contains(address) || reach.contains(address.saturating_sub(1)) {
            true => Lookup::Unbacked,
            false => Lookup::Unregistered,
        }
    }

    /// For a kernel that follows stored pointers. `None` if [`Registry::back_all`] has to come
    /// first.
    pub fn admit_roamer(&self, device: DeviceIndex) -> Option<Roamer<'_>> {
        if !self.is_used() || !self.maps_for(device) {
            return Some(Roamer(None));
        }
        self.books.lock().is_all_backed.then(|| {
            self.roamers.fetch_add(1, AcqRel);
            Roamer(Some(&self.roamers))
        })
    }

    /// Brings the host's writes to the device, for a launch that is about to be submitted.
    pub fn before_launch(&self, pin: &Pin) {
        if let Backing::Mirrored(mirror) = &pin.region().backing {
            mirror.upload();
        }
    }

    /// Records that the work from `first` to `last` of one queue may use the pinned region.
    pub fn after_launch(&self, pin: &Pin, first: u64, last: Point) {
        self.clock.fetch_add(1, Relaxed);
        if let Backing::Mirrored(mirror) = &pin.region().backing {
            self.pending_writes.add(mirror, first, last);
        }
        pin.add_use(last);
    }

    /// Brings the writes of finished kernels out of the mirrors.
    #[inline(always)]
    pub fn after_host_wait(&self) -> Result<()> {
        match self.has_pending_writes() {
            true => self.pending_writes.write_back_finished(),
            false => Ok(()),
        }
    }

    #[inline(always)]
    pub fn has_pending_writes(&self) -> bool {
        self.pending_writes.any()
    }

    /// Whether `address` lies on a page that we have mapped, which the driver takes for host USM.
    pub fn maps(&self, Address(address): Address) -> bool {
        self.is_used() && {
            let page = whole_pages(&(address..address.saturating_add(1)));
            self.regions.read().overlapping(page).any(|region| region.is_mapped())
        }
    }

    /// Runs `look` while no mapping comes or goes.
    pub fn while_still<T>(&self, look: impl FnOnce() -> T) -> T {
        let _books = self.books.lock();
        look()
    }

    /// Repeats `step` until it is done, and does its waiting with no lock held.
    fn change(&self, mut step: impl FnMut(&mut Books) -> Result<Step>) -> Result<()> {
        loop {
            let outcome = step(&mut self.books.lock())?;
            match outcome {
                Step::Done => return Ok(()),
                Step::WaitFor(users) if users.is_known_passed() => pause(),
                Step::WaitFor(users) => users.wait()?,
            }
        }
    }

    /// Each region that overlaps `span`, once.
    fn overlapping(&self, span: Range<usize>) -> Vec<Arc<Region>> {
        let mut found: Vec<_> = self.regions.read().overlapping(span).cloned().collect();
        found.sort_by_key(Arc::as_ptr);
        found.dedup_by_key(|region| Arc::as_ptr(region));
        found
    }

    fn outdate(&self, books: &mut Books, regions: &[Arc<Region>]) {
        if !regions.is_empty() {
            books.is_all_backed = false;
            let mut table = self.regions.write();
            regions.iter().for_each(|region| table.outdate(region));
        }
    }

    /// What has to be waited for before `region` can go; `None` if nothing.
    fn users_of(&self, region: &Region) -> Option<Fence> {
        // A launch records its use before it lets go, so the counts are read first.
        let is_pinned = region.is_pinned() || region.is_mapped() && self.roamers.load(Acquire) > 0;
        let mut users = region.uses();
        if region.is_mapped() {
            users.extend(self.scheduler.fence_of(|queue| &queue.roaming).ahead());
        }
        (is_pinned || !users.is_known_passed()).then_some(users)
    }

    /// Removes all of `regions` and their backings, or none.
    fn release(&self, books: &mut Books, regions: &[Arc<Region>]) -> Result<Step> {
        self.outdate(books, regions);
        if let Some(users) = regions.iter().find_map(|region| self.users_of(region)) {
            return Ok(Step::WaitFor(users));
        }
        self.after_host_wait()?;
        let _visit = self.devices.visit()?;
        for region in regions {
            self.regions.write().remove(region);
            if let Backing::Mapped { mapping, .. } = &region.backing {
                let mapping = mapping.lock().take();
                drop(mapping);
            }
        }
        Ok(Step::Done)
    }
}

fn not_registered(start: usize) -> Error {
    Error::new(
        format!("the memory at {start:#x} is not registered"),
        "unregister a memref once, and with the offset that it was registered with",
    )
}
