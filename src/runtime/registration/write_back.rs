//! Which mirrors kernels may have written to since they were last written back.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::mirror::Mirror;
use crate::error::Result;
use crate::runtime::queue::Queue;
use crate::sync::Mutex;

#[derive(Default)]
pub struct PendingWrites {
    any: AtomicBool,
    uses: Mutex<Vec<Use>>,
}

/// The launches on one queue that were given one mirror.
struct Use {
    mirror: Arc<Mirror>,
    queue: &'static Queue,
    /// Positions around the launches whose writes are still to come back.
    first: u64,
    last: u64,
}

impl PendingWrites {
    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(Acquire)
    }

    pub fn add(&self, mirror: Arc<Mirror>, queue: &'static Queue, position: u64) {
        let mut uses = self.uses.lock();
        let same =
            |it: &&mut Use| Arc::ptr_eq(&it.mirror, &mirror) && std::ptr::eq(it.queue, queue);
        match uses.iter_mut().find(same) {
            Some(known) => {
                known.first = known.first.min(position);
                known.last = known.last.max(position);
            }
            None => uses.push(Use { mirror, queue, first: position, last: position }),
        }
        self.any.store(true, Release);
    }

    /// Writes back each mirror that a finished launch used. Under the lock, so that a second
    /// waiter does not return before the bytes are there.
    pub fn write_back_finished(&self) -> Result<()> {
        let mut uses = self.uses.lock();
        for entry in uses.iter_mut() {
            let completed = entry.queue.completed();
            if completed >= entry.first {
                entry.mirror.write_back()?;
                entry.first = completed + 1;
            }
        }
        uses.retain(|entry| entry.first <= entry.last);
        self.any.store(!uses.is_empty(), Release);
        Ok(())
    }
}
