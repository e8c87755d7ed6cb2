//! From outlined kernels to a program that runs on the host alone.

use super::route::CHECK;
use crate::numeric::{math, small_floats};
use crate::passes::{of, when};
use crate::plan::{Action, Step, rewrite};
use crate::reference::{kernels, runtime};
use crate::views::has_dialect;

pub const HOST: &[Step] = &[
    Step {
        name: "host-kernels",
        purpose: "turn launches into loops",
        action: Action::Custom(|stages| {
            let target = stages.toolchain.target();
            stages.rewrite(|module| kernels::move_to_host(module, target))
        }),
    },
    rewrite("host-runtime", "allocate, copy and print on the host", runtime::replace),
    super::route::VECTORS,
    super::route::EXPAND_MEMREFS,
    super::route::EXTREMA,
    super::route::SINES,
    super::route::EXPAND,
    rewrite("math", "call C's math functions", math::lower_on_host),
    rewrite("small-floats", "compute with 8-bit floats as f32", small_floats::emulate_in_reference),
    Step {
        name: "to-llvm",
        purpose: "convert the program to the LLVM dialect",
        action: Action::Passes(|module, _| {
            let host = when(has_dialect(module, "async"), &["async-functions", "async"]);
            [of(&["expand-arith", "addresses"]), host, of(&["control-flow", "to-llvm"])].concat()
        }),
    },
    CHECK,
];
