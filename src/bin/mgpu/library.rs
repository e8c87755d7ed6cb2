//! Finds the runtime library that programs are run with.

use std::env;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

const FILE_NAME: &str = "libmgpu_oneapi.so";
static CARRIED: &[u8] = embed_library::embed_library!();

/// A path that holds for this process, and for the program that it becomes.
pub fn find() -> Result<PathBuf> {
    match installed()? {
        Some(path) => Ok(path),
        None => memory_file(carried()?)
            .context("cannot unpack the library into a memory file; set MGPU_LIBRARY to its path"),
    }
}

/// A path that outlives this process.
pub fn find_lasting() -> Result<PathBuf> {
    if let Some(path) = installed()? {
        return Ok(path);
    }
    let cache = mgpu_oneapi::cache_status()?.context(
        "the library needs a file, and the cache that would hold it is off; set MGPU_CACHE_DIR to \
         a folder, or MGPU_LIBRARY to an installed library",
    )?;
    let content = carried()?;
    let build = format!("library-{:.16}", blake3::hash(content).to_hex().as_str());
    let folder = path::absolute(cache.folder)?.join(build);
    store(&folder, content).with_context(|| {
        format!(
            "cannot unpack the library into {}; set MGPU_CACHE_DIR or MGPU_LIBRARY",
            folder.display()
        )
    })
}

/// `MGPU_LIBRARY`, or else the library beside this executable or in `../lib`.
fn installed() -> Result<Option<PathBuf>> {
    if let Some(named) = env::var_os("MGPU_LIBRARY").filter(|value| !value.is_empty()) {
        // Links stay unresolved: the name that the library is loaded under picks a back end.
        let named = path::absolute(named)?;
        ensure!(named.is_file(), "MGPU_LIBRARY names {}, which is not a file", named.display());
        return Ok(Some(named));
    }
    let executable = env::current_exe().context("cannot tell where mgpu is installed")?;
    let folder = executable.parent().unwrap_or(&executable);
    let prefix = folder.parent().unwrap_or(folder);
    Ok([folder.into(), prefix.join("lib"), prefix.join("lib64")]
        .into_iter()
        .map(|folder: PathBuf| folder.join(FILE_NAME))
        .find(|candidate| candidate.is_file()))
}

fn carried() -> Result<&'static [u8]> {
    ensure!(
        !CARRIED.is_empty(),
        "this mgpu was built without its copy of {FILE_NAME}; set MGPU_LIBRARY to its path"
    );
    Ok(CARRIED)
}

/// The path of a nameless file that is never closed, not even by `exec`.
pub fn memory_file(content: &[u8]) -> io::Result<PathBuf> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"mgpu".as_ptr(), 0) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is open, and nothing else owns it.
    let mut file = unsafe { File::from_raw_fd(descriptor) };
    file.write_all(content)?;
    Ok(format!("/proc/self/fd/{}", file.into_raw_fd()).into())
}

fn store(folder: &Path, content: &[u8]) -> io::Result<PathBuf> {
    let path = folder.join(FILE_NAME);
    if !fs::read(&path).is_ok_and(|stored| stored == content) {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // Another process may be loading the file, so it appears whole or not at all.
        let mut partial = tempfile::NamedTempFile::new_in(folder)?;
        partial.write_all(content)?;
        partial.persist(&path)?;
    }
    Ok(path)
}
