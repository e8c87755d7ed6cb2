// REQUIRES: results
// RUN: mgpu run %s | FileCheck %s

// A gpu.dealloc with no token, in a nested module that main does not use.
// CHECK: 42
module @unused {
  func.func @helper() {
    %m = gpu.alloc host_shared () : memref<4xf32>
    gpu.dealloc %m : memref<4xf32>
    return
  }
}
func.func @main() -> i32 {
  %c = arith.constant 42 : i32
  return %c : i32
}
