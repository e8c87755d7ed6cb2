// RUN: mgpu run %s | FileCheck %s
// RUN: mgpu run %s --pipeline spirv | FileCheck %s

// A block-stride sum over 3 items by 8 threads: five threads make no trip.
// CHECK: ( 806, 806, 806, 806, 806, 806, 806, 806 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 8 : index
  %in = gpu.alloc host_shared () : memref<8xi32>
  %out = gpu.alloc host_shared () : memref<8xi32>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8]> : vector<8xi32>
  vector.store %counting, %in[%zero] : memref<8xi32>, vector<8xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<8xi32>
    %c100_i32 = arith.constant 100 : i32
    %c3_index = arith.constant 3 : index
    %c8_index = arith.constant 8 : index
    %p = scf.for %i = %t to %c3_index step %c8_index iter_args(%a = %c100_i32) -> i32 {
      %v = memref.load %in[%i] : memref<8xi32>
      %s = arith.addi %a, %v : i32
      scf.yield %s : i32
    }
    %r = gpu.all_reduce add %p uniform {} : (i32) -> i32
    memref.store %r, %out[%t] : memref<8xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<8xi32>, vector<8xi32>
  vector.print %result : vector<8xi32>
  return
}
