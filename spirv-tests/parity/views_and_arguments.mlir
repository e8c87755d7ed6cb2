// REQUIRES: llvm-route, fp64
// RUN: mgpu run %s | FileCheck %s

// A fill and a copy of strided views, then a kernel with a complex and an unranked argument.

// CHECK: ( 4, 7, 0, 7, 0, 7, 0, 7 )

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %seven = arith.constant 7.0 : f64
  %device = gpu.alloc () : memref<2x6xf64>
  %corner = memref.subview %device[0, 3] [2, 2] [1, 1] : memref<2x6xf64> to memref<2x2xf64, strided<[6, 1], offset: 3>>
  gpu.memset %corner, %seven : memref<2x2xf64, strided<[6, 1], offset: 3>>, f64
  %shared = gpu.alloc host_shared () : memref<2x4xf64>
  gpu.memset %shared, %zero : memref<2x4xf64>, f64
  %odd = memref.subview %shared[0, 1] [2, 2] [1, 2] : memref<2x4xf64> to memref<2x2xf64, strided<[4, 2], offset: 1>>
  gpu.memcpy %odd, %corner : memref<2x2xf64, strided<[4, 2], offset: 1>>, memref<2x2xf64, strided<[6, 1], offset: 3>>
  %any = memref.cast %shared : memref<2x4xf64> to memref<*xf64>
  %number = complex.create %zero, %seven : complex<f64>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %ranked = memref.cast %any : memref<*xf64> to memref<?x?xf64>
    %part = complex.im %number : complex<f64>
    %three = arith.constant 3.0 : f64
    %four = arith.subf %part, %three : f64
    memref.store %four, %ranked[%t, %t] : memref<?x?xf64>
    gpu.terminator
  }
  %flat = memref.collapse_shape %shared [[0, 1]] : memref<2x4xf64> into memref<8xf64>
  %all = vector.load %flat[%c0] : memref<8xf64>, vector<8xf64>
  vector.print %all : vector<8xf64>
  return
}
