//! From sparse tensors to loops, kernels and calls of the library.

use anyhow::Result;

use super::front::OUTLINE;
use crate::mlir_opt::Stages;
use crate::passes::of;
use crate::plan::{Action, Step};
use crate::sparse::{launches, library, races, stored_values};

/// The library's kernels where they apply, and generated ones for the rest.
pub const BOTH: &[Step] = &[
    PREPARE,
    sparsify(|it| run(it, "sparse-loops", "sparse-calls-and-loops")),
    RACES,
    KERNELS,
    LAUNCHES,
    FINISH,
    OUTLINE,
];
pub const GENERATED: &[Step] = &[
    PREPARE,
    sparsify(|it| run(it, "sparse-loops", "sparse-loops")),
    RACES,
    KERNELS,
    LAUNCHES,
    FINISH,
    OUTLINE,
];
pub const LIBRARY: &[Step] =
    &[PREPARE, sparsify(|it| run(it, "sparse-on-host", "sparse-calls")), FINISH, OUTLINE];
pub const ON_HOST: &[Step] =
    &[PREPARE, sparsify(|it| run(it, "sparse-on-host", "sparse-on-host")), FINISH, OUTLINE];

const PREPARE: Step = Step {
    name: "prepare-sparse",
    purpose: "write linalg ops in their generic form, and fuse them",
    action: Action::Passes(|_, _| of(&["prepare-sparse"])),
};

const fn sparsify(action: fn(&mut Stages) -> Result<()>) -> Step {
    Step {
        name: "sparsify",
        purpose: "turn sparse ops into calls of the library, or into loops",
        action: Action::Custom(action),
    }
}

/// Runs the passes `preferred` if the library applies, or else `plain`.
fn run(stages: &mut Stages, plain: &str, preferred: &str) -> Result<()> {
    let passes = if library::applies(&stages.module) { preferred } else { plain };
    stages.rewrite(stored_values::mark)?;
    stages.run(&of(&[passes, "sparse-storage"]))?;
    stages.rewrite(stored_values::load)
}

const RACES: Step = Step {
    name: "races",
    purpose: "keep each loop serial whose iterations would race",
    action: Action::Rewrite(races::serialize_races),
};

const KERNELS: Step = Step {
    name: "sparse-kernels",
    purpose: "turn the parallel loops into kernels",
    action: Action::Passes(|_, _| of(&["sparse-kernels"])),
};

const LAUNCHES: Step = Step {
    name: "sparse-launches",
    purpose: "give each generated kernel a grid, and copy back what it writes",
    action: Action::Rewrite(launches::complete),
};

const FINISH: Step = Step {
    name: "finish-sparse",
    purpose: "turn the dense ops that are left into loops",
    action: Action::Passes(|_, _| of(&["finish-sparse"])),
};
