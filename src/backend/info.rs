//! Facts about devices, in the same terms for every back end.

use std::fmt;

/// A way to reach devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    Sycl,
    LevelZero,
    OpenCl,
}

impl Backend {
    /// In the usual order of preference.
    pub(crate) const ALL: [Self; 3] = [Self::Sycl, Self::LevelZero, Self::OpenCl];

    /// The name in `MGPU_DEVICE`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Sycl => "sycl",
            Self::LevelZero => "level_zero",
            Self::OpenCl => "opencl",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceKind {
    Gpu,
    Cpu,
}

impl DeviceKind {
    pub(crate) const ALL: [Self; 2] = [Self::Gpu, Self::Cpu];

    /// The name in `MGPU_DEVICE`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
        }
    }
}

/// What a device is and can do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The value of `MGPU_DEVICE` that picks it, such as `opencl:0`.
    pub selector: String,
    pub name: String,
    pub kind: DeviceKind,
    /// The driver's API and version.
    pub driver: String,
    pub memory_bytes: u64,
    pub local_memory_bytes: u64,
    pub compute_units: u32,
    pub max_block_threads: u64,
    pub max_block: [u64; 3],
    pub max_grid: [u64; 3],
    /// Empty if the driver does not say.
    pub subgroup_sizes: Vec<u32>,
    /// Kernels can use any host memory.
    pub system_memory: bool,
    /// Host pages can be mapped for kernels.
    pub maps_host_pages: bool,
    /// It loads the output of `ocloc`.
    pub native_binaries: bool,
    /// SPIR-V capabilities that it is known to lack. The driver judges the rest.
    pub(crate) missing_capabilities: Vec<u32>,
    /// The Xe built-ins that it has, and that are therefore never emulated.
    pub(crate) xe_features: mgpu_xe::Features,
    /// The size of its last cache; 0 if the driver does not say.
    pub(crate) cache_bytes: u64,
    /// Tells apart devices that share a name but not their binaries.
    pub(crate) model: String,
    pub(crate) quirks: super::Quirks,
}

impl DeviceInfo {
    pub fn has_f64(&self) -> bool {
        !self.missing_capabilities.contains(&capability::FLOAT64)
    }

    pub fn has_f16(&self) -> bool {
        !self.missing_capabilities.contains(&capability::FLOAT16)
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.selector, self.name, self.kind.name())
    }
}

/// The numbers of the SPIR-V capabilities that drivers report on.
pub mod capability {
    pub const FLOAT16: u32 = 9;
    pub const FLOAT64: u32 = 10;
    pub const INT64_ATOMICS: u32 = 12;
    /// The bf16 type, its dot product and its cooperative matrices.
    pub const BFLOAT16: &[u32] = &[5116, 5117, 5118];
    /// Minimum and maximum, then addition, for f32, f64 and f16.
    pub const FLOAT_ATOMICS: &[u32] = &[5612, 5613, 5616, 6033, 6034, 6095];
    pub const VECTOR_COMPUTE: u32 = 5617;
    pub const BLOCK_IO_2D: &[u32] = &[6228, 6229, 6230];
    pub const MATRIX_MULTIPLY: u32 = 6236;
}
