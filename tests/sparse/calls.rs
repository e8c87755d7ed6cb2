//! The sparse exports, and the sequences in which the compiler calls them.

use std::sync::OnceLock;

use crate::support::{Handle, Mgpu};

macro_rules! exports {
    ($($field:ident = $symbol:ident($($type:ty),*) $(-> $result:ty)?;)*) => {
        /// A case passes valid arguments, or ones that it expects to be refused.
        pub struct Calls {
            $(pub $field: extern "C" fn($($type),*) $(-> $result)?,)*
        }

        pub fn calls() -> &'static Calls {
            static CALLS: OnceLock<Calls> = OnceLock::new();
            // SAFETY: the types are those of mgpu.h.
            CALLS.get_or_init(|| unsafe {
                Calls { $($field: Mgpu::get().symbol(stringify!($symbol)),)* }
            })
        }
    };
}

exports! {
    create_env = mgpuCreateSparseEnv();
    destroy_env = mgpuDestroySparseEnv();
    create_lt_env = mgpuCreateSparseLtEnv();
    destroy_lt_env = mgpuDestroySparseLtEnv();
    vector = mgpuCreateDnVec(usize, usize, i32, Handle) -> Handle;
    matrix = mgpuCreateDnMat(usize, usize, usize, i32, Handle) -> Handle;
    destroy_vector = mgpuDestroyDnVec(Handle, Handle);
    destroy_matrix = mgpuDestroyDnMat(Handle, Handle);
    coo = mgpuCreateCoo(usize, usize, usize, usize, usize, usize, i32, i32, Handle) -> Handle;
    coo_pairs = mgpuCreateCooAoS(usize, usize, usize, usize, usize, i32, i32, Handle) -> Handle;
    csr = mgpuCreateCsr(usize, usize, usize, usize, usize, usize, i32, i32, i32, Handle) -> Handle;
    csc = mgpuCreateCsc(usize, usize, usize, usize, usize, usize, i32, i32, i32, Handle) -> Handle;
    bsr = mgpuCreateBsr(
        usize, usize, usize, usize, usize, usize, usize, usize, i32, i32, i32, Handle) -> Handle;
    destroy_sparse = mgpuDestroySpMat(Handle, Handle);
    get_size = mgpuSpMatGetSize(Handle, *mut usize, *mut usize, *mut usize, Handle);
    set_csr = mgpuSetCsrPointers(Handle, usize, usize, usize, Handle);
    spmv_size = mgpuSpMVBufferSize(i32, Handle, Handle, Handle, i32, Handle) -> usize;
    spmv = mgpuSpMV(i32, Handle, Handle, Handle, i32, usize, Handle);
    spmm_size = mgpuSpMMBufferSize(i32, i32, Handle, Handle, Handle, i32, Handle) -> usize;
    spmm = mgpuSpMM(i32, i32, Handle, Handle, Handle, i32, usize, Handle);
    sddmm_size = mgpuSDDMMBufferSize(i32, i32, Handle, Handle, Handle, i32, Handle) -> usize;
    sddmm = mgpuSDDMM(i32, i32, Handle, Handle, Handle, i32, usize, Handle);
    product = mgpuSpGEMMCreateDescr(Handle) -> Handle;
    destroy_product = mgpuSpGEMMDestroyDescr(Handle, Handle);
    estimate = mgpuSpGEMMWorkEstimation(
        Handle, i32, i32, Handle, Handle, Handle, i32, usize, usize, Handle) -> usize;
    compute = mgpuSpGEMMCompute(
        Handle, i32, i32, Handle, Handle, Handle, i32, usize, usize, Handle) -> usize;
    copy = mgpuSpGEMMCopy(Handle, i32, i32, Handle, Handle, Handle, i32, Handle);
    lt_sparse = mgpuCusparseLtCreate2To4SpMat(usize, usize, usize, usize, i32, Handle);
    lt_dense = mgpuCreateCuSparseLtDnMat(usize, usize, usize, usize, i32, Handle);
    destroy_lt_sparse = mgpuDestroyCuSparseLtSpMat(usize, Handle);
    destroy_lt_dense = mgpuDestroyCuSparseLtDnMat(usize, Handle);
    lt_sizes = mgpuCuSparseLtSpMMBufferSize(
        *mut [usize; 3], i32, i32, usize, usize, usize, i32, i32, Handle);
    lt_spmm = mgpuCuSparseLtSpMM(usize, usize, usize, usize, usize, usize, Handle);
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
        self.with_buffer((calls().spmv_size)(mode, a, x, y, compute, stream), |buffer| {
            (calls().spmv)(mode, a, x, y, compute, buffer, stream)
        });
    }

    pub fn spmm(&self) {
        let Self { modes: [p, q], operands: [a, b, c], compute, stream } = *self;
        self.with_buffer((calls().spmm_size)(p, q, a, b, c, compute, stream), |buffer| {
            (calls().spmm)(p, q, a, b, c, compute, buffer, stream)
        });
    }

    pub fn sddmm(&self) {
        let Self { modes: [p, q], operands: [a, b, c], compute, stream } = *self;
        self.with_buffer((calls().sddmm_size)(p, q, a, b, c, compute, stream), |buffer| {
            (calls().sddmm)(p, q, a, b, c, compute, buffer, stream)
        });
    }

    /// `positions` is C's array of them. The sizes are those of a coordinate and a value.
    pub fn spgemm(&self, positions: usize, [coordinate, value]: [usize; 2]) -> Filled {
        let Self { modes: [p, q], operands: [a, b, c], compute, stream } = *self;
        let product = (calls().product)(stream);
        for step in [calls().estimate, calls().compute] {
            let bytes = step(product, p, q, a, b, c, compute, 0, 0, stream);
            self.with_buffer(bytes, |buffer| {
                step(product, p, q, a, b, c, compute, bytes, buffer, stream);
            });
        }
        let [mut rows, mut columns, mut entries] = [0; 3];
        (calls().get_size)(c, &mut rows, &mut columns, &mut entries, stream);
        let coordinates = Mgpu::get().alloc(entries * coordinate, stream, 0);
        let values = Mgpu::get().alloc(entries * value, stream, 0);
        (calls().set_csr)(c, positions, coordinates, values, stream);
        (calls().copy)(product, p, q, a, b, c, compute, stream);
        (calls().destroy_product)(product, stream);
        Filled { entries, coordinates, values }
    }
}
