// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A transfer_read that may run off the end.
// CHECK: ( 10, 14, 18, 15, 11, 6 )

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
    %c0_i32 = arith.constant 0 : i32
    %v = vector.transfer_read %in[%t], %c0_i32 : memref<6xi32>, vector<4xi32>
    %r = vector.reduction <add>, %v : vector<4xi32> into i32
    memref.store %r, %out[%t] : memref<6xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<6xi32>, vector<6xi32>
  vector.print %result : vector<6xi32>
  return
}
