//! Views of the caller's arrays. They own nothing.

use super::types::{IndexType, Mode, ValueType};
pub use crate::backend::Address;
use crate::error::{Error, Result};

/// Far beyond any memory, yet small enough that sizes in bytes never overflow.
const MOST_ELEMENTS: u64 = 1 << 56;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Indices {
    pub address: Address,
    pub kind: IndexType,
}

/// A row-major matrix. A vector is a matrix of one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dense {
    pub rows: u64,
    pub columns: u64,
    pub values: Address,
    pub value_type: ValueType,
}

impl Dense {
    pub fn new(rows: i64, columns: i64, values: Address, value_type: ValueType) -> Result<Self> {
        let (rows, columns) = (size("row count", rows)?, size("column count", columns)?);
        product(rows, columns)?;
        Ok(Self { rows, columns, values, value_type })
    }

    pub fn shape(&self, mode: Mode) -> (u64, u64) {
        mode.apply((self.rows, self.columns))
    }

    pub fn elements(&self) -> u64 {
        self.rows * self.columns
    }

    pub fn bytes(&self) -> u64 {
        self.elements() * self.value_type.bytes()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `stride` is 1 for two arrays, and 2 for one array of pairs.
    Coo {
        rows: Indices,
        columns: Indices,
        stride: u64,
    },
    Csr(Compressed),
    Csc(Compressed),
    /// Each block, of `block` rows and columns, is row-major.
    Bsr {
        arrays: Compressed,
        block: (u64, u64),
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compressed {
    pub positions: Indices,
    pub coordinates: Indices,
}

/// In BSR, `rows`, `columns` and `entries` count blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sparse {
    pub rows: u64,
    pub columns: u64,
    pub entries: u64,
    pub format: Format,
    pub values: Address,
    pub value_type: ValueType,
}

impl Format {
    pub fn coo_of_pairs(pairs: Indices) -> Self {
        Self::Coo {
            rows: pairs,
            columns: Indices { address: pairs.address.plus(pairs.kind.bytes()), ..pairs },
            stride: 2,
        }
    }

    pub fn bsr(arrays: Compressed, block_rows: i64, block_columns: i64) -> Result<Self> {
        if block_rows < 1 || block_columns < 1 {
            return Err(Error::new(
                format!("a BSR block cannot be {block_rows} x {block_columns}"),
                "give blocks at least one row and one column",
            ));
        }
        let block = (block_rows as u64, block_columns as u64);
        Ok(Self::Bsr { arrays, block })
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Coo { .. } => "COO",
            Self::Csr(_) => "CSR",
            Self::Csc(_) => "CSC",
            Self::Bsr { .. } => "BSR",
        }
    }
}

impl Sparse {
    pub fn new(
        [rows, columns, entries]: [i64; 3],
        format: Format,
        values: Address,
        value_type: ValueType,
    ) -> Result<Self> {
        let matrix = Self {
            rows: size("row count", rows)?,
            columns: size("column count", columns)?,
            entries: size("entry count", entries)?,
            format,
            values,
            value_type,
        };
        let (block_rows, block_columns) = matrix.block();
        product(matrix.rows, block_rows)?;
        product(matrix.columns, block_columns)?;
        product(matrix.entries, product(block_rows, block_columns)?)?;
        Ok(matrix)
    }

    pub fn block(&self) -> (u64, u64) {
        match self.format {
            Format::Bsr { block, .. } => block,
            _ => (1, 1),
        }
    }

    /// In elements, whatever the format.
    pub fn shape(&self, mode: Mode) -> (u64, u64) {
        let (block_rows, block_columns) = self.block();
        mode.apply((self.rows * block_rows, self.columns * block_columns))
    }

    pub fn stored_values(&self) -> u64 {
        let (block_rows, block_columns) = self.block();
        self.entries * block_rows * block_columns
    }

    /// The arrays of a compressed format, and the mode that makes them run over rows.
    pub fn compressed(&self) -> Option<(Compressed, Mode)> {
        match self.format {
            Format::Coo { .. } => None,
            Format::Csr(arrays) | Format::Bsr { arrays, .. } => Some((arrays, Mode::Plain)),
            Format::Csc(arrays) => Some((arrays, Mode::Transposed)),
        }
    }

    /// Rebinds the arrays of a CSR matrix.
    pub fn set_csr_arrays(&mut self, [positions, coordinates, values]: [Address; 3]) -> Result<()> {
        let mut arrays = self.csr_arrays("the matrix")?;
        arrays.positions.address = positions;
        arrays.coordinates.address = coordinates;
        (self.format, self.values) = (Format::Csr(arrays), values);
        Ok(())
    }

    pub fn csr_arrays(&self, name: &str) -> Result<Compressed> {
        match self.format {
            Format::Csr(arrays) => Ok(arrays),
            other => Err(Error::new(
                format!("{name} is {}, but must be CSR", other.name()),
                "create it with gpu.create_csr",
            )),
        }
    }
}

/// What the product kernels take: the caller's own arrays, or a copy in scratch memory.
#[derive(Clone, Copy, Debug)]
pub struct Csr {
    pub rows: u64,
    pub columns: u64,
    pub entries: u64,
    pub arrays: Compressed,
    pub values: Address,
}

/// Checks that `left` times `right` has the shape `result`, after any transposing.
pub fn check_shapes(
    names: [&str; 3],
    left: (u64, u64),
    right: (u64, u64),
    result: (u64, u64),
) -> Result<()> {
    if left.1 == right.0 && result == (left.0, right.1) {
        return Ok(());
    }
    let [a, b, c] = names;
    Err(Error::new(
        format!(
            "mismatched shapes: {a} is {} x {}, {b} is {} x {} and {c} is {} x {}",
            left.0, left.1, right.0, right.1, result.0, result.1
        ),
        "m x k times k x n gives m x n; check the sizes in the descriptors, and the transpose modes",
    ))
}

fn size(what: &str, value: i64) -> Result<u64> {
    let size = u64::try_from(value).ok();
    size.filter(|&size| size <= MOST_ELEMENTS).ok_or_else(|| {
        Error::new(format!("the {what} {value} is impossible"), "pass sizes from 0 to 2^56")
    })
}

fn product(a: u64, b: u64) -> Result<u64> {
    let product = a.checked_mul(b);
    product.filter(|&it| it <= MOST_ELEMENTS).ok_or_else(|| {
        Error::new(
            format!("{a} x {b} elements are more than any memory holds"),
            "check the sizes given to the descriptor",
        )
    })
}
