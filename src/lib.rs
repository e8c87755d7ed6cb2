//! The runtime library behind MLIR's `gpu` dialect on Intel devices.
