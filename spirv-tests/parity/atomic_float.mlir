// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Eight threads apply a float atomic.
// CHECK: {{^}}28{{$}}
func.func @main() {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %start = arith.constant 0.0 : f32
  %cell = gpu.alloc host_shared () : memref<f32>
  memref.store %start, %cell[] : memref<f32>
  gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %j, %k) in (%bx = %c8, %by = %c1, %bz = %c1) {
    %whole = arith.index_cast %t : index to i32
    %real = arith.sitofp %whole : i32 to f32
    %old = memref.atomic_rmw addf %real, %cell[] : (f32, memref<f32>) -> f32
    gpu.terminator
  }
  %result = memref.load %cell[] : memref<f32>
  vector.print %result : f32
  return
}
