//! The runtime library behind MLIR's `gpu` dialect on Intel devices.
//!
//! Compiled programs use it through the C functions of `ffi/mgpu.h`. Rust programs start from
//! [`Device`], and ask about devices, modules and the cache with the free functions.
//!
//! ```
//! use mgpu_oneapi::{Device, Module, Shape};
//!
//! # let spirv = include_str!("../examples/scale.spvasm");
//! let stream = Device::preferred()?.stream();
//! let kernel = Module::load(spirv)?.kernel("scale")?;
//! let mut values = stream.upload(&[1i32, 2, 3, 4])?;
//! // SAFETY: four work-items each use one of four elements.
//! unsafe { stream.launch(&kernel, Shape::linear(2, 2), (&mut values, 3i32)) }?;
//! assert_eq!(stream.download(&values)?, [3, 6, 9, 12]);
//! # Ok::<(), mgpu_oneapi::Error>(())
//! ```

mod abi;
mod api;
mod backend;
mod config;
mod error;
mod inspect;
mod runtime;
mod sparse;
mod survey;
mod sync;

use mgpu_spirv as spirv;

pub use api::{
    Argument, Arguments, Buffer, ByValue, Device, Event, Kernel, Local, Module, Scalar, Shape,
    Stream, View, ViewMut,
};
pub use backend::{Backend, DeviceInfo, DeviceKind};
pub use error::{Error, ErrorKind};
pub use inspect::{KernelInfo, ModuleInfo, ParameterInfo, inspect};
pub use survey::{
    CacheStatus, cache_status, clear_cache, default_device, devices, read_cache, write_cache,
};
