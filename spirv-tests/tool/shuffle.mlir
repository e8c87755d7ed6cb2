// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A shuffle needs a subgroup size on its kernel, which outlining does not set.

// CHECK: ( 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14 )

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %seen = gpu.alloc host_shared () : memref<16xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c16, %sy = %c1, %sz = %c1) {
    %one = arith.constant 1 : i32
    %width = arith.constant 16 : i32
    %mine = arith.index_cast %t : index to i32
    %theirs, %valid = gpu.shuffle xor %mine, %one, %width : i32
    memref.store %theirs, %seen[%t] : memref<16xi32>
    gpu.terminator
  }
  %values = vector.load %seen[%c0] : memref<16xi32>, vector<16xi32>
  vector.print %values : vector<16xi32>
  return
}
