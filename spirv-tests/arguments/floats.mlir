// REQUIRES: fp64
// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// Floats of every width, ordered so that a wrong size shows.

// CHECK: ( 1.5, 1e+100, -2.25, 0.125 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int64, Float16, Float64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @echo(%half: f16, %double: f64, %single: f32, %last: f16, %seen: memref<4xf64>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %wide_half = arith.extf %half : f16 to f64
      %wide_single = arith.extf %single : f32 to f64
      %wide_last = arith.extf %last : f16 to f64
      memref.store %wide_half, %seen[%c0] : memref<4xf64>
      memref.store %double, %seen[%c1] : memref<4xf64>
      memref.store %wide_single, %seen[%c2] : memref<4xf64>
      memref.store %wide_last, %seen[%c3] : memref<4xf64>
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %half = arith.constant 1.5 : f16
    %double = arith.constant 1.0e100 : f64
    %single = arith.constant -2.25 : f32
    %last = arith.constant 0.125 : f16
    %seen = gpu.alloc host_shared () : memref<4xf64>
    gpu.launch_func @kernels::@echo blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%half : f16, %double : f64, %single : f32, %last : f16, %seen : memref<4xf64>)
    %values = vector.load %seen[%c0] : memref<4xf64>, vector<4xf64>
    vector.print %values : vector<4xf64>
    return
  }
}
