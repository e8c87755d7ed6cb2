//! The sequences in which the compiler calls the sparse exports.

use crate::support::{Handle, Mgpu};

pub fn calls() -> &'static Mgpu {
    Mgpu::get()
}

/// The arguments that the calls of one product share.
#[derive(Clone, Copy)]
pub struct Product {
    pub modes: [i32; 2],
    pub operands: [Handle; 3],
    pub compute: i32,
    pub stream: Handle,
}

/// The arrays of a result of SpGEMM.
pub struct Filled {
    pub entries: usize,
    pub coordinates: usize,
    pub values: usize,
}

impl Product {
    fn with_buffer(&self, bytes: usize, call: impl FnOnce(usize)) {
        let buffer = Mgpu::get().alloc(bytes, self.stream, 0);
        call(buffer);
        Mgpu::get().free(buffer, self.stream);
    }

    pub fn spmv(&self) {
        let Self { modes: [mode, _], operands: [a, x, y], compute, stream } = *self;
        self.with_buffer(calls().spmv_size(mode, a, x, y, compute, stream), |buffer| {
            calls().spmv(mode, a, x, y, compute, buffer, stream)
        });
    }

    pub fn spmm(&self) {
        let Self { modes: [p, q], operands: [a, b, c], compute, stream } = *self;
        self.with_buffer(calls().spmm_size(p, q, a, b, c, compute, stream), |buffer| {
            calls().spmm(p, q, a, b, c, compute, buffer, stream)
        });
    }

    pub fn sddmm(&self) {
        let Self { modes: [p, q], operands: [a, b, c], compute, stream } = *self;
        self.with_buffer(calls().sddmm_size(p, q, a, b, c, compute, stream), |buffer| {
            calls().sddmm(p, q, a, b, c, compute, buffer, stream)
        });
    }

    /// `positions` is C's array of them. The sizes are those of a coordinate and a value.
    pub fn spgemm(&self, positions: usize, [coordinate, value]: [usize; 2]) -> Filled {
        let Self { modes: [p, q], operands: [a, b, c], compute, stream } = *self;
        let product = calls().product(stream);
        for step in [Mgpu::estimate, Mgpu::compute] {
            let bytes = step(calls(), product, p, q, a, b, c, compute, 0, 0, stream);
            self.with_buffer(bytes, |buffer| {
                step(calls(), product, p, q, a, b, c, compute, bytes, buffer, stream);
            });
        }
        let [mut rows, mut columns, mut entries] = [0; 3];
        calls().get_size(c, &mut rows, &mut columns, &mut entries, stream);
        let coordinates = Mgpu::get().alloc(entries * coordinate, stream, 0);
        let values = Mgpu::get().alloc(entries * value, stream, 0);
        calls().set_csr(c, positions, coordinates, values, stream);
        calls().copy_product(product, p, q, a, b, c, compute, stream);
        calls().destroy_product(product, stream);
        Filled { entries, coordinates, values }
    }
}
