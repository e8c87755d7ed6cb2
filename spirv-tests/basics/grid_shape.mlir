// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// Each thread of a 2x3x4 grid of 5x2x3 blocks marks its own cell, so a swapped or miscounted
// dimension leaves cells unmarked. A launch with an empty grid then changes nothing.

// CHECK: {{^}}720{{$}}

!Cells = memref<2x3x4x5x2x3xi32>

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @mark(%cells: !Cells, %value: i32) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %bx = gpu.block_id x
      %by = gpu.block_id y
      %bz = gpu.block_id z
      %tx = gpu.thread_id x
      %ty = gpu.thread_id y
      %tz = gpu.thread_id z
      memref.store %value, %cells[%bx, %by, %bz, %tx, %ty, %tz] : !Cells
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %c5 = arith.constant 5 : index
    %c720 = arith.constant 720 : index
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %cells = gpu.alloc host_shared () : !Cells
    %flat = memref.reinterpret_cast %cells to offset: [0], sizes: [720], strides: [1] : !Cells to memref<720xi32>
    gpu.set_default_device %zero
    scf.for %i = %c0 to %c720 step %c1 {
      memref.store %zero, %flat[%i] : memref<720xi32>
    }
    gpu.launch_func @kernels::@mark blocks in (%c2, %c3, %c4) threads in (%c5, %c2, %c3)
        args(%cells : !Cells, %one : i32)
    gpu.launch_func @kernels::@mark blocks in (%c2, %c0, %c4) threads in (%c5, %c2, %c3)
        args(%cells : !Cells, %zero : i32)
    %marked = scf.for %i = %c0 to %c720 step %c1 iter_args(%sum = %zero) -> i32 {
      %cell = memref.load %flat[%i] : memref<720xi32>
      %more = arith.addi %sum, %cell : i32
      scf.yield %more : i32
    }
    vector.print %marked : i32
    return
  }
}
