// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Two kernels, each of which runs alone: one reduces, one takes a square root. 4 threads add 4.0 each; sqrt(16) = 4.
// CHECK: 4
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %m = gpu.alloc host_shared () : memref<4xf32>
  gpu.launch blocks(%a, %b, %c) in (%ga = %c1, %gb = %c1, %gc = %c1) threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %v = arith.constant 4.0 : f32
    %s = gpu.all_reduce add %v uniform {} : (f32) -> f32
    memref.store %s, %m[%x] : memref<4xf32>
    gpu.terminator
  }
  gpu.launch blocks(%a, %b, %c) in (%ga = %c1, %gb = %c1, %gc = %c1) threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %v = memref.load %m[%x] : memref<4xf32>
    %w = math.sqrt %v : f32
    memref.store %w, %m[%x] : memref<4xf32>
    gpu.terminator
  }
  %r = memref.load %m[%c0] : memref<4xf32>
  vector.print %r : f32
  return
}
