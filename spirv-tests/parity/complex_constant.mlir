// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A complex constant stored in a loop that also carries it.
// CHECK: ( 2, 2, 2, 2 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xf32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  %m = gpu.alloc host_shared () : memref<4xcomplex<f32>>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %c0_index = arith.constant 0 : index
    %c1_index = arith.constant 1 : index
    %k = complex.constant [1.0 : f32, 2.0 : f32] : complex<f32>
    %s = scf.for %i = %c0_index to %t step %c1_index iter_args(%a = %k) -> complex<f32> {
      memref.store %k, %m[%t] : memref<4xcomplex<f32>>
      %p = complex.add %a, %k : complex<f32>
      scf.yield %p : complex<f32>
    }
    memref.store %s, %m[%t] : memref<4xcomplex<f32>>
    gpu.barrier
    %l = memref.load %m[%c0_index] : memref<4xcomplex<f32>>
    %r = complex.im %l : complex<f32>
    memref.store %r, %out[%t] : memref<4xf32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xf32>, vector<4xf32>
  vector.print %result : vector<4xf32>
  return
}
