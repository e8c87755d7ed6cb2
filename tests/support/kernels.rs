//! Compiles the kernels of tests and benchmarks, once for each content.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;

/// The SPIR-V of `tests/kernels/NAME`, an OpenCL C or `.spvasm` file.
pub fn spirv(name: &str) -> Vec<u8> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(name);
    let source = std::fs::read_to_string(path).unwrap();
    if name.ends_with(".spvasm") { assemble(&source) } else { compile(&source) }
}

pub fn compile(opencl_c: &str) -> Vec<u8> {
    // Without the extension, clang crashes on printf.
    let arguments = "--target=spirv64v1.2 -cl-std=CL2.0 -O2 -Wall -Werror -x cl -c \
                     -mllvm --spirv-ext=+SPV_EXT_relaxed_printf_string_address_space";
    translate("clang-22", arguments, opencl_c)
}

pub fn assemble(text: &str) -> Vec<u8> {
    translate("spirv-as", "--target-env spv1.2", text)
}

fn translate(tool: &str, arguments: &str, source: &str) -> Vec<u8> {
    let mut hasher = DefaultHasher::new();
    (arguments, source).hash(&mut hasher);
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let output = folder.join(format!("kernel-{:016x}.spv", hasher.finish()));
    if !output.exists() {
        // Several tests may be here at once, so the result appears by a rename.
        let scratch = tempfile::tempdir_in(folder).unwrap();
        let (input, built) = (scratch.path().join("input"), scratch.path().join("output"));
        std::fs::write(&input, source).unwrap();
        let mut command = Command::new(tool);
        command.args(arguments.split_whitespace()).arg(input).arg("-o").arg(&built);
        let status = command.status().unwrap_or_else(|error| panic!("{tool}: {error}"));
        assert!(status.success(), "{tool} failed on:\n{source}");
        std::fs::rename(built, &output).unwrap();
    }
    std::fs::read(output).unwrap()
}
