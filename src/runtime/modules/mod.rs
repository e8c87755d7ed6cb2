//! The table of modules, kept by content. Loading needs no device: it may come from a global
//! constructor, before the program has chosen one.

mod build;
mod extent;
mod function;
mod image;
mod serials;
pub mod support;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, OnceLock};

use foldhash::HashMap;

use super::Runtime;
use super::fence::Fence;
use super::handle::{Handle, Kind};
use crate::error::{Error, Result};
use crate::sync::{Mutex, RwLock};
pub use build::{Variant, check_not_building};
pub use extent::measure;
pub use function::Function;
pub use image::Image;

/// Unloaded modules stay built, up to this many: MLIR 19 and 20 load one around every launch.
const UNLOADED_KEPT: usize = 512;
/// A function's handle is its module's serial number, then this many bits of index.
const INDEX_BITS: u32 = 20;

pub struct Module {
    serial: u64,
    image: Image,
    loads: AtomicUsize,
    /// The latest serial number at the last unload.
    unloaded_at: AtomicU64,
    functions: OnceLock<function::Functions>,
    programs: Mutex<Vec<Arc<build::Build>>>,
}

#[derive(Default)]
struct Table {
    by_content: HashMap<Box<[u8]>, Arc<Module>>,
    by_serial: serials::Serials,
    size_after_eviction: usize,
    /// Evicted modules, each batch kept until the work that may use it is done.
    evicted: Vec<(Fence, Vec<Arc<Module>>)>,
}

static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(RwLock::default);

/// The same content gives the same handle, and counts as one more load.
pub fn load(content: &[u8]) -> Result<Handle> {
    let retain = |module: &Arc<Module>| {
        module.loads.fetch_add(1, Relaxed);
        Handle::new(Kind::Module, module.serial)
    };
    if let Some(module) = TABLE.read().by_content.get(content) {
        return Ok(retain(module));
    }
    let image = Image::read(content)?;
    let mut table = TABLE.write();
    if let Some(module) = table.by_content.get(content) {
        return Ok(retain(module));
    }
    table.evict()?;
    let module = table.by_serial.add(|serial| Module {
        serial,
        image,
        loads: AtomicUsize::new(0),
        unloaded_at: AtomicU64::new(0),
        functions: OnceLock::new(),
        programs: Mutex::default(),
    });
    table.by_content.insert(content.into(), module.clone());
    Ok(retain(&module))
}

pub fn unload(handle: Handle) -> Result<()> {
    let table = TABLE.read();
    let module = table.loaded(handle.payload(Kind::Module), handle, "module")?;
    module.unloaded_at.store(table.by_serial.latest, Relaxed);
    let counted = module.loads.fetch_update(Relaxed, Relaxed, |loads| loads.checked_sub(1));
    counted.map(drop).map_err(|_| unloaded(handle, "module"))
}

/// The module of a function's handle, and the function's index in it.
#[inline(always)]
pub(super) fn module_of_function(handle: Handle) -> Result<(Arc<Module>, usize)> {
    let payload = handle.payload(Kind::Function);
    let serial = payload.map(|payload| payload >> INDEX_BITS);
    let module = TABLE.read().loaded(serial, handle, "function")?.clone();
    Ok((module, payload.unwrap_or(0) as usize % (1 << INDEX_BITS)))
}

impl Table {
    #[inline(always)]
    fn loaded(&self, serial: Option<u64>, handle: Handle, what: &str) -> Result<&Arc<Module>> {
        match serial.and_then(|serial| self.by_serial.get(serial)) {
            Some(module) if module.loads.load(Relaxed) > 0 => Ok(module),
            _ if serial.is_some_and(|it| (1..=self.by_serial.latest).contains(&it)) => {
                Err(unloaded(handle, what))
            }
            _ => Err(handle.invalid(what)),
        }
    }

    /// Drops the modules unloaded longest ago. Runs when the table has grown by half, so that a
    /// load costs the same however many there are.
    fn evict(&mut self) -> Result<()> {
        if self.by_serial.count < (self.size_after_eviction * 3 / 2).max(UNLOADED_KEPT) {
            return Ok(());
        }
        let is_unloaded = |module: &&Arc<Module>| module.loads.load(Relaxed) == 0;
        let mut unloaded: Vec<_> = self.by_content.values().filter(is_unloaded).cloned().collect();
        unloaded.sort_by_key(|module| module.unloaded_at.load(Relaxed));
        unloaded.truncate(unloaded.len().saturating_sub(UNLOADED_KEPT));
        for module in &unloaded {
            self.by_serial.remove(module);
        }
        self.by_content.retain(|_, module| self.by_serial.get(module.serial).is_some());
        self.size_after_eviction = self.by_serial.count;

        let fence = Runtime::started().map(Runtime::fence).transpose()?;
        self.evicted.push((fence.unwrap_or_default(), unloaded));
        while let Some((fence, _)) = self.evicted.first_mut()
            && fence.is_passed()?
        {
            self.evicted.remove(0);
        }
        Ok(())
    }
}

#[cold]
fn unloaded(handle: Handle, what: &str) -> Error {
    Error::new(
        format!("the {what} handle {handle:?} is of a module that has been unloaded"),
        "keep a module loaded while its functions are used, and unload it once for each load",
    )
}
