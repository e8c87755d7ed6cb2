//! Puts host matrices on the device, and releases them as a compiled program does: before any wait.

use fastrand::Rng;

use crate::calls::{Product, calls};
use crate::model::{Dense, Format, Sparse};
use crate::support::{Handle, Mgpu};
use crate::types::{Index, Value};

type Destroy = fn(&Mgpu, Handle, Handle);

pub struct Device<'a> {
    pub mgpu: &'a Mgpu,
    pub stream: Handle,
    blocks: Vec<usize>,
    descriptors: Vec<(Destroy, Handle)>,
}

/// A descriptor, and the values behind it.
#[derive(Clone, Copy)]
pub struct Operand {
    pub handle: Handle,
    pub values: usize,
    pub count: usize,
    pub value: Value,
}

impl<'a> Device<'a> {
    pub fn new(mgpu: &'a Mgpu) -> Self {
        Self { mgpu, stream: mgpu.stream(), blocks: Vec::new(), descriptors: Vec::new() }
    }

    pub fn upload(&mut self, bytes: &[u8]) -> usize {
        self.own(self.mgpu.upload(bytes, self.stream))
    }

    /// Frees the block with the rest.
    pub fn own(&mut self, block: usize) -> usize {
        self.blocks.push(block);
        block
    }

    pub fn bytes(&self, block: usize, count: usize) -> Vec<u8> {
        self.mgpu.download(block, count, self.stream)
    }

    pub fn values(&self, operand: Operand) -> Vec<f64> {
        let bytes = self.bytes(operand.values, operand.count * operand.value.bytes());
        operand.value.decode(&bytes)
    }

    fn operand(
        &mut self,
        values: &[f64],
        value: Value,
        destroy: Destroy,
        create: impl FnOnce(usize) -> Handle,
    ) -> Operand {
        let block = self.upload(&value.encode(values));
        let handle = create(block);
        self.descriptors.push((destroy, handle));
        Operand { handle, values: block, count: values.len(), value }
    }

    pub fn vector(&mut self, values: &[f64], value: Value) -> Operand {
        let stream = self.stream;
        self.operand(values, value, Mgpu::destroy_vector, |block| {
            calls().vector(values.len(), block, value as i32, stream)
        })
    }

    pub fn matrix(&mut self, matrix: &Dense, value: Value) -> Operand {
        let stream = self.stream;
        self.operand(&matrix.values, value, Mgpu::destroy_matrix, |block| {
            calls().matrix(matrix.rows, matrix.columns, block, value as i32, stream)
        })
    }

    /// With any index types that are wide enough.
    pub fn sparse(&mut self, rng: &mut Rng, matrix: &Sparse, value: Value) -> Operand {
        let position = Index::random(rng, matrix.places.len());
        let coordinate = Index::random(rng, matrix.rows.max(matrix.columns));
        self.sparse_with(matrix, [position, coordinate], value)
    }

    pub fn sparse_with(
        &mut self,
        matrix: &Sparse,
        [position, coordinate]: [Index; 2],
        value: Value,
    ) -> Operand {
        let Sparse { rows, columns, format, block, .. } = *matrix;
        let (row_list, column_list): (Vec<_>, Vec<_>) = matrix.places.iter().copied().unzip();
        let positions = |sorted: &[usize], count: usize| {
            position.encode((0..=count).map(|major| sorted.partition_point(|&it| it < major)))
        };
        let (first, second) = match format {
            Format::Csr | Format::Bsr => {
                (positions(&row_list, rows), coordinate.encode(column_list))
            }
            Format::Csc => (positions(&column_list, columns), coordinate.encode(row_list)),
            Format::Coo => (coordinate.encode(row_list), coordinate.encode(column_list)),
            Format::CooPairs => {
                let pairs = matrix.places.iter().flat_map(|&(row, column)| [row, column]);
                (coordinate.encode(pairs), Vec::new())
            }
        };
        let (first, second) = (self.upload(&first), self.upload(&second));
        let (count, stream) = (matrix.places.len(), self.stream);
        let (p, i, d) = (position as i32, coordinate as i32, value as i32);
        let create = calls();
        self.operand(&matrix.values, value, Mgpu::destroy_sparse, |values| match format {
            Format::Csr => create.csr(rows, columns, count, first, second, values, p, i, d, stream),
            Format::Csc => create.csc(rows, columns, count, first, second, values, p, i, d, stream),
            Format::Coo => create.coo(rows, columns, count, first, second, values, i, d, stream),
            Format::CooPairs => create.coo_pairs(rows, columns, count, first, values, i, d, stream),
            Format::Bsr => create.bsr(
                rows, columns, count, block.0, block.1, first, second, values, p, i, d, stream,
            ),
        })
    }

    /// Computes in the type of the result, as the sparsifier does.
    pub fn product(&self, modes: [i32; 2], operands: [Operand; 3]) -> Product {
        Product {
            modes,
            operands: operands.map(|operand| operand.handle),
            compute: operands[2].value as i32,
            stream: self.stream,
        }
    }

    /// Releases everything else while the product may still be queued, then reads the result.
    pub fn finish(mut self, result: Operand) -> Vec<f64> {
        self.blocks.retain(|&block| block != result.values);
        self.release();
        self.own(result.values);
        self.values(result)
    }

    fn release(&mut self) {
        for (destroy, handle) in self.descriptors.drain(..) {
            destroy(calls(), handle, self.stream);
        }
        for block in self.blocks.drain(..) {
            self.mgpu.free(block, self.stream);
        }
    }
}

impl Drop for Device<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
