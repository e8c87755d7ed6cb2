//! The CPU's method: each core sums a row of the result in a dense array of its own.

use crate::error::Result;
use crate::runtime::programs::OwnModule;
use crate::sparse::arguments::arguments;
use crate::sparse::job::Job;
use crate::sparse::kernels;
use crate::sparse::matrix::{Address, Csr};
use crate::sparse::types::Types;

/// Keeps the workers' arrays out of each other's cache lines.
const PADDING: u64 = 32;

pub struct DenseRows {
    module: &'static OwnModule,
    workers: u64,
    /// Rows that a worker takes at a time.
    batch: u64,
    /// The length of a worker's row.
    stride: u64,
    value_bytes: u64,
}

impl DenseRows {
    /// None if the device or the type has no such kernel, or if dense rows would be out of
    /// proportion to the operands.
    pub fn plan(job: &Job, a: Csr, b: Csr, types: Types) -> Option<Self> {
        let module = kernels::dense_row_spgemm(types, job.device().kind)?;
        let stride = (b.columns + 1).next_multiple_of(PADDING);
        let affordable = (4 * (a.entries + b.entries)).max(1 << 18) / stride;
        let cores = job.compute_units();
        // The kernel marks a column with a row's number, in 32 bits.
        if affordable < cores.div_ceil(4) || a.rows >= u64::from(u32::MAX) {
            return None;
        }
        let workers = cores.min(affordable).min(a.rows);
        Some(Self {
            module,
            workers,
            batch: (a.rows / (64 * workers)).clamp(1, 1024),
            stride,
            value_bytes: types.factors.bytes(),
        })
    }

    pub fn count(&self, job: &mut Job, a: Csr, b: Csr, counts: Address) -> Result<()> {
        let next_batch = job.zeroed_scratch(4)?;
        let marks = job.zeroed_scratch(self.workers * self.stride * 4)?;
        let batches = (self.batch, next_batch);
        job.launch(
            (self.module, c"count_rows"),
            [self.workers, 1],
            1,
            arguments![a, b, a.rows, batches, marks, self.stride, counts],
        )
    }

    pub fn fill(&self, job: &mut Job, a: Csr, b: Csr, c: Csr) -> Result<()> {
        let levels = [18, 12, 6].map(|shift| (self.stride >> shift) + 1);
        let words = levels.iter().sum::<u64>().next_multiple_of(PADDING);
        let next_batch = job.zeroed_scratch(4)?;
        let sums = job.zeroed_scratch(self.workers * self.stride * self.value_bytes)?;
        let bitmaps = job.zeroed_scratch(self.workers * words * 8)?;
        let batches = (self.batch, next_batch);
        job.launch(
            (self.module, c"fill_rows"),
            [self.workers, 1],
            1,
            arguments![a, b, c, a.rows, batches, sums, self.stride, bitmaps, words],
        )
    }
}
