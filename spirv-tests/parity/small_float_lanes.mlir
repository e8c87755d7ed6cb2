// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// CHECK: ( 2, 1, 4, 3, 6, 5 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %codes = arith.constant dense<[1, 2, 3, 4, 5, 6]> : vector<6xi8>
  %shared = gpu.alloc host_shared () : memref<6xi8>
  vector.store %codes, %shared[%zero] : memref<6xi8>, vector<6xi8>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    %loaded = vector.load %shared[%zero] : memref<6xi8>, vector<6xi8>
    %floats = arith.bitcast %loaded : vector<6xi8> to vector<6xf8E4M3FN>
    %even, %odd = vector.deinterleave %floats : vector<6xf8E4M3FN> -> vector<3xf8E4M3FN>
    %swapped = vector.interleave %odd, %even : vector<3xf8E4M3FN> -> vector<6xf8E4M3FN>
    %stored = arith.bitcast %swapped : vector<6xf8E4M3FN> to vector<6xi8>
    vector.store %stored, %shared[%zero] : memref<6xi8>, vector<6xi8>
    gpu.terminator
  }
  %result = vector.load %shared[%zero] : memref<6xi8>, vector<6xi8>
  vector.print %result : vector<6xi8>
  return
}
