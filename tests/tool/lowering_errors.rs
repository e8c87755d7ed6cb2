//! A program that does not lower gets the op, its source line and a fix.

use super::*;

/// `host` is line 5 of the program, and `kernel` line 8.
fn assert_explained(host: &str, kernel: &str, words: &[&str]) {
    let program = format!(
        "func.func @main() {{
           %c1 = arith.constant 1 : index
           %x = arith.constant 1.0 : f32
           %m = gpu.alloc host_shared () : memref<4xf32>
           {host}
           gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
             %v = memref.load %m[%t] : memref<4xf32>
             {kernel}
             memref.store %w, %m[%t] : memref<4xf32>
             gpu.terminator
           }}
           return
         }}"
    );
    let scratch = Scratch::new();
    scratch.write("my program.mlir", program);
    scratch.mgpu(&["run", "my program.mlir"]).fails_with(words);
}

#[test]
fn host_ops_that_are_left_behind() {
    let words = ["my program.mlir:5:", "gpu.printf: it lowers only in a kernel"];
    assert_explained(r#"gpu.printf "hello""#, "%w = arith.addf %v, %x : f32", &words);
}

#[test]
fn what_no_kernel_can_do_is_refused() {
    let cases = [
        (
            "%i = nvvm.read.ptx.sreg.tid.x : i32 %w = arith.sitofp %i : i32 to f32",
            "nvvm.read.ptx.sreg.tid.x: it belongs to another vendor",
        ),
        (
            "%i = arith.fptoui %v : f32 to i32 %n = arith.index_cast %i : i32 to index %a = memref.alloc(%n) : memref<?xf32> \
             memref.store %v, %a[%t] : memref<?xf32> %w = memref.load %a[%n] : memref<?xf32>",
            "has no bound",
        ),
        (
            "%a = memref.alloca() : memref<99999xf32> memref.store %v, %a[%t] : memref<99999xf32> \
             %w = memref.load %a[%sx] : memref<99999xf32>",
            "a thread may allocate 262144 bytes",
        ),
        (
            "%last = scf.for %i = %t to %sx step %c1 iter_args(%old = %m) -> memref<4xf32> { %new = memref.alloc() : memref<4xf32> \
             memref.copy %old, %new : memref<4xf32> to memref<4xf32> scf.yield %new : memref<4xf32> } %w = memref.load %last[%t] : memref<4xf32>",
            "still in use when its loop makes the next",
        ),
        (
            "%w = scf.for %i = %t to %sx step %c1 iter_args(%a = %v) -> f32 { %s = gpu.all_reduce add %a {} : (f32) -> f32 scf.yield %s : f32 }",
            "gpu.all_reduce: some threads may skip this reduction",
        ),
        (
            "%n = arith.constant 64 : i32 %w, %ok = gpu.shuffle xor %v, %n, %n : f32",
            "gpu.shuffle: it spans 64 lanes, and the kernel's subgroups have 32",
        ),
        (
            r#"gpu.printf "%d", %v : f32 %w = arith.negf %v : f32"#,
            "%d cannot print a value of type f32",
        ),
        (
            "%q = arith.extf %v : f32 to f128 %r = arith.mulf %q, %q : f128 %w = arith.truncf %r : f128 to f32",
            "a kernel cannot do this with a value of type f128",
        ),
    ];
    for (kernel, fix) in cases {
        assert_explained("", kernel, &["my program.mlir:8:", fix]);
    }
}

#[test]
fn recursion_is_refused() {
    let program = "module attributes {gpu.container_module} {
        gpu.module @kernels {
          func.func @even(%v: i32) { func.call @odd(%v) : (i32) -> () return }
          func.func @odd(%v: i32) { func.call @even(%v) : (i32) -> () return }
          gpu.func @start(%v: i32) kernel { func.call @even(%v) : (i32) -> () gpu.return }
        }
      }";
    let scratch = Scratch::new();
    scratch.write("p.mlir", program);
    scratch.mgpu(&["lower", "p.mlir"]).fails_with(&["p.mlir:4:", "func.call: @even is recursive"]);
}

#[test]
fn a_crash_of_the_back_end_names_its_kernel() {
    let kernel = r#"%w = llvm.call_intrinsic "llvm.amdgcn.fract"(%v) : (f32) -> f32"#;
    assert_explained("", kernel, &["cannot compile the kernel @main_kernel (my program.mlir:6:"]);
}

#[test]
fn nesting_beyond_the_limit_is_refused() {
    let scratch = Scratch::new();
    scratch.write("deep.mlir", "module {".repeat(300) + &"}".repeat(300));
    scratch.mgpu(&["lower", "deep.mlir"]).fails_with(&["deep.mlir", "the limit of 256"]);
}
