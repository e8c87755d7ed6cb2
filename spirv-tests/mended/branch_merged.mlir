// RUN: mgpu run %s | FileCheck %s
// RUN: mgpu run %s --pipeline spirv | FileCheck %s

// An if/else whose arms differ only in an operand, in a kernel with a reduction.
// CHECK: ( 3070, 3070, 3070, 3070 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xi32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) {
    %x = memref.load %in[%t] : memref<4xi32>
    %c10_i32 = arith.constant 10 : i32
    %c1000_i32 = arith.constant 1000 : i32
    %c2_i32 = arith.constant 2 : i32
    %big = arith.cmpi sgt, %x, %c2_i32 : i32
    %p = scf.if %big -> i32 {
      %a = arith.muli %x, %c10_i32 : i32
      scf.yield %a : i32
    } else {
      %a = arith.muli %x, %c1000_i32 : i32
      scf.yield %a : i32
    }
    %r = gpu.all_reduce add %p uniform {} : (i32) -> i32
    memref.store %r, %out[%t] : memref<4xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xi32>, vector<4xi32>
  vector.print %result : vector<4xi32>
  return
}
