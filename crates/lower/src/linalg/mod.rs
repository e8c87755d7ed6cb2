//! From linalg, tensor and TOSA ops to kernels that fill their work-groups.
//!
//! Stock passes fuse and bufferize, and the scripts in `schedules/` tile. The code here picks each
//! op's schedule and sizes, turns the loops that result into launches, and places the buffers.

mod fills;
mod launches;
mod names;
mod nest;
mod placement;
mod repeats;
mod schedule;
mod tiling;

use anyhow::Result;
use mlir_tree::{Module, Op};

use crate::mlir_opt::Stages;
use crate::passes::{of, when};
use crate::plan::{Action, Step, rewrite};
use crate::views::{has_dialect, has_op, has_tensors};
pub use placement::{FREE_WEIGHTS, register_arguments};
use schedule::Schedule;
pub use schedule::fill;

/// Set on the module if every buffer is freed, and if callers own what functions return.
pub const FREES_BUFFERS: &str = "mgpu.frees_buffers";

/// A program that manages the device's memory or streams itself is left to do so.
pub fn takes(module: &Module) -> bool {
    !has_dialect(module, "gpu") && !has_dialect(module, "async")
}

/// What the host needs too, to run the program.
pub const DECOMPOSE: &[Step] = &[
    Step {
        name: "tosa",
        purpose: "turn TOSA ops into linalg ops",
        action: Action::Passes(|module, _| {
            when(has_dialect(module, "tosa"), &["tosa", "to-linalg"])
        }),
    },
    Step {
        name: "decompose",
        purpose: "write softmax, pack, unpack and elementwise ops on tensors with generic ones",
        action: Action::Custom(decompose),
    },
];

/// Up to the loops that no schedule takes.
pub const TILE: &[Step] = &[
    Step {
        name: "fuse",
        purpose: "inline calls, and fuse elementwise ops",
        action: Action::Passes(|_, _| of(&["inline", "fuse"])),
    },
    Step {
        name: "reduce",
        purpose: "spread each reduction along memory over a work-group",
        action: Action::Custom(tiling::reduce_in_groups),
    },
    Step {
        name: "bufferize",
        purpose: "give each tensor a buffer, and free it after its last use",
        action: Action::Custom(bufferize),
    },
    rewrite("fills", "call the runtime for each fill of a whole buffer", fills::call_runtime),
    rewrite("repeats", "move each op that occurs several times to a function", repeats::extract),
    Step {
        name: "tile",
        purpose: "tile each op for work-groups and threads",
        action: Action::Custom(tiling::tile),
    },
    Step {
        name: "launches",
        purpose: "turn the tiled loops into launches",
        action: Action::Custom(launches::launch_loops),
    },
];

/// From outlined kernels on.
pub const PLACE: &[Step] = &[
    rewrite("put-back", "put the launches of repeated ops back in their places", repeats::put_back),
    rewrite(
        "names",
        "name each kernel after its work, and keep one of those that are equal",
        names::name_kernels,
    ),
    rewrite(
        "place",
        "keep intermediates and weights on the device, and register the rest",
        placement::place,
    ),
    Step {
        name: "stream",
        purpose: "chain allocations and launches on one stream",
        action: Action::Passes(|_, _| of(&["async-region"])),
    },
];

fn decompose(stages: &mut Stages) -> Result<()> {
    let is_elementwise = |op: &Op| {
        let reduces = ["matmul", "matvec", "vecmat", "mmt4d", "dot", "contract", "conv", "pooling"];
        let is_not_structured = ["generic", "yield", "index", "softmax", "pack", "winograd"];
        op.dialect() == "linalg"
            && !reduces.iter().chain(&is_not_structured).any(|it| op.name.contains(it))
    };
    stages.rewrite(|module| {
        module.root.walk_mut(&mut |op| {
            if is_elementwise(op) {
                op.set("mgpu.elementwise", "");
            }
        });
        Ok(())
    })?;
    let (count, copy) = match stages.toolchain.version {
        ..=22 => (4, ""),
        _ => (5, ", !transform.op<\"linalg.copy\">"),
    };
    let mut schedule = Schedule::default();
    schedule.add(
        include_str!("../../schedules/prepare.mlir"),
        &[("UNPACK_COUNT", &count), ("UNPACK_COPY", &copy)],
    );
    schedule.run(stages, &[], &["to-linalg"])
}

fn bufferize(stages: &mut Stages) -> Result<()> {
    if !has_tensors(&stages.module) {
        return Ok(());
    }
    // The stock pass refuses a program that frees buffers itself, or that loops with branches.
    let frees = !has_op(&stages.module, "memref.dealloc")
        && !stages.module.ops().any(|op| !op.successors.is_empty());
    stages.rewrite(|module| {
        if frees {
            module.root.set(FREES_BUFFERS, "");
        }
        fills::repeat_for_each_use(module)
    })?;
    let mut schedule = Schedule::default();
    schedule.add(include_str!("../../schedules/bufferize.mlir"), &[]);
    let freeing: &[&str] = if frees { &["free-buffers"] } else { &[] };
    schedule.run(stages, &["before-buffers"], &[&["clean"], freeing, &["after-buffers"]].concat())
}
