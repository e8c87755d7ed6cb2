//! Where a driver departs from its specification, or is slow. The runtime asks these, and never
//! which driver or kind of device it has.

/// The default is a driver with none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quirks {
    /// One kernel runs in the background, and a second only in a thread that waits on its very
    /// queue. That thread stays until the queue is empty.
    pub runs_kernels_in_waiting_threads: bool,
    /// Kernels run in this process, and device memory is ordinary host memory.
    pub runs_in_this_process: bool,
    /// The driver's fill is several times slower than a kernel.
    pub fills_slowly: bool,
    /// The driver's fill runs in full work-groups only for powers of two, and for multiples of
    /// this many bytes.
    pub fill_grain: Option<usize>,
    /// A struct or an array that is passed by value crashes the compiler.
    pub crashes_on_aggregate_parameters: bool,
    /// While it optimizes a module, the guard of one kernel can invert that of the next.
    pub mixes_up_kernels: bool,
    /// When it runs threads side by side, it gets private arrays and chosen lanes wrong.
    pub vectorizes_wrongly: bool,
    /// System USM does not extend to read-only pages, even for a read.
    pub faults_on_read_only_pages: bool,
    /// Without this build flag, kernels address only the first 4 GB of a block.
    pub large_block_flag: Option<&'static str>,
    /// What the driver holds for any built module, however small.
    pub bytes_per_program: usize,
}

impl Quirks {
    /// Intel's GPU driver, through Level Zero or OpenCL, which spell the flag differently.
    pub fn intel_gpu(large_block_flag: &'static str) -> Self {
        Self {
            // The largest work-group, at 16 bytes for each work-item.
            fill_grain: Some(16 << 10),
            faults_on_read_only_pages: true,
            large_block_flag: Some(large_block_flag),
            bytes_per_program: 256 << 10,
            ..Self::default()
        }
    }

    pub fn any_cpu() -> Self {
        Self {
            runs_in_this_process: true,
            fills_slowly: true,
            bytes_per_program: 1600 << 10,
            ..Self::default()
        }
    }

    pub fn intel_cpu() -> Self {
        Self {
            runs_kernels_in_waiting_threads: true,
            crashes_on_aggregate_parameters: true,
            mixes_up_kernels: true,
            vectorizes_wrongly: true,
            ..Self::any_cpu()
        }
    }
}
