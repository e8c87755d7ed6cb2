// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// bf16 arithmetic.
// CHECK: ( 1, 4, 9, 16 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xf32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %xf = arith.sitofp %x : i32 to f32
    %h = arith.truncf %xf : f32 to bf16
    %m = arith.mulf %h, %h : bf16
    %r = arith.extf %m : bf16 to f32
    memref.store %r, %out[%t] : memref<4xf32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xf32>, vector<4xf32>
  vector.print %result : vector<4xf32>
  return
}
