// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A plain sum beside a 2-D memref of dynamic sizes: 0 + 1 + 2 + 3.
// CHECK: [6, 6, 6, 6]
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %out = gpu.alloc host_shared (%one, %n) : memref<?x?xi32>
  gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %one, %g1 = %one, %g2 = %one) threads(%t, %t1, %t2) in (%s0 = %n, %s1 = %one, %s2 = %one) {
    %id = arith.index_cast %t : index to i32
    %r = gpu.all_reduce add %id uniform {} : (i32) -> i32
    memref.store %r, %out[%t1, %t] : memref<?x?xi32>
    gpu.terminator
  }
  %any = memref.cast %out : memref<?x?xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
