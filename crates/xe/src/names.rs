//! Reads what an imported function is from its name.

use rspirv::spirv::{Decoration, Op};

use crate::block_io::{Access, Block};
use crate::features::Feature;
use crate::module::{decode_string, split};
use crate::numbers::Format;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Name {
    Block(Block),
    BlockRead,
    BlockWrite,
    Multiply {
        a: Format,
        b: Format,
        depth: u32,
    },
    /// Takes C first.
    ScaledMultiply {
        a: Format,
        b: Format,
    },
    Convert {
        from: Format,
        to: Format,
        feature: Feature,
    },
    Downscale(Format),
    /// Gives the table that `Lookup` takes.
    Table,
    Lookup,
    /// `__spirv_NAME`, which takes the operands of the instruction `OpNAME`.
    Instruction(Op),
}

pub const INSTRUCTIONS: [Op; 11] = [
    Op::Subgroup2DBlockLoadINTEL,
    Op::Subgroup2DBlockLoadTransformINTEL,
    Op::Subgroup2DBlockLoadTransposeINTEL,
    Op::Subgroup2DBlockStoreINTEL,
    Op::Subgroup2DBlockPrefetchINTEL,
    Op::SubgroupMatrixMultiplyAccumulateINTEL,
    Op::SubgroupBlockReadINTEL,
    Op::SubgroupBlockWriteINTEL,
    Op::ConvertFToBF16INTEL,
    Op::ConvertBF16ToFINTEL,
    Op::RoundFToTF32INTEL,
];

/// Whether the module declares a capability of one of the features, or imports a built-in.
pub fn may_use_builtins(words: &[u32]) -> bool {
    let mut head = split(words).take_while(|&(opcode, _)| opcode != Op::Function as u32);
    head.any(|(opcode, operands)| match (Op::from_u32(opcode), operands) {
        (Some(Op::Capability), [capability]) => {
            Feature::ALL.iter().any(|feature| feature.declarations().0.contains(capability))
        }
        (Some(Op::Decorate), [_, kind, name @ ..]) => {
            *kind == Decoration::LinkageAttributes as u32 && parse(&decode_string(name)).is_some()
        }
        _ => false,
    })
}

/// The name without the types of its parameters, which the module states anyway.
pub fn demangle(symbol: &str) -> &str {
    let mangled = || {
        let rest = symbol.strip_prefix("_Z")?;
        let (length, rest) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    };
    mangled().unwrap_or(symbol)
}

pub fn parse(symbol: &str) -> Option<Name> {
    let name = demangle(symbol);
    if let Some(rest) = name.strip_prefix("intel_sub_group_2d_block_") {
        block(rest).map(Name::Block)
    } else if let Some(rest) = name.strip_prefix("intel_sub_group_block_") {
        // The forms for images take coordinates, and are left to the driver.
        match rest.split(|it: char| it == '_' || it.is_ascii_digit()).next()? {
            _ if symbol.contains("ocl_image") => None,
            "read" => Some(Name::BlockRead),
            "write" => Some(Name::BlockWrite),
            _ => None,
        }
    } else if let Some(rest) = name.strip_prefix("intel_sub_group_") {
        let (formats, depth) = rest.split_once("_matrix_mad_k")?;
        let (a, b) = formats.split_once('_')?;
        Some(Name::Multiply { a: format(a)?, b: format(b)?, depth: depth.parse().ok()? })
    } else if let Some(rest) = name.strip_prefix("intel_convert_") {
        conversion(rest)
    } else if let Some(rest) = name.strip_prefix("__builtin_IB_") {
        compiler_builtin(rest)
    } else {
        // A suffix such as `_Rushort8` names the result's type.
        let op = name.strip_prefix("__spirv_")?.split('_').next()?;
        INSTRUCTIONS.into_iter().find(|it| format!("{it:?}") == op).map(Name::Instruction)
    }
}

/// Such as `read_transform_16b_32r16x2c`.
fn block(name: &str) -> Option<Block> {
    let (rest, size) = name.rsplit_once("b_")?;
    let (access, bits) = rest.rsplit_once('_')?;
    let access = match access {
        "read" => Access::Read,
        "read_transform" => Access::ReadTransformed,
        "read_transpose" => Access::ReadTransposed,
        "write" => Access::Write,
        "prefetch" => Access::Prefetch,
        _ => return None,
    };
    let (height, size) = size.strip_suffix('c')?.split_once('r')?;
    let (width, count) = size.split_once('x')?;
    let [bits, width, height, count] = [bits, width, height, count].map(|it| it.parse().ok());
    let element_bytes = bits.filter(|bits: &u32| bits.is_multiple_of(8))? / 8;
    Some(Block { access, element_bytes, width: width?, height: height?, count: count? })
}

/// OpenCL's spellings, XeVM's `s8`, and those of Intel's compiler.
fn format(name: &str) -> Option<Format> {
    Some(match name {
        "i8" | "s8" => Format::Signed(8),
        "u8" => Format::Unsigned(8),
        "i4" | "s4" => Format::Signed(4),
        "u4" => Format::Unsigned(4),
        "f" => Format::F32,
        "tf32" => Format::Tf32,
        "f16" | "hf" | "hf16" => Format::F16,
        "bf16" | "bf" => Format::Bf16,
        "bf8" => Format::E5M2,
        "hf8" => Format::E4M3,
        "e2m1" => Format::E2M1,
        _ => return None,
    })
}

/// Such as `bfloat168_as_ushort8`, where the 8 counts lanes.
fn conversion(name: &str) -> Option<Name> {
    let letters: String = name.chars().filter(|it| !it.is_ascii_digit()).collect();
    let (from, to, feature) = match &*letters {
        "bfloat_as_ushort" => (Format::F32, Format::Bf16, Feature::Bfloat16Conversion),
        "as_bfloat_float" => (Format::Bf16, Format::F32, Feature::Bfloat16Conversion),
        "tfloat_as_float" => (Format::F32, Format::Tf32, Feature::Tf32),
        _ => return None,
    };
    Some(Name::Convert { from, to, feature })
}

/// What XeVM calls for `truncf`, `extf` and `mma_mx`.
fn compiler_builtin(name: &str) -> Option<Name> {
    match name.split('_').collect::<Vec<_>>()[..] {
        ["sub", "group16", "bdpas", _, _, a, b, "8", "8"] => {
            Some(Name::ScaledMultiply { a: format(a)?, b: format(b)? })
        }
        ["dnscl", from @ ("hf16" | "bf16")] => Some(Name::Downscale(format(from)?)),
        ["shfl", "idx4", "lut"] => Some(Name::Table),
        ["shfl", "idx4", "to", "fp16", .., "packed"] => Some(Name::Lookup),
        [formats @ ("ftobf" | "bftof" | "hftobf8" | "bf8tohf" | "hftohf8" | "hf8tohf"), _] => {
            let (from, to) = formats.split_once("to")?;
            let feature = Feature::Microscaling;
            Some(Name::Convert { from: format(from)?, to: format(to)?, feature })
        }
        _ => None,
    }
}
