//! Brings operands into the one layout that the product kernels take: CSR and row-major.

use super::arguments::arguments;
use super::job::Job;
use super::kernels;
use super::matrix::{Address, Compressed, Csr, Dense, Format, Indices, Sparse};
use super::types::{IndexType, Mode};
use crate::error::Result;

/// The row and the column of each stored value. A value that no position covers has a row beyond
/// the last.
#[derive(Clone, Copy)]
pub struct Entries {
    pub rows: Address,
    pub columns: Address,
    pub kind: IndexType,
}

/// `op(matrix)` in row-major order.
pub fn row_major(job: &mut Job, matrix: &Dense, mode: Mode) -> Result<Address> {
    if mode == Mode::Plain || matrix.rows <= 1 || matrix.columns <= 1 {
        return Ok(matrix.values);
    }
    // A cache line of the result for each work-item.
    let span = 64 / matrix.value_type.bytes();
    let to = job.scratch(matrix.bytes())?;
    let size = matrix.value_type.bytes();
    job.launch_items(
        (kernels::layout(), c"transpose"),
        matrix.columns * matrix.rows.div_ceil(span),
        arguments![matrix.values, to, matrix.rows, matrix.columns, size, span],
    )?;
    Ok(to)
}

/// `op(matrix)` as CSR. Within a row, entries keep their stored order.
pub fn csr(job: &mut Job, matrix: &Sparse, mode: Mode) -> Result<Csr> {
    let (rows, columns) = matrix.shape(mode);
    let entries = matrix.stored_values();
    let csr = |arrays, values| Csr { rows, columns, entries, arrays, values };
    if matrix.block() == (1, 1)
        && let Some((arrays, by_rows)) = matrix.compressed()
        && by_rows == mode
    {
        return Ok(csr(arrays, matrix.values));
    }

    let listed = list_entries(job, matrix, mode)?;
    let values = sort_by_row(job, listed, matrix, rows)?;
    let kind = listed.kind;
    let positions = job.scratch((rows + 1) * kind.bytes())?;
    job.launch_spans(
        (kernels::layout(), c"find_positions"),
        (entries + 1, job.span(entries + 1)),
        arguments![listed.rows, kind, entries, rows, positions],
    )?;
    let indices = |address| Indices { address, kind };
    let arrays = Compressed { positions: indices(positions), coordinates: indices(listed.columns) };
    Ok(csr(arrays, values))
}

/// The entries of `op(matrix)`, in stored order.
pub fn list_entries(job: &mut Job, matrix: &Sparse, mode: Mode) -> Result<Entries> {
    let (row_count, column_count) = matrix.shape(mode);
    let count = matrix.stored_values();
    let kind = IndexType::holding(row_count.max(column_count).max(count));
    let listed = Entries {
        rows: job.scratch(count * kind.bytes())?,
        columns: job.scratch(count * kind.bytes())?,
        kind,
    };
    let to = mode.apply((listed.rows, listed.columns));
    let spans = (matrix.entries, job.span(matrix.entries));
    if let Format::Coo { rows, columns, stride } = matrix.format {
        job.launch_spans(
            (kernels::layout(), c"list_coordinates"),
            spans,
            arguments![rows.address, columns, stride, count, to, kind],
        )?;
    } else if let Some((arrays, by_rows)) = matrix.compressed() {
        let (majors, _) = by_rows.apply((matrix.rows, matrix.columns));
        let blocks = (matrix.entries, matrix.block());
        let to = by_rows.apply(to);
        job.launch_spans(
            (kernels::layout(), c"list_entries"),
            spans,
            arguments![arrays, majors, blocks, row_count, to, kind],
        )?;
    }
    Ok(listed)
}

/// Sorts `listed` in place, and returns the matrix's values in the same order.
///
/// A stable radix sort takes linear time however the entries are spread, and gives the same order,
/// and so the same rounding, on every run. Adding with atomics would do neither.
fn sort_by_row(job: &mut Job, listed: Entries, matrix: &Sparse, rows: u64) -> Result<Address> {
    let (count, kind) = (matrix.stored_values(), listed.kind);
    if count == 0 {
        return Ok(matrix.values);
    }
    let size = matrix.value_type.bytes();
    // Each work-item has a counter for each digit, so a GPU's many work-items get short digits.
    let (most_bits, span) = match job.is_cpu() {
        true => (11, job.span(count).max(1 << 14)),
        false => (6, 512),
    };
    // An even number of passes ends in the first arrays, just as skipping them all does.
    let key_bits = (u64::BITS - rows.leading_zeros()).max(1);
    let passes = key_bits.div_ceil(most_bits).next_multiple_of(2);
    let bits = key_bits.div_ceil(passes);
    let digits = 1u64 << bits;
    let table_length = digits * count.div_ceil(span);

    let values = job.scratch(count * size)?;
    let mut from = ((listed.rows, listed.columns), values);
    let other_rows = job.scratch(count * kind.bytes())?;
    let other_columns = job.scratch(count * kind.bytes())?;
    let mut to = ((other_rows, other_columns), job.scratch(count * size)?);
    let counters = job.scratch(table_length * 8)?;
    let table = Scan::new(job, table_length)?;
    let disorder = job.zeroed_scratch(4)?;

    job.copy(values, matrix.values, count * size)?;
    job.launch_spans(
        (kernels::layout(), c"find_disorder"),
        (count, job.span(count)),
        arguments![listed.rows, kind, count, disorder],
    )?;
    for shift in (0..passes).map(|pass| u64::from(pass * bits)) {
        let ((keys, _), _) = from;
        let tables = (counters, table.counts);
        job.launch_spans(
            (kernels::layout(), c"count_digits"),
            (count, span),
            arguments![keys, kind, count, disorder, shift, digits, tables],
        )?;
        table.sum(job)?;
        table.write_in_place(job)?;
        let widths = (kind, size);
        job.launch_spans(
            (kernels::layout(), c"scatter"),
            (count, span),
            arguments![from, to, widths, count, disorder, shift, digits, tables],
        )?;
        (from, to) = (to, from);
    }
    Ok(values)
}

/// An array of 64-bit counts, and the means to turn it into positions.
#[derive(Clone, Copy)]
pub struct Scan {
    pub counts: Address,
    length: u64,
    span: u64,
    sums: Address,
}

impl Scan {
    pub fn new(job: &mut Job, length: u64) -> Result<Self> {
        // A work-item reads its span and the sums before it, so the square root balances the two.
        let span = length.isqrt().max(64);
        Ok(Self {
            counts: job.zeroed_scratch((length + 1) * 8)?,
            length,
            span,
            sums: job.scratch(length.div_ceil(span) * 8)?,
        })
    }

    /// Must follow the counting, and come before `total` and `write`.
    pub fn sum(&self, job: &Job) -> Result<()> {
        job.launch_spans(
            (kernels::layout(), c"sum_spans"),
            (self.length, self.span),
            arguments![self.counts, self.length, self.sums],
        )
    }

    /// Waits for the stream.
    pub fn total(&self, job: &Job) -> Result<u64> {
        let sums = Indices { address: self.sums, kind: IndexType::U64 };
        let sums = job.read(sums, 0..self.length.div_ceil(self.span))?;
        Ok(sums.iter().sum())
    }

    /// Writes one position more than there are counts.
    pub fn write(&self, job: &Job, positions: Indices) -> Result<()> {
        job.launch_spans(
            (kernels::layout(), c"scan_spans"),
            (self.length, self.span),
            arguments![self.counts, self.length, self.sums, positions],
        )
    }

    fn write_in_place(&self, job: &Job) -> Result<()> {
        let (address, kind) = (self.counts, IndexType::U64);
        self.write(job, Indices { address, kind })
    }
}
