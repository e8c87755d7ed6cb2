// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// Integers of every width, ordered so that a wrong size shows. An i1 is an OpTypeBool parameter
// that the host stores in one byte.

// CHECK: ( 1, -5000000000, 0, -7, 6000000000, -3000, 123456789 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int8, Int16, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @echo(%yes: i1, %big: i64, %no: i1, %byte: i8, %size: index, %short: i16, %word: i32, %seen: memref<7xi64>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %yes_out = arith.extui %yes : i1 to i64
      %at0 = arith.constant 0 : index
      memref.store %yes_out, %seen[%at0] : memref<7xi64>
      %at1 = arith.constant 1 : index
      memref.store %big, %seen[%at1] : memref<7xi64>
      %no_out = arith.extui %no : i1 to i64
      %at2 = arith.constant 2 : index
      memref.store %no_out, %seen[%at2] : memref<7xi64>
      %byte_out = arith.extsi %byte : i8 to i64
      %at3 = arith.constant 3 : index
      memref.store %byte_out, %seen[%at3] : memref<7xi64>
      %size_out = arith.index_cast %size : index to i64
      %at4 = arith.constant 4 : index
      memref.store %size_out, %seen[%at4] : memref<7xi64>
      %short_out = arith.extsi %short : i16 to i64
      %at5 = arith.constant 5 : index
      memref.store %short_out, %seen[%at5] : memref<7xi64>
      %word_out = arith.extsi %word : i32 to i64
      %at6 = arith.constant 6 : index
      memref.store %word_out, %seen[%at6] : memref<7xi64>
      gpu.return
    }
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %yes = arith.constant true
    %big = arith.constant -5000000000 : i64
    %no = arith.constant false
    %byte = arith.constant -7 : i8
    %size = arith.constant 6000000000 : index
    %short = arith.constant -3000 : i16
    %word = arith.constant 123456789 : i32
    %seen = gpu.alloc host_shared () : memref<7xi64>
    gpu.launch_func @kernels::@echo blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%yes : i1, %big : i64, %no : i1, %byte : i8, %size : index, %short : i16, %word : i32, %seen : memref<7xi64>)
    %v = vector.load %seen[%c0] : memref<7xi64>, vector<7xi64>
    vector.print %v : vector<7xi64>
    return
  }
}
