// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A bf16 buffer read by a kernel with a reduction.
// CHECK: ( 10, 10, 10, 10 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xf32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  %w = gpu.alloc host_shared () : memref<4xbf16>
  %k = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : vector<4xbf16>
  vector.store %k, %w[%zero] : memref<4xbf16>, vector<4xbf16>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %h = memref.load %w[%t] : memref<4xbf16>
    %f = arith.extf %h : bf16 to f32
    %r = gpu.all_reduce add %f uniform {} : (f32) -> f32
    memref.store %r, %out[%t] : memref<4xf32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xf32>, vector<4xf32>
  vector.print %result : vector<4xf32>
  return
}
