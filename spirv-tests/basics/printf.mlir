// REQUIRES: mlir-20
// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | mlir-runner %{libraries} | FileCheck %s %}

// A kernel's output appears by the time its launch returns, and at exit if nobody waits.

// CHECK: before
// CHECK-DAG: thread 0 has 41
// CHECK-DAG: thread 1 has 41
// CHECK: after
// CHECK: thread 0 has 42

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int8, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @greet(%value: i32) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %t = gpu.thread_id x
      %thread = arith.index_cast %t : index to i32
      gpu.printf "thread %d has %d\n", %thread, %value : i32, i32
      gpu.return
    }
  }
  func.func @main() {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %first = arith.constant 41 : i32
    %second = arith.constant 42 : i32
    vector.print str "before\n"
    gpu.launch_func @kernels::@greet blocks in (%c1, %c1, %c1) threads in (%c2, %c1, %c1) args(%first : i32)
    vector.print str "after\n"
    %ready = gpu.wait async
    %unawaited = gpu.launch_func async [%ready] @kernels::@greet blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%second : i32)
    return
  }
}
