// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Thread t gives 1 << t; the OR of five is 31.
// CHECK: [31, 31, 31, 31, 31]
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %one = arith.constant 1 : index
  %n = arith.constant 5 : index
  %out = gpu.alloc host_shared () : memref<5xi32>
  gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %one, %g1 = %one, %g2 = %one) threads(%t, %t1, %t2) in (%s0 = %n, %s1 = %one, %s2 = %one) {
    %id = arith.index_cast %t : index to i32
    %k = arith.constant 1 : i32
    %bit = arith.shli %k, %id : i32
    %r = gpu.all_reduce or %bit uniform {} : (i32) -> i32
    memref.store %r, %out[%t] : memref<5xi32>
    gpu.terminator
  }
  %any = memref.cast %out : memref<5xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
