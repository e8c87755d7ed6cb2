//! Which mirrors kernels may have written to since they were last written back.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use foldhash::HashMap;

use super::mirror::Mirror;
use crate::error::Result;
use crate::runtime::schedule::Point;
use crate::sync::atomic::AtomicBool;
use crate::sync::{Mutex, Rank};

pub struct PendingWrites {
    any: AtomicBool,
    /// By the addresses of the mirror and the queue.
    uses: Mutex<HashMap<(usize, usize), Use>>,
}

/// The launches on one queue that were given one mirror.
struct Use {
    mirror: Arc<Mirror>,
    /// Positions around the launches whose writes are still to come back.
    first: u64,
    last: Point,
}

impl Default for PendingWrites {
    fn default() -> Self {
        Self { any: AtomicBool::new(false), uses: Mutex::new(Rank::WriteBack, HashMap::default()) }
    }
}

impl PendingWrites {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.any.load(Acquire)
    }

    pub fn add(&self, mirror: &Arc<Mirror>, first: u64, last: Point) {
        let key = (Arc::as_ptr(mirror).addr(), std::ptr::from_ref(last.queue).addr());
        let mut uses = self.uses.lock();
        let known = uses.entry(key).or_insert_with(|| Use { mirror: mirror.clone(), first, last });
        known.first = known.first.min(first);
        known.last.position = known.last.position.max(last.position);
        self.any.store(true, Release);
    }

    /// Writes back each mirror that a finished launch used, whether or not another fails. Under the
    /// lock, so that a second waiter does not return before the bytes are there.
    #[inline(never)]
    pub fn write_back_finished(&self) -> Result<()> {
        let (mut uses, mut outcome) = (self.uses.lock(), Ok(()));
        uses.retain(|_, entry| {
            let completed = entry.last.queue.completed();
            if completed >= entry.first {
                let written = entry.mirror.write_back();
                outcome = outcome.clone().and(written);
                entry.first = completed + 1;
            }
            entry.first <= entry.last.position
        });
        // Visiting the entries costs what the table once held.
        let room = 2 * uses.len() + 8;
        uses.shrink_to(room);
        self.any.store(!uses.is_empty(), Release);
        outcome
    }
}
