// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// An assertion that holds.
// CHECK: ( 2, 4, 6, 8 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xi32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %c0_i32 = arith.constant 0 : i32
    %ok = arith.cmpi sgt, %x, %c0_i32 : i32
    cf.assert %ok, "inputs are positive"
    %r = arith.addi %x, %x : i32
    memref.store %r, %out[%t] : memref<4xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xi32>, vector<4xi32>
  vector.print %result : vector<4xi32>
  return
}
