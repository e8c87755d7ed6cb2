//! Rewrites of device code, while it is still in the dialects that it was written in.

pub mod arguments;
pub mod atomics;
pub mod collectives;
pub mod compile;
pub mod divergence;
pub mod lanes;
pub mod memory;
pub mod mma;
pub mod printing;
pub mod spirv_route;
pub mod subgroups;
pub mod targets;
pub mod warps;
