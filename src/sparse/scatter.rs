//! SpMV on a CPU for COO and for arrays that run over columns, without sorting them into CSR.

use super::arguments::arguments;
use super::job::Job;
use super::kernels;
use super::matrix::{Address, Dense, Format, Sparse};
use super::types::{Mode, Types};
use crate::error::Result;

/// Less than this is not worth another core.
const LEAST_SHARE: u64 = 8192;

/// A GPU has too many work-items to give each a copy of the result, and SpMM's result is too large.
pub fn suits(job: &Job, a: &Sparse, mode: Mode, result: &Dense) -> bool {
    let by_rows = a.compressed().is_some_and(|(_, by_rows)| by_rows == mode);
    job.is_cpu() && result.columns == 1 && a.block() == (1, 1) && !by_rows
}

/// `y += op(a) x`, where neither `a` nor `y` is empty.
pub fn spmv(
    job: &mut Job,
    (a, mode): (&Sparse, Mode),
    x: Address,
    y: &Dense,
    types: Types,
) -> Result<()> {
    // The workers' vectors stay in proportion to the matrix.
    let affordable = (2 * a.entries / y.rows).min(a.entries / LEAST_SHARE);
    let workers = affordable.clamp(1, job.compute_units());
    // Whole cache lines for each worker.
    let stride = y.rows.next_multiple_of(16);
    let sums = job.zeroed_scratch(workers * stride * types.factors.accumulator().bytes())?;
    let module = kernels::scatter(types);
    let rest = ((x, types.factors), (sums, stride));
    if let Format::Coo { rows, columns, stride: step } = a.format {
        let (rows, columns) = mode.apply((rows, columns));
        let share = a.entries.div_ceil(workers);
        let arguments = arguments![rows.address, columns, step, a.values, a.entries, rest, share];
        job.launch((module, c"scatter_entries"), [workers, 1], 1, arguments)?;
    } else if let Some((arrays, _)) = a.compressed() {
        let (_, columns) = a.shape(mode);
        let share = (columns + a.entries).div_ceil(workers);
        let arguments = arguments![arrays, a.values, columns, rest, share];
        job.launch((module, c"scatter_columns"), [workers, 1], 1, arguments)?;
    }
    job.launch_spans(
        (module, c"add_sums"),
        (y.rows, job.span(y.rows)),
        arguments![sums, stride, workers, y.values, types.result, y.rows],
    )
}
