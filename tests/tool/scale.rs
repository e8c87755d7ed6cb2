//! Faults that show only in many rounds, or in many modules.

use super::*;

const LAUNCH: &str = "gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1)
    threads(%g, %h, %i) in (%j = %c1, %k = %c1, %l = %c1)";

fn counting(body: &str) -> String {
    format!(
        "func.func @main() {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %one = arith.constant 1 : i32
           %zero = arith.constant 0 : i32
           %cell = gpu.alloc host_shared () : memref<1x1xi32>
           memref.store %zero, %cell[%c0, %c0] : memref<1x1xi32>
           {body}
           %count = memref.load %cell[%c0, %c0] : memref<1x1xi32>
           vector.print %count : i32
           return
         }}"
    )
}

const INCREMENT: &str =
    "memref.atomic_rmw addi %one, %cell[%c0, %c0] : (i32, memref<1x1xi32>) -> i32";

#[test]
fn a_loop_of_branches_releases_the_stack_of_each_launch() {
    let program = counting(&format!(
        "%rounds = arith.constant 20000 : index
         cf.br ^round(%c0 : index)
         ^round(%done: index):
         {LAUNCH} {{ {INCREMENT} gpu.terminator }}
         %next = arith.addi %done, %c1 : index
         %more = arith.cmpi ult, %next, %rounds : index
         cf.cond_br %more, ^round(%next : index), ^end
         ^end:"
    ));
    let scratch = Scratch::new();
    scratch.write("p.mlir", program);
    // Each round would leave over 100 bytes.
    let mut with_small_stack = scratch.command("prlimit");
    assert_eq!(
        with_small_stack.args(["--stack=2000000", MGPU, "run", "p.mlir"]).succeeds(),
        "20000\n"
    );
}

#[test]
fn the_labels_of_many_modules_do_not_clash() {
    let launch = |number: usize| {
        let depth = 1 + number % 3;
        let loops: String =
            (0..depth).map(|at| format!("scf.for %n{at} = %g to %j step %d {{")).collect();
        format!("{LAUNCH} {{ {loops} {INCREMENT} {} gpu.terminator }}\n", "}".repeat(depth))
    };
    let scratch = Scratch::new();
    scratch.write("p.mlir", counting(&(0..30).map(launch).collect::<String>()));
    assert_eq!(scratch.mgpu(&["run", "p.mlir"]).succeeds(), "30\n");
}
