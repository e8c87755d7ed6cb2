// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Two per-thread scratch arrays that swap roles each step. Thread t starts from [1, 1] and takes t Fibonacci steps.
// CHECK: [1, 2, 3, 5, 8]
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %out = gpu.alloc host_shared () : memref<5xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c5, %sy = %c1, %sz = %c1) {
    %one = arith.constant 1 : i32
    %p = memref.alloca() : memref<2xi32>
    %q = memref.alloca() : memref<2xi32>
    memref.store %one, %p[%c0] : memref<2xi32>
    memref.store %one, %p[%c1] : memref<2xi32>
    %r:2 = scf.for %k = %c0 to %tx step %c1 iter_args(%old = %p, %new = %q) -> (memref<2xi32>, memref<2xi32>) {
      %a = memref.load %old[%c0] : memref<2xi32>
      %b = memref.load %old[%c1] : memref<2xi32>
      %s = arith.addi %a, %b : i32
      memref.store %b, %new[%c0] : memref<2xi32>
      memref.store %s, %new[%c1] : memref<2xi32>
      scf.yield %new, %old : memref<2xi32>, memref<2xi32>
    }
    %v = memref.load %r#0[%c1] : memref<2xi32>
    memref.store %v, %out[%tx] : memref<5xi32>
    gpu.terminator
  }
  %u = memref.cast %out : memref<5xi32> to memref<*xi32>
  call @printMemrefI32(%u) : (memref<*xi32>) -> ()
  return
}
