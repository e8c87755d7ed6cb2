//! The library's side, through the C ABI. A timed call is the compiler's whole sequence for the
//! product, from the size query to the wait, on operands that are already on the device.

use crate::calls::{Filled, Product, calls};
use crate::matrices::{Real, Structure};
use crate::support::{Handle, Mgpu};

const INDEX_32: i32 = 2;
const INDEX_64: i32 = 3;

/// A format and an index width.
#[derive(Clone, Copy)]
pub enum Route {
    Csr,
    WideCsr,
    Coo,
    Csc,
}

impl Route {
    pub const ALL: [Self; 4] = [Self::Csr, Self::WideCsr, Self::Coo, Self::Csc];

    pub fn name(self) -> &'static str {
        match self {
            Self::Csr => "CSR",
            Self::WideCsr => "CSR, 64-bit indices",
            Self::Coo => "COO",
            Self::Csc => "CSC",
        }
    }
}

/// A stream, and the blocks that are freed with it.
pub struct Device {
    mgpu: &'static Mgpu,
    stream: Handle,
    blocks: Vec<usize>,
}

#[derive(Clone, Copy)]
pub struct Dense {
    handle: Handle,
    values: usize,
    count: usize,
    columns: usize,
}

/// A result of SpGEMM.
pub struct Sparse {
    device: Device,
    rows: usize,
    positions: usize,
    filled: Filled,
}

impl Device {
    pub fn new() -> Self {
        let mgpu = Mgpu::get();
        Self { mgpu, stream: mgpu.stream(), blocks: Vec::new() }
    }

    fn upload<T: Copy>(&mut self, values: &[T]) -> usize {
        let block = self.mgpu.upload(values, self.stream);
        self.blocks.push(block);
        block
    }

    /// A vector if there is one column.
    pub fn dense<T: Real>(&mut self, values: &[T], columns: usize) -> Dense {
        let (count, values) = (values.len(), self.upload(values));
        let handle = match columns {
            1 => calls().vector(count, values, T::CODE, self.stream),
            _ => calls().matrix(count / columns, columns, values, T::CODE, self.stream),
        };
        Dense { handle, values, count, columns }
    }

    pub fn values<T: Real>(&self, dense: Dense) -> Vec<T> {
        self.mgpu.download(dense.values, dense.count, self.stream)
    }

    /// The first `rows` rows, as CSR.
    pub fn first_rows<T: Real>(&mut self, matrix: &Structure, values: &[T], rows: usize) -> Handle {
        let count = matrix.positions[rows] as usize;
        let pos = self.upload(&matrix.positions[..=rows]);
        let (crd, values) =
            (self.upload(&matrix.coordinates[..count]), self.upload(&values[..count]));
        calls().csr(
            rows,
            matrix.rows(),
            count,
            pos,
            crd,
            values,
            INDEX_32,
            INDEX_32,
            T::CODE,
            self.stream,
        )
    }

    pub fn sparse<T: Real>(&mut self, matrix: &Structure, values: &[T], route: Route) -> Handle {
        let (n, count, stream) = (matrix.rows(), matrix.entries(), self.stream);
        match route {
            Route::Csr => self.first_rows(matrix, values, n),
            Route::WideCsr => {
                let [pos, crd] = [&matrix.positions, &matrix.coordinates].map(|narrow| {
                    self.upload(&narrow.iter().map(|&it| i64::from(it)).collect::<Vec<_>>())
                });
                let values = self.upload(values);
                calls().csr(n, n, count, pos, crd, values, INDEX_64, INDEX_64, T::CODE, stream)
            }
            Route::Coo => {
                let (rows, columns) =
                    (self.upload(&matrix.entry_rows()), self.upload(&matrix.coordinates));
                calls().coo(
                    n,
                    n,
                    count,
                    rows,
                    columns,
                    self.upload(values),
                    INDEX_32,
                    T::CODE,
                    stream,
                )
            }
            Route::Csc => {
                let (transpose, values) = matrix.transposed(values);
                let (pos, crd) =
                    (self.upload(&transpose.positions), self.upload(&transpose.coordinates));
                calls().csc(
                    n,
                    n,
                    count,
                    pos,
                    crd,
                    self.upload(&values),
                    INDEX_32,
                    INDEX_32,
                    T::CODE,
                    stream,
                )
            }
        }
    }

    fn product<T: Real>(&self, operands: [Handle; 3]) -> Product {
        Product { modes: [0, 0], operands, compute: T::CODE, stream: self.stream }
    }

    /// `c += a b`
    pub fn multiply<T: Real>(&self, a: Handle, b: Dense, c: Dense) {
        let product = self.product::<T>([a, b.handle, c.handle]);
        match c.columns {
            1 => product.spmv(),
            _ => product.spmm(),
        }
        self.mgpu.sync(self.stream);
    }

    pub fn spgemm<T: Real>(&self, a: Handle, b: Handle, rows: usize, columns: usize) -> Sparse {
        let stream = self.stream;
        let positions = self.mgpu.alloc((rows + 1) * 4, stream, 0);
        let c = calls().csr(rows, columns, 0, positions, 0, 0, INDEX_32, INDEX_32, T::CODE, stream);
        let filled = self.product::<T>([a, b, c]).spgemm(positions, [4, size_of::<T>()]);
        calls().destroy_sparse(c, stream);
        self.mgpu.sync(stream);
        let blocks = vec![positions, filled.coordinates, filled.values];
        Sparse { device: Self { blocks, ..*self }, rows, positions, filled }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        for &block in &self.blocks {
            self.mgpu.free(block, self.stream);
        }
    }
}

impl Sparse {
    pub fn arrays<T: Real>(&self) -> (Vec<i32>, Vec<i32>, Vec<T>) {
        let (Device { mgpu, stream, .. }, filled) = (&self.device, &self.filled);
        (
            mgpu.download(self.positions, self.rows + 1, *stream),
            mgpu.download(filled.coordinates, filled.entries, *stream),
            mgpu.download(filled.values, filled.entries, *stream),
        )
    }
}
