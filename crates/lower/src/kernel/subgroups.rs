//! Chooses each kernel's subgroup size, and lowers the ids that MLIR's conversion lacks.

use anyhow::{Ok, Result};
use mlir_tree::{Attribute, Builder, Module, Op};

use super::lanes;
use crate::emit::Emit;
use crate::legalize::interface::GENERATED;
use crate::library::{Library, rewrite_device};
use crate::views::{
    self, Constants, callee, for_each_named, is_kernel, reached_functions, refusal,
};

pub const SIZE: &str = "intel_reqd_sub_group_size";
/// A `gpu.module`'s list of `["kernel", size]`. Some conversions drop a kernel's own attributes.
const CHOSEN: &str = "mgpu.subgroup_sizes";
/// Marks a kernel whose subgroups must be runs of consecutive threads, as under CUDA.
pub const CONSECUTIVE: &str = "mgpu.consecutive_lanes";

/// What CUDA programs assume.
pub const WARP: i128 = 32;
/// What the XeVM target gives a module's first kernel, and Xe ops are written for.
pub const XE_SIZE: i128 = 16;

/// The name and the subgroup size of each kernel in a `gpu.module` that has one.
pub fn chosen(scope: &Op) -> Vec<(String, i128)> {
    let pairs = scope.get(CHOSEN).and_then(Attribute::as_list).unwrap_or_default();
    let read =
        |pair: Vec<Attribute>| Some((pair.first()?.as_string()?, pair.get(1)?.as_integer()?));
    pairs.iter().filter_map(|pair| read(pair.as_list()?)).collect()
}

/// A kernel that cannot tell one size from another is left as it is.
pub fn choose_sizes(Module { root, aliases, .. }: &mut Module) -> Result<()> {
    let constants = views::constants(root);
    for_each_named(root, "gpu.module", &mut |scope| {
        let mut choices = Vec::new();
        for kernel in scope.children().filter(|op| is_kernel(op)) {
            let ops: Vec<&Op> =
                reached_functions(scope, kernel).into_iter().flat_map(Op::walk).collect();
            let is_xe = ops.iter().any(|op| is_xe(op));
            let observers: Vec<&Op> = ops.into_iter().filter(|op| observes_subgroups(op)).collect();
            let widths: Vec<Option<i128>> =
                observers.iter().filter(|op| !is_id(op)).map(|op| width(op, &constants)).collect();
            let only_sixteen = !widths.is_empty() && widths.iter().all(|&it| it == Some(XE_SIZE));
            // The tiles of generated kernels are sized for it.
            let is_tiled = kernel.has(GENERATED) && observers.is_empty();
            let wants_sixteen = is_xe || is_tiled || only_sixteen;
            let size = kernel.integer(SIZE).unwrap_or(if wants_sixteen { XE_SIZE } else { WARP });
            if ![8, 16, 32].contains(&size) {
                return Err(refusal(
                    aliases,
                    kernel,
                    format!("subgroups have 8, 16 or 32 lanes, not {size}"),
                ));
            }
            if let Some(op) = observers.iter().find(|op| lanes_needed(op, &constants) > size) {
                let needed = lanes_needed(op, &constants);
                let reason =
                    format!("it spans {needed} lanes, and the kernel's subgroups have {size}");
                return Err(refusal(aliases, op, reason));
            }
            choices.push(
                (wants_sixteen || !observers.is_empty() || kernel.has(SIZE))
                    .then_some((size, is_xe || observers.is_empty())),
            );
        }
        let mut pairs = Vec::new();
        for (kernel, choice) in scope.children_mut().filter(|op| is_kernel(op)).zip(choices) {
            if let Some((size, takes_any_lanes)) = choice {
                kernel.set(SIZE, format!("{size} : i32"));
                pairs.push(format!(
                    "[{}, {size}]",
                    Attribute::string(kernel.symbol().unwrap_or_default())
                ));
                if !takes_any_lanes {
                    kernel.set(CONSECUTIVE, "");
                }
            }
        }
        if !pairs.is_empty() {
            scope.set(CHOSEN, format!("[{}]", pairs.join(", ")));
        }
        Ok(())
    })
}

fn is_xe(op: &Op) -> bool {
    matches!(op.dialect(), "xegpu" | "xevm")
        || callee(op).is_some_and(|name| name.contains("intel_sub_group_"))
}

fn is_id(op: &Op) -> bool {
    matches!(
        &*op.name,
        "gpu.lane_id"
            | "gpu.subgroup_id"
            | "gpu.subgroup_size"
            | "gpu.num_subgroups"
            | "gpu.all_reduce"
    )
}

fn observes_subgroups(op: &Op) -> bool {
    is_id(op)
        || op.name.starts_with("gpu.subgroup_")
        || matches!(&*op.name, "gpu.shuffle" | "gpu.rotate" | "gpu.ballot")
}

fn width(op: &Op, constants: &Constants) -> Option<i128> {
    match &*op.name {
        "gpu.shuffle" => constants.get(&op.operands[2]).copied(),
        "gpu.rotate" => op.integer("width"),
        _ => None,
    }
}

fn lanes_needed(op: &Op, constants: &Constants) -> i128 {
    match op.integer("cluster_size") {
        Some(size) => size * op.integer("cluster_stride").unwrap_or(1),
        None if op.name.starts_with("gpu.subgroup_mma_") => WARP,
        None => width(op, constants).unwrap_or(0),
    }
}

pub fn lower_ids(module: &mut Module) -> Result<()> {
    rewrite_device(module, |op: &Op, b: &mut Builder, library: &mut Library| {
        let dimension = views::dimension(op).unwrap_or_default();
        let value = match &*op.name {
            "gpu.global_id" => {
                let [block, size, thread] = ["gpu.block_id", "gpu.block_dim", "gpu.thread_id"]
                    .map(|it| b.id(it, dimension));
                let before = b.apply("arith.muli", &[block, size]);
                b.apply("arith.addi", &[before, thread])
            }
            // The runtime takes only clusters of one block.
            "gpu.cluster_id" => b.id("gpu.block_id", dimension),
            "gpu.cluster_dim" => b.id("gpu.grid_dim", dimension),
            "gpu.cluster_block_id" => b.index(0),
            "gpu.cluster_dim_blocks" => b.index(1),
            // OpenCL's own gives less in a block's last subgroup.
            "gpu.subgroup_size" => {
                let size = lanes::size(b, library);
                b.resize(size, "index")
            }
            _ => return Ok(false),
        };
        Ok(b.answer(op, value))
    })
}
