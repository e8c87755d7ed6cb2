//! Rewrites of host code.

pub mod deallocation;
pub mod registration;
pub mod sparse_results;
pub mod stack;
pub mod tokens;
