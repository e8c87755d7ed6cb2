// RUN: mgpu run %s | FileCheck %s

// The optimiser sums this loop in closed form, in 65 bits.
// CHECK: ( 0, 0, 1, 3, 6, 10 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 6 : index
  %in = gpu.alloc host_shared () : memref<6xi32>
  %out = gpu.alloc host_shared () : memref<6xi64>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6]> : vector<6xi32>
  vector.store %counting, %in[%zero] : memref<6xi32>, vector<6xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<6xi32>
    %c0_index = arith.constant 0 : index
    %c1_index = arith.constant 1 : index
    %s = scf.for %i = %c0_index to %t step %c1_index iter_args(%a = %c0_index) -> index {
      %b = arith.addi %a, %i : index
      scf.yield %b : index
    }
    %r = arith.index_cast %s : index to i64
    memref.store %r, %out[%t] : memref<6xi64>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<6xi64>, vector<6xi64>
  vector.print %result : vector<6xi64>
  return
}
