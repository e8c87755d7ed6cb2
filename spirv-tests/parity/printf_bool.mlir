// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// printf of an i1. It crashes the GPU driver unless it is widened.
// CHECK: ( 2, 4 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 2 : index
  %in = gpu.alloc host_shared () : memref<2xi32>
  %out = gpu.alloc host_shared () : memref<2xi32>
  %counting = arith.constant dense<[1, 2]> : vector<2xi32>
  vector.store %counting, %in[%zero] : memref<2xi32>, vector<2xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<2xi32>
    %c1_i32 = arith.constant 1 : i32
    %c = arith.cmpi sgt, %x, %c1_i32 : i32
    gpu.printf "flag %d\n", %c : i1
    %r = arith.addi %x, %x : i32
    memref.store %r, %out[%t] : memref<2xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<2xi32>, vector<2xi32>
  vector.print %result : vector<2xi32>
  return
}
