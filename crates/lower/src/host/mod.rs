//! Rewrites of host code.

pub mod deallocation;
pub mod loops;
pub mod mapped_loops;
pub mod reductions;
pub mod registration;
pub mod stack;
pub mod tokens;
pub mod transfers;
