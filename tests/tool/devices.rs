use serde_json::{Value, json};

use super::*;

/// Why `backend` has no device, and the fix.
fn explanation(command: &mut Command, backend: &str) -> String {
    let survey: Value = serde_json::from_str(&command.outcome().stdout).unwrap();
    let mut absent = survey["unavailable"].as_array().unwrap().iter();
    let entry = absent.find(|it| it["backend"] == backend).unwrap_or_else(|| panic!("{survey}"));
    format!("{} {}", entry["reason"], entry["fix"])
}

fn without_opencl_drivers(scratch: &Scratch, arguments: &[&str]) -> Command {
    fs::create_dir_all(scratch.path("vendors")).unwrap();
    let mut command = scratch.mgpu(arguments);
    command.env_remove("OCL_ICD_FILENAMES").env("OCL_ICD_VENDORS", scratch.path("vendors"));
    command
}

/// A library that exists, but needs `libgone.so`, which does not.
fn unloadable_library(scratch: &Scratch, name: &str) -> PathBuf {
    let compile = format!(
        "cc -shared -xc /dev/null -o libgone.so && \
         cc -shared -xc /dev/null -o {name} -Wl,--no-as-needed -L. -lgone && rm libgone.so"
    );
    scratch.command("sh").args(["-c", &compile]).succeeds();
    scratch.path(name)
}

fn library_path(first: &[&Path]) -> std::ffi::OsString {
    let rest = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let first = first.iter().map(|folder| folder.to_path_buf());
    env::join_paths(first.chain(env::split_paths(&rest))).unwrap()
}

#[test]
fn devices_are_listed_and_tested_and_one_is_the_default() {
    let scratch = Scratch::new();
    let survey = scratch.mgpu(&["devices", "--json", "--test", "--device", "sycl:cpu"]).json();
    let devices = survey["devices"].as_array().unwrap();
    let defaults: Vec<_> = devices.iter().filter(|it| it["default"] == true).collect();
    let [default] = defaults[..] else { panic!("{survey}") };
    assert_eq!((&default["backend"], &default["kind"]), (&json!("sycl"), &json!("cpu")));
    assert!(default["memory_bytes"].as_u64().unwrap() > 0);
    assert!(default["abilities"].as_array().unwrap().contains(&json!("system-usm")));
    assert!(
        devices.len() >= 2 && devices.iter().all(|it| it["test"]["passed"] == true),
        "{survey}"
    );

    let text = scratch.mgpu(&["devices"]).succeeds();
    let marked = text.lines().find(|line| line.ends_with("(default)")).unwrap();
    assert!(marked.starts_with("opencl:"), "{text}");
    assert_contains(&text, &[default["driver"].as_str().unwrap()]);
}

#[test]
fn a_failed_test_fails_the_command() {
    let scratch = Scratch::new();
    let outcome =
        scratch.mgpu(&["devices", "--test"]).env("MGPU_BUILD_FLAGS", "-no-such-flag").outcome();
    assert_eq!(outcome.status, Some(1));
    assert_contains(&outcome.stdout, &["FAILED", "failed to build"]);
    assert_contains(&outcome.stderr, &["the test failed on"]);
}

#[test]
fn no_device_gives_status_1_and_reasons() {
    let scratch = Scratch::new();
    let outcome = without_opencl_drivers(&scratch, &["devices"])
        .env("ZE_ENABLE_ALT_DRIVERS", "/gone.so")
        .outcome();
    assert_eq!((outcome.status, outcome.stderr.as_str()), (Some(1), "mgpu: no usable device\n"));
    assert_contains(
        &outcome.stdout,
        &["sycl: no device", "level_zero: no device", "no OpenCL driver"],
    );
    scratch.mgpu(&["devices", "--device", "opencl:99"]).fails_with(&["no usable device matches"]);
}

#[test]
fn an_opencl_driver_that_fails_to_load_is_explained_by_the_library_too() {
    let scratch = Scratch::new();
    let driver = unloadable_library(&scratch, "libdriver.so");
    scratch.write("vendors/broken.icd", format!("{}\n", driver.display()));
    let words = ["libdriver.so fails to load: libgone.so: cannot open", "LD_LIBRARY_PATH"];
    assert_contains(
        &explanation(&mut without_opencl_drivers(&scratch, &["devices", "--json"]), "opencl"),
        &words,
    );
    without_opencl_drivers(&scratch, &["run", &in_repository("examples/hello.mlir")])
        .fails_with(&words);
}

#[test]
fn level_zero_tells_a_broken_loader_from_a_broken_driver() {
    let scratch = Scratch::new();
    let loader = PathBuf::from(env::var_os("MGPU_TEST_ZE_LOADER_DIR").expect("run ./dev test"));
    let explain = |folders: &[&Path]| {
        let mut command = scratch.mgpu(&["devices", "--json"]);
        explanation(command.env("LD_LIBRARY_PATH", library_path(folders)), "level_zero")
    };
    unloadable_library(&scratch, "libze_intel_gpu.so.1");
    unloadable_library(&scratch, "libze_intel_gpu_legacy1.so.1");
    let words = ["driver libze_intel_gpu.so.1 fails to load: libgone.so"];
    assert_contains(&explain(&[&loader, scratch.0.path()]), &words);
    unloadable_library(&scratch, "libze_loader.so.1");
    assert_contains(&explain(&[scratch.0.path()]), &["loader fails to load", "libgone.so"]);
}

#[test]
fn a_selector_that_hides_every_device_is_named() {
    let scratch = Scratch::new();
    let explain = |selector| {
        explanation(
            scratch.mgpu(&["devices", "--json"]).env("ONEAPI_DEVICE_SELECTOR", selector),
            "sycl",
        )
    };
    assert_contains(&explain("cuda:*"), &["ONEAPI_DEVICE_SELECTOR=cuda:*"]);
    assert_contains(&explain("nonsense"), &["correct ONEAPI_DEVICE_SELECTOR"]);
}
