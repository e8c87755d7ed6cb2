//! The ABI's signatures, written once for all tests and benchmarks. Addresses are plain numbers, so
//! that cases can pass bad ones, and some narrow arguments are wider, so that they can pass what a
//! compiler leaves in a register. A test holds these against `ffi/mgpu.h`.

use std::ffi::c_char;
use std::path::Path;

pub type Handle = usize;

#[repr(C)]
pub struct MemRef1d(pub [usize; 5]);

/// The sizes of an export's parameters and of its result.
pub struct Signature {
    pub symbol: &'static str,
    pub parameters: &'static [usize],
    pub result: usize,
}

macro_rules! exports {
    ($($method:ident = $symbol:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        pub const SIGNATURES: &[Signature] = &[$(Signature {
            symbol: stringify!($symbol),
            parameters: &[$(size_of::<$type>()),*],
            result: size_of::<($($result,)?)>(),
        }),*];

        pub struct Mgpu {
            _library: Option<libloading::Library>,
            $($method: Option<unsafe extern "C" fn($($type),*) $(-> $result)?>,)*
        }

        #[allow(clippy::too_many_arguments, clippy::not_unsafe_ptr_arg_deref)]
        impl Mgpu {
            /// The library may have only some of the exports, as a benchmark's baseline does.
            pub fn open(path: &Path) -> Self {
                // SAFETY: the library has the types of mgpu.h.
                unsafe {
                    let library = libloading::Library::new(path).unwrap();
                    Self {
                        $($method: library.get(stringify!($symbol)).ok().map(|it| *it),)*
                        _library: Some(library),
                    }
                }
            }

            /// The copy of the library that is linked into this executable.
            pub fn linked() -> Self {
                extern crate mgpu_oneapi as _;
                unsafe extern "C" {
                    $(fn $symbol($($argument: $type),*) $(-> $result)?;)*
                }
                Self { _library: None, $($method: Some($symbol),)* }
            }

            $(#[inline]
            pub fn $method(&self, $($argument: $type),*) $(-> $result)? {
                let export = self.$method.expect(concat!("the library lacks ", stringify!($symbol)));
                // SAFETY: a case passes valid arguments, or ones that it expects to be refused.
                unsafe { export($($argument),*) }
            })*
        }
    };
}

exports! {
    set_default_device = mgpuSetDefaultDevice(index: i32);
    load_raw = mgpuModuleLoad(data: usize, size: usize) -> Handle;
    load_jit = mgpuModuleLoadJIT(data: usize, level: i32, third: usize) -> Handle;
    unload = mgpuModuleUnload(module: Handle);
    function_raw = mgpuModuleGetFunction(module: Handle, name: *const c_char) -> Handle;
    launch_raw = mgpuLaunchKernel(
        function: Handle, gx: isize, gy: isize, gz: isize, bx: isize, by: isize, bz: isize,
        smem: i64, stream: Handle, params: *const usize, extra: usize, count: usize);
    launch_cluster = mgpuLaunchClusterKernel(
        function: Handle, cx: isize, cy: isize, cz: isize, gx: isize, gy: isize, gz: isize,
        bx: isize, by: isize, bz: isize, smem: i32, stream: Handle, params: *const usize, extra: usize);
    launch_cooperative = mgpuLaunchKernelCooperative(
        function: Handle, gx: isize, gy: isize, gz: isize, cx: isize, cy: isize, cz: isize,
        bx: isize, by: isize, bz: isize, smem: i32, stream: Handle, params: *const usize, extra: usize);
    stream = mgpuStreamCreate() -> Handle;
    sync = mgpuStreamSynchronize(stream: Handle);
    destroy_stream = mgpuStreamDestroy(stream: Handle);
    wait_event = mgpuStreamWaitEvent(stream: Handle, event: Handle);
    event = mgpuEventCreate() -> Handle;
    record = mgpuEventRecord(event: Handle, stream: Handle);
    sync_event = mgpuEventSynchronize(event: Handle);
    destroy_event = mgpuEventDestroy(event: Handle);
    alloc = mgpuMemAlloc(bytes: usize, stream: Handle, shared: u32) -> usize;
    free = mgpuMemFree(address: usize, stream: Handle);
    copy = mgpuMemcpy(to: usize, from: usize, bytes: usize, stream: Handle);
    fill32 = mgpuMemset32(to: usize, value: u32, count: usize, stream: Handle);
    fill16 = mgpuMemset16(to: usize, value: u32, count: usize, stream: Handle);
    register = mgpuMemHostRegister(address: usize, bytes: usize);
    unregister = mgpuMemHostUnregister(address: usize);
    register_memref = mgpuMemHostRegisterMemRef(rank: i64, descriptor: *const isize, element: i64);
    unregister_memref = mgpuMemHostUnregisterMemRef(rank: i64, descriptor: *const isize, element: i64);
    device_floats = mgpuMemGetDeviceMemRef1dFloat(
        allocated: usize, aligned: usize, offset: usize, size: usize, stride: usize) -> MemRef1d;
    device_integers = mgpuMemGetDeviceMemRef1dInt32(
        allocated: usize, aligned: usize, offset: usize, size: usize, stride: usize) -> MemRef1d;

    create_env = mgpuCreateSparseEnv();
    destroy_env = mgpuDestroySparseEnv();
    create_lt_env = mgpuCreateSparseLtEnv();
    destroy_lt_env = mgpuDestroySparseLtEnv();
    vector = mgpuCreateDnVec(size: usize, values: usize, dtp: i32, stream: Handle) -> Handle;
    matrix = mgpuCreateDnMat(
        rows: usize, cols: usize, values: usize, dtp: i32, stream: Handle) -> Handle;
    destroy_vector = mgpuDestroyDnVec(vector: Handle, stream: Handle);
    destroy_matrix = mgpuDestroyDnMat(matrix: Handle, stream: Handle);
    coo = mgpuCreateCoo(
        rows: usize, cols: usize, nnz: usize, row_crd: usize, col_crd: usize, values: usize,
        itp: i32, dtp: i32, stream: Handle) -> Handle;
    coo_pairs = mgpuCreateCooAoS(
        rows: usize, cols: usize, nnz: usize, pairs: usize, values: usize, itp: i32, dtp: i32,
        stream: Handle) -> Handle;
    csr = mgpuCreateCsr(
        rows: usize, cols: usize, nnz: usize, pos: usize, crd: usize, values: usize, ptp: i32,
        itp: i32, dtp: i32, stream: Handle) -> Handle;
    csc = mgpuCreateCsc(
        rows: usize, cols: usize, nnz: usize, pos: usize, crd: usize, values: usize, ptp: i32,
        itp: i32, dtp: i32, stream: Handle) -> Handle;
    bsr = mgpuCreateBsr(
        rows: usize, cols: usize, nnz: usize, block_rows: usize, block_cols: usize, pos: usize,
        crd: usize, values: usize, ptp: i32, itp: i32, dtp: i32, stream: Handle) -> Handle;
    destroy_sparse = mgpuDestroySpMat(matrix: Handle, stream: Handle);
    get_size = mgpuSpMatGetSize(
        matrix: Handle, rows: *mut usize, cols: *mut usize, nnz: *mut usize, stream: Handle);
    set_csr = mgpuSetCsrPointers(
        matrix: Handle, pos: usize, crd: usize, values: usize, stream: Handle);
    spmv_size = mgpuSpMVBufferSize(
        mode: i32, a: Handle, x: Handle, y: Handle, ctp: i32, stream: Handle) -> usize;
    spmv = mgpuSpMV(
        mode: i32, a: Handle, x: Handle, y: Handle, ctp: i32, buffer: usize, stream: Handle);
    spmm_size = mgpuSpMMBufferSize(
        mode_a: i32, mode_b: i32, a: Handle, b: Handle, c: Handle, ctp: i32,
        stream: Handle) -> usize;
    spmm = mgpuSpMM(
        mode_a: i32, mode_b: i32, a: Handle, b: Handle, c: Handle, ctp: i32, buffer: usize,
        stream: Handle);
    sddmm_size = mgpuSDDMMBufferSize(
        mode_a: i32, mode_b: i32, a: Handle, b: Handle, c: Handle, ctp: i32,
        stream: Handle) -> usize;
    sddmm = mgpuSDDMM(
        mode_a: i32, mode_b: i32, a: Handle, b: Handle, c: Handle, ctp: i32, buffer: usize,
        stream: Handle);
    product = mgpuSpGEMMCreateDescr(stream: Handle) -> Handle;
    destroy_product = mgpuSpGEMMDestroyDescr(product: Handle, stream: Handle);
    estimate = mgpuSpGEMMWorkEstimation(
        product: Handle, mode_a: i32, mode_b: i32, a: Handle, b: Handle, c: Handle, ctp: i32,
        bytes: usize, buffer: usize, stream: Handle) -> usize;
    compute = mgpuSpGEMMCompute(
        product: Handle, mode_a: i32, mode_b: i32, a: Handle, b: Handle, c: Handle, ctp: i32,
        bytes: usize, buffer: usize, stream: Handle) -> usize;
    copy_product = mgpuSpGEMMCopy(
        product: Handle, mode_a: i32, mode_b: i32, a: Handle, b: Handle, c: Handle, ctp: i32,
        stream: Handle);
    lt_sparse = mgpuCusparseLtCreate2To4SpMat(
        storage: usize, rows: usize, cols: usize, values: usize, dtp: i32, stream: Handle);
    lt_dense = mgpuCreateCuSparseLtDnMat(
        storage: usize, rows: usize, cols: usize, values: usize, dtp: i32, stream: Handle);
    destroy_lt_sparse = mgpuDestroyCuSparseLtSpMat(storage: usize, stream: Handle);
    destroy_lt_dense = mgpuDestroyCuSparseLtDnMat(storage: usize, stream: Handle);
    lt_sizes = mgpuCuSparseLtSpMMBufferSize(
        sizes: *mut [usize; 3], mode_a: i32, mode_b: i32, a: usize, b: usize, c: usize, ctp: i32,
        prune: i32, stream: Handle);
    lt_spmm = mgpuCuSparseLtSpMM(
        a: usize, b: usize, c: usize, workspace: usize, compressed: usize, scratch: usize,
        stream: Handle);

    stream_from_sycl = mgpuStreamFromSycl(queue: usize) -> Handle;
    stream_from_level_zero = mgpuStreamFromLevelZero(
        context: usize, device: usize, list: usize) -> Handle;
    try_body = mgpuTry(body: usize, argument: usize) -> usize;
    try_call = mgpuTryCall(function: usize, words: *mut u64, count: usize) -> usize;
    destroy_error = mgpuErrorDestroy(error: usize);

    tensor_map_of_memref = mgpuTensorMapEncodeTiledMemref(
        rank: i64, descriptor: usize, data_type: i32, interleave: i32, swizzle: i32, promotion: i32,
        fill: i32, box_sizes: usize) -> usize;
    tensor_map = mgpuTensorMapEncodeTiled(
        map: usize, data_type: i32, rank: u32, address: usize, sizes: usize, strides: usize,
        box_sizes: usize, steps: usize, interleave: i32, swizzle: i32, promotion: i32, fill: i32);
}
