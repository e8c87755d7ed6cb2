//! Finds `mlir-opt`, and the runner and libraries that belong to it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::{Device, Target};

const OLDEST_VERSION: u32 = 19;
/// The version that install hints name.
const TESTED_VERSION: u32 = 22;

pub struct Toolchain {
    pub mlir_opt: PathBuf,
    /// The major version.
    pub version: u32,
    /// Is asked only when it matters, since an answer may have to start a driver.
    pub device: fn() -> Device,
}

impl Toolchain {
    /// Takes `named`, or else `mlir-opt` or the newest `mlir-opt-N` on `PATH`.
    pub fn find(named: Option<&Path>) -> Result<Toolchain> {
        let found = match named {
            Some(path) if path.components().count() > 1 => is_executable(path).then(|| path.into()),
            Some(name) => on_path(name),
            None => on_path("mlir-opt").or_else(newest_versioned),
        };
        let Some(mlir_opt) = found else {
            bail!(
                "cannot find {}; install the package mlir-{TESTED_VERSION}-tools (Debian, Ubuntu) \
                 or mlir (conda-forge), or put an LLVM build's bin folder on PATH",
                named.unwrap_or("mlir-opt".as_ref()).display()
            );
        };
        let version = version_of(&mlir_opt)?;
        ensure!(
            version >= OLDEST_VERSION,
            "{} is from MLIR {version}, and {OLDEST_VERSION} or later is needed; install the \
             package mlir-{TESTED_VERSION}-tools, or name another with --mlir-opt",
            mlir_opt.display()
        );
        Ok(Toolchain { mlir_opt, version, device: || Device::Gpu })
    }

    pub fn device(&self) -> Device {
        (self.device)()
    }

    pub fn target(&self) -> Target {
        Target { mlir: self.version }
    }

    /// The runner of the same release; MLIR 19 calls it `mlir-cpu-runner`.
    pub fn runner(&self) -> Result<PathBuf> {
        let name = if self.version < 20 { "mlir-cpu-runner" } else { "mlir-runner" };
        let version = self.version;
        Some(resolved(&self.mlir_opt).with_file_name(name))
            .filter(|beside| is_executable(beside))
            .or_else(|| on_path(format!("{name}-{version}")))
            .or_else(|| on_path(name))
            .with_context(|| {
                format!(
                    "cannot find {name}, which belongs beside {}; install the package \
                     mlir-{version}-tools (Debian, Ubuntu) or mlir (conda-forge)",
                    self.mlir_opt.display()
                )
            })
    }

    /// One of MLIR's support libraries, such as `runner_utils`. Packages may hold only the
    /// versioned file.
    pub fn support_library(&self, runner: &Path, name: &str) -> Result<PathBuf> {
        let (file, version) = (format!("libmlir_{name}.so"), self.version);
        let versioned = format!("{file}.{version}.");
        let runner = resolved(runner);
        let prefix = runner.ancestors().nth(2).unwrap_or(&runner);
        let mut folders = vec![prefix.join("lib"), prefix.join("lib64")];
        folders.push(format!("/usr/lib/llvm-{version}/lib").into());
        folders.extend(search_path("LD_LIBRARY_PATH"));
        let in_folder = |folder: &PathBuf| {
            let versions = files_in(folder).filter(|(name, _)| name.starts_with(&versioned));
            let mut candidates = [folder.join(&file)].into_iter().chain(versions.map(|it| it.1));
            candidates.find(|path| path.is_file())
        };
        folders.iter().find_map(in_folder).with_context(|| {
            format!(
                "cannot find {file} in {}; install the package libmlir-{version} (Debian, Ubuntu) \
                 or libmlir (conda-forge)",
                folders[0].display()
            )
        })
    }
}

fn version_of(tool: &Path) -> Result<u32> {
    let output = (Command::new(tool).arg("--version").output())
        .with_context(|| format!("cannot start {}", tool.display()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let major = |(_, rest): (&str, &str)| rest.split('.').next()?.parse().ok();
    text.split_once("LLVM version ").and_then(major).with_context(|| {
        format!(
            "{} --version names no LLVM version: {text}{}",
            tool.display(),
            String::from_utf8_lossy(&output.stderr).trim_end()
        )
    })
}

fn newest_versioned() -> Option<PathBuf> {
    let version = |name: &str| name.strip_prefix("mlir-opt-")?.parse::<u32>().ok();
    // Of equal versions `max_by_key` keeps the last, which must be the first on the path.
    (search_path("PATH").iter().rev().flat_map(|folder| files_in(folder)))
        .filter_map(|(name, path)| Some((version(&name)?, path)))
        .filter(|(_, path)| is_executable(path))
        .max_by_key(|&(version, _)| version)
        .map(|(_, path)| path)
}

fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    let mut candidates = search_path("PATH").into_iter().map(|folder| folder.join(&name));
    candidates.find(|path| is_executable(path))
}

fn search_path(variable: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    env::split_paths(&value).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

fn files_in(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}
