// REQUIRES: llvm-route
// RUN: mgpu run %s | FileCheck %s

// Named address spaces and math functions have no stock pipeline in common, and the float atomic
// needs a SPIR-V extension. Thread t adds sqrt((3 - t)^2) + exp(0) to the total.

// CHECK: {{^}}10{{$}}

!Bytes = memref<?xi8, #gpu.address_space<workgroup>>
!Tile = memref<4xf32, #gpu.address_space<workgroup>>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0.0 : f32
  %bytes = arith.constant 16 : i32
  %total = gpu.alloc host_shared () : memref<f32>
  memref.store %zero, %total[] : memref<f32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes workgroup(%zeros : !Tile) {
    %raw = gpu.dynamic_shared_memory : !Bytes
    %squares = memref.view %raw[%c0][] : !Bytes to !Tile
    %whole = arith.index_cast %t : index to i32
    %real = arith.sitofp %whole : i32 to f32
    %square = arith.mulf %real, %real : f32
    memref.store %square, %squares[%t] : !Tile
    memref.store %zero, %zeros[%t] : !Tile
    gpu.barrier
    %other = arith.subi %c3, %t : index
    %x = memref.load %squares[%other] : !Tile
    %y = memref.load %zeros[%other] : !Tile
    %root = math.sqrt %x : f32
    %one = math.exp %y : f32
    %term = arith.addf %root, %one : f32
    %old = memref.atomic_rmw addf %term, %total[] : (f32, memref<f32>) -> f32
    gpu.terminator
  }
  %sum = memref.load %total[] : memref<f32>
  vector.print %sum : f32
  return
}
