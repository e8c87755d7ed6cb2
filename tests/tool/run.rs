use std::fs::File;
use std::os::unix::fs::symlink;

use super::*;

const VECTOR_ADD: &str = include_str!("../../examples/vector_add.mlir");
const SUM: &str = "( 11, 22, 33, 44, 55, 66, 77, 88 )\n";
const SQUARES: &str = "( 1, 4, 9, 16 )\n";

#[test]
fn every_example_prints_what_it_says() {
    let scratch = Scratch::new();
    let files = fs::read_dir(in_repository("examples")).unwrap().map(|it| it.unwrap().path());
    for example in files.filter(|it| it.extension().is_some_and(|it| it == "mlir")) {
        let output = scratch.write("output", scratch.mgpu(&["run"]).arg(&example).succeeds());
        scratch.command("FileCheck").arg(example).stdin(File::open(output).unwrap()).succeeds();
    }
}

#[test]
fn files_run_however_they_were_saved() {
    let scratch = Scratch::new();
    let windows = format!("\u{feff}{}", VECTOR_ADD.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1_comment = [b"// caf\xe9\n", VECTOR_ADD.as_bytes()].concat();
    for content in [windows.as_bytes(), &utf16, &latin1_comment] {
        let path = scratch.write("my \"new\" files/a, b\\ü.mlir", content);
        assert_eq!(scratch.mgpu(&["run"]).arg(&path).succeeds(), SUM);
    }
}

#[test]
fn standard_input_bytecode_and_lowered_programs_run() {
    let scratch = Scratch::new();
    let source = File::open(scratch.write("add.mlir", VECTOR_ADD)).unwrap();
    assert_eq!(scratch.mgpu(&["run", "-"]).stdin(source).succeeds(), SUM);

    scratch
        .command("mlir-opt")
        .args(["add.mlir", "--emit-bytecode", "-o", "add.mlirbc"])
        .succeeds();
    assert_eq!(scratch.mgpu(&["run", "add.mlirbc"]).succeeds(), SUM);

    scratch.write("lowered.mlir", scratch.mgpu(&["lower", "add.mlir"]).succeeds());
    assert_eq!(scratch.mgpu(&["run", "lowered.mlir"]).succeeds(), SUM);
    let commands = scratch.mgpu(&["run", "lowered.mlir", "--print-commands"]).succeeds();
    assert!(!commands.contains("--pass-pipeline"), "{commands}");
}

#[test]
fn comments_and_strings_do_not_choose_the_pipeline() {
    let scratch = Scratch::new();
    let decoy = r#"// PIPELINE: spirv, with "gpu.all_reduce"() and linalg.matmul
        func.func @main() attributes {note = "\22gpu.all_reduce\22() #sparse_tensor.encoding #spirv.x"} {
          return
        }"#;
    scratch.write("decoy.mlir", decoy);
    scratch.write("plain.mlir", "func.func @main() { return }");
    let commands =
        |file| scratch.mgpu(&["run", "--print-commands", file]).succeeds().replace(file, "");
    assert_eq!(commands("decoy.mlir"), commands("plain.mlir"));
}

#[test]
fn printed_commands_run_in_a_shell() {
    let scratch = Scratch::new();
    scratch.write("needs a rewrite.mlir", VECTOR_ADD);
    scratch.write("is stock.mlir", include_str!("../../examples/device_memory.mlir"));
    for (file, first, output) in
        [("needs a rewrite.mlir", "mgpu", SUM), ("is stock.mlir", "mlir-opt", SQUARES)]
    {
        let commands =
            scratch.mgpu(&["run", file, "--print-commands", "--device", "sycl:cpu"]).succeeds();
        assert!(shlex::split(&commands).unwrap()[0].ends_with(first), "{commands}");
        assert_contains(&commands, &["MGPU_DEVICE=sycl:cpu", "mlir-runner"]);
        assert_eq!(scratch.command("sh").args(["-c", &commands]).succeeds(), output);
    }
}

#[test]
fn the_program_has_the_input_output_and_exit_status() {
    let scratch = Scratch::new();
    let program = r#"func.func private @exit(i32)
        func.func private @getchar() -> i32
        func.func @main() {
          vector.print str "leaving\n"
          %status = call @getchar() : () -> i32
          call @exit(%status) : (i32) -> ()
          return
        }"#;
    scratch.write("exit.mlir", program);
    let input = File::open(scratch.write("input", [42])).unwrap();
    let outcome = scratch.mgpu(&["run", "exit.mlir"]).stdin(input).outcome();
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(42), "leaving\n"));
}

#[test]
fn entry_points_are_chosen_and_checked() {
    let scratch = Scratch::new();
    let program = "func.func private @declared()
        func.func @takes(%x: i32) { return }
        func.func @answer() -> i64 { %x = arith.constant 42 : i64 return %x : i64 }";
    scratch.write("p.mlir", program);
    assert_eq!(scratch.mgpu(&["run", "p.mlir", "-e", "answer"]).succeeds(), "42\n");
    scratch
        .mgpu(&["run", "p.mlir"])
        .fails_with(&["no function @main", "--entry-point: @takes, @answer"]);
    scratch.mgpu(&["run", "p.mlir", "-e", "takes"]).fails_with(&["1 argument(s) (i32)", "--input"]);
}

#[test]
fn options_choose_the_device_and_the_pipeline() {
    let scratch = Scratch::new();
    scratch.write("add.mlir", VECTOR_ADD);
    scratch.mgpu(&["run", "add.mlir", "--device", "opencl:99"]).fails_with(&["MGPU_DEVICE"]);
    assert_eq!(scratch.mgpu(&["run", "add.mlir", "--pipeline", "spirv"]).succeeds(), SUM);
    assert_contains(
        &scratch.mgpu(&["lower", "add.mlir", "--pipeline", "spirv"]).succeeds(),
        &["#spirv.target_env"],
    );
    let sparse = in_repository("examples/sparse_matvec.mlir");
    assert_contains(
        &scratch.mgpu(&["lower", &sparse, "-p", "sparse-library"]).succeeds(),
        &["call @mgpuSpMV("],
    );
}

#[test]
fn the_newest_versioned_tools_are_found() {
    let scratch = Scratch::new();
    scratch.write("add.mlir", VECTOR_ADD);
    fs::create_dir(scratch.path("bin")).unwrap();
    symlink(on_path("mlir-opt"), scratch.path("bin/mlir-opt-100")).unwrap();
    symlink(on_path("false"), scratch.path("bin/mlir-opt-99")).unwrap();
    assert_eq!(scratch.mgpu(&["run", "add.mlir"]).env("PATH", scratch.path("bin")).succeeds(), SUM);
}

#[test]
fn a_missing_tool_names_its_package() {
    let scratch = Scratch::new();
    scratch.write("add.mlir", VECTOR_ADD);
    let run = || {
        let mut command = scratch.mgpu(&["run", "add.mlir"]);
        command.env("PATH", scratch.path("bin"));
        command
    };
    run().fails_with(&["cannot find mlir-opt", "mlir-22-tools"]);
    // Written by a child: a file that this process has open for writing cannot be executed.
    let install = |name: &str| {
        let script = scratch.write("script", "#!/bin/sh\necho LLVM version 77.1.0\n");
        scratch.command("install").arg("-D").arg(script).arg(format!("bin/{name}")).succeeds();
    };
    install("mlir-opt");
    run().fails_with(&["cannot find mlir-runner", "mlir-77-tools"]);
    install("mlir-runner");
    run().fails_with(&["cannot find libmlir_runner_utils.so", "libmlir-77"]);
}

#[test]
fn the_library_is_found_beside_the_tool() {
    let scratch = Scratch::new();
    scratch.write("add.mlir", VECTOR_ADD);
    assert_eq!(scratch.mgpu(&["run", "add.mlir"]).env_remove("MGPU_LIBRARY").succeeds(), SUM);
    scratch
        .mgpu(&["run", "add.mlir"])
        .env("MGPU_LIBRARY", "gone.so")
        .fails_with(&["MGPU_LIBRARY", "gone.so"]);
}

#[test]
fn input_that_is_no_program_is_named() {
    let scratch = Scratch::new();
    scratch.mgpu(&["run", "gone.mlir"]).fails_with(&["cannot read gone.mlir"]);
    scratch.mgpu(&["run", "-"]).fails_with(&["defines no function"]);
    scratch
        .mgpu(&["run", &in_repository("kernels/spirv/self_test.spv")])
        .fails_with(&["not an MLIR program"]);
    scratch.write("typo.mlir", "\u{feff}func.func @main() {\r\n  retrun\r\n}");
    scratch.mgpu(&["run", "typo.mlir"]).fails_with(&["typo.mlir:2:3: error"]);
}
