//! Compiles the C of `mgpuTry` and, when oneAPI is at hand, the SYCL shim: a shared object that the
//! library carries.

use std::path::{Path, PathBuf};
use std::{env, fs};

const SHIM: &str = "ffi/sycl-shim";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_sycl)");
    println!("cargo::rerun-if-changed={SHIM}");
    // Driver threads and our exit handler outlive any dlclose.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    // CMakeLists.txt and ./dev name their links after the same number.
    let major = env!("CARGO_PKG_VERSION_MAJOR");
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libmgpu_oneapi.so.{major}");

    println!("cargo::rerun-if-changed=ffi/guard.c");
    cc::Build::new().file("ffi/guard.c").std("c11").compile("mgpu_guard");

    let strict = variable("MGPU_STRICT_BUILD").is_some();
    let named = variable("MGPU_SYCL_ROOT");
    if named.as_deref() == Some(Path::new("off")) {
        return;
    }
    let Some(root) = sycl_root(named) else {
        let missing = "no SYCL headers: set MGPU_SYCL_ROOT to a oneAPI compiler folder";
        assert!(!strict, "{missing}");
        println!("cargo::warning=building without the SYCL back end; {missing}");
        return;
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let major = sycl_major_version(&root);
    println!("cargo::rustc-env=MGPU_SYCL_MAJOR={major}");
    compile_shim(&root, &out, strict);
    bind_shim(&out);
    println!("cargo::rustc-cfg=has_sycl");
}

fn variable(name: &str) -> Option<PathBuf> {
    println!("cargo::rerun-if-env-changed={name}");
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// `CMPLR_ROOT` is what oneAPI's `setvars.sh` sets.
fn sycl_root(named: Option<PathBuf>) -> Option<PathBuf> {
    let has_headers = |root: &PathBuf| root.join("include/sycl/sycl.hpp").is_file();
    match named {
        Some(root) => {
            let shown = root.display();
            assert!(has_headers(&root), "MGPU_SYCL_ROOT={shown} has no include/sycl/sycl.hpp");
            Some(root)
        }
        None => variable("CMPLR_ROOT").filter(has_headers),
    }
}

/// The number in libsycl's soname.
fn sycl_major_version(root: &Path) -> u32 {
    let header = root.join("include/sycl/version.hpp");
    // A new oneAPI in the same folder may bring a new soname.
    println!("cargo::rerun-if-changed={}", header.display());
    let text = fs::read_to_string(&header).unwrap_or_default();
    text.lines()
        .find_map(|line| line.strip_prefix("#define __LIBSYCL_MAJOR_VERSION"))
        .and_then(|number| number.trim().parse().ok())
        .unwrap_or_else(|| panic!("{} gives no major version", header.display()))
}

fn compile_shim(root: &Path, out: &Path, strict: bool) {
    // `cc` itself makes only static archives, so we take its compiler and flags.
    let mut command = cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(2)
        .debug(false)
        .warnings(true)
        .extra_warnings(true)
        .warnings_into_errors(strict)
        .define("SYCL_DISABLE_FSYCL_SYCLHPP_WARNING", None)
        .define("CL_TARGET_OPENCL_VERSION", "300")
        .get_compiler()
        .to_command();
    command
        .args(["-shared", "-s", "-fvisibility=hidden", "-Wl,-z,defs", "-isystem"])
        .arg(root.join("include"))
        .arg(Path::new(SHIM).join("shim.cpp"))
        .arg("-L")
        .arg(root.join("lib"))
        .args(["-lsycl", "-o"])
        .arg(out.join("shim.so"));
    let status = command.status().expect("cannot run the C++ compiler");
    assert!(status.success(), "the SYCL shim failed to build: {command:?}");
}

fn bind_shim(out: &Path) {
    bindgen::builder()
        .header(format!("{SHIM}/shim.h"))
        .allowlist_item("(mgpu_sycl|MGPU_SYCL)_.*")
        .dynamic_library_name("Shim")
        .dynamic_link_require_all(true)
        .prepend_enum_name(false)
        .wrap_unsafe_ops(true)
        .generate()
        .expect("cannot bind the shim")
        .write_to_file(out.join("shim.rs"))
        .expect("cannot write the shim's bindings");
}
