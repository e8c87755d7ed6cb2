//! Fits a module that uses Intel's Xe built-ins to a device, and to `MGPU_CHECK`.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};

use mgpu_xe::Features;

use super::image::refused;
use super::{Image, Module, Programs};
use crate::backend::{DeviceIndex, DeviceInfo};
use crate::config::{Emulate, Settings};
use crate::error::{Error, ErrorKind, Result, print_to_stderr};
use crate::spirv;

/// What a device is given in place of the module as it was loaded.
pub struct Adapted {
    /// `None` if that is the module itself.
    module: Option<spirv::Module>,
    pub native: Features,
    pub emulated: Features,
    is_checked: bool,
    subgroups: Vec<(String, u32)>,
}

/// What the launches of one kernel have to know of it.
#[derive(Clone, Copy, Default)]
pub struct XeLaunch {
    /// It takes one more argument, through which it reports a broken rule.
    pub reports_faults: bool,
    /// The lanes that cooperate in its emulated built-ins.
    pub emulated_lanes: Option<u32>,
}

impl Adapted {
    pub fn new(module: &spirv::Module, device: &DeviceInfo, settings: &Settings) -> Result<Self> {
        let unsupported = |error: mgpu_xe::Error| {
            let advice = "use the shapes, types and subgroup size that Intel's extensions list";
            Error::of(ErrorKind::Unsupported, error.to_string(), advice).on(device)
        };
        let needs = mgpu_xe::needs(module.words()).map_err(unsupported)?;
        let emulated = needs.features.without(device.xe_features);
        if !emulated.is_empty() && settings.emulate == Emulate::Off {
            return Err(Error::of(
                ErrorKind::Unsupported,
                format!("the module needs {emulated}, which the device lacks, and MGPU_EMULATE is off"),
                "unset MGPU_EMULATE to check results by emulation, or use a GPU that has the hardware",
            )
            .on(device));
        }
        let is_checked = settings.check && !needs.subgroups.is_empty();
        let mut words = None;
        if is_checked {
            words = Some(mgpu_xe::add_checks(module.words()).map_err(unsupported)?);
        }
        if !emulated.is_empty() {
            let source = words.as_deref().unwrap_or(module.words());
            words = Some(mgpu_xe::emulate(source, emulated).map_err(unsupported)?);
        }
        let module = words.map(|words| spirv::Module::parse(bytemuck::cast_slice(&words)));
        Ok(Self {
            module: module.transpose().map_err(refused)?,
            native: needs.features.without(emulated),
            emulated,
            is_checked,
            subgroups: needs.subgroups,
        })
    }

    pub fn module_or<'a>(&'a self, loaded: &'a spirv::Module) -> &'a spirv::Module {
        self.module.as_ref().unwrap_or(loaded)
    }

    pub fn launch(&self, kernel: &str) -> XeLaunch {
        let lanes = self.subgroups.iter().find(|it| it.0 == kernel).map(|it| it.1);
        XeLaunch {
            reports_faults: self.is_checked && lanes.is_some(),
            emulated_lanes: lanes.filter(|_| !self.emulated.is_empty()),
        }
    }
}

impl XeLaunch {
    /// A GPU fills a subgroup from the next row of the block. Intel's CPU driver does not.
    pub fn check_group(self, group: [isize; 3]) -> Result<()> {
        match self.emulated_lanes {
            Some(lanes) if group[0] % lanes as isize != 0 && group[1..] != [1, 1] => {
                Err(Error::of(
                    ErrorKind::Unsupported,
                    format!(
                        "its subgroups of {lanes} would span rows of the block {group:?}, which \
                     emulation cannot do"
                    ),
                    format!("make the block's x size a multiple of {lanes}"),
                ))
            }
            _ => Ok(()),
        }
    }
}

impl Programs {
    /// `None` for a native binary.
    pub(super) fn adapted(
        &self,
        module: &Module,
        device: DeviceIndex,
    ) -> Result<Option<Arc<Adapted>>> {
        let Image::Spirv(loaded) = &module.image else { return Ok(None) };
        if let Some((_, known)) = module.adapted.lock().iter().find(|it| it.0 == device) {
            return Ok(Some(known.clone()));
        }
        let info = self.devices.info(device);
        let adapted = Arc::new(Adapted::new(loaded, info, self.settings)?);
        if !adapted.emulated.is_empty() && self.settings.emulate == Emulate::Auto {
            static NOTICE: Once = Once::new();
            NOTICE.call_once(|| {
                print_to_stderr(&format!(
                    "mgpu: emulating {} on {info}: results are real, times are not. \
                     MGPU_EMULATE=on hides this line.\n",
                    adapted.emulated
                ));
            });
        }
        module
            .bytes
            .fetch_add(adapted.module.as_ref().map_or(0, |it| size_of_val(it.words())), Relaxed);
        module.adapted.lock().push((device, adapted.clone()));
        Ok(Some(adapted))
    }
}
