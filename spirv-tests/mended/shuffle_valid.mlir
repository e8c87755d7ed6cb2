// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// One step of a scan: lanes with no source must add nothing.
// CHECK: ( 1, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 16 : index
  %in = gpu.alloc host_shared () : memref<16xi32>
  %out = gpu.alloc host_shared () : memref<16xi32>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]> : vector<16xi32>
  vector.store %counting, %in[%zero] : memref<16xi32>, vector<16xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<16xi32>
    %c0_i32 = arith.constant 0 : i32
    %c16_i32 = arith.constant 16 : i32
    %c2_i32 = arith.constant 2 : i32
    %o, %ok = gpu.shuffle up %x, %c2_i32, %c16_i32 : i32
    %add = arith.select %ok, %o, %c0_i32 : i32
    %r = arith.addi %x, %add : i32
    memref.store %r, %out[%t] : memref<16xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<16xi32>, vector<16xi32>
  vector.print %result : vector<16xi32>
  return
}
