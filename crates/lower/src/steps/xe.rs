//! From XeGPU ops, at whichever level they are written, to XeVM ops for one lane.

use anyhow::{Context, Result};
use mlir_tree::{Attribute, Module, Op, Type};

use crate::mlir_opt::{Stages, run_passes};
use crate::plan::{Action, Step};

pub const DISTRIBUTE: Step = Step {
    name: "xegpu",
    purpose: "distribute XeGPU ops to subgroups and lanes, and turn them into XeVM ops",
    action: Action::Custom(distribute),
};

/// A lane holds a flat piece of each block, and a subgroup the whole block.
fn level(module: &Module) -> &'static str {
    let rank = |of: &Type| of.as_vector().map(|it| it.shape.len());
    let is_whole = |op: &Op| {
        let types = || op.operands.iter().chain(&op.results).map(|&it| &module.values[it]);
        let lanes = |of: &Type| of.as_vector().map(|it| it.lanes());
        match op.name.strip_prefix("xegpu.") {
            Some("dpas" | "dpas_mx" | "load_matrix" | "store_matrix") => {
                types().any(|it| rank(it) > Some(1))
            }
            Some("load_nd" | "store_nd") => {
                let block = types().find_map(|it| it.text().strip_prefix("!xegpu.tensor_desc<"));
                let elements = block
                    .map(|it| it.split('x').map_while(|size| size.parse::<usize>().ok()).product());
                types()
                    .any(|it| rank(it) > Some(1) || (lanes(it).is_some() && lanes(it) == elements))
            }
            // A subgroup has a mask bit for each lane.
            Some("load" | "store") => {
                types().any(|it| it.scalar() == "i1" && lanes(it) >= Some(16))
            }
            _ => false,
        }
    };
    if module.mentions("sg_layout") {
        "workgroup"
    } else if module.ops().any(is_whole) {
        "subgroup"
    } else {
        "lane"
    }
}

/// The passes differ in every version of MLIR, so they are taken from its own pipeline.
fn distribute(stages: &mut Stages) -> Result<()> {
    let pipeline =
        format!("gpu-lower-to-xevm-pipeline{{xegpu-op-level={}}}", level(&stages.module));
    let output = run_passes(stages.toolchain, &[pipeline], &["--dump-pass-pipeline".into()], "")?;
    let listing: String = String::from_utf8_lossy(&output.stderr).lines().map(str::trim).collect();
    let all = listing.split_once("builtin.module(").and_then(|it| it.1.strip_suffix(')'));
    let all = all.and_then(|it| Attribute::from(format!("[{it}]")).as_list()).unwrap_or_default();
    let mut passes: Vec<String> = all.iter().map(|it| it.text().into()).collect();
    let last = passes.iter().position(|it| it.contains("convert-xegpu-to-xevm"));
    passes.truncate(
        1 + last.with_context(|| {
            format!("MLIR {} has no pipeline for XeGPU", stages.toolchain.version)
        })?,
    );
    passes.retain(|it| {
        it.starts_with("gpu.module(") || it.starts_with("xevm-attach-target") || it == "cse"
    });
    stages.run(&passes)
}
