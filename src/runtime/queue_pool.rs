//! Lends a device's queues to streams.
//!
//! A stream is only an id. It holds a queue from its first command until another stream needs one
//! and finds that queue idle, so leaked and destroyed streams cost nothing.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::handle::Handle;
use super::queue::{Lease, Queue};
use crate::error::Result;
use crate::sync::Mutex;

/// Busy streams beyond this many share queues.
const MAX_QUEUES: usize = 64;

pub struct QueuePool {
    /// Filled from the front.
    queues: Box<[OnceLock<Queue>]>,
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

impl Default for QueuePool {
    fn default() -> Self {
        Self {
            queues: (0..MAX_QUEUES).map(|_| OnceLock::new()).collect(),
            tenants: Mutex::default(),
        }
    }
}

impl QueuePool {
    pub fn all(&self) -> impl Iterator<Item = &Queue> {
        self.queues.iter().map_while(OnceLock::get)
    }

    /// The queues that may have work. Sets idle ones aside, so that a past burst of busy streams
    /// does not slow every later call.
    pub fn active(&'static self) -> impl Iterator<Item = &'static Queue> {
        let slots = &mut self.tenants.lock().slots;
        while let [_, .., last] = &slots[..]
            && let Some(_alone) = last.queue.lease_alone()
            && last.queue.is_known_idle()
        {
            slots.pop();
        }
        self.all().take(slots.len())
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
        create: impl FnOnce(usize) -> Result<Queue>,
    ) -> Result<Lease> {
        let mut tenants = self.tenants.lock();
        if let Some(slot) = tenants.slots.iter().find(|slot| slot.owner == stream) {
            return Ok(slot.queue.lease());
        }
        if !tenants.guests.is_empty()
            && let Some(lease) = tenants.continue_stay(stream)?
        {
            return Ok(lease);
        }
        if let Some(lease) = tenants.take_over(stream, |queue| Ok(queue.is_known_idle()))? {
            return Ok(lease);
        }
        self.lease_among_busy(&mut tenants, stream, create)
    }

    #[cold]
    fn lease_among_busy(
        &'static self,
        tenants: &mut Tenants,
        stream: Handle,
        create: impl FnOnce(usize) -> Result<Queue>,
    ) -> Result<Lease> {
        if let Some(lease) = tenants.take_over(stream, Queue::is_idle)? {
            return Ok(lease);
        }
        let number = tenants.slots.len();
        let Some(vacant) = self.queues.get(number) else {
            return tenants.admit_guest(stream);
        };
        let queue = match vacant.get() {
            Some(queue) => queue,
            None => {
                let created = create(number)?;
                vacant.get_or_init(|| created)
            }
        };
        tenants.slots_opened += 1;
        tenants.slots.push(Slot {
            queue,
            owner: stream,
            tenancy: u128::from(tenants.slots_opened) << 64,
        });
        Ok(queue.lease())
    }
}

impl Tenants {
    fn host_of(&self, stream: Handle) -> Option<&Slot> {
        let guest = self.guests.get(&stream)?;
        self.slots.get(guest.slot).filter(|slot| slot.tenancy == guest.tenancy)
    }

    /// Gives `stream` the first queue that nobody is using and that `is_idle` accepts.
    #[inline(always)]
    fn take_over(
        &mut self,
        stream: Handle,
        is_idle: impl Fn(&'static Queue) -> Result<bool>,
    ) -> Result<Option<Lease>> {
        for slot in &mut self.slots {
            // The lease comes first: after it, nothing more can be submitted for the old owner.
            if let Some(lease) = slot.queue.lease_alone()
                && is_idle(slot.queue)?
            {
                slot.owner = stream;
                slot.tenancy += 1;
                return Ok(Some(lease));
            }
        }
        Ok(None)
    }

    /// A guest stays on its queue for as long as it may have work there.
    #[cold]
    fn continue_stay(&mut self, stream: Handle) -> Result<Option<Lease>> {
        if let Some(queue) = self.host_of(stream).map(|slot| slot.queue) {
            let alone = queue.lease_alone();
            if alone.is_none() || !queue.is_idle()? {
                self.guests.entry(stream).and_modify(|guest| guest.done_at = None);
                return Ok(Some(queue.lease()));
            }
        }
        self.guests.remove(&stream);
        Ok(None)
    }

    #[cold]
    fn admit_guest(&mut self, stream: Handle) -> Result<Lease> {
        if self.guests.len() > 2 * self.guests_after_pruning + MAX_QUEUES {
            self.prune_guests()?;
        }
        self.next_host = (self.next_host + 1) % self.slots.len();
        let host = &self.slots[self.next_host];
        let guest = Guest { slot: self.next_host, tenancy: host.tenancy, done_at: None };
        self.guests.insert(stream, guest);
        Ok(host.queue.lease())
    }

    /// Forgets the guests whose work is done, even on a queue that is never idle.
    fn prune_guests(&mut self) -> Result<()> {
        // With no user, every guest's commands have been submitted.
        let settled = |slot: &Slot| slot.queue.lease_alone().map(|_| slot.queue.submitted());
        let horizons: Vec<_> = self.slots.iter().map(settled).collect();
        for slot in &self.slots {
            slot.queue.poll()?;
            slot.queue.tip()?;
        }
        self.guests.retain(|_, guest| {
            let Some(slot) = self.slots.get(guest.slot) else { return false };
            guest.done_at = guest.done_at.or(horizons[guest.slot]);
            let done = guest.done_at.is_some_and(|at| slot.queue.completed() >= at);
            slot.tenancy == guest.tenancy && !done
        });
        self.guests_after_pruning = self.guests.len();
        Ok(())
    }
}
