//! Explains a lowering that failed, or that left ops behind.

use std::fmt::Write;
use std::process::ExitStatus;

use anyhow::{Error, Result, anyhow, bail};

use super::pipeline::is_lowered;
use super::program::{Op, Program};

const MAX_REPORTED_OPS: usize = 5;
const MAX_LINE_LENGTH: usize = 400;
const MAX_ERROR_LINES: usize = 20;

/// What `mlir-opt`'s messages mean. The first that matches counts.
const MESSAGE_HINTS: &[(&str, &str)] = &[
    ("'gpu.shuffle'", "the width of a shuffle must be the constant 16, in the general pipeline"),
    ("'gpu.all_reduce'", REDUCTION_HINT),
    ("'gpu.subgroup_reduce'", REDUCTION_HINT),
    ("memory space", "write the memory space as #gpu.address_space<workgroup> or as 3"),
    (
        "'llvm.mlir.addressof' op must reference a global",
        "cf.assert does not lower in a kernel; report the failure through a buffer",
    ),
    (
        "can only contain spirv.* ops",
        "the spirv pipeline has no workgroup attributions; use memref.alloc in #spirv.storage_class<Workgroup>",
    ),
    ("G_UNMERGE_VALUES", LANES_HINT),
    ("unable to legalize instruction", LANES_HINT),
    (
        "failed to legalize operation 'gpu.launch_func'",
        "the spirv pipeline passes bare pointers, so a kernel's memrefs need static shapes and the identity layout",
    ),
];

const REDUCTION_HINT: &str = "reductions lower only in the spirv pipeline, when marked `uniform`, and not for and, or and xor";
const LANES_HINT: &str = "LLVM's SPIR-V back end takes only vectors of 2, 3, 4, 8 or 16 lanes";

/// `mlir-opt`'s errors without a crash's stack dump.
pub fn summary(errors: &str) -> String {
    let is_dump = |line: &str| line.starts_with("PLEASE submit") || line.starts_with("Stack dump");
    let lines = errors.lines().take_while(|line| !is_dump(line)).take(MAX_ERROR_LINES);
    // A quoted source line may hold a huge constant.
    let shortened = |line: &str| line.chars().take(MAX_LINE_LENGTH).collect::<String>();
    lines.map(shortened).collect::<Vec<_>>().join("\n")
}

pub fn failure(errors: &str, status: ExitStatus, version: u32) -> Error {
    let mut message = match status.code() {
        Some(_) => format!("MLIR {version} cannot lower the program:"),
        None => format!("MLIR {version}'s mlir-opt crashed on the program ({status}):"),
    };
    let errors = summary(errors);
    let _ = write!(message, "\n{errors}");
    if let Some((_, hint)) = MESSAGE_HINTS.iter().find(|(symptom, _)| errors.contains(symptom)) {
        let _ = write!(message, "\nhint: {hint}");
    } else if errors.contains("failed to legalize") {
        message.push_str(
            "\nhint: the spirv pipeline, which reductions and MLIR before 22 need, takes no math \
             functions, atomics, calls, alloca or shuffles in a kernel",
        );
    }
    anyhow!(message)
}

/// The SPIR-V extension for want of which LLVM gave up.
pub fn missing_extension(errors: &str) -> Option<String> {
    let (_, rest) = errors.split_once("requires the following SPIR-V extension")?;
    let name = &rest[rest.find("SPV_")?..];
    name.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next().map(str::to_owned)
}

/// Conversions skip what they cannot lower, and the runner then complains about a cast.
pub fn check_nothing_is_left(program: &Program) -> Result<()> {
    let ops = program.ops();
    // The spirv route keeps each kernel's source beside its result.
    let spirv_route = ops.iter().any(|op| op.name == "spirv.module");
    let is_left =
        |op: &&Op| !(is_lowered(op) || op.name == "gpu.module" || (op.on_device && spirv_route));
    let mut left: Vec<&Op> = ops.iter().filter(is_left).collect();
    // Casts and unconverted neighbours are consequences; show the likeliest causes alone.
    let rank = |op: &Op| match (op.name, op.dialect()) {
        ("builtin.unrealized_conversion_cast", _) => 3,
        ("gpu.wait" | "gpu.launch_func" | "gpu.yield", _) => 2,
        (_, "gpu") => 0,
        _ => 1,
    };
    let Some(best) = left.iter().map(|op| rank(op)).min() else {
        return Ok(());
    };
    left.retain(|op| rank(op) == best);

    let mut message = String::from("lowering left ops that mlir-runner cannot run:");
    for op in left.iter().take(MAX_REPORTED_OPS) {
        let position = program.source_position(op).unwrap_or_else(|| "(no location)".into());
        let _ = write!(message, "\n{position}: {}: {}", op.name, likely_fix(op));
    }
    if left.len() > MAX_REPORTED_OPS {
        let _ = write!(message, "\nand {} more", left.len() - MAX_REPORTED_OPS);
    }
    bail!(message)
}

fn likely_fix(op: &Op) -> &'static str {
    let types = op.operand_types();
    let tokens = types.iter().filter(|&&it| it == "!gpu.async.token").count();
    let has_layout = types.iter().any(|it| it.contains("strided<") || it.contains("#map"));
    match op.name {
        "gpu.alloc" if op.attribute("hostShared").is_some() && op.has_tokens() => {
            "a host_shared allocation cannot be async; remove `async` and its tokens"
        }
        "gpu.memcpy" | "gpu.memset" if has_layout => {
            "it needs memrefs with the identity layout; copy the view into a whole buffer first"
        }
        "gpu.alloc" | "gpu.dealloc" | "gpu.memcpy" | "gpu.memset" | "gpu.launch_func"
            if op.has_tokens() && tokens != 1 =>
        {
            "an async op needs exactly one dependency; make one with `gpu.wait async [...]`"
        }
        "gpu.memset" => {
            "only 16- and 32-bit values lower; fill the buffer in a kernel, or copy it from the host"
        }
        "gpu.all_reduce" | "gpu.subgroup_reduce" => REDUCTION_HINT,
        "gpu.printf" if !op.on_device => "it lowers only in a kernel; use vector.print on the host",
        "builtin.unrealized_conversion_cast" => "a value here has a type with no LLVM form",
        _ => match op.dialect() {
            "math" => {
                "MLIR has no lowering for this function here; write it with exp, log and arithmetic"
            }
            "gpu" if op.name.contains("cluster") => "Intel's devices have no thread-block clusters",
            "linalg" | "tensor" | "bufferization" => "try --pipeline linalg",
            "sparse_tensor" => "try --pipeline sparse",
            "nvgpu" | "nvvm" | "amdgpu" | "rocdl" => "it belongs to another vendor's GPUs",
            "gpu" if !op.on_device => {
                "it does not lower in host code; if it belongs in a kernel, move it there"
            }
            _ => {
                "no pipeline of mgpu lowers it; lower it with mlir-opt first, and pipe the result to `mgpu run -`"
            }
        },
    }
}
