// REQUIRES: llvm-route
// RUN: mlir-opt %s %{spaces} | mlir-runner %{libraries} | FileCheck %s
// RUN: mgpu run %s | FileCheck %s

// Three workgroup arrays, 14 KiB in all; the middle one is more than a third of 32 KiB.
// CHECK: ( 3073, 3074, 3075, 3076 )

func.func @main() {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %n = arith.constant 4 : index
  %in = gpu.alloc host_shared () : memref<4xi32>
  %out = gpu.alloc host_shared () : memref<4xi32>
  %counting = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
  vector.store %counting, %in[%zero] : memref<4xi32>, vector<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%t, %ty, %tz) in (%sx = %n, %sy = %one, %sz = %one) workgroup(%left : memref<256xi32, #gpu.address_space<workgroup>>, %big : memref<3072xi32, #gpu.address_space<workgroup>>, %right : memref<256xi32, #gpu.address_space<workgroup>>) {
    %x = memref.load %in[%t] : memref<4xi32>
    %c0_i32 = arith.constant 0 : i32
    %c0_index = arith.constant 0 : index
    %c1_i32 = arith.constant 1 : i32
    %c1_index = arith.constant 1 : index
    %c256_index = arith.constant 256 : index
    %c3072_index = arith.constant 3072 : index
    %c4_index = arith.constant 4 : index
    scf.for %i = %t to %c3072_index step %c4_index {
      memref.store %c1_i32, %big[%i] : memref<3072xi32, #gpu.address_space<workgroup>>
    }
    gpu.barrier
    scf.for %i = %t to %c256_index step %c4_index {
      memref.store %c0_i32, %left[%i] : memref<256xi32, #gpu.address_space<workgroup>>
      memref.store %c0_i32, %right[%i] : memref<256xi32, #gpu.address_space<workgroup>>
    }
    gpu.barrier
    %r = scf.for %i = %c0_index to %c3072_index step %c1_index iter_args(%a = %x) -> i32 {
      %v = memref.load %big[%i] : memref<3072xi32, #gpu.address_space<workgroup>>
      %s = arith.addi %a, %v : i32
      scf.yield %s : i32
    }
    memref.store %r, %out[%t] : memref<4xi32>
    gpu.terminator
  }
  %result = vector.load %out[%zero] : memref<4xi32>, vector<4xi32>
  vector.print %result : vector<4xi32>
  return
}
