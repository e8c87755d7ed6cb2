// REQUIRES: llvm-route, results
// RUN: rm -rf %t && mkdir %t && mgpu build %s --shared -o %t/libaffine.so
// RUN: cc -Wall -Werror %S/shared_library.c -I%t %t/libaffine.so -Wl,-rpath,%t -o %t/caller
// RUN: %t/caller | FileCheck %s

// A program's own kernel reaches the stack memory of a C caller, which it does not register.

// CHECK: call 2: 1 4 9 36

func.func @forward(%x: memref<2x2xf32>) -> memref<2x2xf32> {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %squares = gpu.alloc () : memref<2x2xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%i, %j, %k) in (%sx = %two, %sy = %two, %sz = %one) {
    %value = memref.load %x[%i, %j] : memref<2x2xf32>
    %square = arith.mulf %value, %value : f32
    memref.store %square, %squares[%i, %j] : memref<2x2xf32>
    gpu.terminator
  }
  %result = memref.alloc() : memref<2x2xf32>
  gpu.memcpy %result, %squares : memref<2x2xf32>, memref<2x2xf32>
  gpu.dealloc %squares : memref<2x2xf32>
  return %result : memref<2x2xf32>
}
