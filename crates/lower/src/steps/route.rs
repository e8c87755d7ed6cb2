//! From outlined kernels to SPIR-V, and from host code to the LLVM dialect.

use mlir_tree::Module;

use crate::kernel::{
    arguments, atomics, collectives, compile, divergence, memory, mma, printing, spirv_route,
    subgroups, targets, warps,
};
use crate::legalize::{self, interface};
use crate::numeric::{complex, math, small_floats, vectors};
use crate::passes::{of, when};
use crate::plan::{Action, Step, rewrite};
use crate::{diagnose, views};

pub const LLVM: &[Step] = &[
    rewrite(
        "targets",
        "drop other vendors' targets, and refuse their ops and recursion",
        targets::retarget,
    ),
    Step {
        name: "unoptimized",
        purpose: "keep LLVM's optimizer away from the kernels",
        action: Action::Custom(targets::turn_off_optimizer),
    },
    VECTORS,
    EXPAND_MEMREFS,
    rewrite(
        "kernel-memory",
        "give workgroup and private memory a size and an address space",
        memory::place,
    ),
    rewrite(
        "unranked",
        "pass unranked memrefs to kernels as ranked ones",
        arguments::rank_arguments,
    ),
    rewrite("warps", "run each gpu.warp_execute_on_lane_0 in its first lane", warps::lower),
    rewrite("subgroups", "choose each kernel's subgroup size", subgroups::choose_sizes),
    rewrite(
        "divergence",
        "move block-wide reductions out of diverging branches",
        divergence::hoist_reductions,
    ),
    rewrite("mma", "spread each gpu.subgroup_mma matrix over the lanes", mma::lower),
    rewrite(
        "collectives",
        "turn reductions and shuffles into the device's subgroup ops",
        collectives::lower,
    ),
    rewrite("ids", "compute the ids and sizes that the device lacks", subgroups::lower_ids),
    Step {
        name: "atomics",
        purpose: "turn the atomics that devices lack into loops",
        action: Action::Custom(atomics::lower),
    },
    rewrite(
        "printing",
        "turn cf.assert and vector.print into gpu.printf, and widen its arguments",
        printing::lower,
    ),
    EXTREMA,
    SINES,
    EXPAND,
    rewrite("math", "call OpenCL's and C's math functions", math::lower),
    rewrite("small-floats", "compute with bf16 and smaller floats as f32", small_floats::emulate),
    Step {
        name: "to-llvm",
        purpose: "convert kernels and host code to the LLVM dialect, and inline the kernels' calls",
        action: Action::Passes(|module, _| {
            let kernels = [
                when(lacks_target(module), &["attach-xevm"]),
                of(&["expand-arith", "kernels-to-llvm"]),
                when(views::has_dialect(module, "xevm"), &["xevm-to-llvm"]),
            ];
            [with_host_passes(module, kernels.concat(), "launches"), of(&["inline-kernels"])]
                .concat()
        }),
    },
    CHECK,
    rewrite("interface", "make kernels and launches agree on what is passed", interface::agree),
    rewrite("split", "take structs and illegal vectors apart", legalize::split_values),
    rewrite(
        "pointers",
        "reserve private memory, and give each pointer its address space",
        legalize::place_memory,
    ),
    rewrite("scalars", "hold integers of odd widths in legal ones", legalize::size_scalars),
    Step {
        name: "branches",
        purpose: "convert the branches and loops that the last steps made",
        action: Action::Passes(|module, _| {
            when(views::has_dialect(module, "scf"), &["kernel-branches"])
        }),
    },
    COMPILE,
];

pub const SPIRV: &[Step] = &[
    Step {
        name: "faults",
        purpose: "guard loops that may have no trips, and refuse what this route gets wrong",
        action: Action::Custom(spirv_route::avoid_faults),
    },
    rewrite("subgroups", "choose each kernel's subgroup size", subgroups::choose_sizes),
    Step {
        name: "entry-points",
        purpose: "give kernels the attributes that the spirv dialect asks for",
        action: Action::Custom(spirv_route::prepare_for_spirv),
    },
    Step {
        name: "to-spirv",
        purpose: "convert kernels to the spirv dialect",
        action: Action::Passes(|module, _| {
            [when(lacks_target(module), &["attach-spirv"]), of(&["kernels-to-spirv"])].concat()
        }),
    },
    // Any later pass would merge the arms of a branch, of which the serializer then writes one.
    COMPILE,
    VECTORS,
    rewrite("math", "call C's math functions on the host", math::lower_on_host),
    Step {
        name: "to-llvm",
        purpose: "convert host code to the LLVM dialect",
        action: Action::Passes(|module, _| {
            with_host_passes(module, of(&["expand"]), "bare-launches")
        }),
    },
    CHECK,
];

pub const EXPAND_MEMREFS: Step = Step {
    name: "expand-memrefs",
    purpose: "write memref.realloc and memref.reshape with simpler ops",
    action: Action::Passes(|module, _| {
        let has_any =
            ["memref.realloc", "memref.reshape"].iter().any(|it| views::has_op(module, it));
        when(has_any, &["expand-memrefs"])
    }),
};

pub const VECTORS: Step = rewrite(
    "vectors",
    "write out the vector and complex ops that the passes leave",
    vectors::prepare,
);

pub const EXTREMA: Step =
    rewrite("extrema", "keep the signs of zeros in maximumf and minimumf", math::keep_extrema);

pub const SINES: Step =
    rewrite("sines", "write complex.sin and complex.cos with sinh and cosh", complex::expand_sines);

pub const EXPAND: Step = Step {
    name: "expand",
    purpose: "write complex, vector and some arith ops with simpler ones",
    action: Action::Passes(|module, _| {
        [when(views::has_dialect(module, "vector"), &["expand-vectors"]), of(&["expand"])].concat()
    }),
};

pub const CHECK: Step = rewrite("check", "refuse the ops that no conversion took", |module| {
    diagnose::check_nothing_is_left(module)
});

const COMPILE: Step = Step {
    name: "compile",
    purpose: "compile each gpu.module to SPIR-V",
    action: Action::Custom(compile::compile),
};

fn lacks_target(module: &Module) -> bool {
    module.ops().any(|op| op.name == "gpu.module" && views::targets(op).is_empty())
}

/// An `async.execute` holds one block, so its loops can become branches only once it is a function.
/// But its tokens must be converted before that, and the branches' tokens after.
fn with_host_passes(module: &Module, kernels: Vec<String>, launches: &str) -> Vec<String> {
    let is_async = views::has_dialect(module, "async");
    [
        when(is_async, &["async-functions"]),
        kernels,
        of(&["addresses"]),
        when(is_async, &[launches, "async"]),
        of(&["control-flow", launches, "to-llvm"]),
    ]
    .concat()
}
