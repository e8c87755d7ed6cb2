//! What the tool asks of the library: devices and the cache.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::backend::{self, Backend, DeviceInfo};
use crate::config;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::choice;
use crate::runtime::programs::disk_cache;

/// Each back end with its usable devices, or with the reason why it has none.
pub fn devices() -> Vec<(Backend, Result<Vec<DeviceInfo>>)> {
    let devices_of = |backend| {
        let offers = backend::discover(backend)?;
        Ok(offers.into_iter().flat_map(|offer| offer.devices).collect())
    };
    Backend::ALL.map(|backend| (backend, devices_of(backend))).into()
}

/// The device that a program would start on, with this process's settings.
pub fn default_device() -> Result<DeviceInfo> {
    // Only opening a context shows that a device works, and none can be closed safely.
    static DEFAULT: OnceLock<DeviceInfo> = OnceLock::new();
    if let Some(device) = DEFAULT.get() {
        return Ok(device.clone());
    }
    let mut chosen = choice::choose(config::settings()?)?;
    Ok(DEFAULT.get_or_init(|| chosen.devices.swap_remove(chosen.default)).clone())
}

/// The module cache on disk.
#[derive(Debug)]
#[non_exhaustive]
pub struct CacheStatus {
    pub folder: PathBuf,
    pub entries: usize,
    pub bytes: u64,
    pub max_bytes: u64,
}

/// `None` if the cache is off.
pub fn cache_status() -> Result<Option<CacheStatus>> {
    visit_cache(|_| Ok(()))
}

/// Removes the cache's files, and no others. Returns what it held; `None` if the cache is off.
pub fn clear_cache() -> Result<Option<CacheStatus>> {
    visit_cache(|file| std::fs::remove_file(&file.path))
}

/// What [`write_cache`] has stored under `key`, if it is still there.
pub fn read_cache(key: [u8; 32]) -> Option<Vec<u8>> {
    disk_cache::Entry::with_key(config::settings().ok()?.cache_dir.as_ref()?, key).read()
}

/// Keeps `content` beside the built modules, if there is a cache and it would not crowd them out.
pub fn write_cache(key: [u8; 32], content: &[u8]) {
    if let Ok(Some(folder)) = config::settings().map(|it| &it.cache_dir)
        && content.len() as u64 <= disk_cache::MAX_BYTES / 4 * 3
    {
        // A cache that cannot be written costs only time.
        let _ = disk_cache::Entry::with_key(folder, key).write(content);
    }
}

fn visit_cache(visit: fn(&disk_cache::Stored) -> io::Result<()>) -> Result<Option<CacheStatus>> {
    let Some(folder) = config::settings()?.cache_dir.clone() else {
        return Ok(None);
    };
    // A folder that was never made is an empty cache, and another process may remove a file first.
    fn unless_missing<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
        match outcome {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
            outcome => outcome,
        }
    }
    let unusable = |error| {
        let cause = format!("cannot use the cache in {}: {error}", folder.display());
        Error::of(ErrorKind::Io, cause, "check the folder's permissions, or set MGPU_CACHE_DIR")
    };
    let files = unless_missing(disk_cache::list(&folder)).map_err(unusable)?;
    files.iter().try_for_each(|file| unless_missing(visit(file))).map_err(unusable)?;
    Ok(Some(CacheStatus {
        entries: files.iter().filter(|file| !file.is_partial).count(),
        bytes: files.iter().map(|file| file.bytes).sum(),
        max_bytes: disk_cache::MAX_BYTES,
        folder,
    }))
}
