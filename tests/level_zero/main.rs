//! What only the strict driver can show of the Level Zero back end: several devices, native
//! binaries, missing extensions, failing calls, and which calls are made at all.

mod calls;
mod devices;
mod failures;
#[allow(dead_code, reason = "the ABI tests use the rest")]
#[path = "../abi/fixtures.rs"]
mod fixtures;
mod gpu_rules;
mod memory;
mod modules;
mod printf;
#[path = "../support/mod.rs"]
mod support;
mod trace;
mod workload;

use support::{Case, Target};

fn main() {
    let groups = [
        ("calls", calls::cases()),
        ("devices", devices::cases()),
        ("failures", failures::cases()),
        ("gpu_rules", gpu_rules::cases()),
        ("memory", memory::cases()),
        ("modules", modules::cases()),
        ("printf", printf::cases()),
    ];
    let on_strict = |cases: Vec<Case>| cases.into_iter().map(|case| case.only(Target::is_strict));
    support::run(groups.map(|(name, cases)| (name, on_strict(cases).collect())).into());
}
