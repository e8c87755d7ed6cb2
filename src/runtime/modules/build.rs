//! Builds a module for a device, once, through the disk cache.

use std::cell::Cell;
use std::ffi::CString;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::image::refused;
use super::{Image, Module};
use crate::backend::{Program, Source};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::runtime::disk_cache::Entry;

/// What a launch may need a module to be built anew for.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Variant {
    /// The size that `gpu.dynamic_shared_memory`'s variable is grown to; 0 leaves it alone.
    pub dynamic_local_bytes: u32,
    /// Addresses may be more than 4 GB from a block's start.
    pub large_blocks: bool,
}

pub struct Build {
    device: usize,
    variant: Variant,
    program: OnceLock<Result<Arc<dyn Program>>>,
}

thread_local! {
    // Has no destructor, so the exit handler may read it.
    static IS_BUILDING: Cell<bool> = const { Cell::new(false) };
}

/// For the exit handler: Intel's CPU driver calls `exit` on some modules that it cannot read.
pub fn check_not_building() -> Result<()> {
    if !IS_BUILDING.get() {
        return Ok(());
    }
    Err(Error::new(
        "the module failed to build: the driver's compiler ended the process (see its message above)",
        "the module probably has an instruction, extension or capability that the driver does not know",
    ))
}

impl Runtime {
    /// Threads that want the same build wait for one another; other builds go on beside it.
    pub(in crate::runtime) fn program(
        &self,
        module: &Module,
        device: usize,
        variant: Variant,
    ) -> Result<Arc<dyn Program>> {
        let mut builds = module.programs.lock();
        let known = builds.iter().find(|it| it.device == device && it.variant == variant);
        let build = known.cloned().unwrap_or_else(|| {
            let build = Arc::new(Build { device, variant, program: OnceLock::new() });
            builds.push(build.clone());
            build
        });
        drop(builds);
        let program = build.program.get_or_init(|| {
            let began = Instant::now();
            let (program, from_disk) =
                self.with_reclaim(|| self.build(&module.image, device, variant))?;
            if let Some(profiler) = &self.profiler {
                profiler.record_build(began, from_disk);
            }
            Ok(program.into())
        });
        program.clone().map_err(self.blame(device))
    }

    /// Also says whether the disk cache had it.
    fn build(
        &self,
        image: &Image,
        device: usize,
        variant: Variant,
    ) -> Result<(Box<dyn Program>, bool)> {
        let (context, info) = (self.platform.context(), self.device_info(device));
        let mut flags = self.settings.build_flags.as_bytes().to_vec();
        if let Some(flag) = info.large_block_flag.filter(|_| variant.large_blocks) {
            flags.push(b' ');
            flags.extend(flag.as_bytes());
        }
        // Neither part holds a NUL.
        let flags = CString::new(flags).unwrap_or_default();
        let module = match image {
            Image::Native(bytes) => {
                return Ok((context.build(device, Source::Native(bytes), &flags)?, false));
            }
            Image::Spirv(module) => module,
        };
        let grown = match variant.dynamic_local_bytes {
            0 => None,
            bytes => Some(module.with_dynamic_local_memory(bytes).map_err(refused)?),
        };
        let words = grown.as_deref().unwrap_or(module.words());

        let folder = self.settings.cache_dir.as_deref();
        let entry = folder.map(|folder| Entry::new(folder, words, info, flags.as_bytes()));
        if let Some(saved) = entry.as_ref().and_then(Entry::read)
            && let Ok(program) = context.build(device, Source::Saved(&saved), &flags)
        {
            return Ok((program, true));
        }
        IS_BUILDING.set(true);
        let built = context.build(device, Source::Spirv(words), &flags);
        IS_BUILDING.set(false);
        let program = built?;
        if let Some(entry) = entry
            && let Ok(binary) = program.binary()
            && !binary.is_empty()
        {
            // A cache that cannot be written costs only the next build.
            let _ = entry.write(&binary);
        }
        Ok((program, false))
    }
}
