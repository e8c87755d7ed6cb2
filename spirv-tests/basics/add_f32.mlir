// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// Adds two shared buffers that the host fills and reads in place.

// CHECK: ( 1.75, 3, -2, -3.75 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @add(%a: memref<4xf32>, %b: memref<4xf32>, %sum: memref<4xf32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %i = gpu.block_id x
      %x = memref.load %a[%i] : memref<4xf32>
      %y = memref.load %b[%i] : memref<4xf32>
      %z = arith.addf %x, %y : f32
      memref.store %z, %sum[%i] : memref<4xf32>
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %left = arith.constant dense<[1.5, 2.5, -3.0, 4.25]> : vector<4xf32>
    %right = arith.constant dense<[0.25, 0.5, 1.0, -8.0]> : vector<4xf32>
    %a = gpu.alloc host_shared () : memref<4xf32>
    %b = gpu.alloc host_shared () : memref<4xf32>
    %sum = gpu.alloc host_shared () : memref<4xf32>
    vector.store %left, %a[%c0] : memref<4xf32>, vector<4xf32>
    vector.store %right, %b[%c0] : memref<4xf32>, vector<4xf32>
    %ready = gpu.wait async
    %added = gpu.launch_func async [%ready] @kernels::@add blocks in (%c4, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%a : memref<4xf32>, %b : memref<4xf32>, %sum : memref<4xf32>)
    %freed_a = gpu.dealloc async [%added] %a : memref<4xf32>
    %freed_b = gpu.dealloc async [%freed_a] %b : memref<4xf32>
    gpu.wait [%freed_b]
    %result = vector.load %sum[%c0] : memref<4xf32>, vector<4xf32>
    vector.print %result : vector<4xf32>
    return
  }
}
