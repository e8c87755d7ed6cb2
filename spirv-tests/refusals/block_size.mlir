// RUN: mlir-opt %s %{spirv} | refused mlir-runner %{libraries} 2>&1 | FileCheck %s

// The kernel was compiled for blocks of two threads. Output from before the error is kept.

// CHECK: ( 1, 2, 3, 4 )
// CHECK: mgpu: {{.*}}triple{{.*}}2{{ ?(x|×|,) ?}}1

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @triple(%data: memref<4xi32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [2, 1, 1]>} {
      %three = arith.constant 3 : i32
      %i = gpu.thread_id x
      %x = memref.load %data[%i] : memref<4xi32>
      %y = arith.muli %x, %three : i32
      memref.store %y, %data[%i] : memref<4xi32>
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
    %start = arith.constant dense<[1, 2, 3, 4]> : vector<4xi32>
    %data = gpu.alloc host_shared () : memref<4xi32>
    vector.store %start, %data[%c0] : memref<4xi32>, vector<4xi32>
    func.call @show(%data) : (memref<4xi32>) -> ()
    gpu.launch_func @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%data : memref<4xi32>)
    func.call @show(%data) : (memref<4xi32>) -> ()
    return
  }
}
