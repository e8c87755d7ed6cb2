// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Each thread puts 0.5 (0x3800) into another lane of 3.0s (0x4200), and sums the lanes' bits with
// the weights 1, 3, 5 and 7. Intel's CPU driver would give all threads one lane.
// CHECK: [267776, 262656, 257536, 252416, 267776, 262656, 257536, 252416]
func.func private @printMemrefI64(memref<*xi64>)
func.func @main() {
  %one = arith.constant 1 : index
  %eight = arith.constant 8 : index
  %out = gpu.alloc host_shared () : memref<8xi64>
  affine.for %i = 0 to 8 {
    %number = arith.index_cast %i : index to i64
    memref.store %number, %out[%i] : memref<8xi64>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %eight, %sy = %one, %sz = %one) {
    %number = memref.load %out[%t] : memref<8xi64>
    %four = arith.constant 4 : i64
    %rest = arith.remui %number, %four : i64
    %lane = arith.index_cast %rest : i64 to index
    %half = arith.constant 0.5 : f16
    %threes = arith.constant dense<3.0> : vector<4xf16>
    %row = vector.insert %half, %threes[%lane] : f16 into vector<4xf16>
    %bits = arith.bitcast %row : vector<4xf16> to vector<4xi16>
    %words = arith.extui %bits : vector<4xi16> to vector<4xi64>
    %weights = arith.constant dense<[1, 3, 5, 7]> : vector<4xi64>
    %terms = arith.muli %words, %weights : vector<4xi64>
    %sum = vector.reduction <add>, %terms : vector<4xi64> into i64
    memref.store %sum, %out[%t] : memref<8xi64>
    gpu.terminator
  }
  %any = memref.cast %out : memref<8xi64> to memref<*xi64>
  call @printMemrefI64(%any) : (memref<*xi64>) -> ()
  return
}
