//! Fuzzes the SPIR-V reader and its repairs. See docs/modules.md.
#![no_main]

#[path = "../../src/spirv/tests/invariants.rs"]
mod invariants;
#[allow(dead_code, unused_imports)]
#[path = "../../src/spirv/mod.rs"]
mod spirv;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    invariants::check(bytes);
});
