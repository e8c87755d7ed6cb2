//! From outlined kernels to SPIR-V, and from host code to the LLVM dialect.

use mlir_tree::Module;

use crate::kernel::{attributes, compile};
use crate::passes::{of, when};
use crate::plan::{Action, Step};
use crate::{diagnose, views};

pub const LLVM: &[Step] = &[
    Step {
        name: "subgroups",
        purpose: "give each kernel its subgroup size",
        action: Action::Rewrite(attributes::set_subgroup_size),
    },
    Step {
        name: "memory-spaces",
        purpose: "number the address spaces",
        action: Action::Rewrite(attributes::number_address_spaces),
    },
    Step {
        name: "to-llvm",
        purpose: "convert kernels and host code to the LLVM dialect",
        action: Action::Passes(|module, _| {
            let kernels = [
                of(&["expand"]),
                when(lacks_target(module), &["attach-xevm"]),
                of(&["kernels-to-llvm", "control-flow"]),
                when(module.mentions("#gpu.address_space"), &["address-spaces"]),
                of(&["launches"]),
            ];
            with_host_passes(module, kernels.concat())
        }),
    },
    CHECK,
    COMPILE,
];

pub const SPIRV: &[Step] = &[
    Step {
        name: "entry-points",
        purpose: "give kernels the attributes that the spirv dialect asks for",
        action: Action::Custom(attributes::prepare_for_spirv),
    },
    Step {
        name: "to-llvm",
        purpose: "convert kernels to the spirv dialect, and host code to the LLVM dialect",
        action: Action::Passes(|module, _| {
            let kernels = [
                when(lacks_target(module), &["attach-spirv"]),
                of(&["kernels-to-spirv", "expand", "control-flow", "bare-launches"]),
            ];
            with_host_passes(module, kernels.concat())
        }),
    },
    CHECK,
    COMPILE,
];

const CHECK: Step = Step {
    name: "check",
    purpose: "refuse the ops that no conversion took",
    action: Action::Rewrite(|module| diagnose::check_nothing_is_left(module)),
};

const COMPILE: Step = Step {
    name: "compile",
    purpose: "compile each gpu.module to SPIR-V",
    action: Action::Custom(compile::compile),
};

fn lacks_target(module: &Module) -> bool {
    module.ops().any(|op| op.name == "gpu.module" && views::targets(op).is_empty())
}

fn with_host_passes(module: &Module, kernels: Vec<String>) -> Vec<String> {
    let is_async = views::has_dialect(module, "async");
    [when(is_async, &["async-functions"]), kernels, when(is_async, &["async"]), of(&["to-llvm"])]
        .concat()
}
