// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// The high half of a 64-bit product. The GPU compiler has no integers of 128 bits.
// CHECK: ( 4, 16, 36, 64 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xi64>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %c33_i64 = arith.constant 33 : i64
    %a = arith.extui %x : i32 to i64
    %b = arith.shli %a, %c33_i64 : i64
    %lo, %r = arith.mului_extended %b, %b : i64
    memref.store %r, %out[%t] : memref<4xi64>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xi64>, vector<4xi64>
  vector.print %result : vector<4xi64>
  return
}
