// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Reductions with a bitwise op, and with a region and no `uniform`.
// CHECK: ( 727, 727, 727, 727, 727, 727 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 6 : index
  %in = gpu.alloc host_shared () : memref<6xi32>
  %out = gpu.alloc host_shared () : memref<6xi32>
  %counting = arith.constant dense<[1, 2, 3, 4, 5, 6]> : vector<6xi32>
  vector.store %counting, %in[%zero] : memref<6xi32>, vector<6xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<6xi32>
    %a = gpu.all_reduce xor %x uniform {} : (i32) -> i32
    %b = gpu.all_reduce %x {
    ^bb(%l: i32, %m: i32):
      %s = arith.muli %l, %m : i32
      gpu.yield %s : i32
    } : (i32) -> i32
    %r = arith.addi %a, %b : i32
    memref.store %r, %out[%t] : memref<6xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<6xi32>, vector<6xi32>
  vector.print %result : vector<6xi32>
  return
}
