//! Finds the runtime library that programs are run with.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, ensure};

const FILE_NAME: &str = "libmgpu_oneapi.so";

/// `MGPU_LIBRARY`, or else the library beside this executable or in `../lib`.
pub fn find() -> Result<PathBuf> {
    if let Some(named) = env::var_os("MGPU_LIBRARY").filter(|value| !value.is_empty()) {
        // Links stay unresolved: the name that the library is loaded under picks a back end.
        let named = path::absolute(named)?;
        ensure!(
            named.is_file(),
            "MGPU_LIBRARY names {}, which is not a file",
            named.display()
        );
        return Ok(named);
    }
    let executable = env::current_exe().context("cannot tell where mgpu is installed")?;
    let folder = executable.parent().unwrap_or(&executable);
    let prefix = folder.parent().unwrap_or(folder);
    [folder.into(), prefix.join("lib"), prefix.join("lib64")]
        .into_iter()
        .map(|folder: PathBuf| folder.join(FILE_NAME))
        .find(|candidate| candidate.is_file())
        .with_context(|| {
            format!(
                "{FILE_NAME} is neither in {} nor in {}; set MGPU_LIBRARY to its path",
                folder.display(),
                prefix.join("lib").display()
            )
        })
}
