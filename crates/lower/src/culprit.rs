//! Finds the kernel or the function on which `mlir-opt` crashed, by trying each alone.

use mlir_tree::{Attribute, Module, Op};

use crate::views::{is_kernel, position};

/// Each try takes a process.
const MOST_TRIES: usize = 200;

/// `crashes` runs the same passes on another program.
pub fn find(module: &Module, crashes: impl Fn(&str) -> bool) -> Option<String> {
    let kernels = module.root.children().filter(|op| op.name == "gpu.module");
    let functions =
        module.root.children().filter(|op| op.name == "func.func" && op.body().is_some());
    let crashes_alone = |suspect: &&Op| match &*suspect.name {
        "gpu.module" => crashes(&module.print_alone(suspect)),
        _ => crashes(&module.print_alone(&with_one_body(&module.root, suspect))),
    };
    let mut suspects = kernels.chain(functions).take(MOST_TRIES);
    suspects.find(crashes_alone).map(|culprit| describe(module, culprit))
}

fn with_one_body(root: &Op, kept: &Op) -> Op {
    let mut root = root.clone();
    for other in
        root.children_mut().filter(|op| op.name == "func.func" && op.symbol() != kept.symbol())
    {
        other.regions[0].blocks.clear();
        other.set("sym_visibility", Attribute::string("private"));
    }
    root
}

/// The kernels of a `gpu.module`, or a function, with their source lines.
pub fn describe(module: &Module, op: &Op) -> String {
    let name = |op: &Op| {
        format!("@{} ({})", op.symbol().unwrap_or_default(), position(&module.aliases, op))
    };
    let kernels: Vec<String> = op.children().filter(|op| is_kernel(op)).map(name).collect();
    if kernels.is_empty() { name(op) } else { format!("the kernel {}", kernels.join(", ")) }
}
