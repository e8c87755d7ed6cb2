//! `mgpu run --verify`.

use super::*;

const TINY_ARGUMENTS: &str = include_str!("../../spirv-tests/mended/math_small.mlir");

#[test]
fn a_right_program_prints_once_and_is_verified() {
    let scratch = Scratch::new();
    scratch.write("p.mlir", TINY_ARGUMENTS);
    let outcome = scratch.mgpu(&["run", "p.mlir", "--verify"]).outcome();
    assert_eq!((outcome.status, &*outcome.stdout), (Some(0), "( 1000, 2000, 3000, 4000 )\n"));
    assert_contains(&outcome.stderr, &["verified", "4 numbers"]);
}

#[test]
fn a_difference_is_shown_unless_it_is_tolerated() {
    let scratch = Scratch::new();
    scratch.write("p.mlir", TINY_ARGUMENTS);
    let without_math = ["run", "p.mlir", "--verify", "--skip", "math"];
    let first = "line 1, number 1: 0 on the device, 1000 on the host";
    scratch.mgpu(&without_math).fails_with(&[first]);
    scratch.mgpu(&without_math).args(["--tolerance", "1"]).succeeds();
}

#[test]
fn threads_that_work_together_have_no_reference() {
    let program = in_repository("spirv-tests/parity/reduce_mul.mlir");
    let outcome = Scratch::new().mgpu(&["run", &program, "--verify"]).outcome();
    assert_eq!(outcome.status, Some(3));
    assert_contains(&outcome.stdout, &["120"]);
    assert_contains(&outcome.stderr, &["not verified", "reduce_mul.mlir:", "gpu.all_reduce"]);
}
