// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s

// Intel's convention for dynamic workgroup memory: the last argument is a dummy, and the kernel
// gets dynamic_shared_memory_size bytes in its place.

// CHECK: ( 4, 3, 2, 1 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @reverse(%data: memref<4xi32>, %scratch: memref<4xi32, 3>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
      %c3 = arith.constant 3 : index
      %t = gpu.thread_id x
      %other = arith.subi %c3, %t : index
      %mine = memref.load %data[%t] : memref<4xi32>
      memref.store %mine, %scratch[%t] : memref<4xi32, 3>
      gpu.barrier
      %theirs = memref.load %scratch[%other] : memref<4xi32, 3>
      memref.store %theirs, %data[%t] : memref<4xi32>
      gpu.return
    }
  }
  func.func @show(%data: memref<4xi32>) {
    %c0 = arith.constant 0 : index
    %values = vector.load %data[%c0] : memref<4xi32>, vector<4xi32>
    vector.print %values : vector<4xi32>
    return
  }
  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %bytes = arith.constant 16 : i32
    %start = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
    %data = gpu.alloc host_shared () : memref<4xi32>
    vector.store %start, %data[%c0] : memref<4xi32>, vector<4xi32>
    %dummy = memref.alloca() : memref<4xi32, 3>
    gpu.launch_func @kernels::@reverse blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        dynamic_shared_memory_size %bytes args(%data : memref<4xi32>, %dummy : memref<4xi32, 3>)
    func.call @show(%data) : (memref<4xi32>) -> ()
    return
  }
}
