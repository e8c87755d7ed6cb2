// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// An atomic maximumf.
// CHECK: ( 4, 4, 4, 4 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xf32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  %c0p0_f32 = arith.constant 0.0 : f32
  %m = gpu.alloc host_shared () : memref<f32>
  memref.store %c0p0_f32, %m[] : memref<f32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %xf = arith.sitofp %x : i32 to f32
    %old = memref.atomic_rmw maximumf %xf, %m[] : (f32, memref<f32>) -> f32
    gpu.barrier
    %r = memref.load %m[] : memref<f32>
    memref.store %r, %out[%t] : memref<4xf32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xf32>, vector<4xf32>
  vector.print %result : vector<4xf32>
  return
}
