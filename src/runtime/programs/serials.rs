//! Finds a module by its serial number with one indexing, since every launch does it twice.

use std::sync::Arc;

use super::Module;

/// A module lies at its serial number modulo the length, a power of two. Numbers that would
/// collide are never issued, and doubling the length keeps the others apart.
#[derive(Default)]
pub struct Serials {
    slots: Vec<Option<Arc<Module>>>,
    count: usize,
    /// The highest number so far.
    pub latest: u64,
}

impl Serials {
    #[inline(always)]
    fn slot(&self, serial: u64) -> usize {
        serial as usize & self.slots.len().wrapping_sub(1)
    }

    #[inline(always)]
    pub fn get(&self, serial: u64) -> Option<&Arc<Module>> {
        let module = self.slots.get(self.slot(serial))?.as_ref();
        module.filter(|module| module.serial == serial)
    }

    /// Adds the module that `create` makes with a new number.
    pub fn add(&mut self, create: impl FnOnce(u64) -> Module) -> Arc<Module> {
        if 2 * self.count >= self.slots.len() {
            let larger = vec![None; (2 * self.slots.len()).max(16)];
            for module in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
                let slot = self.slot(module.serial);
                self.slots[slot] = Some(module);
            }
        }
        self.latest += 1;
        while self.slots[self.slot(self.latest)].is_some() {
            self.latest += 1;
        }
        self.count += 1;
        let slot = self.slot(self.latest);
        self.slots[slot].insert(Arc::new(create(self.latest))).clone()
    }

    pub fn remove(&mut self, module: &Module) {
        let slot = self.slot(module.serial);
        self.slots[slot] = None;
        self.count -= 1;
    }
}
