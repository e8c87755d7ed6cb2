// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A six-entry constant table.
// CHECK: ( 5, 7, 11, 13, 17, 19 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 6 : index
  %in = gpu.alloc host_shared () : memref<6xi32>
  %out = gpu.alloc host_shared () : memref<6xi32>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6]> : vector<6xi32>
  vector.store %counting, %in[%zero] : memref<6xi32>, vector<6xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<6xi32>
    %table = arith.constant dense<[5, 7, 11, 13, 17, 19]> : vector<6xi32>
    %r = vector.extract %table[%t] : i32 from vector<6xi32>
    memref.store %r, %out[%t] : memref<6xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<6xi32>, vector<6xi32>
  vector.print %result : vector<6xi32>
  return
}
