// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A linalg op on a host buffer with a memory space.
// CHECK: 3
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %v = arith.constant 3 : i32
  %m = memref.alloc() : memref<4xi32, 1>
  linalg.fill ins(%v : i32) outs(%m : memref<4xi32, 1>)
  %r = memref.load %m[%c1] : memref<4xi32, 1>
  vector.print %r : i32
  return
}
