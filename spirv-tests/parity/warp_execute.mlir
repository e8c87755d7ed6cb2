// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Lane t gives (t, 100). Lane 0 turns the 16 values around and sums them, and each takes its share.
// CHECK: {{\[}}[100, 7, 828],
// CHECK-NEXT: [100, 6, 828],
// CHECK: [100, 0, 828]]
func.func private @printMemrefI32(memref<*xi32>)
func.func @main() {
  %one = arith.constant 1 : index
  %eight = arith.constant 8 : index
  %out = gpu.alloc host_shared () : memref<8x3xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %eight, %sy = %one, %sz = %one) {
    %zero = arith.constant 0 : index
    %two = arith.constant 2 : index
    %hundred = arith.constant 100 : i32
    %id = arith.index_cast %t : index to i32
    %own = vector.from_elements %id, %hundred : vector<2xi32>
    %share, %sum = gpu.warp_execute_on_lane_0(%t)[8] args(%own : vector<2xi32>) -> (vector<2xi32>, i32) {
    ^bb0(%all: vector<16xi32>):
      %turned = vector.shuffle %all, %all [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0] : vector<16xi32>, vector<16xi32>
      %total = vector.reduction <add>, %all : vector<16xi32> into i32
      gpu.yield %turned, %total : vector<16xi32>, i32
    }
    vector.store %share, %out[%t, %zero] : memref<8x3xi32>, vector<2xi32>
    memref.store %sum, %out[%t, %two] : memref<8x3xi32>
    gpu.terminator
  }
  %any = memref.cast %out : memref<8x3xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
