//! Fuzzes the SPIR-V reader and its repairs. See docs/modules.md.
#![no_main]

#[path = "../../crates/spirv/src/tests/invariants.rs"]
mod invariants;

use mgpu_spirv::{Error, Module, binary_length, identify};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    invariants::check(bytes);
});
