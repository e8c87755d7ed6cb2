//! One device's unused allocations, kept for reuse within a bound.

use std::collections::{BTreeMap, BTreeSet};

use super::blocks::Allocation;
use crate::backend::{ALIGNMENT, MemoryKind};

/// Rounds a size up to one of eight steps between powers of two, so that near sizes share spares.
pub fn size_class(bytes: usize) -> Option<usize> {
    let step = (bytes.checked_next_power_of_two()? / 16).max(ALIGNMENT);
    bytes.checked_next_multiple_of(step)
}

pub struct Spares {
    by_age: BTreeMap<u64, Allocation>,
    /// Whether shared, the capacity, and the key in `by_age`.
    by_class: BTreeSet<(bool, usize, u64)>,
    clock: u64,
    bytes: usize,
    limit: usize,
}

impl Spares {
    pub fn new(limit: usize) -> Self {
        Self { by_age: BTreeMap::new(), by_class: BTreeSet::new(), clock: 0, bytes: 0, limit }
    }

    /// The newest of the class, which is the likeliest to be in a cache.
    pub fn take(&mut self, kind: MemoryKind, capacity: usize) -> Option<Allocation> {
        let shared = kind == MemoryKind::Shared;
        let class = (shared, capacity, 0)..=(shared, capacity, u64::MAX);
        let &(_, _, age) = self.by_class.range(class).next_back()?;
        self.remove(age)
    }

    /// Adds what no longer fits the bound to `surplus`, oldest first.
    pub fn put(&mut self, allocation: Allocation, surplus: &mut Vec<Allocation>) {
        if allocation.capacity > self.limit {
            return surplus.push(allocation);
        }
        self.shrink_to(self.limit - allocation.capacity, surplus);
        self.clock += 1;
        self.bytes += allocation.capacity;
        self.by_age.insert(self.clock, allocation);
        let shared = allocation.kind == MemoryKind::Shared;
        self.by_class.insert((shared, allocation.capacity, self.clock));
    }

    pub fn shrink_to(&mut self, bytes: usize, surplus: &mut Vec<Allocation>) {
        while self.bytes > bytes
            && let Some((&oldest, _)) = self.by_age.first_key_value()
        {
            surplus.extend(self.remove(oldest));
        }
    }

    fn remove(&mut self, age: u64) -> Option<Allocation> {
        let allocation = self.by_age.remove(&age)?;
        let shared = allocation.kind == MemoryKind::Shared;
        self.by_class.remove(&(shared, allocation.capacity, age));
        self.bytes -= allocation.capacity;
        Some(allocation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Address, DeviceIndex};

    fn allocation(base: usize, capacity: usize) -> Allocation {
        let (kind, device) = (MemoryKind::Device, DeviceIndex::FIRST);
        Allocation { base: Address(base), capacity, kind, device }
    }

    #[test]
    fn a_size_class_wastes_at_most_an_eighth() {
        for bytes in [1, 64, 65, 1000, 4097, 48 << 20, (1 << 30) + 1] {
            let class = size_class(bytes).unwrap();
            assert!(class >= bytes && class.is_multiple_of(ALIGNMENT));
            assert!(class - bytes < (bytes / 8).max(ALIGNMENT) + 1, "{bytes}: {class}");
        }
        assert_eq!(size_class(usize::MAX - 3), None);
    }

    #[test]
    fn the_oldest_go_when_the_bound_is_reached() {
        let (mut spares, mut surplus) = (Spares::new(256), Vec::new());
        for base in 1..=3 {
            spares.put(allocation(base, 128), &mut surplus);
        }
        spares.put(allocation(4, 512), &mut surplus);
        assert_eq!(surplus.iter().map(|it| it.base.0).collect::<Vec<_>>(), [1, 4]);
        assert!(spares.take(MemoryKind::Shared, 128).is_none());
        assert!(spares.take(MemoryKind::Device, 64).is_none());
        assert_eq!(spares.take(MemoryKind::Device, 128).unwrap().base.0, 3);
    }
}
