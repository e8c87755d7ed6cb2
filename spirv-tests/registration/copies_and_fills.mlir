// RUN: mlir-opt %s %{spirv} | mlir-runner %{libraries} | FileCheck %s
// RUN: mlir-opt %s %{spirv} | env MGPU_HOST_REGISTER=mirror mlir-runner %{libraries} | FileCheck %s
// RUN: %if llvm-route %{ mlir-opt %s %{general} | env MGPU_HOST_REGISTER=mirror mlir-runner %{libraries} | FileCheck %s %}

// Fills, copies and kernels on registered ranges follow each other in stream order.

// CHECK: ( 45, 45, 45, 45 )
// CHECK-NEXT: ( 15, 15, 15, 15 )

#env = #spirv.target_env<#spirv.vce<v1.0, [Addresses, Kernel, Int64], []>, #spirv.resource_limits<>>

module attributes {gpu.container_module, spirv.target_env = #env} {
  gpu.module @kernels {
    gpu.func @triple(%data: memref<4xi32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<>} {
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
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %five = arith.constant 5 : i32
    %a = memref.alloc() : memref<4xi32>
    %b = memref.alloc() : memref<4xi32>
    %a_any = memref.cast %a : memref<4xi32> to memref<*xi32>
    gpu.host_register %a_any : memref<*xi32>
    %b_any = memref.cast %b : memref<4xi32> to memref<*xi32>
    gpu.host_register %b_any : memref<*xi32>
    %t0 = gpu.wait async
    %device, %t1 = gpu.alloc async [%t0] () : memref<4xi32>
    %t2 = gpu.memset async [%t1] %b, %five : memref<4xi32>, i32
    %t3 = gpu.launch_func async [%t2] @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%b : memref<4xi32>)
    %t4 = gpu.memcpy async [%t3] %device, %b : memref<4xi32>, memref<4xi32>
    %t5 = gpu.memcpy async [%t4] %a, %device : memref<4xi32>, memref<4xi32>
    %t6 = gpu.launch_func async [%t5] @kernels::@triple blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
        args(%a : memref<4xi32>)
    gpu.wait [%t6]
    func.call @show(%a) : (memref<4xi32>) -> ()
    func.call @show(%b) : (memref<4xi32>) -> ()
    return
  }
}
