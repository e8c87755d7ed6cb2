//! The shim works with one major version of the SYCL runtime: the one that it was built against.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::error::{Error, Result};

const MAJOR: &str = env!("MGPU_SYCL_MAJOR");

/// Two runtimes share their symbol names, so the shim could bind to the wrong one.
pub fn refuse_if_another_is_loaded() -> Result<()> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let mut files = (maps.lines()).filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    match files.find(|file| major_of(file).is_some_and(|it| it != MAJOR)) {
        Some(other) => Err(mismatch("the process has loaded", other)),
        None => Ok(()),
    }
}

/// Explains the dynamic linker's `message`, if it missed our runtime where another one is.
pub fn explain(message: &str) -> Option<Error> {
    if !message.contains(&format!("libsycl.so.{MAJOR}: cannot open")) {
        return None;
    }
    let folders = env::var_os("LD_LIBRARY_PATH")?;
    let others = |folder: PathBuf| {
        let files = fs::read_dir(folder).ok()?.flatten().map(|it| it.path());
        (files.filter(|file| major_of(file).is_some_and(|it| it != MAJOR))).min()
    };
    let other = env::split_paths(&folders).find_map(others)?;
    Some(mismatch("LD_LIBRARY_PATH has only", &other))
}

fn major_of(file: &Path) -> Option<&str> {
    let version = file.file_name()?.to_str()?.strip_prefix("libsycl.so.")?;
    version.split('.').next()
}

fn mismatch(finding: &str, other: &Path) -> Error {
    Error::new(
        format!(
            "this library was built against libsycl.so.{MAJOR}, and {finding} another major \
             version: {}",
            other.display()
        ),
        format!(
            "rebuild it with MGPU_SYCL_ROOT set to that oneAPI, or use a oneAPI that has \
             libsycl.so.{MAJOR}; the other back ends need neither"
        ),
    )
}
