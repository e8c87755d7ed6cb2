//! From a program as it is written to outlined kernels.

use mlir_tree::Op;

use crate::host::{mapped_loops, reductions, registration};
use crate::passes::{of, when};
use crate::plan::{Action, Step};
use crate::views::{has_dialect, has_op, has_tensors};

pub const GPU: &[Step] = &[HOST_LINALG, MAPPED_LOOPS, OUTLINE];
pub const LINALG: &[Step] = &[PARALLEL_LOOPS, REDUCTIONS, MAP_LOOPS, OUTLINE, REGISTER];
pub const OTHER_LOOPS: &[Step] = &[REDUCTIONS, MAP_LOOPS, OUTLINE];
pub const ON_HOST: &[Step] = &[HOST_LINALG, OUTLINE];

const HOST_LINALG: Step = Step {
    name: "host-linalg",
    purpose: "turn linalg ops beside the program's own kernels into loops where they stand",
    action: Action::Passes(|module, _| {
        let tensors = has_tensors(module);
        let linalg = tensors || has_dialect(module, "linalg");
        [when(tensors, &["bufferize"]), when(linalg, &["linalg-to-loops"])].concat()
    }),
};

const MAPPED_LOOPS: Step = Step {
    name: "mapped-loops",
    purpose: "turn the loops that the program maps to blocks and threads into launches",
    action: Action::Custom(|stages| {
        stages.rewrite(mapped_loops::launch_loops)?;
        let is_left = |op: &Op| op.name == "scf.parallel" && mapped_loops::is_mapped(op);
        let any_is_left = stages.module.ops().any(is_left);
        stages.run(&when(any_is_left, &["launch-loops"]))
    }),
};

const PARALLEL_LOOPS: Step = Step {
    name: "parallel-loops",
    purpose: "turn linalg ops into parallel loops over buffers",
    action: Action::Passes(|module, _| {
        [when(has_tensors(module), &["bufferize"]), of(&["parallel-loops"])].concat()
    }),
};

const REDUCTIONS: Step = Step {
    name: "reductions",
    purpose: "turn each parallel loop that reduces into a launch",
    action: Action::Custom(reductions::launch_reductions),
};

const MAP_LOOPS: Step = Step {
    name: "map-loops",
    purpose: "turn the other parallel loops into launches",
    action: Action::Passes(|_, _| of(&["map-loops", "launch-loops"])),
};

pub const OUTLINE: Step = Step {
    name: "outline",
    purpose: "move the body of each launch into a kernel",
    action: Action::Passes(|module, _| when(has_op(module, "gpu.launch"), &["outline"])),
};

const REGISTER: Step = Step {
    name: "register",
    purpose: "register the host buffers that generated kernels use",
    action: Action::Rewrite(registration::register),
};
