//! Turns a program's gpu ops into plain host code, against which the device can be checked.
//!
//! It shares none of the kernel rewrites: a launch becomes loops around a call, and stock passes
//! lower the rest for the CPU.

pub mod kernels;
pub mod runtime;
