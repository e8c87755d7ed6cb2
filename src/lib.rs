//! The runtime library behind MLIR's `gpu` dialect on Intel devices.

pub mod spirv;
