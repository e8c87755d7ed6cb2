//! Fuzzes the parser of MLIR's generic form. See docs/contributing/testing.md.
#![no_main]

#[path = "../../crates/mlir-tree/tests/tree/invariants.rs"]
mod invariants;

use mlir_tree::Module;

libfuzzer_sys::fuzz_target!(|text: &str| {
    invariants::check(text);
});
