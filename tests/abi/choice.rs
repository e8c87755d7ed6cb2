//! The choice of device, and the settings. An error's message says which device was in use.

use std::os::unix::process::ExitStatusExt;
use std::thread;

use crate::case;
use crate::fixtures::{shared_words, step};
use crate::support::{Case, Child, Mgpu, NULL, Outcome, Target};

pub fn cases() -> Vec<Case> {
    let choosing = |name, judge: fn(&Child)| Case::new(name, name_the_device).judge(judge);
    let (once, strict) = (Target::is_opencl_cpu, Target::is_strict);
    vec![
        choosing("a_gpu_comes_before_a_cpu", |child| {
            assert!(chosen(child, &[("MGPU_DEVICE", "")]).ends_with("gpu)"));
            assert!(chosen(child, &[("MGPU_DEVICE", " GPU ")]).ends_with("gpu)"));
        })
        .only(strict),
        choosing("sycl_comes_first_among_equals", |child| {
            assert!(chosen(child, &[("MGPU_DEVICE", "cpu")]).starts_with("sycl:"));
        })
        .only(once),
        choosing("the_level_zero_name_puts_level_zero_first", the_level_zero_name).only(strict),
        choosing("the_selector_puts_sycl_first", |child| {
            let selector = ("ONEAPI_DEVICE_SELECTOR", "opencl:cpu");
            let device = chosen(child, &[selector, ("MGPU_DEVICE", "")]);
            assert!(device.starts_with("sycl:") && device.ends_with("cpu)"), "{device}");
            assert!(chosen(child, &[selector]).starts_with("level_zero:0"));
        })
        .only(strict),
        choosing("an_index_picks_the_default_device", |child| {
            assert!(chosen(child, &[("MGPU_DEVICE", "level_zero:1")]).starts_with("level_zero:1"));
        })
        .only(strict),
        choosing("no_match_is_an_error", |child| {
            let outcome = child.run_with(&[("MGPU_DEVICE", "opencl:99")]);
            outcome.assert_error(&["matches MGPU_DEVICE", "has opencl:0"]);
        })
        .only(once),
        choosing("with_no_device_each_back_end_says_why", with_no_device).only(once),
        choosing("a_bad_setting_lists_the_good_values", |child| {
            child.run_with(&[("MGPU_DEVICE", "cuda")]).assert_error(&["\"cuda\"", "level_zero"]);
            child.run_with(&[("MGPU_ALLOC", "x")]).assert_error(&["MGPU_ALLOC", "shared"]);
        })
        .only(once),
        choosing("on_error_can_abort", |child| {
            let outcome = child.run_with(&[("MGPU_ON_ERROR", "abort")]);
            assert_eq!(outcome.status.signal(), Some(libc::SIGABRT));
            assert!(outcome.stderr.starts_with("mgpu: mgpuSetDefaultDevice"));
        })
        .only(once),
        case!(launch_once)
            .suffixed("falling_back_to_a_cpu_prints_one_line")
            .only(once)
            .judge(falling_back),
        case!(launch_once).suffixed("the_log_has_every_call").judge(|child| {
            let outcome = child.run_with(&[("MGPU_LOG", "1")]);
            outcome.assert_success();
            for call in [
                "mgpuMemAlloc(bytes=4, stream=0x0, shared=true)",
                "mgpuMemAlloc = 0x",
                "name=\"step\"",
                "grid=[1, 1, 1]",
                "mgpuStreamSynchronize(",
            ] {
                assert!(outcome.stderr.contains(call), "{}", outcome.stderr);
            }
            assert_eq!(outcome.stdout, "");
        }),
        case!(launch_once)
            .suffixed("build_flags_reach_the_compiler")
            .only(Target::is_cpu)
            .env("MGPU_BUILD_FLAGS", "-no-such-flag")
            .fails(&["failed to build"]),
        case!(a_thread_keeps_its_own_choice).only(strict).fails(&["device: level_zero:1"]),
        case!(other_threads_follow_the_latest_choice).only(strict).fails(&["device: level_zero:1"]),
    ]
}

fn name_the_device(mgpu: &Mgpu) {
    mgpu.set_default_device(-1);
}

fn launch_once(mgpu: &Mgpu) {
    step(mgpu, shared_words(mgpu, 1), 1, 1, NULL);
    mgpu.sync(NULL);
}

fn chosen(child: &Child, variables: &[(&str, &str)]) -> String {
    let outcome = child.run_with(variables);
    outcome.assert_error(&["out of range"]);
    assert!(!outcome.stderr.contains("no GPU"), "{}", outcome.stderr);
    let device = outcome.stderr.lines().find_map(|line| line.strip_prefix("  device: "));
    device.unwrap().to_owned()
}

fn the_level_zero_name(child: &Child) {
    let link = child.scratch().join("libmlir_levelzero_runtime.so");
    std::os::unix::fs::symlink(Mgpu::path(), &link).unwrap();
    let name = ("MGPU_LIBRARY", link.to_str().unwrap());
    assert!(chosen(child, &[name, ("MGPU_DEVICE", "")]).starts_with("level_zero:0"));
    // The order of the report shows the order of the attempts.
    let order = |variables: &[_]| {
        let stderr = without_drivers(child, variables).stderr;
        stderr.find("\n  level_zero:").unwrap() < stderr.find("\n  sycl:").unwrap()
    };
    assert_eq!([order(&[name]), order(&[])], [true, false]);
}

/// Hides every driver from its loader.
fn without_drivers(child: &Child, variables: &[(&str, &str)]) -> Outcome {
    let nowhere = child.scratch().join("nowhere");
    let mut command = child.command();
    for name in ["OCL_ICD_FILENAMES", "OCL_ICD_VENDORS", "ZE_ENABLE_ALT_DRIVERS"] {
        command.env(name, &nowhere);
    }
    Outcome::of(command.env_remove("MGPU_DEVICE").envs(variables.iter().copied()))
}

fn with_no_device(child: &Child) {
    let reasons = ["no usable device", "\n  sycl: ", "\n  level_zero: ", "\n  opencl: ", "fix: "];
    without_drivers(child, &[]).assert_error(&reasons);
    // The library itself needs no driver in order to load.
    without_drivers(child, &[("LD_LIBRARY_PATH", "")]).assert_error(&reasons);
}

fn falling_back(child: &Child) {
    let only_cpu = [("ZE_ENABLE_ALT_DRIVERS", "/nowhere"), ("OCL_ICD_VENDORS", "/nowhere")];
    let outcome = child.run_with(&[only_cpu[0], only_cpu[1], ("MGPU_DEVICE", "")]);
    outcome.assert_success();
    assert!(outcome.stderr.starts_with("mgpu: no GPU found; running on sycl:"), "{outcome:?}");
    assert_eq!(outcome.stderr.lines().count(), 1);
    child.run_with(&[("MGPU_DEVICE", "cpu")]).assert_clean();
}

fn a_thread_keeps_its_own_choice(mgpu: &Mgpu) {
    mgpu.set_default_device(1);
    thread::scope(|scope| drop(scope.spawn(|| mgpu.set_default_device(0))));
    name_the_device(mgpu);
}

fn other_threads_follow_the_latest_choice(mgpu: &Mgpu) {
    mgpu.stream();
    thread::scope(|scope| drop(scope.spawn(|| mgpu.set_default_device(1))));
    name_the_device(mgpu);
}
