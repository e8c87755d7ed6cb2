//! From a program as it is written to outlined kernels.

use crate::host::{registration, sparse_results};
use crate::passes::{of, when};
use crate::plan::{Action, Step};
use crate::views::{has_dialect, has_op, has_tensors};

pub const GPU: &[Step] = &[HOST_LINALG, OUTLINE];
pub const LINALG: &[Step] = &[MAP_LOOPS, OUTLINE, REGISTER];
pub const SPARSE: &[Step] = &[SPARSE_KERNELS, SPARSE_RESULTS, OUTLINE];
pub const SPARSE_LIBRARY: &[Step] = &[SPARSE_CALLS, OUTLINE];

const HOST_LINALG: Step = Step {
    name: "host-linalg",
    purpose: "turn linalg ops beside the program's own kernels into loops where they stand",
    action: Action::Passes(|module, _| {
        let tensors = has_tensors(module);
        let linalg = tensors || has_dialect(module, "linalg");
        [when(tensors, &["bufferize"]), when(linalg, &["linalg-to-loops"])].concat()
    }),
};

const MAP_LOOPS: Step = Step {
    name: "map-loops",
    purpose: "turn linalg ops and parallel loops into launches",
    action: Action::Passes(|module, _| {
        [when(has_tensors(module), &["bufferize"]), of(&["map-loops"])].concat()
    }),
};

const OUTLINE: Step = Step {
    name: "outline",
    purpose: "move the body of each launch into a kernel",
    action: Action::Passes(|module, _| when(has_op(module, "gpu.launch"), &["outline"])),
};

const REGISTER: Step = Step {
    name: "register",
    purpose: "register the host buffers that generated kernels use",
    action: Action::Rewrite(registration::register),
};

const SPARSE_KERNELS: Step = Step {
    name: "sparse-kernels",
    purpose: "turn sparse ops into loops, and the outer ones into kernels",
    action: Action::Passes(|_, _| {
        of(&["prepare-sparse", "sparse-loops", "sparse-storage", "sparse-kernels", "finish-sparse"])
    }),
};

const SPARSE_RESULTS: Step = Step {
    name: "sparse-results",
    purpose: "copy back what each generated sparse kernel writes",
    action: Action::Rewrite(sparse_results::copy_back),
};

const SPARSE_CALLS: Step = Step {
    name: "sparse-calls",
    purpose: "turn sparse products into calls of the library",
    action: Action::Passes(|_, _| {
        of(&["prepare-sparse", "sparse-calls", "sparse-storage", "finish-sparse"])
    }),
};
