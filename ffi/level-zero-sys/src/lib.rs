//! The part of the Level Zero API that mgpu-oneapi calls.
//!
//! Nothing is linked: [`Loader`] opens the loader at run time, and holds a `Result` for each entry
//! point. Its methods panic on a missing one, so call through the fields. `examples/generate.rs`
//! writes `bindings.rs`.

#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals
)]
mod bindings;

pub use bindings::*;

/// The file name of the loader.
pub const LOADER_FILE: &str = "libze_loader.so.1";
