//! The table of modules, kept by content. Loading needs no device: it may come from a global
//! constructor, before the program has chosen one.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashMap;

use super::Adapted;
use super::build::Build;
use super::function::Functions;
use super::serials::Serials;
use super::{INDEX_BITS, Image};
use crate::backend::DeviceIndex;
use crate::error::{Error, Result};
use crate::runtime::handle::{Handle, KernelHandle, Kind, ModuleHandle};
use crate::sync::{Mutex, RwLock};

/// Unloaded modules stay built, within these: MLIR 19 and 20 load one around every launch.
const KEPT_BYTES: usize = 128 << 20;
const KEPT_MODULES: usize = 1024;
/// What a module costs us beyond its content, which is held twice.
const BYTES_PER_MODULE: usize = 4 << 10;

pub struct Module {
    pub(super) serial: u64,
    content: Arc<[u8]>,
    pub(super) image: Image,
    /// These two change under the table's write lock.
    loads: AtomicUsize,
    unloaded_at: AtomicU64,
    pub(super) functions: OnceLock<Functions>,
    pub(super) builds: Mutex<Vec<Arc<Build>>>,
    pub(super) adapted: Mutex<Vec<(DeviceIndex, Arc<Adapted>)>>,
    /// An estimate of the memory that it and its builds hold.
    pub(super) bytes: AtomicUsize,
}

#[derive(Default)]
pub struct Modules(pub(super) RwLock<Table>);

#[derive(Default)]
pub(super) struct Table {
    by_content: HashMap<Arc<[u8]>, Arc<Module>>,
    by_serial: Serials,
    /// The modules that nobody has loaded, by when that came about, each with its bytes.
    unloaded: BTreeMap<u64, (Arc<Module>, usize)>,
    unloaded_bytes: usize,
    unloads: u64,
}

/// The process's modules.
pub fn modules() -> &'static Modules {
    static MODULES: LazyLock<Modules> = LazyLock::new(Modules::default);
    &MODULES
}

impl Modules {
    /// The same content gives the same handle, and counts as one more load.
    pub fn load(&self, content: &[u8]) -> Result<ModuleHandle> {
        // Comparing a large module would hold up launches under the write lock.
        let known = self.0.read().by_content.get(content).map(|module| module.serial);
        if let Some(handle) = known.and_then(|serial| self.0.write().retain(serial)) {
            return Ok(handle);
        }
        let (image, content) = (Image::read(content)?, Arc::<[u8]>::from(content));
        let table = &mut *self.0.write();
        let module = table.by_content.entry(content.clone()).or_insert_with(|| {
            table.by_serial.add(|serial| Module {
                serial,
                bytes: AtomicUsize::new(BYTES_PER_MODULE + 2 * content.len()),
                content,
                image,
                loads: AtomicUsize::new(0),
                unloaded_at: AtomicU64::new(0),
                functions: OnceLock::new(),
                builds: Mutex::default(),
                adapted: Mutex::default(),
            })
        });
        let serial = module.serial;
        Ok(table.retain(serial).unwrap_or_default())
    }

    /// Returns the modules that no longer fit the bound. Queued work may still use them.
    pub fn unload(&self, ModuleHandle(handle): ModuleHandle) -> Result<Vec<Arc<Module>>> {
        let table = &mut *self.0.write();
        let module = table.loaded(handle.payload(Kind::Module), handle, "module")?.clone();
        if module.loads.fetch_sub(1, Relaxed) == 1 {
            let bytes = module.bytes();
            table.unloads += 1;
            table.unloaded_bytes += bytes;
            module.unloaded_at.store(table.unloads, Relaxed);
            table.unloaded.insert(table.unloads, (module, bytes));
        }
        let mut evicted = Vec::new();
        // The newest stays whatever its size, or a large module would be built for each launch.
        while (table.unloaded_bytes > KEPT_BYTES || table.unloaded.len() > KEPT_MODULES)
            && table.unloaded.len() > 1
            && let Some((_, (module, bytes))) = table.unloaded.pop_first()
        {
            table.unloaded_bytes -= bytes;
            table.by_serial.remove(&module);
            table.by_content.remove(&module.content);
            evicted.push(module);
        }
        Ok(evicted)
    }

    /// The module of a kernel, and the kernel's index in it.
    #[inline(always)]
    pub fn of_kernel(&self, KernelHandle(handle): KernelHandle) -> Result<(Arc<Module>, usize)> {
        let payload = handle.payload(Kind::Function);
        let serial = payload.map(|payload| payload >> INDEX_BITS);
        let module = self.0.read().loaded(serial, handle, "function")?.clone();
        Ok((module, payload.unwrap_or(0) as usize % (1 << INDEX_BITS)))
    }
}

impl Module {
    pub(super) fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}

impl Table {
    /// Counts one more load; `None` if the module has been evicted.
    fn retain(&mut self, serial: u64) -> Option<ModuleHandle> {
        let module = self.by_serial.get(serial)?;
        if module.loads.fetch_add(1, Relaxed) == 0
            && let Some((_, bytes)) = self.unloaded.remove(&module.unloaded_at.load(Relaxed))
        {
            self.unloaded_bytes -= bytes;
        }
        Some(ModuleHandle(Handle::new(Kind::Module, serial)))
    }

    #[inline(always)]
    pub(super) fn loaded(
        &self,
        serial: Option<u64>,
        handle: Handle,
        what: &str,
    ) -> Result<&Arc<Module>> {
        match serial.and_then(|serial| self.by_serial.get(serial)) {
            Some(module) if module.loads.load(Relaxed) > 0 => Ok(module),
            _ if serial.is_some_and(|it| (1..=self.by_serial.latest).contains(&it)) => {
                Err(unloaded(handle, what))
            }
            _ => Err(handle.invalid(what)),
        }
    }
}

#[cold]
fn unloaded(handle: Handle, what: &str) -> Error {
    Error::new(
        format!("the {what} handle {handle:?} is of a module that has been unloaded"),
        "keep a module loaded while its functions are used, and unload it once for each load",
    )
}
