//! An in-memory back end for unit tests. Work runs as late as the contract allows, any call can be
//! made to fail, and a broken rule of [`super`]'s traits is a panic.

mod machine;
mod objects;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};

use super::{DeviceInfo, DeviceKind, Quirks};
use crate::error::{Error, Result};
use crate::sync::assert_no_table_is_locked;
use crate::sync::atomic::AtomicUsize;
pub use machine::Machine;

/// The kernels that the back end knows, by name. `step(p, n)` makes `p[i]` into `3 * p[i] + n` in
/// each work-group, and `chase(p, n)` does so to `(*p)[i]`. `gate` runs until it is opened.
pub const KERNELS: &str = r#"OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %step "step"
OpEntryPoint Kernel %chase "chase"
OpEntryPoint Kernel %gate "gate"
%void = OpTypeVoid
%word = OpTypeInt 32 0
%words = OpTypePointer CrossWorkgroup %word
%table = OpTypePointer CrossWorkgroup %words
%steps = OpTypeFunction %void %words %word
%chases = OpTypeFunction %void %table %word
%nullary = OpTypeFunction %void
%step = OpFunction %void None %steps %p = OpFunctionParameter %words %n = OpFunctionParameter %word
  %a = OpLabel OpStore %p %n OpReturn OpFunctionEnd
%chase = OpFunction %void None %chases %t = OpFunctionParameter %table %m = OpFunctionParameter %word
  %b = OpLabel %q = OpLoad %words %t OpStore %q %m OpReturn OpFunctionEnd
%gate = OpFunction %void None %nullary %c = OpLabel OpReturn OpFunctionEnd
"#;

/// The platform, and a test's view of it.
#[derive(Clone)]
pub struct Fake(Arc<Shared>);

struct Shared {
    machine: Mutex<Machine>,
    /// Of the kind that lets a scheduler switch threads at each call.
    calls: AtomicUsize,
    failure: Mutex<Option<(usize, Error)>>,
}

impl Fake {
    pub fn new(devices: Vec<DeviceInfo>) -> Self {
        let machine = Mutex::new(Machine::new(devices));
        Self(Arc::new(Shared { machine, calls: AtomicUsize::new(0), failure: Mutex::default() }))
    }

    pub fn machine(&self) -> MutexGuard<'_, Machine> {
        self.0.machine.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn calls(&self) -> usize {
        self.0.calls.load(SeqCst)
    }

    /// Makes the call of this number, counted from 0, fail and do nothing.
    pub fn fail_call(&self, number: usize, error: Error) {
        *self.0.failure.lock().unwrap() = Some((number, error));
    }

    /// Every call of the back end starts here.
    fn enter(&self) -> Result<MutexGuard<'_, Machine>> {
        assert_no_table_is_locked();
        let number = self.0.calls.fetch_add(1, SeqCst);
        let failure = self.0.failure.lock().unwrap().take_if(|(failing, _)| *failing == number);
        failure.map_or_else(|| Ok(self.machine()), |(_, error)| Err(error))
    }
}

/// A discrete GPU of Intel's kind, with neither system USM nor mapped pages.
pub fn gpu() -> DeviceInfo {
    DeviceInfo {
        selector: "fake".to_owned(),
        name: "In-memory device".to_owned(),
        kind: DeviceKind::Gpu,
        driver: "none".to_owned(),
        memory_bytes: 4 << 30,
        local_memory_bytes: 64 << 10,
        compute_units: 1,
        max_block_threads: 1024,
        max_block: [1024; 3],
        max_grid: [u32::MAX.into(); 3],
        subgroup_sizes: Vec::new(),
        system_memory: false,
        maps_host_pages: false,
        native_binaries: false,
        missing_capabilities: Vec::new(),
        model: String::new(),
        cache_bytes: 0,
        xe_features: Default::default(),
        quirks: Quirks::intel_gpu(""),
    }
}
