//! The `.spv` files here are MLIR 22's output. Other modules are assembled with `spirv-as`.

mod attributions;
mod booleans;
mod invariants;
mod mutations;
mod reading;
mod reflection;
mod repairs;
mod stored_pointers;
mod vectorizer;

use std::io::Write;
use std::process::{Command, Output, Stdio};

use super::Module;

const ALL_REDUCE: &[u8] = include_bytes!("all_reduce.spv");
const DYNAMIC_SHARED_MEMORY: &[u8] = include_bytes!("dynamic_shared_memory.spv");
const DUPLICATE_LABEL: &[u8] = include_bytes!("duplicate_label_id.spv");
const LABEL_OVER_BOUND: &[u8] = include_bytes!("label_id_over_bound.spv");

fn pipe(program: &str, arguments: &[&str], input: &[u8]) -> Output {
    let mut child = Command::new(program)
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("{program} (package spirv-tools): {error}"));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output
}

fn assemble(text: &str) -> Vec<u8> {
    let arguments = ["--target-env", "spv1.4", "--preserve-numeric-ids", "-o", "-", "-"];
    pipe("spirv-as", &arguments, text.as_bytes()).stdout
}

/// A module with the kernel `k`, whose function `%k` is for `rest` to define.
pub fn module(annotations: &str, rest: &str) -> Vec<u8> {
    assemble(&format!(
        r#"OpCapability Kernel
           OpCapability Addresses
           OpCapability Linkage
           OpCapability Int64
           OpCapability Int8
           %std = OpExtInstImport "OpenCL.std"
           OpMemoryModel Physical64 OpenCL
           OpEntryPoint Kernel %k "k"
           {annotations}
           %void = OpTypeVoid
           %bool = OpTypeBool
           %i8 = OpTypeInt 8 0
           %i32 = OpTypeInt 32 0
           %i64 = OpTypeInt 64 0
           %f32 = OpTypeFloat 32
           %global = OpTypePointer CrossWorkgroup %i32
           %nullary = OpTypeFunction %void
           %one = OpConstant %i32 1
           {rest}"#
    ))
}

fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn to_words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

pub fn assert_valid(words: &[u32]) {
    pipe("spirv-val", &["-"], &to_bytes(words));
}

#[track_caller]
pub fn assert_refused(bytes: &[u8], cause: &str) {
    let message = Module::parse(bytes).expect_err("accepted").to_string();
    assert!(message.contains(cause), "{message}");
}
