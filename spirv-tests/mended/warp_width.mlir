// RUN: mgpu run %s | FileCheck %s

// On CUDA a subgroup has 32 lanes.
// CHECK: ( 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528, 528 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 32 : index
  %in = gpu.alloc host_shared () : memref<32xi32>
  %out = gpu.alloc host_shared () : memref<32xi32>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32]> : vector<32xi32>
  vector.store %counting, %in[%zero] : memref<32xi32>, vector<32xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<32xi32>
    %r = gpu.subgroup_reduce add %x uniform : (i32) -> i32
    memref.store %r, %out[%t] : memref<32xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<32xi32>, vector<32xi32>
  vector.print %result : vector<32xi32>
  return
}
