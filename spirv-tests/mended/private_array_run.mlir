// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// The zeros become a memset in Intel's CPU driver, which then takes no account of its own layout.
// CHECK: [100, 0, 0, 0, 0, 0, 0, 0, 108, 0, 0, 0, 0, 0, 0, 0]
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %one = arith.constant 1 : index
  %sixteen = arith.constant 16 : index
  %out = gpu.alloc host_shared () : memref<16xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %sixteen, %sy = %one, %sz = %one) {
    %first = arith.constant 0 : index
    %second = arith.constant 1 : index
    %eight = arith.constant 8 : index
    %hundred = arith.constant 100 : i32
    %zeros = arith.constant dense<0> : vector<7xi32>
    %id = arith.index_cast %t : index to i32
    %own = arith.addi %id, %hundred : i32
    %cells = memref.alloca() : memref<8xi32>
    memref.store %own, %cells[%first] : memref<8xi32>
    vector.store %zeros, %cells[%second] : memref<8xi32>, vector<7xi32>
    %at = arith.remui %t, %eight : index
    %value = memref.load %cells[%at] : memref<8xi32>
    memref.store %value, %out[%t] : memref<16xi32>
    gpu.terminator
  }
  %any = memref.cast %out : memref<16xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
