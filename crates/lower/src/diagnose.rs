//! Explains a lowering that failed, or that left ops behind.

use std::fmt::Write;
use std::process::ExitStatus;

use anyhow::{Error, Result, anyhow, bail};

use mlir_tree::{Module, Op, Values};

use crate::views::{self, has_tokens};

const MAX_REPORTED_OPS: usize = 5;
const MAX_LINE_LENGTH: usize = 400;
const MAX_ERROR_LINES: usize = 20;

/// What `mlir-opt`'s messages mean. The first that matches counts.
const MESSAGE_HINTS: &[(&str, &str)] = &[
    ("'gpu.all_reduce'", REDUCTION_HINT),
    ("'gpu.subgroup_reduce'", REDUCTION_HINT),
    (
        "indexing maps are non-invertible",
        "MLIR's sparsifier fails on a block-sparse matrix that is one block wide or high; pad it to two",
    ),
    ("memory space", "write the memory space as #gpu.address_space<workgroup> or as 3"),
    (
        "can only contain spirv.* ops",
        "the spirv pipeline has no workgroup attributions; use memref.alloc in #spirv.storage_class<Workgroup>",
    ),
    (
        "failed to legalize operation 'gpu.launch_func'",
        "the spirv pipeline passes bare pointers, so a kernel's memrefs need static shapes and the identity layout",
    ),
];

const REDUCTION_HINT: &str = "the spirv pipeline takes only reductions that are marked `uniform`, and not and, or and xor; the general one, from MLIR 22 on, takes all";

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
            "\nhint: the spirv pipeline, which MLIR before 22 needs, takes no math \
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

/// Whether `mlir-runner` takes the op.
pub fn is_lowered(op: &Op, values: &Values) -> bool {
    match &*op.name {
        "builtin.module" | "gpu.binary" => true,
        "gpu.launch_func" => {
            !has_tokens(op, values) && !op.operands.iter().any(|&it| values[it].is_memref())
        }
        _ => matches!(op.dialect(), "llvm" | "omp"),
    }
}

/// Conversions skip what they cannot lower, and the runner then complains about a cast.
pub fn check_nothing_is_left(module: &Module) -> Result<()> {
    let on_host = views::host_ops(&module.root).map(|op| (op, false));
    let on_device = views::device_ops(&module.root).map(|op| (op, true));
    let is_left = |op: &Op| !is_lowered(op, &module.values) && op.name != "gpu.module";
    let mut left: Vec<(&Op, bool)> = on_host.chain(on_device).filter(|it| is_left(it.0)).collect();
    // Casts and unconverted neighbours are consequences; show the likeliest causes alone.
    let rank = |(op, _): &(&Op, bool)| match (&*op.name, op.dialect()) {
        ("builtin.unrealized_conversion_cast", _) => 3,
        ("gpu.wait" | "gpu.launch_func" | "gpu.yield", _) => 2,
        (_, "gpu") => 0,
        _ => 1,
    };
    let Some(best) = left.iter().map(rank).min() else {
        return Ok(());
    };
    left.retain(|op| rank(op) == best);

    let mut message = String::from("lowering left ops that mlir-runner cannot run:");
    for &(op, on_device) in left.iter().take(MAX_REPORTED_OPS) {
        let position = views::position(&module.aliases, op);
        let fix = likely_fix(op, on_device);
        let _ = write!(message, "\n{position}: {}: {fix}", op.name);
    }
    if left.len() > MAX_REPORTED_OPS {
        let _ = write!(message, "\nand {} more", left.len() - MAX_REPORTED_OPS);
    }
    bail!(message)
}

fn likely_fix(op: &Op, on_device: bool) -> &'static str {
    match &*op.name {
        "gpu.printf" if !on_device => "it lowers only in a kernel; use vector.print on the host",
        "builtin.unrealized_conversion_cast" => "a value here has a type with no LLVM form",
        _ => match op.dialect() {
            "linalg" | "tensor" | "bufferization" => "try --pipeline linalg",
            "sparse_tensor" => "try --pipeline sparse",
            "nvgpu" | "nvvm" | "amdgpu" | "rocdl" => "it belongs to another vendor's GPUs",
            "gpu" if !on_device => {
                "it does not lower in host code; if it belongs in a kernel, move it there"
            }
            _ => {
                "no pipeline of mgpu lowers it; lower it with mlir-opt first, and pipe the result to `mgpu run -`"
            }
        },
    }
}
