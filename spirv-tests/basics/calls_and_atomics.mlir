// REQUIRES: llvm-route
// RUN: mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s

// A dynamic shape, a device function, a math function and an atomic: the roots of the first ten
// squares add up to 45.

// CHECK: {{^}}45{{$}}

module attributes {gpu.container_module} {
  gpu.module @kernels {
    func.func @root(%squares: memref<?xf32>, %i: index) -> i32 {
      %square = memref.load %squares[%i] : memref<?xf32>
      %root = math.sqrt %square : f32
      %rounded = math.round %root : f32
      %whole = arith.fptosi %rounded : f32 to i32
      return %whole : i32
    }
    gpu.func @sum(%squares: memref<?xf32>, %total: memref<i32>) kernel {
      %i = gpu.block_id x
      %root = func.call @root(%squares, %i) : (memref<?xf32>, index) -> i32
      %old = memref.atomic_rmw addi %root, %total[] : (i32, memref<i32>) -> i32
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c10 = arith.constant 10 : index
    %zero = arith.constant 0 : i32
    %squares = gpu.alloc host_shared (%c10) : memref<?xf32>
    %total = gpu.alloc host_shared () : memref<i32>
    memref.store %zero, %total[] : memref<i32>
    scf.for %i = %c0 to %c10 step %c1 {
      %square = arith.muli %i, %i : index
      %whole = arith.index_cast %square : index to i32
      %real = arith.sitofp %whole : i32 to f32
      memref.store %real, %squares[%i] : memref<?xf32>
    }
    gpu.launch_func @kernels::@sum blocks in (%c10, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%squares : memref<?xf32>, %total : memref<i32>)
    %sum = memref.load %total[] : memref<i32>
    vector.print %sum : i32
    return
  }
}
