//! The baselines: the same calls, written by hand on one driver.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::library::Mgpu;

/// The baseline for a back end, which [`build`] has built.
pub fn open(backend: &str) -> Mgpu {
    // Intel's libimf, which the OpenCL loader needs, crashes in a process without libm.
    // SAFETY: loading the C maths library has no precondition.
    unsafe { libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
    Mgpu::open(&plain_path(backend))
}

fn plain_path(backend: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("libplain_{backend}.so"))
}

/// Compiles `plain/BACKEND.cpp`, linking it to `libraries`.
pub fn build(backend: &str, libraries: &[&str]) {
    let oneapi = PathBuf::from(std::env::var_os("MGPU_SYCL_ROOT").expect("run ./dev bench"));
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/runtime/plain");
    let status = Command::new("g++")
        .args(["-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"])
        .args(["-DSYCL_DISABLE_FSYCL_SYCLHPP_WARNING", "-DCL_TARGET_OPENCL_VERSION=300"])
        .arg("-isystem")
        .arg(oneapi.join("include"))
        .arg(sources.join(format!("{backend}.cpp")))
        .arg("-L")
        .arg(oneapi.join("lib"))
        .args(libraries)
        .arg("-o")
        .arg(plain_path(backend))
        .status();
    assert!(status.unwrap().success(), "the plain wrapper failed to build");
}
