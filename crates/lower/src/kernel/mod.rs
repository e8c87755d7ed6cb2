//! Rewrites of device code.

pub mod attributes;
pub mod compile;
