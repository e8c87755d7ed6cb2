//! Lends a device's queues to streams.
//!
//! A stream is only an id. It holds a queue from its first command until another stream needs one
//! and finds that queue idle, so leaked and destroyed streams cost nothing.
//!
//! The table of tenants goes by what is known. The driver is asked outside its lock, which makes
//! more known, and then the table is read again.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::queue::{Lease, Queue};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::devices::exiting;
use crate::runtime::handle::Handle;
use crate::sync::{Mutex, Rank};

pub struct QueuePool {
    /// Filled from the front. Busy streams beyond this many share queues.
    queues: Box<[OnceLock<Queue>]>,
    creation: Mutex<()>,
    tenants: Mutex<Tenants>,
}

#[derive(Default)]
struct Tenants {
    /// One for each of the first queues. The others are idle, and belong to no stream.
    slots: Vec<Slot>,
    /// The streams that came when every queue was busy.
    guests: HashMap<Handle, Guest>,
    guests_after_pruning: usize,
    next_host: usize,
    slots_opened: u64,
    is_closed: bool,
}

struct Slot {
    queue: &'static Queue,
    owner: Handle,
    /// Changes with the owner, which ends the stay of all guests. Never repeats.
    tenancy: u128,
}

struct Guest {
    slot: usize,
    tenancy: u128,
    /// A position at or behind the guest's last command, once pruning has seen one.
    done_at: Option<u64>,
}

impl QueuePool {
    pub fn new(most_queues: usize) -> Self {
        Self {
            queues: (0..most_queues).map(|_| OnceLock::new()).collect(),
            creation: Mutex::new(Rank::QueueCreation, ()),
            tenants: Mutex::default(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Queue> {
        self.queues.iter().map_while(OnceLock::get)
    }

    /// The queues that may have work. Sets idle ones aside, so that a past burst of busy streams
    /// does not slow every later call.
    pub fn active(&'static self) -> impl Iterator<Item = &'static Queue> {
        let slots = &mut self.tenants.lock().slots;
        while let [_, .., last] = &slots[..]
            && !last.queue.is_adopted
            && let Some(_alone) = last.queue.lease_alone()
            && last.queue.is_known_idle()
        {
            slots.pop();
        }
        self.all().take(slots.len())
    }

    /// Refuses all later submissions.
    pub fn close(&self) {
        self.tenants.lock().is_closed = true;
    }

    /// The queue that holds the stream's pending work, if it may have any.
    #[inline(always)]
    pub fn find(&self, stream: Handle) -> Option<Lease> {
        let tenants = self.tenants.lock();
        let owned = tenants.slots.iter().find(|slot| slot.owner == stream);
        Some(owned.or_else(|| tenants.host_of(stream))?.queue.lease())
    }

    /// The queue for the stream's next command. `create` makes the queue of a given number.
    #[inline(always)]
    pub fn lease(
        &'static self,
        stream: Handle,
        create: impl Fn(usize) -> Result<Queue>,
    ) -> Result<Lease> {
        let found = self.tenants.lock().lease_as_known(stream);
        match found {
            Some(lease) => Ok(lease),
            None => self.lease_among_busy(stream, &create),
        }
    }

    #[cold]
    fn lease_among_busy(
        &'static self,
        stream: Handle,
        create: &dyn Fn(usize) -> Result<Queue>,
    ) -> Result<Lease> {
        self.look_for_an_idle_queue()?;
        loop {
            let mut tenants = self.tenants.lock();
            if tenants.is_closed {
                return Err(exiting());
            }
            if let Some(lease) = tenants.lease_as_known(stream) {
                return Ok(lease);
            }
            let number = tenants.slots.len();
            let Some(vacant) = self.queues.get(number) else {
                if tenants.guests.len() <= 2 * tenants.guests_after_pruning + number {
                    return Ok(tenants.admit_guest(stream));
                }
                tenants.prune_guests();
                drop(tenants);
                // What this learns serves the next pruning.
                self.all().filter(|queue| !queue.is_adopted).try_for_each(Queue::poll)?;
                continue;
            };
            if let Some(queue) = vacant.get() {
                return Ok(tenants.open_slot(queue, stream));
            }
            drop(tenants);
            let _creating = self.creation.lock();
            if vacant.get().is_none() {
                let created = create(number)?;
                vacant.get_or_init(|| created);
            }
        }
    }

    /// Gives `stream` a queue of its own for good. `create` makes the queue of a given number.
    pub fn adopt(
        &'static self,
        stream: Handle,
        create: impl FnOnce(usize) -> Result<Queue>,
    ) -> Result<()> {
        let _creating = self.creation.lock();
        let (number, adopted) = (self.all().count(), self.all().filter(|it| it.is_adopted).count());
        let has_room = adopted < self.queues.len() * 3 / 4;
        let Some(vacant) = self.queues.get(number).filter(|_| has_room) else {
            let cause =
                format!("the device has {number} queues in use, {adopted} of them the host's");
            let advice = "make streams of the host's queues early, and of fewer of them";
            return Err(Error::of(ErrorKind::Unsupported, cause, advice));
        };
        let created = create(number)?;
        let mut tenants = self.tenants.lock();
        for set_aside in self.all().skip(tenants.slots.len()) {
            tenants.open_slot(set_aside, Handle::NULL);
        }
        tenants.open_slot(vacant.get_or_init(|| created), stream);
        Ok(())
    }

    /// Asks the driver about each queue that no thread is using, until one is idle.
    fn look_for_an_idle_queue(&'static self) -> Result<()> {
        let tenants = self.tenants.lock();
        let count = if tenants.is_closed { 0 } else { tenants.slots.len() };
        drop(tenants);
        for queue in self.all().take(count) {
            if !queue.is_adopted
                && let Some(_alone) = queue.lease_alone()
                && queue.is_idle()?
            {
                break;
            }
        }
        Ok(())
    }
}

impl Tenants {
    /// The stream's queue, or else the first that nobody is using and that is known to be idle.
    #[inline(always)]
    fn lease_as_known(&mut self, stream: Handle) -> Option<Lease> {
        if self.is_closed {
            return None;
        }
        if let Some(slot) = self.slots.iter().find(|slot| slot.owner == stream) {
            return Some(slot.queue.lease());
        }
        if !self.guests.is_empty()
            && let Some(lease) = self.continue_stay(stream)
        {
            return Some(lease);
        }
        for slot in &mut self.slots {
            // The lease comes first: after it, nothing more can be submitted for the old owner.
            if !slot.queue.is_adopted
                && let Some(lease) = slot.queue.lease_alone()
                && slot.queue.is_known_idle()
            {
                slot.owner = stream;
                slot.tenancy += 1;
                return Some(lease);
            }
        }
        None
    }

    fn open_slot(&mut self, queue: &'static Queue, owner: Handle) -> Lease {
        self.slots_opened += 1;
        self.slots.push(Slot { queue, owner, tenancy: u128::from(self.slots_opened) << 64 });
        queue.lease()
    }

    fn host_of(&self, stream: Handle) -> Option<&Slot> {
        let guest = self.guests.get(&stream)?;
        self.slots.get(guest.slot).filter(|slot| slot.tenancy == guest.tenancy)
    }

    /// A guest stays on its queue for as long as it may have work there.
    #[cold]
    fn continue_stay(&mut self, stream: Handle) -> Option<Lease> {
        if let Some(queue) = self.host_of(stream).map(|slot| slot.queue) {
            let alone = queue.lease_alone();
            if alone.is_none() || !queue.is_known_idle() {
                self.guests.entry(stream).and_modify(|guest| guest.done_at = None);
                return Some(queue.lease());
            }
        }
        self.guests.remove(&stream);
        None
    }

    fn admit_guest(&mut self, stream: Handle) -> Lease {
        // Adoption leaves some queues to ordinary streams.
        let candidates =
            (1..=self.slots.len()).map(|step| (self.next_host + step) % self.slots.len());
        self.next_host =
            candidates.into_iter().find(|&it| !self.slots[it].queue.is_adopted).unwrap_or(0);
        let host = &self.slots[self.next_host];
        let guest = Guest { slot: self.next_host, tenancy: host.tenancy, done_at: None };
        self.guests.insert(stream, guest);
        host.queue.lease()
    }

    /// Forgets the guests whose work is done, even on a queue that is never idle.
    fn prune_guests(&mut self) {
        // With no user, every guest's commands have been submitted.
        let settled = |slot: &Slot| slot.queue.lease_alone().map(|_| slot.queue.submitted());
        let horizons: Vec<_> = self.slots.iter().map(settled).collect();
        // Those that are only now given a horizon will go next time, and must not raise the bar.
        let mut lingering = 0;
        self.guests.retain(|_, guest| {
            let Some(slot) = self.slots.get(guest.slot) else { return false };
            let is_new = guest.done_at.is_none();
            guest.done_at = guest.done_at.or(horizons[guest.slot]);
            let done = guest.done_at.is_some_and(|at| slot.queue.completed() >= at);
            let stays = slot.tenancy == guest.tenancy && !done;
            lingering += usize::from(stays && !(is_new && guest.done_at.is_some()));
            stays
        });
        self.guests_after_pruning = lingering.max(self.guests.len() * 2 / 3);
    }
}
