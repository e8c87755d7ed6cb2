//! SpGEMM, in two passes over the operands: one counts each row of the result, and the other
//! writes it straight into the caller's arrays. The result is never held twice.

mod dense_rows;
mod hashed_rows;

use dense_rows::DenseRows;
use hashed_rows::HashedRows;

use super::check;
use super::job::{Blocks, Job};
use super::layout::{self, Scan};
use super::matrix::{Compressed, Csr, Sparse, check_shapes};
use super::types::{Mode, Types, ValueType};
use crate::error::{Error, Result};

/// What stays the same through the calls of one product.
#[derive(Clone, Copy, PartialEq)]
pub struct Operands {
    a: (Sparse, Mode),
    b: (Sparse, Mode),
    types: Types,
}

impl Operands {
    pub fn new(
        job: &Job,
        a: (Sparse, Mode),
        b: (Sparse, Mode),
        c: &Sparse,
        compute: ValueType,
    ) -> Result<Self> {
        let types = Types::of_operands(a.0.value_type, b.0.value_type, c.value_type)?;
        let types = types.computed_in(compute)?;
        c.csr_arrays("C")?;
        let names = ["op(A)", "op(B)", "C"];
        check_shapes(names, a.0.shape(a.1), b.0.shape(b.1), (c.rows, c.columns))?;
        check::device(job, types.factors)?;
        Ok(Self { a, b, types })
    }
}

/// A product whose rows have been counted.
pub struct Counted {
    operands: Operands,
    entries: u64,
    /// None if the result is empty.
    rows: Option<Rows>,
    /// Holds the scratch memory that `rows` points into.
    _blocks: Blocks,
}

struct Rows {
    a: Csr,
    b: Csr,
    counts: Scan,
    method: Method,
}

enum Method {
    Dense(DenseRows),
    Hashed(HashedRows),
}

impl Counted {
    /// Waits for the stream, because the caller needs the size of the result.
    pub fn new(mut job: Job, operands: Operands) -> Result<Self> {
        let Operands { a, b, types } = operands;
        check::sparse(&job, "A", &a.0)?;
        check::sparse(&job, "B", &b.0)?;
        let (mut entries, mut rows) = (0, None);
        if a.0.entries > 0 && b.0.entries > 0 && a.0.shape(a.1).0 > 0 {
            let a = layout::csr(&mut job, &a.0, a.1)?;
            let b = layout::csr(&mut job, &b.0, b.1)?;
            let counts = Scan::new(&mut job, a.rows)?;
            let method = match DenseRows::plan(&job, a, b, types) {
                Some(dense) => Method::Dense(dense),
                None => Method::Hashed(HashedRows::plan(&mut job, a, b, types)?),
            };
            match &method {
                Method::Dense(method) => method.count(&mut job.sibling(), a, b, counts.counts)?,
                Method::Hashed(method) => method.count(&mut job.sibling(), a, b, counts.counts)?,
            }
            counts.sum(&job)?;
            entries = counts.total(&job)?;
            rows = (entries > 0).then_some(Rows { a, b, counts, method });
        }
        Ok(Self { operands, entries, rows, _blocks: job.into_blocks() })
    }

    /// Sets the number of entries of `c`, from which the caller learns how much to allocate.
    pub fn give_size_to(&self, c: &mut Sparse) -> Result<()> {
        self.check_fits(c)?;
        c.entries = self.entries;
        Ok(())
    }

    /// Checks that the result can be written with the index types of `c`.
    fn check_fits(&self, c: &Sparse) -> Result<Compressed> {
        let arrays = c.csr_arrays("C")?;
        let last_column = c.columns.saturating_sub(1);
        for (what, indices, largest, count) in [
            ("positions", arrays.positions, self.entries, "entries"),
            ("coordinates", arrays.coordinates, last_column, "columns"),
        ] {
            if self.entries > 0 && largest > indices.kind.largest() {
                return Err(Error::new(
                    format!(
                        "the product has {} entries in {} columns: too many {count} for the \
                         {}-bit {what} of C",
                        self.entries,
                        c.columns,
                        indices.kind.bits()
                    ),
                    format!("give C wider {what}"),
                ));
            }
        }
        Ok(arrays)
    }

    /// Writes the positions, coordinates and values of `c`.
    pub fn write(&self, job: &mut Job, operands: Operands, c: &Sparse) -> Result<()> {
        if operands != self.operands {
            return Err(Error::new(
                "the operands are not those that the product was computed for",
                "pass the same matrices, modes and types to the compute and copy steps",
            ));
        }
        let arrays = self.check_fits(c)?;
        let entries = self.entries;
        check::sparse_arrays(job, "C", &Sparse { entries, ..*c })?;
        let Some(rows) = &self.rows else {
            let positions = arrays.positions;
            return job.zero(positions.address, (c.rows + 1) * positions.kind.bytes());
        };
        rows.counts.write(job, arrays.positions)?;
        let c = Csr { rows: c.rows, columns: c.columns, entries, arrays, values: c.values };
        match &rows.method {
            Method::Dense(method) => method.fill(job, rows.a, rows.b, c),
            Method::Hashed(method) => method.fill(job, rows.a, rows.b, c),
        }
    }
}
