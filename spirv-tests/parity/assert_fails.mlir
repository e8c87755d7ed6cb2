// REQUIRES: llvm-route, results
// RUN: refused mgpu run %s 2>&1 | FileCheck %s --implicit-check-not=survived

// CHECK-DAG: assert_fails.mlir:{{[0-9]+}}: main_kernel: block: [0,0,0], thread: [3,0,0] Assertion `100% of ids are below 3` failed.
// CHECK-DAG: mgpu: an assertion failed in a kernel

func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %holds = arith.cmpi ult, %t, %c3 : index
    cf.assert %holds, "100% of ids are below 3"
    gpu.terminator
  }
  vector.print str "survived\n"
  return
}
