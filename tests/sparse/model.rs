//! Matrices on the host: seeded random ones, and the dense reference.

use fastrand::Rng;

use crate::types::Value;

#[derive(Clone)]
pub struct Dense {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<f64>,
}

impl Dense {
    pub fn filled((rows, columns): (usize, usize), value: impl FnMut() -> f64) -> Self {
        let values = std::iter::repeat_with(value).take(rows * columns).collect();
        Self { rows, columns, values }
    }

    pub fn random(rng: &mut Rng, shape: (usize, usize), value: Value) -> Self {
        Self::filled(shape, || value.random(rng))
    }

    pub fn at(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.columns + column]
    }

    /// Applies one of the ABI's transpose modes.
    pub fn op(&self, mode: i32) -> Self {
        if mode == 0 {
            return self.clone();
        }
        let column = |column| (0..self.rows).map(move |row| self.at(row, column));
        Self {
            rows: self.columns,
            columns: self.rows,
            values: (0..self.columns).flat_map(column).collect(),
        }
    }

    /// `self + a b`
    pub fn plus_product(mut self, a: &Self, b: &Self) -> Self {
        for (at, &factor) in a.values.iter().enumerate().filter(|it| *it.1 != 0.0) {
            let (row, inner) = (at / a.columns, at % a.columns);
            for column in 0..b.columns {
                self.values[row * b.columns + column] += factor * b.at(inner, column);
            }
        }
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Csr,
    Csc,
    Coo,
    CooPairs,
    Bsr,
}

pub const FORMATS: [Format; 5] =
    [Format::Csr, Format::Csc, Format::Coo, Format::CooPairs, Format::Bsr];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    NoEntries,
    /// A third of the rows are empty, and the rest have up to this many entries.
    Scattered(usize),
    /// As `Scattered`, with the entries of a row in any order, and some of them twice.
    Untidy(usize),
    Banded(usize),
    /// One row is nearly full, between short ones.
    LongRow,
}

/// A sparse matrix in stored order. Sizes and places count blocks, which are 1 x 1 outside BSR.
#[derive(Clone)]
pub struct Sparse {
    pub format: Format,
    pub rows: usize,
    pub columns: usize,
    pub block: (usize, usize),
    pub places: Vec<(usize, usize)>,
    pub values: Vec<f64>,
}

impl Sparse {
    pub fn csr((rows, columns): (usize, usize), entries: &[(usize, usize, f64)]) -> Self {
        Self {
            format: Format::Csr,
            rows,
            columns,
            block: (1, 1),
            places: entries.iter().map(|it| (it.0, it.1)).collect(),
            values: entries.iter().map(|it| it.2).collect(),
        }
    }

    /// The shape is in elements. BSR gets a block that divides it.
    pub fn random(
        rng: &mut Rng,
        format: Format,
        shape: (usize, usize),
        pattern: Pattern,
        value: Value,
    ) -> Self {
        let mut side = |length: usize| match format {
            Format::Bsr => (1..=rng.usize(2..6)).rfind(|&it| length.is_multiple_of(it)).unwrap(),
            _ => 1,
        };
        let block = (side(shape.0), side(shape.1));
        let (rows, columns) = (shape.0 / block.0, shape.1 / block.1);
        let mut places = Vec::new();
        for row in (0..rows).filter(|_| columns > 0) {
            let mut some = |most: usize| match rng.u8(..3) {
                0 => Vec::new(),
                _ => (0..rng.usize(..=most)).map(|_| rng.usize(..columns)).collect(),
            };
            let mut row_columns = match pattern {
                Pattern::NoEntries => Vec::new(),
                Pattern::Scattered(most) | Pattern::Untidy(most) => some(most),
                Pattern::Banded(width) => {
                    (row % columns..columns.min(row % columns + width)).collect()
                }
                Pattern::LongRow if row == rows / 2 => {
                    (0..columns).filter(|_| rng.u8(..50) > 0).collect()
                }
                Pattern::LongRow => some(5),
            };
            if !matches!(pattern, Pattern::Untidy(_)) {
                row_columns.sort_unstable();
                row_columns.dedup();
            }
            places.extend(row_columns.into_iter().map(|column| (row, column)));
        }
        match format {
            Format::Csc => places.sort_by_key(|place| place.1),
            Format::Coo | Format::CooPairs if rng.bool() => rng.shuffle(&mut places),
            _ => {}
        }
        let values = (0..places.len() * block.0 * block.1).map(|_| value.random(rng)).collect();
        Self { format, rows, columns, block, places, values }
    }

    pub fn shape(&self) -> (usize, usize) {
        (self.rows * self.block.0, self.columns * self.block.1)
    }

    /// The row and column of each stored value.
    pub fn elements(&self) -> impl Iterator<Item = (usize, usize)> {
        let (height, width) = self.block;
        self.places.iter().flat_map(move |&(row, column)| {
            (0..height * width)
                .map(move |at| (row * height + at / width, column * width + at % width))
        })
    }

    pub fn dense(&self) -> Dense {
        let mut dense = Dense::filled(self.shape(), || 0.0);
        for ((row, column), value) in self.elements().zip(&self.values) {
            dense.values[row * dense.columns + column] += value;
        }
        dense
    }

    /// Non-zero exactly where a value is stored.
    pub fn pattern(&self) -> Dense {
        let values = vec![1.0; self.values.len()];
        Self { values, ..self.clone() }.dense()
    }
}

/// The shape that `mode` turns into `shape`.
pub fn stored_shape(shape: (usize, usize), mode: i32) -> (usize, usize) {
    if mode == 0 { shape } else { (shape.1, shape.0) }
}
