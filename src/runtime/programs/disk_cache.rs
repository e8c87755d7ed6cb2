//! Built modules on disk. Nothing here can fail a program: any trouble costs a rebuild.
//!
//! An entry is named by the hash of all that went into the build, and holds a hash of its name and
//! binary, then the binary. It is written under another name and renamed, so readers see all of it
//! or none, and a damaged one fails its hash.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::backend::DeviceInfo;

/// Beyond either limit, the entries used longest ago go.
pub const MAX_BYTES: u64 = 256 << 20;
const MAX_ENTRIES: usize = 4096;
const ENTRY_SUFFIX: &str = ".bin";
const PARTIAL_PREFIX: &str = "mgpu-partial-";
/// A partial file this old was left by a process that was killed.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub struct Entry<'a> {
    folder: &'a Path,
    key: blake3::Hash,
}

impl<'a> Entry<'a> {
    pub fn new(folder: &'a Path, module: &[u32], device: &DeviceInfo, flags: &[u8]) -> Self {
        let mut hasher = blake3::Hasher::new();
        let texts = [&device.name, &device.model, &device.driver].map(String::as_bytes);
        for part in texts.into_iter().chain([flags, bytemuck::cast_slice(module)]) {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        Self { folder, key: hasher.finalize() }
    }

    pub fn with_key(folder: &'a Path, key: [u8; 32]) -> Self {
        Self { folder, key: key.into() }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}{ENTRY_SUFFIX}", self.key))
    }

    fn checksum(&self, binary: &[u8]) -> blake3::Hash {
        blake3::keyed_hash(self.key.as_bytes(), binary)
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        // Without the flag, a FIFO under the entry's name would block.
        let mut options = File::options();
        let file = options.read(true).custom_flags(libc::O_NONBLOCK).open(self.path()).ok()?;
        let size = file.metadata().ok().filter(Metadata::is_file)?.len().min(MAX_BYTES);
        let (mut checksum, mut binary) = ([0; blake3::OUT_LEN], Vec::with_capacity(size as usize));
        (&file).read_exact(&mut checksum).ok()?;
        (&file).take(size).read_to_end(&mut binary).ok()?;
        // The time of the last use decides what goes first.
        let _ = file.set_modified(SystemTime::now());
        (self.checksum(&binary) == checksum).then_some(binary)
    }

    pub fn write(&self, binary: &[u8]) -> io::Result<()> {
        // Entries are code that the driver runs, so the folder is private.
        DirBuilder::new().recursive(true).mode(0o700).create(self.folder)?;
        let mut partial = tempfile::NamedTempFile::with_prefix_in(PARTIAL_PREFIX, self.folder)?;
        partial.write_all(self.checksum(binary).as_bytes())?;
        partial.write_all(binary)?;
        partial.persist(self.path())?;
        trim(self.folder)
    }
}

/// A file of ours in the cache folder.
pub struct Stored {
    pub path: PathBuf,
    pub bytes: u64,
    pub is_partial: bool,
    used: SystemTime,
}

/// Lists our files and no others: the folder may be one that the user keeps more in.
pub fn list(folder: &Path) -> io::Result<Vec<Stored>> {
    let describe = |item: io::Result<fs::DirEntry>| {
        let item = item.ok()?;
        let name = item.file_name().into_string().ok()?;
        let is_partial = name.starts_with(PARTIAL_PREFIX);
        if !is_partial {
            blake3::Hash::from_hex(name.strip_suffix(ENTRY_SUFFIX)?).ok()?;
        }
        let metadata = item.metadata().ok().filter(Metadata::is_file)?;
        let used = metadata.modified().ok()?;
        Some(Stored { path: item.path(), bytes: metadata.len(), is_partial, used })
    };
    Ok(fs::read_dir(folder)?.filter_map(describe).collect())
}

fn trim(folder: &Path) -> io::Result<()> {
    let mut files = list(folder)?;
    files.sort_by_key(|file| std::cmp::Reverse(file.used));
    let (mut bytes, mut entries) = (0, 0);
    for file in files {
        let goes = if file.is_partial {
            file.used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER)
        } else {
            bytes += file.bytes;
            entries += 1;
            bytes > MAX_BYTES || entries > MAX_ENTRIES
        };
        if goes {
            // Another process may have been first.
            let _ = fs::remove_file(file.path);
        }
    }
    Ok(())
}
