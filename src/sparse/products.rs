//! SpMV, SpMM and SDDMM. Each adds to its result.

use super::arguments::arguments;
use super::job::Job;
use super::matrix::{Address, Csr, Dense, Sparse, check_shapes};
use super::types::{Mode, Types, ValueType};
use super::{check, kernels, layout, scatter};
use crate::error::Result;
use crate::runtime::programs::OwnModule;

/// Rows plus entries in a GPU work-group's tile of SpMV.
const GPU_TILE_WORK: u64 = 4096;
/// `MAX_GROUP` and `MAX_REPEAT` of kernels/sparse_csr_gpu.cl.
const GPU_GROUP: u64 = 256;
const GPU_REPEAT: u64 = 4;

/// `y += op(a) x`
pub fn spmv(
    job: &mut Job,
    a: (&Sparse, Mode),
    x: &Dense,
    y: &Dense,
    compute: ValueType,
) -> Result<()> {
    times_dense(job, ["op(A)", "x", "y"], a, (x, Mode::Plain), y, compute)
}

/// `c += op(a) op(b)`
pub fn spmm(
    job: &mut Job,
    a: (&Sparse, Mode),
    b: (&Dense, Mode),
    c: &Dense,
    compute: ValueType,
) -> Result<()> {
    times_dense(job, ["op(A)", "op(B)", "C"], a, b, c, compute)
}

fn times_dense(
    job: &mut Job,
    names: [&str; 3],
    (a, a_mode): (&Sparse, Mode),
    (b, b_mode): (&Dense, Mode),
    c: &Dense,
    compute: ValueType,
) -> Result<()> {
    let types = Types::of_operands(a.value_type, b.value_type, c.value_type)?;
    let types = types.computed_in(compute)?;
    check_shapes(names, a.shape(a_mode), b.shape(b_mode), (c.rows, c.columns))?;
    check::device(job, types.factors)?;
    check::sparse(job, "A", a)?;
    check::dense(job, names[1], b)?;
    check::dense(job, names[2], c)?;
    if a.entries == 0 || c.elements() == 0 {
        return Ok(());
    }
    if scatter::suits(job, a, a_mode, c) {
        return scatter::spmv(job, (a, a_mode), b.values, c, types);
    }
    let a = layout::csr(job, a, a_mode)?;
    let b = layout::row_major(job, b, b_mode)?;
    match kernels::tuned_csr(types, job.device().kind) {
        Some(module) if job.is_cpu() => tuned_for_cpu(job, module, a, b, c),
        Some(module) => tuned_for_gpu(job, module, a, b, c),
        None => job.launch_items(
            (kernels::general(types.factors), c"spmm"),
            c.elements(),
            arguments![a, a.rows, b, c.values, c.columns, types],
        ),
    }
}

fn tuned_for_cpu(job: &Job, module: &OwnModule, a: Csr, b: Address, c: &Dense) -> Result<()> {
    let work = a.rows + a.entries;
    // Many tiles for each core even out the load; a least size keeps small products on one.
    let tiles = 32 * job.compute_units();
    let tile_work = work.div_ceil(tiles).max(8192u64.div_ceil(c.columns));
    let grid = [work.div_ceil(tile_work), 1];
    let common = arguments![a, a.rows, tile_work, b, c.values];
    match c.columns {
        1 => job.launch((module, c"spmv"), grid, 1, common),
        n => job.launch((module, c"spmm"), grid, 1, common.with(n)),
    }
}

fn tuned_for_gpu(job: &Job, module: &OwnModule, a: Csr, b: Address, c: &Dense) -> Result<()> {
    let group = job.group_size(GPU_GROUP);
    let width = c.columns.next_power_of_two().min(32).min(group);
    // Wider strips leave fewer of them for the rows, so tiles shrink.
    let tile_work = (GPU_TILE_WORK / width).max(512);
    let tiles = (a.rows + a.entries).div_ceil(tile_work);
    let grid = [tiles, c.columns.div_ceil(width * GPU_REPEAT)];
    let common = arguments![a, a.rows, tile_work, b, c.values];
    match c.columns {
        1 => job.launch((module, c"spmv"), grid, group, common),
        n => job.launch((module, c"spmm"), grid, group, common.with((n, width))),
    }
}

/// `c[i, j] += (op(a) op(b))[i, j]` for each stored entry of `c`.
pub fn sddmm(
    job: &mut Job,
    (a, a_mode): (&Dense, Mode),
    (b, b_mode): (&Dense, Mode),
    c: &Sparse,
    compute: ValueType,
) -> Result<()> {
    let types = Types::of_operands(a.value_type, b.value_type, c.value_type)?;
    let types = types.computed_in(compute)?;
    let (rows, k) = a.shape(a_mode);
    let names = ["op(A)", "op(B)", "C"];
    check_shapes(names, (rows, k), b.shape(b_mode), c.shape(Mode::Plain))?;
    check::device(job, types.factors)?;
    check::dense(job, "A", a)?;
    check::dense(job, "B", b)?;
    check::sparse(job, "C", c)?;
    if c.entries == 0 || k == 0 {
        return Ok(());
    }
    let listed = layout::list_entries(job, c, Mode::Plain)?;
    // Both factors of a dot product are then read in order.
    let a = layout::row_major(job, a, a_mode)?;
    let b_transposed = layout::row_major(job, b, b_mode.flipped())?;
    let count = c.stored_values();
    let entries = ((listed.rows, listed.columns), listed.kind);
    job.launch_items(
        (kernels::general(types.factors), c"sddmm"),
        count,
        arguments![entries, count, rows, a, b_transposed, c.values, k, types],
    )
}
