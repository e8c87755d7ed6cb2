//! The sparse library calls, through the C ABI. The CPU targets run the kernels shaped for CPUs,
//! and the strict driver those shaped for GPUs.

mod calls;
mod device;
mod errors;
mod model;
mod products;
mod spgemm;
#[path = "../support/mod.rs"]
mod support;
mod trials;
mod two_of_four;
mod types;

use support::{Case, Target};

/// A property test on every target, under the checker's guards, and on a device without f64.
fn everywhere(case: Case) -> Vec<Case> {
    let checked = case.clone().suffixed("checked").env("MGPU_CHECK", "1");
    let without_f64 = case.clone().suffixed("without_f64");
    vec![
        case,
        checked.only(Target::is_opencl_cpu),
        without_f64.only(Target::is_strict).env("STRICT_WITHOUT", "fp64"),
    ]
}

fn main() {
    support::run(vec![
        ("products", products::cases()),
        ("spgemm", spgemm::cases()),
        ("two_of_four", two_of_four::cases()),
        ("errors", errors::cases()),
    ]);
}
