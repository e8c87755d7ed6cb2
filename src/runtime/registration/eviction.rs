//! Bounds the backings. A program that frees memory without unregistering it cannot always be seen
//! to, so idle backings beyond a budget go, the least lately used first.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::regions::Region;
use super::{Books, Registry, Step};
use crate::error::Result;
use crate::runtime::host_pages::{is_mapped, whole_pages};

const FIRST_BUDGET_BYTES: usize = 32 << 20;
/// How many old mappings are tested for freed pages, with each new backing.
const MAPPINGS_PROBED: usize = 8;

#[derive(Default)]
pub struct Budget {
    /// The starts of evicted runs. One that is wanted again was alive, and the budget grows by it.
    evicted: BTreeSet<usize>,
    growth: usize,
    /// What could not be evicted last time. Trying again before it has grown would be quadratic.
    busy_bytes: usize,
    next_probe: usize,
}

impl Budget {
    /// A range that is registered anew says nothing about what was evicted there.
    pub fn forget(&mut self, span: Range<usize>) {
        while let Some(&start) = self.evicted.range(span.clone()).next() {
            self.evicted.remove(&start);
        }
    }
}

impl Registry {
    /// Called before `runs` get a backing. With `keeps_all`, only freed memory loses its own.
    pub(super) fn make_room(
        &self,
        books: &mut Books,
        runs: &[Range<usize>],
        keeps_all: bool,
    ) -> Result<()> {
        let budget = &mut books.budget;
        let revived = runs.iter().filter(|run| budget.evicted.remove(&run.start));
        budget.growth += revived.map(|run| whole_pages(run).len()).sum::<usize>();
        self.release_freed_mappings(books)?;

        let limit = FIRST_BUDGET_BYTES + books.budget.growth;
        let wanted: usize = runs.iter().map(Range::len).sum();
        let held = self.regions.read().bytes;
        if keeps_all || held + wanted <= limit.max(books.budget.busy_bytes * 3 / 2) {
            return Ok(());
        }
        let now = self.clock.load(Relaxed);
        let mut candidates: Vec<_> = self.regions.read().all_from(0).cloned().collect();
        // What the launch in progress has looked up stays.
        candidates.retain(|it| !it.is_direct() && it.wanted_at.load(Relaxed) < now);
        candidates.sort_by_cached_key(|region| region.wanted_at.load(Relaxed));
        for region in candidates {
            // Well below the limit, so that the next backings need no search.
            if self.regions.read().bytes + wanted <= limit * 3 / 4 {
                break;
            }
            if self.evict(books, &region)? {
                books.budget.evicted.extend(region.runs.iter().map(|run| run.start));
            }
        }
        books.budget.busy_bytes = self.regions.read().bytes.min(held);
        Ok(())
    }

    /// A GPU's driver may fail any launch while it holds a mapping of pages that are gone.
    fn release_freed_mappings(&self, books: &mut Books) -> Result<()> {
        let table = self.regions.read();
        let probed: Vec<_> =
            table.all_from(books.budget.next_probe).take(MAPPINGS_PROBED).cloned().collect();
        drop(table);
        for region in probed {
            books.budget.next_probe = region.span().end;
            if region.is_mapped() && !is_mapped(region.span()) {
                self.evict(books, &region)?;
            }
        }
        Ok(())
    }

    /// Releases `region` if nothing uses it.
    fn evict(&self, books: &mut Books, region: &Arc<Region>) -> Result<bool> {
        if self.users_of(region).is_some() {
            return Ok(false);
        }
        let step = self.release(books, std::slice::from_ref(region))?;
        Ok(matches!(step, Step::Done))
    }
}
