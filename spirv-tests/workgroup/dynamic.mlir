// REQUIRES: llvm-route
// RUN: mlir-opt %s %{spaces} | mlir-runner %{libraries} | FileCheck %s

// gpu.dynamic_shared_memory, launched at two sizes. The SPIR-V declares only an 8-byte variable,
// so the runtime has to make room. Four threads each fill a row of n words with t * n + i, then
// sum the row of the opposite thread.

// CHECK: ( 30, 21, 12, 3 )
// CHECK-NEXT: ( 13999000, 9999000, 5999000, 1999000 )

!Bytes = memref<?xi8, #gpu.address_space<workgroup>>
!Rows = memref<4x?xi32, #gpu.address_space<workgroup>>

func.func @sum_rows(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0 : i32
  %column_bytes = arith.constant 16 : i32
  %words = arith.index_cast %n : index to i32
  %bytes = arith.muli %words, %column_bytes : i32
  %out = gpu.alloc host_shared () : memref<4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes {
    %raw = gpu.dynamic_shared_memory : !Bytes
    %rows = memref.view %raw[%c0][%n] : !Bytes to !Rows
    %start = arith.muli %t, %n : index
    scf.for %i = %c0 to %n step %c1 {
      %at = arith.addi %start, %i : index
      %v = arith.index_cast %at : index to i32
      memref.store %v, %rows[%t, %i] : !Rows
    }
    gpu.barrier
    %other = arith.subi %c3, %t : index
    %sum = scf.for %i = %c0 to %n step %c1 iter_args(%acc = %zero) -> i32 {
      %v = memref.load %rows[%other, %i] : !Rows
      %more = arith.addi %acc, %v : i32
      scf.yield %more : i32
    }
    memref.store %sum, %out[%t] : memref<4xi32>
    gpu.terminator
  }
  %sums = vector.load %out[%c0] : memref<4xi32>, vector<4xi32>
  vector.print %sums : vector<4xi32>
  return
}

func.func @main() {
  %few = arith.constant 3 : index
  %many = arith.constant 2000 : index
  call @sum_rows(%few) : (index) -> ()
  call @sum_rows(%many) : (index) -> ()
  return
}
