//! Arithmetic that MLIR lowers wrongly or not at all, in kernels and on the host.

pub mod complex;
pub mod formats;
pub mod math;
pub mod small_floats;
pub mod vectors;
