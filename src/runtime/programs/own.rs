//! The library's own modules.

use std::ffi::CStr;
use std::sync::OnceLock;

use super::{Programs, Variant};
use crate::backend::{DeviceIndex, Kernel};
use crate::error::Result;
use crate::runtime::handle::{Kind, ModuleHandle};

/// Loaded on first use, and never unloaded.
pub struct OwnModule {
    spirv: &'static [u8],
    handle: OnceLock<ModuleHandle>,
}

impl OwnModule {
    pub const fn new(spirv: &'static [u8]) -> Self {
        Self { spirv, handle: OnceLock::new() }
    }

    pub fn handle(&self, programs: &Programs) -> Result<ModuleHandle> {
        match self.handle.get() {
            Some(&handle) => Ok(handle),
            None => programs.modules.load(self.spirv).map(|it| *self.handle.get_or_init(|| it)),
        }
    }
}

impl Programs {
    /// A driver's kernel that the caller has to itself, fit for blocks of any size.
    pub fn own_kernel(
        &self,
        own: &OwnModule,
        name: &CStr,
        device: DeviceIndex,
    ) -> Result<Box<dyn Kernel>> {
        let ModuleHandle(handle) = own.handle(self)?;
        let module =
            self.modules.0.read().loaded(handle.payload(Kind::Module), handle, "module")?.clone();
        let program =
            self.program(&module, device, Variant { large_blocks: true, ..Variant::default() })?;
        self.devices.visit()?.adopt(program.kernel(name, false)?)
    }
}
