//! Seeded square test matrices, with sorted and unique columns in each row.

use fastrand::Rng;

#[derive(Clone, Copy)]
pub enum Pattern {
    /// Consecutive columns around the diagonal.
    Banded,
    /// Every place is equally likely to hold an entry.
    Uniform,
    /// Row lengths follow a Pareto law of exponent 1.5, and some columns are far more popular.
    PowerLaw,
}

pub struct Structure {
    pub positions: Vec<i32>,
    pub coordinates: Vec<i32>,
}

impl Pattern {
    pub const ALL: [Self; 3] = [Self::Banded, Self::Uniform, Self::PowerLaw];

    pub fn name(self) -> &'static str {
        match self {
            Self::Banded => "banded",
            Self::Uniform => "uniform",
            Self::PowerLaw => "power-law",
        }
    }

    /// `rows` rows with about `average` entries in each.
    pub fn generate(self, rows: usize, average: usize) -> Structure {
        let mut rng = Rng::with_seed(1);
        let mut positions = vec![0];
        let mut coordinates = Vec::with_capacity(rows * average);
        let mut columns = Vec::new();
        for row in 0..rows {
            columns.clear();
            match self {
                Self::Banded => {
                    columns.extend(row.saturating_sub(average / 2)..rows.min(row + average / 2));
                }
                Self::Uniform => {
                    let mut gap = || -(1.0 - rng.f64()).ln() * rows as f64 / average as f64;
                    let mut column = gap();
                    while column < rows as f64 {
                        columns.push(column as usize);
                        column += gap();
                    }
                }
                Self::PowerLaw => {
                    let length = average as f64 / 3.0 / (1.0 - rng.f64()).powf(1.0 / 1.5);
                    // The large prime scatters the popular columns over the matrix.
                    let column = |_| (rng.f64().powi(2) * rows as f64) as usize * 2654435761 % rows;
                    columns.extend((0..(length.round() as usize).min(rows / 4)).map(column));
                    columns.sort_unstable();
                }
            }
            columns.dedup();
            coordinates.extend(columns.iter().map(|&column| column as i32));
            positions.push(coordinates.len() as i32);
        }
        Structure { positions, coordinates }
    }
}

impl Structure {
    pub fn rows(&self) -> usize {
        self.positions.len() - 1
    }

    pub fn entries(&self) -> usize {
        self.coordinates.len()
    }

    /// How many rows hold the first tenth of the entries.
    pub fn tenth(&self) -> usize {
        self.positions.partition_point(|&it| (it as usize) < self.entries() / 10)
    }

    /// The row of each entry.
    pub fn entry_rows(&self) -> Vec<i32> {
        let rows = (0..).zip(self.positions.windows(2));
        rows.flat_map(|(row, ends)| (ends[0]..ends[1]).map(move |_| row)).collect()
    }

    pub fn transposed<T: Copy>(&self, values: &[T]) -> (Self, Vec<T>) {
        let places = self.coordinates.iter().copied().zip(self.entry_rows());
        let mut entries: Vec<_> = places.zip(values.iter().copied()).collect();
        entries.sort_unstable_by_key(|entry| entry.0);
        let position = |column| entries.partition_point(|entry| entry.0.0 < column) as i32;
        let positions = (0..=self.rows() as i32).map(position).collect();
        let (coordinates, values) = entries.iter().map(|entry| (entry.0.1, entry.1)).unzip();
        (Self { positions, coordinates }, values)
    }
}

/// f32 or f64.
pub trait Real: Copy + Default + PartialEq + From<i8> {
    const NAME: &str;
    /// The type's code in the `mgpu*` ABI.
    const CODE: i32;
    /// The type's letter in oneMKL's names.
    const LETTER: char;
}

impl Real for f32 {
    const NAME: &str = "f32";
    const CODE: i32 = 0;
    const LETTER: char = 's';
}

impl Real for f64 {
    const NAME: &str = "f64";
    const CODE: i32 = 1;
    const LETTER: char = 'd';
}

/// Small integers, whose sums are exact in any order, so that results can be compared for equality.
pub fn values<T: Real>(count: usize, seed: u64) -> Vec<T> {
    let mut rng = Rng::with_seed(seed);
    let value = |_| T::from([-2, -1, 1, 2][rng.usize(..4)]);
    (0..count).map(value).collect()
}
