//! Builds a module for a device, once, through the disk cache.

use std::cell::Cell;
use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::disk_cache::Entry;
use super::image::refused;
use super::{Adapted, Image, Module, Programs};
use crate::backend::{DeviceIndex, DeviceInfo, DeviceKind, Program, Source, signals};
use crate::config::Settings;
use crate::error::{Error, ErrorKind, Result};
use crate::spirv;
use crate::sync::{Mutex, Rank};

/// A driver holds about this much for each byte of a module: its code in several forms.
const GROWTH_IN_A_DRIVER: usize = 16;

/// What a launch may need a module to be built anew for.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Variant {
    /// The size that `gpu.dynamic_shared_memory`'s variable is grown to; 0 leaves it alone.
    pub dynamic_local_bytes: u32,
    /// Addresses may be more than 4 GB from a block's start.
    pub large_blocks: bool,
    /// The one kernel that the build holds, if not all.
    pub kernel: Option<usize>,
    /// That kernel checks its accesses to workgroup attributions, against a table that it takes last.
    pub checks_locals: bool,
}

pub struct Build {
    device: DeviceIndex,
    variant: Variant,
    /// A failure is not kept, since its cause may pass.
    program: Mutex<Option<Arc<dyn Program>>>,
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
    Err(Error::of(
        ErrorKind::BuildFailed,
        "the module failed to build: the driver's compiler ended the process (see its message above)",
        "the module probably has an instruction, extension or capability that the driver does not know",
    ))
}

/// Only Intel's GPU compiler knows these, and its two back ends spell one differently.
fn imex_flags(settings: &Settings, device: &DeviceInfo) -> Option<&'static str> {
    match (settings.vector_back_end, settings.large_registers) {
        _ if device.kind != DeviceKind::Gpu => None,
        (true, true) => Some("-vc-codegen -doubleGRF"),
        (true, false) => Some("-vc-codegen"),
        (false, true) => Some("-ze-opt-large-register-file"),
        (false, false) => None,
    }
}

/// What `variant` builds, unless that is the whole module.
fn part_of(
    module: &spirv::Module,
    variant: Variant,
) -> Result<Option<spirv::Module>, spirv::Error> {
    let Some(kernel) = variant.kernel else { return Ok(None) };
    let checked = if variant.checks_locals { module.with_local_checks(kernel)? } else { None };
    checked.as_ref().unwrap_or(module).alone(kernel).map(Some)
}

impl Programs {
    /// Threads that want the same build wait for one another; other builds go on beside it.
    pub(super) fn program(
        &self,
        module: &Module,
        device: DeviceIndex,
        variant: Variant,
    ) -> Result<Arc<dyn Program>> {
        let adapted = self.adapted(module, device)?;
        let mut builds = module.builds.lock();
        let known = builds.iter().find(|it| it.device == device && it.variant == variant);
        let build = known.cloned().unwrap_or_else(|| {
            let build = Arc::new(Build { device, variant, program: Mutex::new(Rank::Build, None) });
            builds.push(build.clone());
            build
        });
        drop(builds);
        let mut slot = build.program.lock();
        if let Some(program) = &*slot {
            return Ok(program.clone());
        }
        let began = Instant::now();
        let attempt = || {
            signals::keeping_handlers(|| {
                self.build(&module.image, adapted.as_deref(), device, variant)
            })
        };
        let (program, from_disk) =
            self.allocator.with_reclaim(attempt).map_err(self.devices.blame(device))?;
        if let Some(profiler) = self.profiler {
            profiler.record_build(began, from_disk);
        }
        let fixed = self.devices.info(device).quirks.bytes_per_program;
        let share = match (&module.image, variant.kernel) {
            (Image::Spirv(spirv), Some(_)) => module.image.bytes() / spirv.kernels().len(),
            _ => module.image.bytes(),
        };
        module.bytes.fetch_add(fixed + GROWTH_IN_A_DRIVER * share, Relaxed);
        Ok(slot.insert(program.into()).clone())
    }

    /// Also says whether the disk cache had it.
    fn build(
        &self,
        image: &Image,
        adapted: Option<&Adapted>,
        device: DeviceIndex,
        variant: Variant,
    ) -> Result<(Box<dyn Program>, bool)> {
        let visit = self.devices.visit()?;
        let (context, info) = (visit.context(), self.devices.info(device));
        let mut flags = self.settings.build_flags.as_bytes().to_vec();
        let large_blocks = info.quirks.large_block_flag.filter(|_| variant.large_blocks);
        // Kernels that share a variable cannot be built apart.
        let is_at_risk = info.quirks.mixes_up_kernels
            && variant.kernel.is_none()
            && matches!(image, Image::Spirv(module) if module.kernels().len() > 1);
        let unoptimized = is_at_risk.then_some("-cl-opt-disable");
        for flag in
            [large_blocks, imex_flags(self.settings, info), unoptimized].into_iter().flatten()
        {
            flags.push(b' ');
            flags.extend(flag.as_bytes());
        }
        // Neither part holds a NUL.
        let flags = CString::new(flags).unwrap_or_default();
        let module = match image {
            Image::Native(bytes) => {
                return Ok((context.build(device, Source::Native(bytes), &flags)?, false));
            }
            Image::Spirv(module) => adapted.map_or(module, |it| it.module_or(module)),
        };
        let part = part_of(module, variant).map_err(refused)?;
        let module = part.as_ref().unwrap_or(module);
        let safe = info.quirks.vectorizes_wrongly.then(|| module.safe_to_vectorize());
        let safe = safe.transpose().map_err(refused)?.flatten();
        let module = safe.as_ref().unwrap_or(module);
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
