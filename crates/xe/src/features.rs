//! The parts of Intel's GPUs that can be emulated.

use std::fmt;

use rspirv::spirv::Capability;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    BlockIo2d,
    /// The matrix multiply across 16 lanes, as on PVC and Arc B.
    Matrix16,
    /// The matrix multiply across 8 lanes, as on Arc A.
    Matrix8,
    /// Rounding to tf32, and its matrix multiply.
    Tf32,
    /// Subgroup block reads and writes of one dimension.
    BlockIo,
    /// Between f32 and bf16 bits in an integer.
    Bfloat16Conversion,
    Bfloat16Type,
    /// 8-bit and 4-bit floats, and the scaled matrix multiply.
    Microscaling,
    /// Addresses of workgroup memory survive a trip through a 32-bit integer.
    ShortLocalAddresses,
}

impl Feature {
    pub const ALL: [Self; 9] = [
        Self::BlockIo2d,
        Self::Matrix16,
        Self::Matrix8,
        Self::Tf32,
        Self::BlockIo,
        Self::Bfloat16Conversion,
        Self::Bfloat16Type,
        Self::Microscaling,
        Self::ShortLocalAddresses,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::BlockIo2d => "2-D block I/O",
            Self::Matrix16 => "the matrix multiply",
            Self::Matrix8 => "the 8-lane matrix multiply",
            Self::Tf32 => "tf32",
            Self::BlockIo => "subgroup block I/O",
            Self::Bfloat16Conversion => "bf16 conversions",
            Self::Bfloat16Type => "the bf16 type",
            Self::Microscaling => "microscaling formats",
            Self::ShortLocalAddresses => "32-bit addresses of workgroup memory",
        }
    }

    /// The OpenCL extension by which a device announces it.
    fn opencl_extension(self) -> Option<&'static str> {
        match self {
            Self::BlockIo2d => Some("cl_intel_subgroup_2d_block_io"),
            Self::Matrix16 | Self::Matrix8 => Some("cl_intel_subgroup_matrix_multiply_accumulate"),
            Self::Tf32 => Some("cl_intel_subgroup_matrix_multiply_accumulate_tf32"),
            Self::BlockIo => Some("cl_intel_subgroups"),
            Self::Bfloat16Conversion => Some("cl_intel_bfloat16_conversions"),
            Self::Bfloat16Type | Self::Microscaling | Self::ShortLocalAddresses => None,
        }
    }

    /// What a module declares in order to use it as instructions.
    pub(crate) fn declarations(self) -> (&'static [u32], &'static [&'static str]) {
        use Capability::*;
        /// Newer than the grammar.
        const BFLOAT16_ARITHMETIC: u32 = 6226;
        match self {
            Self::BlockIo2d => (
                &[
                    Subgroup2DBlockIOINTEL as u32,
                    Subgroup2DBlockTransformINTEL as u32,
                    Subgroup2DBlockTransposeINTEL as u32,
                ],
                &["SPV_INTEL_2d_block_io"],
            ),
            Self::Matrix16 | Self::Matrix8 => (
                &[SubgroupMatrixMultiplyAccumulateINTEL as u32],
                &["SPV_INTEL_subgroup_matrix_multiply_accumulate"],
            ),
            Self::Tf32 => {
                (&[TensorFloat32RoundingINTEL as u32], &["SPV_INTEL_tensor_float32_conversion"])
            }
            // Its extension also holds the shuffles, which stay.
            Self::BlockIo => (&[SubgroupBufferBlockIOINTEL as u32], &[]),
            Self::Bfloat16Conversion => {
                (&[BFloat16ConversionINTEL as u32], &["SPV_INTEL_bfloat16_conversion"])
            }
            Self::Bfloat16Type => (
                &[BFloat16TypeKHR as u32, BFloat16DotProductKHR as u32, BFLOAT16_ARITHMETIC],
                &["SPV_KHR_bfloat16", "SPV_INTEL_bfloat16_arithmetic"],
            ),
            Self::Microscaling | Self::ShortLocalAddresses => (&[], &[]),
        }
    }
}

/// A set of features. It prints as a list in prose.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u16);

impl Features {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << Feature::ALL.len()) - 1);

    /// Those of an Intel GPU, by the IP version that Level Zero and OpenCL report for it.
    pub fn of_intel_gpu(ip_version: u32) -> Self {
        use Feature::*;
        let every_gpu = Self::NONE.with(BlockIo).with(Bfloat16Type).with(ShortLocalAddresses);
        let converts = every_gpu.with(Bfloat16Conversion);
        let ponte_vecchio = converts.with(BlockIo2d).with(Matrix16).with(Tf32);
        match (ip_version >> 22, ip_version >> 14 & 0xff) {
            (12, 60) => ponte_vecchio,
            // The variant of PVC with no matrix engine.
            (12, 61) => converts.with(BlockIo2d),
            // Arc A and Arrow Lake H.
            (12, 50..=57 | 74) => converts.with(Matrix8),
            // Meteor Lake.
            (12, 70..) => converts,
            // No product has such a version, so nothing is assumed.
            (..=7, _) => Self::NONE,
            (..=19, _) => every_gpu,
            (20..=34, _) => ponte_vecchio,
            _ => ponte_vecchio.with(Microscaling),
        }
    }

    /// Adds what an OpenCL device announces. Its matrix multiply is for its smallest subgroups.
    pub fn with_extensions(self, extensions: &str, has_8_lanes: bool) -> Self {
        let other_width = if has_8_lanes { Feature::Matrix16 } else { Feature::Matrix8 };
        let is_announced = |feature: &Feature| {
            *feature != other_width
                && extensions.split_whitespace().any(|it| Some(it) == feature.opencl_extension())
        };
        Feature::ALL.into_iter().filter(is_announced).fold(self, Self::with)
    }

    pub const fn with(self, feature: Feature) -> Self {
        Self(self.0 | 1 << feature as u16)
    }

    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub fn contains(self, feature: Feature) -> bool {
        self.with(feature) == self
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn iter(self) -> impl Iterator<Item = Feature> {
        Feature::ALL.into_iter().filter(move |&feature| self.contains(feature))
    }
}

impl FromIterator<Feature> for Features {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        features.into_iter().fold(Self::NONE, Self::with)
    }
}

impl fmt::Display for Features {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.iter().map(Feature::name).collect::<Vec<_>>()[..] {
            [] => formatter.write_str("nothing"),
            [only] => formatter.write_str(only),
            [first @ .., last] => write!(formatter, "{} and {last}", first.join(", ")),
        }
    }
}
