//! A driver that lacks a feature, fails a call, or loses its device.

use std::{env, fs};

use crate::case;
use crate::support::{Case, Child, Outcome};
use crate::trace::{self, Calls};
use crate::workload::{OUTPUT, WRAPPING, workload};

const FEATURES: [&str; 9] = [
    "init-drivers",
    "default-context",
    "page-mapping",
    "argument-sizes",
    "relaxed-limits",
    "ip-version",
    "float-atomics",
    "kernel-group-size",
    "fp64",
];

/// The calls at which a real driver reports that a kernel has brought the device down.
const LOSS_POINTS: [&str; 6] = [
    "zeCommandListAppendLaunchKernel",
    "zeCommandListHostSynchronize",
    "zeEventHostSynchronize",
    "zeEventQueryStatus",
    "zeMemAllocDevice",
    "zeModuleCreate",
];

const CODES: [&str; 3] = ["unknown", "out-of-device-memory", "device-lost"];

/// Settings under which the workload takes different paths through the back end.
const MODES: [(&str, &[(&str, &str)]); 2] = [
    ("current", &[]),
    (
        "old_driver_profiled",
        &[("STRICT_WITHOUT", "init-drivers,default-context,page-mapping"), ("MGPU_PROFILE", "1")],
    ),
];

pub fn cases() -> Vec<Case> {
    let succeeds = |case: Case| case.judge(|child| assert_right(&child.run()));
    let without = |name, list: &str| {
        succeeds(case!(workload).suffixed(&format!("without_{name}")).env("STRICT_WITHOUT", list))
    };
    let mut cases = vec![without("anything", &FEATURES.join(","))];
    cases.extend(FEATURES.map(|feature| without(feature, feature)));
    let wrapped = succeeds(case!(workload).suffixed("under_a_loader_that_wraps_handles"));
    cases.push(WRAPPING.iter().fold(wrapped, |case, (name, value)| case.env(name, value)));
    cases.extend(LOSS_POINTS.map(|function| {
        case!(workload)
            .suffixed(&format!("lost_in_{function}"))
            .env("STRICT_FAIL", &format!("{function}:1:device-lost"))
            .fails(&["the device was lost", "Strict test GPU", "dmesg"])
    }));
    for (index, (mode, variables)) in MODES.into_iter().enumerate() {
        let case = case!(workload).suffixed(&format!("each_call_fails::{mode}"));
        let case = variables.iter().fold(case, |case, (name, value)| case.env(name, value));
        cases.push(case.judge(move |child| fail_each_call(child, index)));
    }
    cases
}

fn assert_right(outcome: &Outcome) {
    outcome.assert_success();
    assert_eq!(outcome.stdout, OUTPUT);
}

/// The quick form fails one call of each function with one code, both picked by `seed`. With
/// `MGPU_TEST_EXHAUSTIVE`, every call fails with every code, alone and with all later ones.
fn fail_each_call(child: &Child, seed: usize) {
    let path = child.scratch().join("trace");
    // The first run fills the module cache, so that the second makes the calls of all later ones.
    for _ in 0..2 {
        fs::write(&path, "").unwrap();
        assert_right(&child.run_with(&[(trace::VARIABLE, path.to_str().unwrap())]));
    }
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let mut runs = 0;
    for (function, count) in Calls::read(&path).0 {
        let mut plans = Vec::new();
        for call in 1..=count {
            for later in ["", "+"] {
                plans.extend(CODES.map(|code| format!("{function}:{call}{later}:{code}")));
            }
        }
        if env::var_os("MGPU_TEST_EXHAUSTIVE").is_none() {
            plans = random.choose_multiple(plans, 1);
        }
        for plan in plans {
            eprintln!("STRICT_FAIL={plan}");
            let outcome = child.run_with(&[("STRICT_FAIL", &plan)]);
            if outcome.status.success() {
                assert_right(&outcome);
            } else {
                outcome.assert_error(&[]);
            }
            runs += 1;
        }
    }
    assert!(runs > 30, "the workload calls only {runs} functions");
}
