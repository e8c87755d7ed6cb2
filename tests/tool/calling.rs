//! Data in and out of `mgpu run`, and `mgpu build`.

use std::fs;

use crate::{Expect, Scratch, assert_contains, in_repository};

const PROGRAM: &str = "
    func.func @same(%x: tensor<?x3xi16>, %s: f64, %t: tensor<f32>)
        -> (tensor<?x3xi16>, f64, tensor<f32>) {
      return %x, %s, %t : tensor<?x3xi16>, f64, tensor<f32>
    }
    func.func @twice(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %y = linalg.add ins(%x, %x : tensor<2x2xf32>, tensor<2x2xf32>) outs(%x : tensor<2x2xf32>)
          -> tensor<2x2xf32>
      return %y : tensor<2x2xf32>
    }
    func.func @accumulate(%x: memref<?xf32, strided<[?], offset: ?>>, %sum: memref<?xf32>) {
      linalg.add ins(%x, %sum : memref<?xf32, strided<[?], offset: ?>>, memref<?xf32>)
          outs(%sum : memref<?xf32>)
      return
    }";

/// A file as NumPy's description of the format has it.
fn npy(version: u8, dtype: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    let length = &length[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

fn with_program() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.mlir", PROGRAM);
    scratch
}

fn run(scratch: &Scratch, arguments: &str) -> std::process::Command {
    scratch.mgpu(&["run", "p.mlir"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

#[test]
fn files_are_read_as_numpy_saves_them() {
    let scratch = with_program();
    let columns: Vec<u8> = [1i16, 4, 2, 5, 3, -6].into_iter().flat_map(i16::to_be_bytes).collect();
    scratch.write("x.npy", npy(2, ">i2", true, "(2, 3)", &columns));
    scratch.write("t.npy", npy(3, "<f4", false, "()", &2.5f32.to_le_bytes()));
    scratch.write("none.npy", npy(1, "<u2", false, "(0, 3)", &[]));
    let printed = run(&scratch, "-e same --input x.npy --input -0.1 --input t.npy").succeeds();
    assert_eq!(printed, "result 0: 2x3xi16=1 2 3 4 5 -6\nresult 1: f64=-0.1\nresult 2: f32=2.5\n");

    run(&scratch, "-e same -i none.npy -i 1 -i f32=7 -o a.npy -o b.npy -o c.npy").succeeds();
    let [empty, scalar] = ["a.npy", "c.npy"].map(|name| fs::read(scratch.path(name)).unwrap());
    assert_contains(&String::from_utf8_lossy(&empty), &["'<i2'", "(0,3,)"]);
    assert_eq!((empty.len(), &scalar[scalar.len() - 4..]), (128, &7f32.to_le_bytes()[..]));
}

#[test]
fn bad_input_names_the_argument_and_keeps_the_output() {
    let scratch = with_program();
    scratch.write("y.npy", "precious");
    scratch.write("short.npy", npy(1, "<f4", false, "(2, 2)", &[0; 15]));
    scratch.write("double.npy", npy(1, "<f8", false, "(2, 2)", &[0; 32]));
    scratch.write("cut.npy", &npy(1, "<f4", false, "(2, 2)", &[])[..30]);
    let cases: [(&str, &[&str]); 7] = [
        ("-i short.npy", &["argument 0", "truncated", "expected 16 bytes", "got 15"]),
        ("-i cut.npy", &["argument 0", "cut.npy", "truncated"]),
        ("-i double.npy", &["argument 0", "expected 2x2xf32", "got 2x2xf64"]),
        ("-i 4xf32=1", &["argument 0", "expected 2x2xf32", "got 4xf32"]),
        ("-i 2x2xf32=1,2,3", &["argument 0", "expected 1 or 4 values", "got 3"]),
        ("-i 1 -i 2", &["1 argument(s) (2x2xf32)", "got 2"]),
        (
            "-i 2x2xf32=1,2,3,4 --expect 2x2xf32=2,4.5,7,8",
            &["2 of 4", "[1, 0]", "expected 7, and got 6"],
        ),
    ];
    for (arguments, words) in cases {
        run(&scratch, &format!("-e twice -o y.npy {arguments}")).fails_with(words);
        assert_eq!(fs::read(scratch.path("y.npy")).unwrap(), b"precious");
    }
}

#[test]
fn repeats_keep_tensors_and_update_memrefs() {
    let scratch = with_program();
    let arguments =
        "-e twice -i 2x2xf32=1,2,3,4 --repeat 3 --expect 2x2xf32=2,4,6,8.1 --atol 0.2 --verify";
    let outcome = run(&scratch, arguments).outcome();
    assert_eq!(
        (outcome.status, &*outcome.stdout),
        (Some(0), "result 0: 2x2xf32=2 4 6 8\n"),
        "{}",
        outcome.stderr
    );
    assert_contains(
        &outcome.stderr,
        &["wall time of 3 call(s)", "median", "verified", "4 numbers"],
    );
    let printed = run(&scratch, "-e accumulate -i 2xf32=1,2 -i 2xf32=10 --repeat 4").succeeds();
    assert_contains(&printed, &["result 1: 2xf32=14 18"]);
}

#[test]
fn a_built_executable_prints_what_the_runner_does() {
    let (scratch, program) = (Scratch::new(), in_repository("examples/matmul.mlir"));
    scratch.mgpu(&["build", &program, "-o", "matmul"]).succeeds();
    let without_addresses = |text: String| -> Vec<String> {
        text.split(' ').filter(|word| !word.starts_with("0x")).map(Into::into).collect()
    };
    let built = scratch.command(scratch.path("matmul")).env_remove("MGPU_LIBRARY").succeeds();
    assert_eq!(
        without_addresses(built),
        without_addresses(scratch.mgpu(&["run", &program]).succeeds())
    );
    let libraries = scratch.command("ldd").arg("matmul").succeeds();
    assert!(!libraries.to_lowercase().contains("mlir"), "{libraries}");
}

/// Such constants are kept from `mlir-opt`, unless something other than a plain constant has them.
#[test]
fn large_constants_arrive_whole_however_they_are_written() {
    const COUNT: u32 = 140_000;
    let digits: String =
        (0..COUNT).flat_map(u32::to_le_bytes).map(|it| format!("{it:02X}")).collect();
    let (of, literal) = (format!("tensor<{COUNT}xi32>"), format!("dense<\"0x{digits}\">"));
    let section = format!(
        "{{-#\n  dialect_resources: {{\n    builtin: {{\n      table: \"0x04000000{digits}\"\n    }}\n  }}\n#-}}\n"
    );
    let mutable = format!("memref.global @other : memref<{COUNT}xi32> = {literal}");
    for (value, rest) in
        [(&*literal, ""), (&literal, &mutable), ("dense_resource<table>", &section)]
    {
        let scratch = Scratch::new();
        scratch.write(
            "p.mlir",
            format!(
                "func.func @at(%i: index) -> i32 {{
                   %table = arith.constant {value} : {of}
                   %twice = arith.addi %table, %table : {of}
                   %element = tensor.extract %twice[%i] : {of}
                   return %element : i32
                 }}\n{rest}"
            ),
        );
        assert_contains(&run(&scratch, "-e at -i 139999").succeeds(), &["=279998"]);
    }
    let scratch = Scratch::new();
    scratch.write(
        "p.mlir",
        format!("func.func @at() {{ %t = arith.constant {literal} : tensor<7xi32> return }}"),
    );
    run(&scratch, "-e at").fails_with(&["p.mlir:1:", "size is invalid"]);
}
