//! The general method: each work-group finds a row's columns with a hash table of its own.

use crate::error::{Error, Result};
use crate::sparse::arguments::arguments;
use crate::sparse::job::Job;
use crate::sparse::kernels;
use crate::sparse::matrix::{Address, Csr, Indices};
use crate::sparse::types::{IndexType, Types};

/// A row must have fewer entries than this, so that its table's slots can be counted in 32 bits.
const ROW_LIMIT: u64 = 1 << 31;
/// Two 4-byte slots.
const TABLE_BYTES_PER_ENTRY: u64 = 8;
/// Rows go in tiers, by the most entries that they can have, so that one long row does not give
/// every work-group a large table. Each tier is its limit and its work-group size on a GPU.
const TIERS: [(u64, u64); 4] = [(256, 32), (4096, 64), (65536, 256), (ROW_LIMIT, 256)];

pub struct HashedRows {
    types: Types,
    /// For each row, the most entries that it can have.
    bounds: Address,
    largest_bound: u64,
    b_may_repeat_columns: bool,
}

/// One launch, for the rows whose bound is in `bounds`.
struct Tier {
    bounds: (u64, u64),
    groups: u64,
    group_size: u64,
}

impl HashedRows {
    /// Waits for the stream.
    pub fn plan(job: &mut Job, a: Csr, b: Csr, types: Types) -> Result<Self> {
        let bounds = job.scratch(a.rows * 4)?;
        let findings = Indices { address: job.zeroed_scratch(8)?, kind: IndexType::U32 };
        let most = b.columns.min(b.entries).min(ROW_LIMIT);
        job.launch_items(
            (kernels::hashed_spgemm(types), c"bound_rows"),
            a.rows.max(b.rows),
            arguments![a, b, a.rows, b.rows, most, bounds, findings.address],
        )?;
        let findings = job.read(findings, 0..2)?;
        if findings[0] == ROW_LIMIT || (is_wide(b) && b.entries >= u64::from(u32::MAX)) {
            return Err(Error::new(
                "the product is too large: a row may have 2^31 entries, or B has 2^32 of both \
                 columns and entries",
                "multiply by a part of B's columns at a time",
            ));
        }
        Ok(Self {
            types,
            bounds,
            largest_bound: findings[0],
            b_may_repeat_columns: findings[1] != 0,
        })
    }

    pub fn count(&self, job: &mut Job, a: Csr, b: Csr, counts: Address) -> Result<()> {
        let (tiers, tables) = self.tiers(job, a, b)?;
        let wide = u64::from(is_wide(b));
        tiers.iter().try_for_each(|tier| {
            job.launch(
                (kernels::hashed_spgemm(self.types), c"count_rows"),
                [tier.groups, 1],
                tier.group_size,
                arguments![a, b, a.rows, self.bounds, tier.bounds, wide, tables, counts],
            )
        })
    }

    pub fn fill(&self, job: &mut Job, a: Csr, b: Csr, c: Csr) -> Result<()> {
        let (tiers, tables) = self.tiers(job, a, b)?;
        let wide = u64::from(is_wide(b));
        tiers.iter().try_for_each(|tier| {
            let adders = match self.b_may_repeat_columns {
                true => 1,
                false => tier.group_size,
            };
            let bounds = (self.bounds, tier.bounds);
            job.launch(
                (kernels::hashed_spgemm(self.types), c"fill_rows"),
                [tier.groups, 1],
                tier.group_size,
                arguments![a, b, c, a.rows, bounds, wide, tables, adders, self.types],
            )
        })
    }

    /// The launches, and the memory that their tables share.
    fn tiers(&self, job: &mut Job, a: Csr, b: Csr) -> Result<(Vec<Tier>, Address)> {
        let budget = (16 * (a.entries + b.entries)).max(8 << 20);
        let most_groups = 8 * job.compute_units();
        let (mut tiers, mut low, mut bytes) = (Vec::new(), 1, 0);
        for (limit, gpu_group) in TIERS {
            if low > self.largest_bound {
                break;
            }
            let high = limit.min((self.largest_bound + 1).next_power_of_two());
            let table_bytes = high * TABLE_BYTES_PER_ENTRY;
            let groups = (budget / table_bytes).clamp(1, most_groups.min(a.rows));
            tiers.push(Tier {
                bounds: (low, high),
                groups,
                group_size: job.group_size(if job.is_cpu() { 1 } else { gpu_group }),
            });
            (low, bytes) = (high, bytes.max(groups * table_bytes));
        }
        Ok((tiers, job.scratch(bytes)?))
    }
}

/// Whether a column can be too large for a slot, or look like an empty one.
fn is_wide(b: Csr) -> bool {
    b.columns > u64::from(u32::MAX)
}
