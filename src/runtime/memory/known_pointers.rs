//! Pointers that a launch may pass with no further look: each lies in a live block that the device
//! reaches, and on which no other queue has work to be waited for.
//!
//! Launches read this with no lock. It changes only under the lock of the table of blocks.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::backend::Address;

const PAIR_BITS: u32 = 9;

/// A pointer lies in one of the two places that its hash picks, or is not known. An empty place
/// holds NULL, which is always fine to pass.
pub struct KnownPointers([[AtomicUsize; 2]; 1 << PAIR_BITS]);

impl Default for KnownPointers {
    fn default() -> Self {
        Self(std::array::from_fn(|_| Default::default()))
    }
}

impl KnownPointers {
    #[inline(always)]
    fn pair(&self, address: Address) -> &[AtomicUsize; 2] {
        &self.0[address.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - PAIR_BITS)]
    }

    #[inline(always)]
    pub fn contains(&self, address: Address) -> bool {
        let [newer, older] = self.pair(address);
        newer.load(Acquire) == address.0 || older.load(Acquire) == address.0
    }

    pub(super) fn insert(&self, address: Address) {
        let [newer, older] = self.pair(address);
        if !self.contains(address) {
            if newer.load(Relaxed) != 0 {
                older.store(newer.load(Relaxed), Release);
            }
            newer.store(address.0, Release);
        }
    }

    pub(super) fn remove(&self, address: Address) {
        let holders = self.pair(address).iter().filter(|it| it.load(Relaxed) == address.0);
        holders.for_each(|place| place.store(0, Release));
    }

    pub(super) fn remove_within(&self, range: Range<usize>) {
        let holders = self.0.iter().flatten().filter(|it| range.contains(&it.load(Relaxed)));
        holders.for_each(|place| place.store(0, Release));
    }
}
