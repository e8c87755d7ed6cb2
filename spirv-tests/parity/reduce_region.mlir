// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// A reduction given as a region: the sum of 0..5 is 15.
// CHECK: [15, 15, 15, 15, 15, 15]
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %one = arith.constant 1 : index
  %n = arith.constant 6 : index
  %out = gpu.alloc host_shared () : memref<6xi32>
  gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %one, %g1 = %one, %g2 = %one) threads(%t, %t1, %t2) in (%s0 = %n, %s1 = %one, %s2 = %one) {
    %id = arith.index_cast %t : index to i32
    %r = gpu.all_reduce %id uniform {
    ^bb0(%p: i32, %q: i32):
      %s = arith.addi %p, %q : i32
      gpu.yield %s : i32
    } : (i32) -> i32
    memref.store %r, %out[%t] : memref<6xi32>
    gpu.terminator
  }
  %any = memref.cast %out : memref<6xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
