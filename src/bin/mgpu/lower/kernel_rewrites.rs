//! Gives kernels what their route to SPIR-V needs and no stock pass adds.

use anyhow::{Result, ensure};

use super::pipeline::spirv_capabilities;
use super::program::{Edits, Op, Program};

/// `convert-gpu-to-spirv` takes only kernels with this attribute, and outlining does not set it.
pub fn add_entry_point_abi(program: &Program) -> Result<Edits> {
    const ABI: &str = "spirv.entry_point_abi = #spirv.entry_point_abi<>";
    let lacks_abi = |op: &Op| {
        op.name == "gpu.func"
            && op.attribute("gpu.kernel").or(op.attribute("kernel")).is_some()
            && op.attribute("spirv.entry_point_abi").is_none()
    };
    Ok(program.ops().into_iter().filter(lacks_abi).map(|op| with_attribute(op, ABI)).collect())
}

/// Before MLIR 22, `convert-gpu-to-spirv` ignores attached targets and assumes Vulkan.
pub fn add_target_environment(program: &Program) -> Result<Edits> {
    const ENVIRONMENT: &str = concat!(
        "spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [",
        spirv_capabilities!(),
        "], []>, #spirv.resource_limits<>>"
    );
    let ops = program.ops();
    let lacks_it = |op: &Op| op.attribute("spirv.target_env").is_none();
    if !ops.first().is_some_and(lacks_it) {
        return Ok(Edits::new());
    }
    let modules = ops.into_iter().filter(|op| op.name == "gpu.module" && lacks_it(op));
    Ok(modules.map(|op| with_attribute(op, ENVIRONMENT)).collect())
}

/// A `gpu.shuffle` lowers only if its width is the `intel_reqd_sub_group_size` of its function.
/// But the XeVM target runs every kernel in subgroups of 16, so another width gives garbage.
pub fn set_subgroup_size(program: &Program) -> Result<Edits> {
    const NAME: &str = "intel_reqd_sub_group_size";
    const SIZE: &str = "16 : i32";
    let mut edits = Edits::new();
    let mut function = None;
    for op in program.ops() {
        if matches!(op.name, "gpu.func" | "func.func") {
            function = Some(op);
        } else if let ("gpu.shuffle", Some(function)) = (op.name, function) {
            match function.attribute(NAME) {
                None => edits.extend([with_attribute(function, &format!("{NAME} = {SIZE}"))]),
                Some(size) => ensure!(
                    size == SIZE,
                    "{}: gpu.shuffle would give wrong results: its kernel has {NAME} = {size}, \
                     and MLIR's XeVM target forces 16; write it for a width of 16",
                    program.source_position(&op).unwrap_or_default()
                ),
            }
        }
    }
    Ok(edits)
}

/// The last line of an op that has regions, with one more attribute.
fn with_attribute(op: Op, attribute: &str) -> (usize, String) {
    let rest = op.last_line.trim_start().trim_start_matches("}) ");
    let line = match rest.strip_prefix('{') {
        Some(attributes) => format!("}}) {{{attribute}, {attributes}"),
        None => format!("}}) {{{attribute}}} {rest}"),
    };
    (op.last_number, line)
}

const SPACES: [(&str, &str); 3] = [
    ("#gpu.address_space<global>", "1"),
    ("#gpu.address_space<workgroup>", "3"),
    ("#gpu.address_space<private>", "0"),
];

/// Does the work that is otherwise borrowed from `convert-gpu-to-nvvm`, which refuses kernels
/// that use math functions: numbers the address spaces, and declares dynamic shared memory.
pub fn number_address_spaces(program: &Program) -> Result<Edits> {
    let ops = program.ops();
    let uses_math = |op: &Op| {
        op.on_device && (matches!(op.dialect(), "math" | "complex") || op.name == "arith.remf")
    };
    let mut edits = Edits::new();
    if !ops.iter().any(uses_math) {
        return Ok(edits);
    }
    for (number, line) in program.text().lines().enumerate() {
        if line.contains("#gpu.address_space<") {
            let numbered = SPACES
                .iter()
                .fold(line.to_owned(), |line, (name, space)| line.replace(name, space));
            edits.insert(number, numbered);
        }
    }
    let mut module = None;
    for op in &ops {
        if op.name == "gpu.module" {
            module = Some(op);
        } else if op.name == "gpu.dynamic_shared_memory" {
            // The runtime knows the variable by this name.
            let variable = "@__dynamic_shmem__0 : memref<0xi8, 3>";
            if let Some(module) = module.take() {
                let declaration = format!(
                    "memref.global \"private\" {variable} = uninitialized {{alignment = 16}}"
                );
                edits.insert(module.number, format!("{}\n{declaration}", module.line));
            }
            let (name, location) = (format!("%dynamic{}", op.number), op.location());
            let lines = format!(
                "{name} = memref.get_global {variable} {location}
                 {} = memref.cast {name} : memref<0xi8, 3> to memref<?xi8, 3> {location}",
                op.results
            );
            edits.insert(op.number, lines);
        }
    }
    Ok(edits)
}
