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
    let cases = [
        (
            "%d = gpu.alloc () : memref<4xi8> %b = arith.constant 1 : i8 gpu.memset %d, %b : memref<4xi8>, i8",
            "gpu.memset: only 16- and 32-bit",
        ),
        (
            "%t0 = gpu.wait async %d, %t1 = gpu.alloc async [%t0] host_shared () : memref<4xi8> gpu.wait [%t1]",
            "gpu.alloc: a host_shared allocation cannot be async",
        ),
        (
            "%d, %t1 = gpu.alloc async () : memref<4xi8> gpu.wait [%t1]",
            "gpu.alloc: an async op needs exactly one dependency",
        ),
        (
            "%s = memref.subview %m[0][2][2] : memref<4xf32> to memref<2xf32, strided<[2]>> \
             %h = memref.alloc() : memref<2xf32> gpu.memcpy %h, %s : memref<2xf32>, memref<2xf32, strided<[2]>>",
            "gpu.memcpy: it needs memrefs with the identity layout",
        ),
    ];
    for (host, fix) in cases {
        assert_explained(host, "%w = arith.addf %v, %x : f32", &["my program.mlir:5:", fix]);
    }
}

#[test]
fn kernel_ops_that_do_not_lower() {
    let cases = [
        ("%w = math.erf %v : f32", "math.erf: MLIR has no lowering"),
        ("%w = gpu.all_reduce add %v {} : (f32) -> f32", "`uniform`"),
        (
            "%n = arith.constant 32 : i32 %w, %ok = gpu.shuffle xor %v, %n, %n : f32",
            "the constant 16",
        ),
        (
            r#"%ok = arith.cmpf ogt, %v, %x : f32 cf.assert %ok, "small" %w = arith.addf %v, %x : f32"#,
            "cf.assert does not lower",
        ),
    ];
    for (kernel, fix) in cases {
        assert_explained("", kernel, &["my program.mlir:8:", fix]);
    }
}

#[test]
fn a_shuffle_that_would_give_garbage_is_refused() {
    let program = "module attributes {gpu.container_module} {
        gpu.module @kernels {
          gpu.func @wide(%v: i32) kernel attributes {intel_reqd_sub_group_size = 32 : i32} {
            %n = arith.constant 32 : i32
            %w, %ok = gpu.shuffle xor %v, %v, %n : i32
            gpu.return
          }
        }
      }";
    let scratch = Scratch::new();
    scratch.write("wide.mlir", program);
    scratch.mgpu(&["lower", "wide.mlir"]).fails_with(&[
        "wide.mlir:5:",
        "wrong results",
        "forces 16",
    ]);
}
