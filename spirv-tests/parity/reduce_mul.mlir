// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// The integer product 1 * 2 * 3 * 4 * 5.
// CHECK: [120, 120, 120, 120, 120]
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %one = arith.constant 1 : index
  %n = arith.constant 5 : index
  %out = gpu.alloc host_shared () : memref<5xi32>
  gpu.launch blocks(%b0, %b1, %b2) in (%g0 = %one, %g1 = %one, %g2 = %one) threads(%t, %t1, %t2) in (%s0 = %n, %s1 = %one, %s2 = %one) {
    %id = arith.index_cast %t : index to i32
    %k = arith.constant 1 : i32
    %v = arith.addi %id, %k : i32
    %r = gpu.all_reduce mul %v uniform {} : (i32) -> i32
    memref.store %r, %out[%t] : memref<5xi32>
    gpu.terminator
  }
  %any = memref.cast %out : memref<5xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
