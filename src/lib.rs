//! The runtime library behind MLIR's `gpu` dialect on Intel devices.
//!
//! Programs use it through the C functions of `ffi/mgpu.h`. The Rust items here answer questions
//! about devices, modules and the cache, as the `mgpu` tool does.

mod abi;
mod backend;
mod config;
mod error;
mod inspect;
mod runtime;
mod sparse;
mod survey;
mod sync;

use mgpu_spirv as spirv;

pub use backend::{Backend, DeviceInfo, DeviceKind};
pub use error::{Error, ErrorKind};
pub use inspect::{KernelInfo, ModuleInfo, ParameterInfo, inspect};
pub use survey::{CacheStatus, cache_status, clear_cache, default_device, devices};
